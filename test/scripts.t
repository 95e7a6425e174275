#!/bin/bash
test_description='The scripts that build and run the tests'
. "$(dirname "$0")/lib/test.sh"

mkdir libraries build
export PKG_CONFIG_LIBDIR=$PWD/libraries PKG_CONFIG_PATH=

install_cmocka() {
    printf 'Name: cmocka\nDescription: none\nVersion: 1\n' >libraries/cmocka.pc
}

# The build folder stands for one that is configured, and notes each time that it is again.
configure_build() {
    # shellcheck disable=SC2016 # for the inner shell
    MEMPROFILE_TEST_BUILD=$PWD/build bash -c '. "$0" && configure_build' "$TEST_SOURCE/../scripts/lib.sh"
}

test_expect_success 'without cmocka, a unit test is skipped with the reason' '
    CI= bash "$TEST_SOURCE/lib/run-one" unit/absent >out &&
    contains out "SKIP.*needs cmocka"
'

test_expect_success 'a build is configured again when a library has been installed, and only then' '
    : >build/Makefile &&
    printf "#!/bin/sh\necho \"\$*\" >>calls\n" >build/config.status && chmod +x build/config.status &&
    configure_build && rm -f build/calls &&
    configure_build && test ! -e build/calls &&
    install_cmocka &&
    configure_build && contains build/calls --recheck
'

test_expect_success 'with cmocka, a unit test that was not built fails' '
    test_expect_code 1 env CI= bash "$TEST_SOURCE/lib/run-one" unit/absent 2>err &&
    contains err "unit/absent was not built"
'

test_done
