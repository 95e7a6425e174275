# One non-recursive build. Each folder lists its own files in a Makemodule.am.
ACLOCAL_AMFLAGS = -I m4

# The installed parts find each other by relative paths, so that the tree can be moved.
AM_CPPFLAGS = -D_GNU_SOURCE -I$(top_srcdir)/src -I$(top_srcdir)/include \
	-DLIB_FROM_BIN='"$(lib_from_bin)"' -DBIN_FROM_LIB='"$(bin_from_lib)"' \
	$(EVENT_CFLAGS) $(HWLOC_CFLAGS) $(YAJL_CFLAGS) $(OPENSSL_CFLAGS) $(ZLIB_CFLAGS) $(SMARTCOLS_CFLAGS) \
	$(patsubst -I%,-isystem %,$(PMIX_CFLAGS))
lib_from_bin = $(shell realpath -ms --relative-to='$(bindir)' '$(pkglibdir)')
bin_from_lib = $(shell realpath -ms --relative-to='$(pkglibdir)' '$(bindir)')

# Hidden symbols and dropped sections keep what we load into others' processes small and private.
AM_CFLAGS = -std=c11 -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes $(WERROR) \
	-fvisibility=hidden -ffunction-sections -fdata-sections
AM_LDFLAGS = -Wl,--gc-sections -Wl,--as-needed

bin_PROGRAMS =
private_PROGRAMS =
check_PROGRAMS =
noinst_LTLIBRARIES =
CLEANFILES =
EXTRA_DIST = CHANGELOG.md LICENSE README.md autogen.sh docs packaging scripts

include src/base/Makemodule.am
include src/record/Makemodule.am
include src/proc/Makemodule.am
include src/launchers/Makemodule.am
include src/rank/Makemodule.am
include src/rank/allocations/Makemodule.am
include src/sampler/Makemodule.am
include src/accounting/Makemodule.am
include src/analysis/Makemodule.am
include src/analysis/compare/Makemodule.am
include src/analysis/scale/Makemodule.am
include src/analysis/efficiency/Makemodule.am
include src/view/Makemodule.am
include src/view/html/Makemodule.am
include src/view/report/Makemodule.am
include src/view/compare/Makemodule.am
include src/view/scale/Makemodule.am
include src/view/efficiency/Makemodule.am
include src/collector/Makemodule.am
include src/transport/pmix/Makemodule.am
include src/transport/tcp/Makemodule.am
include src/transport/stdio/Makemodule.am
include src/agent/Makemodule.am
include src/collector/names/Makemodule.am
include src/cli/Makemodule.am
include etc/Makemodule.am
include python/Makemodule.am
include man/Makemodule.am
include test/Makemodule.am

install-%LTLIBRARIES: LIBTOOL = $(SHELL) $(srcdir)/scripts/quiet-libtool

# A .la file holds absolute paths, which are wrong once the tree is moved.
install-exec-hook:
	rm -f '$(DESTDIR)$(libdir)/libmemprofile.la'
install-data-hook: install-stand-ins
	rm -f '$(DESTDIR)$(privatedir)'/*.la '$(DESTDIR)$(componentdir)'/*.la
	$(MKDIR_P) '$(DESTDIR)$(oldcomponentdir)'
	ln -sf '../pmix/$(component_LTLIBRARIES:.la=.so)' '$(DESTDIR)$(old_component)'

# Without the .la files, libtool does not know what to remove. An empty folder goes too if it is
# ours, which is when its path has our name: /usr/local/bin stays, and so does the prefix itself.
uninstall-hook: uninstall-stand-ins
	rm -f '$(DESTDIR)$(libdir)'/libmemprofile.so '$(DESTDIR)$(libdir)'/libmemprofile.so.* \
		'$(DESTDIR)$(privatedir)/$(private_LTLIBRARIES:.la=.so)' \
		'$(DESTDIR)$(stacksdir)/$(stacks_LTLIBRARIES:.la=.so)' \
		'$(DESTDIR)$(componentdir)/$(component_LTLIBRARIES:.la=.so)' \
		'$(DESTDIR)$(loaderdir)/$(loader_LTLIBRARIES:.la=.so)' '$(DESTDIR)$(old_component)'
	rm -rf '$(DESTDIR)$(pythonmoduledir)/__pycache__'
	@for folder in '$(bindir)' '$(includedir)' '$(componentdir)' '$(oldcomponentdir)' \
		'$(pkgconfigdir)' '$(pythonmoduledir)' \
		'$(completiondir)' '$(modulefiledir)' '$(mandir)'/man1 '$(mandir)'/man3 \
		'$(mandir)'/man5 '$(mandir)'/man7; do \
		while test "$$folder" != '$(prefix)' && test -z "$${folder##*memprofile*}" && \
			rmdir '$(DESTDIR)'"$$folder" 2>/dev/null; do \
			folder=$$(dirname "$$folder"); \
		done; \
	done

# `make distcheck T=all` runs every test.
AM_DISTCHECK_CONFIGURE_FLAGS = DEFAULT_TESTS='cli enable manual unit/units'
include test/fuzz/Makemodule.am
