#!/bin/bash
test_description='The probe only reads, whatever it is told'
. "$(dirname "$0")/lib/test.sh"

# shellcheck disable=SC2034 # for the case
reading=04 incident=07 alarm=0e

# The kind of each message in the file said, which is its second byte.
kinds_said() {
    awk -F "[.+]" '!more { print substr($2, 3, 2) } { more = /[+]/ }' said
}

test_expect_success 'limits, and orders to freeze and to stop, reach no process' '
    cc -o signals "$TEST_SOURCE/programs/signals.c" && "$TEST_BUILD/test/fuzz/seeds" lines . &&
    test_when_finished ": >stop" &&
    { ./signals caught & } && job=$! && eventually contains caught ready &&
    "$TEST_LIBDIR/memprofile/memprofile-agent" probe pid:$job "$(cat sampling)" <orders >said &&
    kinds_said >kinds && contains kinds $reading && lacks kinds "$incident|$alarm" &&
    lacks said "^memprofile:[0-9a-f]*!" &&
    lacks /proc/$job/status "^State:.T" &&
    : >stop && wait $job && has_lines caught 1
'

test_done
