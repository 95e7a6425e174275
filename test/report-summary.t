#!/bin/bash
# shellcheck disable=SC2016 # jq's variables
test_description='the answer comes first: the summary of a run, and a comparison as a comment'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/stacks-records.sh"

records=$TEST_SOURCE/records

# summary RECORD: it fits 30 lines. It goes to out, its first six lines to top and its last to last.
summary() {
    memprofile report "$1" >out && head -n 6 out >top && tail -n 1 out >last &&
        between 6 "$(wc -l <out)" 30
}

# script MIB: on the host "head", the script's process "prepare" holds that much, and then a rank 100.
script() {
    jq -nc --argjson most "$1" '
        def track($kind; $points): {kind: $kind,
            statistics: {samples: 2, pss: [([$points[][1]] | max * 1048576), null, null]},
            points: [$points[] | [.[0], .[1] * 1048576, .[1] * 1048576, null, "measured"]]};
        def host($id; $name; $points; $rank): {type: "node", id: $id, host: $name},
            {type: "update", node: $id, time_ms: 10000, final: true,
             tracks: [track("node"; $points), track("rank"; $points) + {rank: 0} + $rank]};
        {type: "run", format_version: 1, sampling: {watch: true, interval_ms: 100}},
        host(0; "head"; [[0, $most], [4000, 1]]; {step: "command", processes:
            [[71, 1, "prepare", true, null, false, $most * 1048576, false, 0]]}),
        host(1; "n1"; [[5000, 100]]; {step: "job"}),
        {type: "end", outcome: "finished", time_ms: 10000}' >script.jsonl
}

test_expect_success 'a watched run fits 30 lines, with its ending, peak and request in the first six' '
    for name in attached gpu limit marks slurm stacks steps; do
        summary "$records/v1-$name.jsonl" && contains top "^Memory .*; the job " &&
            contains top "^Peak " && contains top "^Request " || return 1
    done
'

test_expect_success 'so is the main finding' '
    summary "$records/v1-slurm.jsonl" && contains top "^Leak +What leak \(app.c:6\)" &&
    summary "$records/v1-stacks.jsonl" && contains top "^MEMORY LIMIT" &&
    summary "$records/v1-limit.jsonl" && contains top "^Missing +n2" &&
    summary "$records/v1-steps.jsonl" && contains top "^Growing +rank 0" &&
    summary "$records/v1-gpu.jsonl" && contains top "^GPU growing +rank 3"
'

test_expect_success 'the last line names --all if that has more, and it has every line of the summary' '
    summary "$records/v1-slurm.jsonl" && contains last "memprofile report --all" &&
    contains out "^117.0 MiB .* leak \(app.c:6\)$" && lacks out "^IN RANKS" &&
    memprofile report --all "$records/v1-slurm.jsonl" >all && contains all "^IN RANKS" &&
    grep -vxFf all out >only && test_cmp last only &&
    summary "$records/v1-marks.jsonl" && lacks out "--all" &&
    memprofile report --all "$records/v1-marks.jsonl" >all && test_cmp out all
'

test_expect_success "with --detail and no stacks, it has the ranks' largest mappings" '
    summary "$records/v1-steps.jsonl" && contains out "^\[anonymous\] +anonymous +36.5 MiB" &&
    lacks out "^IN DAEMONS" && contains last "--all"
'

# timers COUNT: v1-snapshot, whose one timer has every mapping, with so many timers.
timers() {
    jq -c --argjson count "$1" 'if .type == "round" or .type == "reading" then range($count) as $i |
        (if .type == "round" then .index else .round end) = $i | .time_ms += 1000 * $i else . end' \
        "$records/v1-snapshot.jsonl"
}

test_expect_success 'a run with timers fits too: the last is shown, and the others get a row each' '
    timers 1 >one && summary one && contains top "^Job total" && contains out "^IN RANKS" &&
    timers 3 >three && summary three && contains top "^Memory .* at 4.0 s" && contains out "report --all" &&
    test "$(grep -c "^(timer) .* 144.4 MiB" out)" = 3 &&
    timers 40 >many && summary many && contains out "8 of 40 snapshots" &&
    memprofile report --all many >all && test "$(grep -c "^Job total" all)" = 40
'

# A run with nothing to write holds the record's lock.
test_expect_success 'a timer that is still being answered is not the one shown' '
    mkfifo gate && { memprofile run --at 1000 -o live -- cat gate 2>run.err & } &&
    test_when_finished "echo >gate; wait $!" && eventually grep -q "\"step\"" live &&
    timers 3 | jq -c "select(.type != \"end\" and .round != 2)" >live &&
    memprofile report live >out && contains out "^Memory .* at 3.0 s" && lacks out "No rank was running" &&
    memprofile report --all live >out && contains out "^No node has answered yet"
'

test_expect_success 'a host with only the launcher or the script is not counted' '
    summary "$records/v1-marks.jsonl" && contains top ": 2 ranks, 2 hosts;" &&
    summary "$records/v1-steps.jsonl" && contains top ": 3 ranks, 2 hosts;" &&
    memprofile compare "$records"/v1-marks.jsonl{,} >out && contains out "^At the peak: 2 ranks, 2 hosts$"
'

test_expect_success "a script's own process is named if it makes the peak" '
    script 300 && summary script.jsonl && contains top "^Peak made by +300.0 MiB in the script$" &&
    contains top "largest process, prepare on head, reached 300.0 MiB" &&
    script 30 && summary script.jsonl && lacks out "made by|prepare"
'

test_expect_success 'the help and the last line name the setting that ends the job, and one that does not' '
    memprofile --help >help && contains help "^MEMPROFILE=5 .* ends the job" &&
    memprofile run --at 0.25 -- sleep 60 2>err &&
    contains <(tail -n 1 err) "^MEMPROFILE=0.25 .*ended it; MEMPROFILE_ABORT=no .*would not" &&
    summary "$records/v1-timers.jsonl" && lacks out MEMPROFILE &&
    jq -c "(.outcome // empty) = \"aborted\"" "$records/v1-timers.jsonl" >ended &&
    summary ended && contains last "^MEMPROFILE=1,[.]{3} " &&
    summary "$records/v1-stacks.jsonl" && contains last "^MEMPROFILE_LIMIT .*; MEMPROFILE=watch" &&
    summary "$records/v1-attached.jsonl" && lacks out MEMPROFILE
'

test_expect_success 'a comparison in Markdown is short, and names the code in its headline' '
    run() {
        stacks_record "watched, stacks(\"peak\"; 10000; [heap(\"fill\"; 13; [$1, 0]),
            heap(\"<b>\"; 20; [$2, 0])]), finish(\"finished\")"
    } &&
    run 10 5 >old && run 70 5.01 >new && run 10 50 >marked &&
    memprofile compare --format markdown old new >out && between 10 "$(wc -l <out)" 30 &&
    contains out "^\*\*.* Largest change: fill \(app.c:[^ ]*13\), \+60.0 MiB.\*\*$" &&
    lacks out "[0-9] KiB \||Old host|Mean rank" &&
    memprofile compare --all --format markdown old new >out && contains out "\+10.2 KiB \|" &&
    contains out "Old host" &&
    memprofile compare --format markdown old marked >out && contains out "Largest change" && lacks out "[^\\]<b"
'

test_done
