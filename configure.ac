AC_PREREQ([2.69])
AC_INIT([memprofile], [0.3.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIR([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AM_PROG_AR
LT_INIT([disable-static])

AC_ARG_ENABLE([werror], AS_HELP_STRING([--enable-werror], [treat warnings as errors]))
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

dnl Some distributions pack relocations by default, which no glibc before 2.36 can load.
AC_CACHE_CHECK([whether the linker can leave relocations unpacked], [mp_cv_nopack], [
    mp_flags=$LDFLAGS
    LDFLAGS="$LDFLAGS -Wl,--fatal-warnings,-z,nopack-relative-relocs"
    AC_LINK_IFELSE([AC_LANG_PROGRAM()], [mp_cv_nopack=yes], [mp_cv_nopack=no])
    LDFLAGS=$mp_flags])
AS_IF([test "$mp_cv_nopack" = yes], [OLD_GLIBC_LDFLAGS=-Wl,-z,nopack-relative-relocs])
AC_SUBST([OLD_GLIBC_LDFLAGS])

AC_ARG_VAR([DEFAULT_TESTS], [the tests that make check runs; all by default])

dnl Newer versions of the macro stop by themselves when there is no pkg-config, unless told not to.
PKG_PROG_PKG_CONFIG([], [:])
AS_IF([test -z "$PKG_CONFIG"], [MP_LACKS([pkg-config was not found], [pkgconf], [pkgconf-pkg-config])])
MP_REPORT_LACKS

MP_REQUIRE([PMIX], [pmix], [4.2], [libpmix-dev], [pmix-devel])
MP_REQUIRE([EVENT], [libevent_core], [2.1], [libevent-dev], [libevent-devel])
MP_REQUIRE([OPENSSL], [openssl], [1.1.1], [libssl-dev], [openssl-devel])
MP_REQUIRE([EVENT_OPENSSL], [libevent_openssl], [2.1], [libevent-dev], [libevent-devel])
MP_REQUIRE([HWLOC], [hwloc], [2.1], [libhwloc-dev], [hwloc-devel])
MP_REQUIRE([YAJL], [yajl], [2.1], [libyajl-dev], [yajl-devel])
MP_REQUIRE([ZLIB], [zlib], [1.2.7], [zlib1g-dev], [zlib-devel])
MP_REQUIRE([SMARTCOLS], [smartcols], [2.32], [libsmartcols-dev], [libsmartcols-devel])
MP_REQUIRE([NCURSES], [ncursesw], [5.9], [libncurses-dev], [ncurses-devel])
MP_REQUIRE([DW], [libdw], [0.170], [libdw-dev], [elfutils-devel])
dnl YAJL's headers include each other as <yajl/...>, but its flags name only that inner folder.
YAJL_CFLAGS="$YAJL_CFLAGS -I`$PKG_CONFIG --variable=includedir yajl`/.."
AC_CHECK_LIB([iberty], [cplus_demangle_v3], [:],
    [MP_LACKS([libiberty was not found], [libiberty-dev], [binutils-devel])])
MP_REPORT_LACKS([
On RHEL, some -devel packages are in the CRB or PowerTools repository.
For a library that is installed elsewhere, such as the PMIx of your own Open MPI,
add its lib/pkgconfig or lib64/pkgconfig folder to PKG_CONFIG_PATH.])

PKG_CHECK_MODULES([CMOCKA], [cmocka], [have_cmocka=yes], [have_cmocka=no
    AC_MSG_WARN([no unit tests without cmocka (Debian: libcmocka-dev, RHEL: libcmocka-devel)])])
AM_CONDITIONAL([HAVE_CMOCKA], [test "$have_cmocka" = yes])

AC_CONFIG_FILES([Makefile])
AC_OUTPUT
