#!/bin/bash
test_description='what memprofile report --format html says'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/pages.sh"

test_expect_success 'a kill for memory leads the page' '
    record "start(true), pair, {type: \"incident\", kind: \"oom\", node: 0, time_ms: 3000, rank: 0,
        limit_bytes: (800 | mib)}, finish(\"failed\")" | memprofile report --format html - >oom.html &&
    contains oom.html "<h2>The job ran out of memory" && contains oom.html "struck rank 0 on n0" &&
    contains oom.html "no advice: the job was stopped" && contains oom.html "Next try"
'

test_done
