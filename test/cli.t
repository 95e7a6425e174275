#!/bin/bash
test_description='the memprofile command: help, version and mistakes'
. "$(dirname "$0")/lib/test.sh"

test_expect_success 'the staged command is the one under test' '
    test "$(command -v memprofile)" = "$TEST_PREFIX/bin/memprofile"
'

test_expect_success '--version gives the name and a version' '
    memprofile --version >out &&
    contains out "^memprofile [0-9]+\.[0-9]+"
'

test_expect_success 'every command in --help has its own help and refuses an unknown flag' '
    memprofile --help >help &&
    contains help "^Usage: memprofile" &&
    for command in $(sed -n "s/^  \([a-z][a-z]*\)  .*/\1/p" help); do
        memprofile "$command" --help >out &&
        contains out "^Usage: memprofile $command" &&
        refuses "--no-such-flag" memprofile "$command" --no-such-flag || return 1
    done
'

test_expect_success 'without arguments the usage goes to standard error' '
    test_expect_code 2 memprofile >out 2>err &&
    test_must_be_empty out &&
    contains err "^Usage: memprofile"
'

test_expect_success 'an unknown command is named' '
    refuses "frobnicate.* is not a command" memprofile frobnicate
'

test_expect_success 'a failed write to standard output is an error' '
    test_expect_code 2 memprofile --version >/dev/full 2>err &&
    contains err "cannot write standard output"
'

test_done
