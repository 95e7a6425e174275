# shellcheck shell=bash
# What every command test starts with, after setting test_description:
#
#     . "$(dirname "$0")/lib/test.sh"
#
# It loads sharness, puts the staged memprofile on PATH, and enters an empty folder that is also
# HOME: test/scratch/NAME in the build folder, kept if a case fails. A file that starts a launcher
# has the line "# needs: launcher".

TEST_SOURCE=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
export TEST_SOURCE
export TEST_LIBDIR=${TEST_LIBDIR:-${TEST_PREFIX:?run the tests with make check}/lib}
export COMPONENT=$TEST_LIBDIR/memprofile/pmix/pmix_mca_psensor_memprofile.so

sharness=${SHARNESS:-/usr/share/sharness/sharness.sh}
if [[ ! -r $sharness ]]; then
    echo "1..0 # SKIP sharness is not installed; set SHARNESS to the path of sharness.sh"
    exit 0
fi
SHARNESS_TEST_DIRECTORY=$TEST_BUILD/test/scratch
SHARNESS_BUILD_DIRECTORY=$TEST_PREFIX/bin
export SHARNESS_TEST_DIRECTORY SHARNESS_BUILD_DIRECTORY
# shellcheck source=/dev/null
. "$sharness"

# Sharness puts a space in the folder's name, and launchers pass paths to remote shells unquoted.
HOME=$SHARNESS_TEST_DIRECTORY/$(basename "$0" .t)
rm -rf "$HOME" && mv "$SHARNESS_TRASH_DIRECTORY" "$HOME" && cd -P "$HOME" || exit 1
HOME=$PWD
SHARNESS_TRASH_DIRECTORY=$HOME
# shellcheck disable=SC2034 # read by test_done
remove_trash=$HOME

# Sharness discards what a case prints. Keep it, and show it if the case fails.
case_log=$HOME/.case.log
exec 3>>"$case_log" 4>&3
eval "sharness_$(declare -f test_run_)"
test_run_() {
    : >"$case_log"
    sharness_test_run_ "$@" && return
    {
        echo "--- ${0##*/}: output of the failed case (files are in $SHARNESS_TRASH_DIRECTORY)"
        tail -n 60 "$case_log"
    } | sed 's/^/# /' >&2
    # shellcheck disable=SC2154 # sharness counts the cases
    head -n 3 "$case_log" | cut -c -300 | sed "s/^/${0##*/} $test_count: /" >>"$TEST_BUILD/test/failures.log"
    return 1
}

# shellcheck source=test/lib/assert.sh
. "$TEST_SOURCE/lib/assert.sh"

# script NAME LINE...
script() {
    printf '%s\n' '#!/bin/sh' "${@:2}" >"$1" && chmod +x "$1"
}

# skip_file REASON: skip every case. Call it before the first.
skip_file() {
    # shellcheck disable=SC2034 # read by test_done
    skip_all=$1
    test_done
}
