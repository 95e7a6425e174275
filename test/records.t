#!/bin/bash
test_description="records that earlier releases wrote still open whole, with the same figures"
. "$(dirname "$0")/lib/test.sh"

# The samples are real runs on test/lib/cluster; the first line of each has its command. Never
# change one: a new format gets new samples. The figures below are those of their lines, in bytes.

# opens NAME: with no line skipped, in every format. out.json has the report.
opens() {
    local format record=$TEST_SOURCE/records/$1.jsonl
    for format in table legacy csv html json; do
        memprofile report --all --format $format "$record" >out.$format && test -s out.$format || return
    done
    holds out.json '.format_version == 1 and .notes == []'
}

test_expect_success 'version 1: a snapshot with --detail' '
    opens v1-snapshot && holds out.json ".complete and .outcome == \"aborted\"" &&
    holds out.json "[.snapshots[].nodes[] | [.host, .daemon.pss_bytes, .ranks[].pss_bytes]] ==
        [[\"head\", 6618112], [\"n1\", 6199296, 33699840, 50475008], [\"n2\", 5775360, 67251200]]" &&
    holds out.json ".snapshots[0].totals.rank_pss_total_bytes == 33699840 + 50475008 + 67251200" &&
    contains out.table "^\[anonymous\] +anonymous +144.1 MiB" && contains out.table "^libpmix.so +file +1.9 MiB"
'

test_expect_success 'version 1: a watched run with marks, which one rank reached late' '
    opens v1-marks && holds out.json ".complete and .outcome == \"finished\"" &&
    holds out.json "[.snapshots[] | [.mark, .occurrence, .nodes[].ranks[].pss_bytes]] ==
        [[\"setup\", 1, 16933888, 16934912], [\"step\", 1, 50485248, 50487296],
         [\"step\", 2, 50485248, 67265536]]" &&
    holds out.json ".run.duration_s == 0.686 and .peak.job_pss_bytes == 118341632"
'

test_expect_success 'version 1: a limit, and a host that lacked the component' '
    opens v1-limit &&
    holds out.json ".complete == false and .outcome == \"limit\" and .run.exit_status == 4" &&
    holds out.json "[.incidents[] | .kind, .host, .rank, .limit_bytes, .pss_bytes] ==
        [\"rank_limit\", \"n1\", 0, 100663296, 106090496]" &&
    holds out.json "[.gaps[] | .host // .ranks] == [\"n2\", \"1\"]" &&
    holds out.json ".peak.job_pss_bytes == 106291200 and .peak.is_lower_bound"
'

test_expect_success 'version 1: a script that launched two steps, and timers' '
    opens v1-timer && opens v1-timers && opens v1-steps &&
    holds out.json ".complete and [.growing[] | .step, .rank] == [\"mpiexec.1\", 0]"
'

test_expect_success 'version 1: stacks at a mark, on the way and at a limit' '
    opens v1-stacks && holds out.json ".outcome == \"limit\" and .stacks.pss_bytes == 102599680" &&
    holds out.json ".stacks.sites[0] | .resident_bytes == 68157440 and .ranks == \"1\" and
        .frames[0].function == \"leak\"" &&
    memprofile report --all "$TEST_SOURCE/records/v1-stacks.jsonl" >out.table &&
    contains out.table "^Where the memory .*, at the limit"
'

test_expect_success 'version 1, as 0.2.0 wrote it: an array element with forks and stacks, attach, GPUs' '
    opens v1-gpu && opens v1-attached && holds out.json ".run.attached and [.peak.ranks[].pss_bytes] == [42092544, 42094592, 4490240]" &&
    opens v1-slurm && holds out.json ".scheduler.name == \"Slurm\" and .run.size == 1000 and
        all(.peak.ranks[]; .processes | length == 2) and .stacks.sites[0].frames[0].function == \"leak\""
'

test_expect_success 'stacks that refer to a frame that they lack are a damaged line' '
    jq -c "if .type == \"stacks\" and .moment == \"limit\" then .sites[0].frames[0][0] = 9999 else . end" \
        "$TEST_SOURCE/records/v1-stacks.jsonl" >damaged &&
    memprofile report --format json damaged >out.json && holds out.json ".complete == false" &&
    contains out.json "a frame or a site that they do not have"
'

test_done
