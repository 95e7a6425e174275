dnl MP_LACKS(what is wrong, Debian package, RHEL package): note it for MP_REPORT_LACKS, so that one
dnl run of configure names everything.
AC_DEFUN([MP_LACKS], [
    mp_lacks="$mp_lacks
  $1"
    mp_debian="$mp_debian $2"
    mp_rhel="$mp_rhel $3"])

AC_DEFUN([MP_REPORT_LACKS], [AS_IF([test -n "$mp_lacks"], [AC_MSG_ERROR([something is missing:$mp_lacks
To install it:
  Debian, Ubuntu:    apt-get install$mp_debian
  RHEL, Rocky, Alma: dnf install$mp_rhel$1])])])

dnl MP_REQUIRE(VARIABLE, pkg-config module, least version, Debian package, RHEL package)
AC_DEFUN([MP_REQUIRE], [PKG_CHECK_MODULES([$1], [$2 >= $3], [], [
    AS_IF([mp_version=`$PKG_CONFIG --modversion $2 2>/dev/null`],
        [mp_found="$mp_version was found"], [mp_found="none was found"])
    MP_LACKS([$2 $3 or later is needed, and $mp_found], [$4], [$5])])])
