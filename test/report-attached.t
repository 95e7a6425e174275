#!/bin/bash
test_description='The request for an attached job covers its high-water marks from before'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/pages.sh"

# Two ranks hold 100 MiB each, and the daemon 10.
# shellcheck disable=SC2016 # for jq
parts='def reserved: node(0; "n0") + {reserved_bytes: (2000 | mib)};
    def watch($attached; $mark; $later): start(true) + {attached: $attached}, reserved,
        update(0; [range(2) as $rank | rank($rank; [[0, 100], [5000, $later]]) +
            {earlier_hwm_bytes: ($mark | mib)} | .statistics.hwm_bytes = ($mark | mib)];
            [[0, 200], [5000, 2 * $later]]), finish("finished");
    def snapshot($attached): start(false) + {attached: $attached}, reserved, round(0),
        reading(0; 0; [range(2) as $rank | usage($rank; 100) |
            .[5] += [null, null, null, (100 | mib), (495 | mib)]]), finish("aborted");'

report() {
    record "$parts $1" >job.jsonl && memprofile report job.jsonl >out &&
        memprofile report --format json job.jsonl >report.json
}

test_expect_success 'in a watch, and the marks are no part of its peak' '
    report "watch(true; 495; 150)" &&
    contains out "Request  *--mem=1200M " && contains out "Peak  *300" &&
    contains out "Earlier peak  *~1000.* on n0 before we attached" && lacks out "RSS 495" &&
    contains out "of which 310" &&
    holds report.json "[.. | .earlier_peak? | values] == [{host: \"n0\", need_bytes: 1048576000}] and
        ([.. | .earlier_hwm_bytes? | values] | unique) == [495 * 1048576]" &&
    memprofile report --format html -o page job.jsonl && contains page "before we attached"
'

test_expect_success 'marks that the job has since passed add nothing' '
    report "watch(true; 120; 495)" && contains out "Request  *--mem=1200M " && lacks out Earlier
'

test_expect_success 'in a snapshot' '
    report "snapshot(true)" &&
    contains out "Request  *--mem=1200M " && contains out "Earlier peak  *~1000" &&
    holds report.json ".snapshots[0].earlier_peak.need_bytes == 1048576000" &&
    report "snapshot(false)" && contains out "Request  *--mem=260M " && lacks out Earlier
'

test_expect_success 'a job that ends just after attaching was not a short one' '
    report "start(true) + {attached: true}, reserved,
        update(0; [rank(0; [[0, 100]]) + {ended_ms: 1}]; [[0, 100]]), finish(\"finished\")" &&
    contains out "Too short  *the job ended within one interval .* of attaching" &&
    lacks out "--interval|--mem"
'

test_done
