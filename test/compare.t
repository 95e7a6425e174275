#!/bin/bash
test_description='memprofile compare: what changed between two records, and the gate on it'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

# record NAME FILTER: make the file NAME from these parts. Sizes are MiB. `at` is a snapshot of one
# host, and `watched` a run whose ranks each have points of [milliseconds, PSS].
record() {
    jq -nc --arg step "step-$1" '
        def mib: if . == null then null else . * 1048576 | floor end;
        def usage($step; $rank; $pss):
            [$step, $rank, 100, 1, if $pss then "read" else "unreadable" end, [$pss | mib]];
        def maps: to_entries | map(["file", .key, (.value | mib)]);
        def start: {type: "run", format_version: 1, launcher: "mpirun", first_timer_ms: 5000};
        def node($id; $host): {type: "node", id: $id, host: $host, daemon_name: "prted", daemon_pid: 30};
        def reading($round; $daemon; $ranks): {type: "reading", node: 0, round: $round,
            daemon: usage(null; null; $daemon), ranks: ($ranks | to_entries | map(usage($step; .key; .value)))};
        def round($index; $ms): {type: "round", index: $index, time_ms: $ms};
        def at($index; $ms; $ranks): round($index; $ms), reading($index; 4; $ranks);
        def mark($index; $name; $occurrence; $ranks):
            round($index; 100 * $index) + {mark: $name, occurrence: $occurrence}, reading($index; 4; $ranks);
        def finish($outcome): {type: "end", outcome: $outcome, time_ms: 10000};
        def job(lines): start, node(0; "n1"), lines, finish("aborted");
        def simple($daemon; $ranks): job(round(0; 5000), reading(0; $daemon; $ranks));
        def track($kind; $points): {kind: $kind,
            points: [$points[] | [.[0], (.[1] | mib), (.[1] | mib), null, "measured"]],
            statistics: {samples: ($points | length), pss: [([$points[][1]] | max | mib), null, null]}};
        def watched($ranks): {type: "run", format_version: 1, launcher: "mpirun",
                sampling: {watch: true, interval_ms: 100}},
            ($ranks | to_entries[] | node(.key; "n\(.key + 1)"),
                {type: "update", node: .key, time_ms: 10000, final: true, tracks: [track("node"; .value),
                    track("daemon"; [[0, 4]]), track("rank"; .value) + {step: $step, rank: .key}]});
        '"$2" >"$1"
}

# gives STATUS ARGUMENTS...: compare, into the file out; `text` is that on one line.
gives() {
    test_expect_code "$1" memprofile compare "${@:2}" >out 2>err && tr -s '\n ' ' ' <out >text
}

test_expect_success 'the table sets figures, mappings and ranks side by side' '
    record old "job(round(0; 5000), reading(0; 4; [100, 100]) +
        {rank_mappings: ({a: 150, b: 40, gone: 10} | maps)})" &&
    record new "job(round(0; 5010), reading(0; 4; [90, 150]) +
        {rank_mappings: ({a: 180, b: 40, came: 20} | maps)})" &&
    gives 0 old new &&
    cat >expected <<-EOF &&
	Job total at 5.0 s went from 200.0 MiB to 240.0 MiB (+20.0%).

	Old           old
	New           new

	At 5.0 s: 2 ranks, 1 host

	PSS                   OLD        NEW     CHANGE       %
	Job total       200.0 MiB  240.0 MiB  +40.0 MiB  +20.0%
	Mean rank       100.0 MiB  120.0 MiB  +20.0 MiB  +20.0%
	Largest rank    100.0 MiB  150.0 MiB  +50.0 MiB  +50.0%
	All daemons       4.0 MiB    4.0 MiB        0 B    0.0%
	Largest daemon    4.0 MiB    4.0 MiB        0 B    0.0%

	RANKS'\'' MAPPINGS        OLD        NEW     CHANGE        %  KIND
	a                150.0 MiB  180.0 MiB  +30.0 MiB   +20.0%  file
	came                   0 B   20.0 MiB  +20.0 MiB        -  file
	gone              10.0 MiB        0 B  -10.0 MiB  -100.0%  file
	(1 other)         40.0 MiB   40.0 MiB        0 B     0.0%  -

	RANK        OLD        NEW     CHANGE       %  OLD HOST  NEW HOST
	1     100.0 MiB  150.0 MiB  +50.0 MiB  +50.0%  n1        n1
	0     100.0 MiB   90.0 MiB  -10.0 MiB  -10.0%  n1        n1
	EOF
    test_cmp expected out &&
    gives 0 --format json old new &&
    holds out ".gate == null and .warnings == [] and (.points[0] | .figures.job.change_percent == 20
        and ([.rank_mappings[].change_bytes] | add) == .figures.job.change_bytes
        and .ranks[1].change_bytes == -10 * 1048576 and .daemon_mappings == null)"
'

test_expect_success 'the gate fails only above its threshold, and names the figure' '
    gives 1 --fail-above 49.9% old new &&
    contains text "^Failed: .* 49.9%. Largest rank at 5.0 s went from 100.0 MiB to 150.0 MiB" &&
    gives 0 --fail-above 50% old new && contains out "^Passed" &&
    gives 1 --fail-above 49M old new && gives 0 --fail-above 50M old new &&
    gives 0 --fail-above 20% --gate job,mean old new && gives 1 --fail-above 19% --gate job old new &&
    gives 0 --fail-above 0 new old && gives 0 --fail-above 0% old old &&
    gives 1 --fail-above 5% --format json -o view old new &&
    contains err "Failed: .*Job total" && holds view ".gate == \"failed\""
'

test_expect_success 'daemons are gated, but not their noise' '
    record noisy "simple(8; [100, 100])" && record fat "simple(8.1; [100, 100])" &&
    gives 0 --fail-above 5% old noisy && contains text "within --noise. Largest daemon" &&
    gives 1 --fail-above 5% --noise 0 old noisy && gives 1 --fail-above 256K old noisy &&
    record tiny "simple(4; [2])" && record small "simple(4; [3])" && record more "simple(4; [3.1])" &&
    gives 0 --fail-above 5% tiny small && gives 1 --fail-above 5% tiny more &&
    gives 1 --fail-above 5% old fat && gives 0 --fail-above 5% --gate job,rank old fat
'

test_expect_success 'what cannot be compared never passes, though it can prove growth' '
    record less "simple(4; [100, null])" && record more "simple(4; [300, null])" &&
    gives 0 old less && contains text "new record is incomplete" &&
    contains out "^Job total +200.0 MiB +>=100.0 MiB +>=-100.0 MiB" &&
    contains out "^Mean rank +100.0 MiB +- +- +-" &&
    gives 3 --fail-above 5% old less && gives 1 --fail-above 5% old more &&
    gives 3 --fail-above 5% less new && gives 3 --fail-above 5% less less &&
    record blind "simple(null; [100, 100])" &&
    gives 3 --fail-above 5% old blind && contains text "Largest daemon at 5.0 s cannot be compared" &&
    gives 0 --fail-above 5% --gate job old blind &&
    sed "\$d" old >short && gives 3 --fail-above 5% old short && contains text "stops short" &&
    record empty "job(empty)" && gives 3 --fail-above 5% empty empty && gives 3 --fail-above 5% old empty &&
    jq -c "del(.daemon_name)" old >bare && gives 0 --fail-above 5% bare bare &&
    gives 3 --fail-above 5% --gate daemon bare bare && gives 3 --fail-above 5% old bare
'

test_expect_success 'watched runs are compared at the largest total at one time' '
    record apart "watched([[[0, 100], [2000, 400], [3000, 100]], [[0, 100], [5000, 400]]]), finish(\"finished\")" &&
    record joint "watched([[[0, 100], [2000, 400]], [[0, 100], [5000, 400]]]), finish(\"finished\")" &&
    gives 1 --fail-above 5% --format json apart joint &&
    holds out ".points[0] | .kind == \"peak\" and .figures.job.old_bytes == 500 * 1048576 and
        .figures.job.change_percent == 60 and .figures.rank.gate == \"passed\"" &&
    gives 0 --fail-above 5% joint apart &&
    sed s/finished/failed/ apart >crash &&
    gives 3 --fail-above 5% joint crash && contains text "new job failed" &&
    gives 3 --fail-above 5% crash joint
'

test_expect_success 'runs of another shape get warnings' '
    gives 3 --fail-above 5% old apart &&
    contains text "differ in kind" && contains text "differ in hosts at the peak: 1, then 2" &&
    record wide "simple(4; [1, 2, 3, 4, 5, 6, 7]) | if .launcher then .launcher = \"srun\" else . end" &&
    gives 0 old wide && contains text "launcher: mpirun, then srun" &&
    contains text "ranks at 5.0 s: 2, then 7" && lacks out "^6 " &&
    gives 0 --ranks old wide && contains out "^6 +- +7.0 MiB +- +- +- +n1"
'

test_expect_success 'timers match by time, or else by order' '
    record early "job(at(0; 5000; [10]), at(1; 30000; [20]))" &&
    record late "job(at(0; 30040; [20]), at(1; 60000; [90]))" &&
    gives 3 --fail-above 5% --format json early late &&
    holds out "[.points[] | [.old.time_s, .new.time_s]] == [[5, null], [30, 30.04], [null, 60]]" &&
    contains err "Only the old run has a snapshot at 5.0 s" &&
    record other "job(at(0; 8000; [10]), at(1; 40000; [20]))" &&
    gives 0 --fail-above 5% early other && contains text "by order: 5.0 s stands beside 8.0 s"
'

test_expect_success 'marks match by name and occurrence' '
    record first "job(mark(0; \"a\"; 1; [10]), mark(1; \"a\"; 2; [20]), mark(2; \"b\"; 1; [30]),
        mark(3; \"gone\"; 1; [5]), mark(4; \"(near peak)\"; 1; [5]))" &&
    record second "job(mark(0; \"b\"; 1; [30]), mark(1; \"a\"; 1; [10]), mark(2; \"a\"; 2; [40]))" &&
    gives 1 --fail-above 5% first second && contains text "Job total at mark .a. #2 went from 20.0" &&
    contains text "Only the old run has a snapshot at mark .gone.\\." && lacks out "near peak" &&
    gives 3 --fail-above 200% --format json first second &&
    holds out "[.points[] | [.mark, .figures.job.change_percent]] ==
        [[\"b\", 0], [\"a\", 0], [\"a\", 100], [\"gone\", null]]"
'

test_expect_success 'steps match in the order of their start, not of their names' '
    two() {
        record "$1" "job({type: \"step\", name: (\"$2\", \"$3\")}, round(0; 5000),
            reading(0; 4; []) + {ranks: [usage(\"$2\"; 0; 10), usage(\"$3\"; 0; $4)]})"
    } &&
    two ab a b 50 && two zy z y 60 && gives 0 --format json ab zy &&
    holds out "[.points[0].ranks[] | [.step, .change_percent]] == [[2, 20], [1, 0]]"
'

test_expect_success 'names stay text' '
    record odd "job(mark(0; \"<b>x</b>|[y](z) @me\\n# \\u001b\"; 1; [10]))" &&
    gives 0 odd odd && contains out "x1[bB]" &&
    gives 0 --format markdown odd odd &&
    grep -F "\\<b\\>x\\</b\\>\\|\\[y\\](z) @&#8288;me" out && lacks out "^# " &&
    gives 0 --format html odd odd && contains out "At mark [^<]*(&lt;|&#60;)b" && lacks out "<b>x"
'

test_expect_success 'the largest growth is shown, however much else shrank' '
    record before "job(round(0; 5000), reading(0; 4; [range(9) | 100]) + {rank_mappings:
        ([range(12) | {key: \"lib\(.)\", value: 70}] | from_entries + {leak: 1, drip: 1, a: 58} | maps)})" &&
    record after "job(round(0; 5000), reading(0; 4; [(range(7) | 43), 102, 101]) + {rank_mappings:
        ([range(12) | {key: \"lib\(.)\", value: 40}] | from_entries + {leak: 4, drip: 2, a: 18} | maps)})" &&
    gives 0 before after && contains out "^leak +1.0 MiB +4.0 MiB +\\+3.0 MiB" && lacks out "^drip" &&
    contains out "^\\(6 others\\) +351.0 MiB +202.0 MiB" &&
    contains out "^7 +100.0 MiB +102.0 MiB" && lacks out "^8 " &&
    contains text "5 most changed of 9 ranks, and the one that grew most" &&
    record high "job(range(7) as \$i | mark(\$i; \"m\(\$i)\"; 1; [100]))" &&
    record low "job(range(7) as \$i | mark(\$i; \"m\(\$i)\"; 1; [[50, 50, 50, 50, 50, 101, 102][\$i]]))" &&
    gives 0 high low && contains out "^At mark .m6." && lacks out "^At mark .m[45]." &&
    contains text "^Job total at mark .m0. .* The largest growth: Job total at mark .m6. .*\\+2.0%" &&
    contains text "5 of 7 points"
'

test_expect_success 'the page and Markdown carry all that the terminal shows' '
    formats_agree compare --fail-above 5% old new && formats_agree compare before after &&
    formats_agree compare --all --ranks before after && formats_agree compare high low &&
    formats_agree compare old less && formats_agree compare old wide && formats_agree compare odd odd &&
    formats_agree compare --fail-above 5% first second &&
    formats_agree compare apart joint && contains as.html "Over time" && lacks as.markdown "Over time"
'

test_expect_success 'bad input is refused, and no record is written over' '
    refuses "two records" memprofile compare old &&
    refuses "needs a unit" memprofile compare --fail-above 5 old new &&
    refuses "not a percentage or a size" memprofile compare --fail-above much old new &&
    refuses "not one of" memprofile compare --fail-above 5% --gate job,x old new &&
    refuses "needs --fail-above" memprofile compare --gate job old new &&
    refuses "absent" memprofile compare old absent &&
    refuses "only one record" memprofile compare - - &&
    refuses "will not write over" memprofile compare -o new old new &&
    refuses "will not write over" memprofile compare -o new old - <new &&
    gives 1 --fail-above 5% old - <new
'

test_expect_success 'a tiny fall does not stretch the axis of the bars, but a large one does' '
    split_record() {
        record $1 "job(round(0; 5000), reading(0; 4; [$2 + $3]) + {rank_mappings: ({a: $2, b: $3} | maps)})"
    } &&
    split_record level 100 50 && split_record dip 200 49.9 && split_record drop 200 10 &&
    gives 0 --format html level dip && contains out ">-102.4 KiB<" && lacks out "class=.tick[^>]*>-" &&
    gives 0 --format html level drop && contains out "class=.tick[^>]*>-[0-9]+ MiB<"
'

test_done
