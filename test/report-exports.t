#!/bin/bash
test_description='report --format prometheus and --format trace'
. "$(dirname "$0")/lib/test.sh"

command -v promtool >/dev/null && test_set_prereq PROMTOOL

for name in gpu limit marks snapshot steps timers; do
    cp "$TEST_SOURCE/records/v1-$name.jsonl" $name
done
jq -c 'select(.type == "run")' gpu >empty
jq -c 'select(.type != "end")' gpu >unended
jq -c 'if .type == "end" then {type: "gap", time_ms: 5000, host: "n3", cause: "lost"}, . else . end' gpu >lost
jq -c '"a\"} 1\n\\n\u001b[2J</b>é" as $text |
    if .type == "run" then .user = $text | .launcher = "é" * 200 | .command = $text
    elif .type == "step" then .command = $text | .scheduler_job = "\\"
    elif .type == "node" then .host += $text
    elif .type == "round" then .mark = $text else . end' marks >hostile
records=(gpu limit marks snapshot steps timers empty unended lost hostile)

export_all() {
    memprofile report --format prometheus -o "$1.prom" "$1" &&
        memprofile report --format trace -o "$1.trace" "$1" &&
        memprofile report --format json -o "$1.json" "$1"
}

# gauges NAME FILTER: it holds of the values by name, with the JSON report in $json.
gauges() {
    holds "$1.prom" -Rn --slurpfile reports "$1.json" '$reports[0] as $json |
        [inputs | capture("^memprofile_(?<name>\\w+)\\{.*?(figure=\"(?<figure>\\w+)\")?\\} (?<value>[0-9.]+)$") |
            {key: ([.name, .figure // empty] | join("_")), value: (.value | tonumber)}] | from_entries | '"$2"
}

# events NAME FILTER: the same for the trace's events, each with the name of its process.
events() {
    holds "$1.trace" --slurpfile reports "$1.json" '$reports[0] as $json |
        def counter($process; $name): map(select(.ph == "C" and .process == $process and .name == $name));
        def highest($process; $name): counter($process; $name) | map(.args.bytes) | max;
        .traceEvents | INDEX(.[] | select(.name == "process_name"); .pid) as $processes |
        map(.process = $processes["\(.pid)"].args.name) | '"$2"
}

test_expect_success 'every kind of record can be exported' '
    for name in "${records[@]}"; do export_all $name || return 1; done
'

test_expect_success PROMTOOL 'promtool accepts each, whatever is in its labels' '
    for name in "${records[@]}"; do promtool check metrics <$name.prom || return 1; done &&
    grep -qF "user=\"a\\\"} 1\\\\x0a\\\\n\\\\x1b[2J</b>é\",job_id=\"\\\\\"" hostile.prom &&
    contains hostile.prom "launcher=\"(é){63}\","
'

test_expect_success 'no series is in a folder twice, not even those of a copy' '
    cp gpu copy && export_all copy &&
    sed "/^#/d; s/ [^ ]*$//" ./*.prom | sort | uniq -d >twice && has_lines twice 0
'

test_expect_success 'the gauges of a watched run are those of the JSON report' '
    gauges gpu ".job_pss_bytes == \$json.peak.job_pss_bytes and .ranks == 4 and .hosts == 2 and
        .host_max_pss_bytes == ([\$json.peak.hosts[].pss_bytes] | max) and
        .rank_max_pss_bytes == ([\$json.peak.ranks[].pss_bytes] | max) and
        .host_need_bytes == \$json.advice.used_bytes and .host_request_bytes == \$json.advice.request_bytes and
        .host_headroom_bytes == \$json.headroom.free_bytes and .duration_seconds == \$json.run.duration_s and
        .job_gpu_bytes == 18.5 * 1073741824 and .rank_max_gpu_bytes == 10 * 1073741824 and
        .gpu_headroom_bytes == 27.5 * 1073741824 and .start_time_seconds == \$json.run.started_unix_s and
        [.complete, .running, .lower_bound_job_pss, .stopped_for_memory] == [1, 0, 0, 0]" &&
    contains gpu.prom "^memprofile_job_pss_bytes.*at=\"peak\"" &&
    gauges limit ".stopped_for_memory == 1 and .host_request_bytes == null and .job_gpu_bytes == null"
'

test_expect_success 'without timelines they are those of the largest snapshot' '
    gauges timers "(\$json.snapshots | map(.totals) | max_by(.rank_pss_total_bytes)) as \$totals |
        [.job_pss_bytes, .rank_max_pss_bytes, .rank_mean_pss_bytes, .daemon_pss_bytes] ==
        (\$totals | [.rank_pss_total_bytes, .rank_pss_max_bytes, .rank_pss_mean_bytes, .daemon_pss_total_bytes])" &&
    lacks timers.prom "at=\"peak\"|growing"
'

test_expect_success 'an unknown figure is left out, and a lower bound is marked' '
    lacks empty.prom "_bytes|_ranks|exit_status" && gauges empty ".complete == 0" &&
    gauges lost "[.complete, .lower_bound_job_pss, .lower_bound_rank_max_pss, .lower_bound_host_max_pss,
        .lower_bound_job_gpu] == [0, 1, 1, 1, 1]" &&
    lacks lost.prom "request|mean|headroom"
'

has_current() {
    export_all live && gauges live '.running == 1 and .current_job_pss_bytes > 0 and .exit_status == null'
}

test_expect_success 'a running job has its latest total, and keeps its labels when it ends' '
    test_when_finished "touch stop; wait" &&
    { memprofile run -o live -- sh -c "until test -e stop; do sleep 0.1; done" & } &&
    eventually has_current && events live "highest(\"job\"; \"job PSS\") > 0" &&
    labels=$(grep -o "^memprofile_running{.*}" live.prom) && touch stop && wait &&
    export_all live && grep -qxF "$labels 0" live.prom && lacks live.prom current_
'

test_expect_success '-o puts a whole new file in place, and leaves the old one if it cannot' '
    mkdir folder && (umask 022 && memprofile report --format prometheus -o folder/a.prom gpu) &&
    test "$(stat -c %a folder/a.prom)" = 644 &&
    chmod 640 folder/a.prom && ln folder/a.prom opened && ln -s folder/a.prom link &&
    memprofile report --format prometheus -o link marks &&
    test_cmp gpu.prom opened && test_cmp marks.prom folder/a.prom && test -L link &&
    test "$(stat -c %a folder/a.prom)" = 640 &&
    (trap "" XFSZ && ulimit -f 1 && refuses "cannot write link" memprofile report --format prometheus -o link gpu) &&
    test_cmp marks.prom folder/a.prom && test "$(ls -A folder)" = a.prom &&
    refuses "cannot write none/a" memprofile report --format prometheus -o none/a gpu &&
    refuses "over the input" memprofile report --format prometheus -o gpu gpu
'

test_expect_success 'flags of other views, and several records, are refused' '
    for format in prometheus trace; do
        refuses "no flag but -o" memprofile report --format $format --ranks gpu &&
        refuses "no flag but -o" memprofile report --format $format --stacks gpu &&
        refuses "several records take only" memprofile report --format $format gpu marks || return 1
    done
'

test_expect_success 'every event has what Perfetto requires, and a counter never goes back in time' '
    for name in "${records[@]}"; do
        events $name "all(.process and .pid > 0 and .tid > 0 and .ts >= 0 and (.ph != \"X\" or .dur >= 0)) and
            (map(select(.ph == \"C\")) | all(.args | length == 1 and all(type == \"number\" and . >= 0)) and
                (group_by(.pid, .name) | all(map(.ts) | . == unique)))" || return 1
    done &&
    events hostile "any(.ph == \"i\" and .name == \$json.snapshots[0].mark)" &&
    lacks hostile.trace "$(printf "\033")"
'

test_expect_success 'counters reach the peaks of the JSON report, under their hosts' '
    for name in gpu marks limit; do
        events $name ". as \$events | highest(\"job\"; \"job PSS\") == \$json.peak.job_pss_bytes and
            highest(\"job\"; \"job GPU\") == \$json.peak.gpu.job_bytes and
            all(\$json.peak.hosts[] | select(.rank_count > 0); . as \$host |
                \$events | highest(\"host \" + \$host.host; \"host PSS\") == \$host.pss_bytes) and
            all(\$json.peak.ranks[]; . as \$rank | \$events |
                [highest(\"host \" + \$rank.host; \"rank \(\$rank.rank) \" + (\"PSS\", \"GPU\"))] ==
                [\$rank.pss_bytes, \$rank.gpu_bytes])" || return 1
    done &&
    events marks "counter(\"host n1\"; \"rank 0 PSS\")[-1].args.bytes == 0"
'

test_expect_success 'without timelines they have a value for each snapshot' '
    events timers "(counter(\"host n2\"; \"rank 3 PSS\") | map([.ts / 1000000, .args.bytes])) ==
        [\$json.snapshots[] | [.time_s, (.nodes[].ranks[] | select(.rank == 3).pss_bytes)]]"
'

test_expect_success 'marks, incidents and what is missing are at their times' '
    events marks "map(select(.ph == \"i\" and .args.job_pss_bytes) | [.name, .ts / 1000000, .args.job_pss_bytes]) ==
        ([[\"setup\", \"step\", \"step #2\"], (\$json.snapshots | map(.time_s), map(.totals.rank_pss_total_bytes))] | transpose)" &&
    events limit "map(select(.args.kind).args) == \$json.incidents and \$json.incidents != []" &&
    events lost "any(.name == \"missing\" and .ts == 5000000 and .args.host == \"n3\") and
        (counter(\"job\"; \"job PSS is\")[0] | .args.incomplete == 1 and .ts >= 5000000)"
'

test_done
