# One non-recursive build. Each folder lists its own files in a Makemodule.am.
ACLOCAL_AMFLAGS = -I m4

# The installed parts find each other by relative paths, so that the tree can be moved.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include \
	-DLIB_FROM_BIN='"$(lib_from_bin)"' -DBIN_FROM_LIB='"$(bin_from_lib)"' \
	$(EVENT_CFLAGS) $(HWLOC_CFLAGS) $(JANSSON_CFLAGS) $(NETTLE_CFLAGS) $(ZLIB_CFLAGS) $(SMARTCOLS_CFLAGS) \
	$(patsubst -I%,-isystem %,$(PMIX_CFLAGS))
lib_from_bin = $(shell realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')
bin_from_lib = $(shell realpath -ms --relative-to='$(pkglibdir)' '$(bindir)')

# Hidden symbols and dropped sections keep what we load into others' processes small and private.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR) \
	-fvisibility=hidden -ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed

bin_PROGRAMS =
check_PROGRAMS =
noinst_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = LICENSE README.md autogen.sh docs scripts

include src/base/Makemodule.am
include src/record/Makemodule.am
include src/proc/Makemodule.am
include src/node/Makemodule.am
include src/report/Makemodule.am
include src/html/Makemodule.am
include src/compare/Makemodule.am
include src/scale/Makemodule.am
include src/job/Makemodule.am
include src/pmix/Makemodule.am
include src/load/Makemodule.am
include src/agent/Makemodule.am
include src/mark/Makemodule.am
include src/launch/Makemodule.am
include src/doctor/Makemodule.am
include src/efficiency/Makemodule.am
include src/cli/Makemodule.am
include test/Makemodule.am
include test/fuzz/Makemodule.am
