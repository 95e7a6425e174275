dnl MP_REQUIRE(VARIABLE, pkg-config module, Debian package, RHEL package)
AC_DEFUN([MP_REQUIRE], [PKG_CHECK_MODULES([$1], [$2], [], [AC_MSG_ERROR([$2 was not found.
  Debian, Ubuntu:    apt-get install $3
  RHEL, Rocky, Alma: dnf install $4
If it is installed elsewhere, add its pkgconfig folder to PKG_CONFIG_PATH.])])])
