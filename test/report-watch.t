#!/bin/bash
test_description='memprofile report: the views of a watched run'
. "$(dirname "$0")/lib/test.sh"

# record FILTER: print the lines that the jq filter makes from these parts. Sizes are MiB, and a
# point is [milliseconds, PSS] with perhaps a quality.
record() {
    jq -nc '
        def mib: if . == null then null else . * 1048576 | floor end;
        def track($kind; $points): {kind: $kind,
            points: [$points[] | [.[0], (.[1] | mib), ((.[1] // 70) | mib), null, .[2] // "measured"]],
            statistics: {samples: ($points | length), pss: [([$points[][1]] | max | mib), null, null]}};
        def rank($rank; $points): track("rank"; $points) + {step: "job", rank: $rank};
        def node($id; $host): {type: "node", id: $id, host: $host, daemon_name: "prted",
            daemon_pid: (30 + $id), memory_bytes: (4096 | mib)};
        def update($id; $tracks): {type: "update", node: $id, time_ms: 10000, final: true,
            tracks: $tracks, cpu_us: 50000, walks: 3};
        def alone($id; $points): update($id;
            [rank($id; $points), track("node"; $points), track("daemon"; [[0, 10]])]);
        def host($id; $points): node($id; "n\($id)"), alone($id; $points);
        def incident($kind; $time): {type: "incident", kind: $kind, node: 0, time_ms: $time,
            rank: 0, limit_bytes: (200 | mib), pss_bytes: (220 | mib), rss_bytes: (230 | mib)};
        def start: {type: "run", format_version: 1, sampling: {watch: true, interval_ms: 100}};
        def finish($outcome): {type: "end", outcome: $outcome, time_ms: 10000, collector_cpu_us: 4000};
        def need($total; $unmapped; $kernel; $reclaimable; $charge): {need: {
            total_bytes: $total, unmapped_shared_bytes: $unmapped, kernel_bytes: $kernel,
            reclaimable_bytes: $reclaimable, charge_bytes: $charge} | map_values(mib)};
        def slurm($enforces): {type: "scheduler", name: "Slurm", enforces: $enforces};
        def reserving($size): node(0; "n0") + {reserved_bytes: ($size | mib)};
        def sharing: alone(0; [[0, 100]]) | .tracks[1].points[0][2] = (400 | mib);
        def job(lines): start, lines, finish("finished");
        '"$1"
}

# show NAME FILTER: make NAME.jsonl, and its views NAME.table, NAME.legacy, NAME.json and NAME.csv.
show() {
    record "$2" >"$1.jsonl" || return
    for format in table legacy json csv; do
        LC_ALL=C memprofile report --format $format "$1.jsonl" >"$1.$format" || return
    done
}

test_expect_success 'the peak is the largest total at one time' '
    show plain "job(host(0; [[0, 100], [2000, 800], [4000, 100]]), host(1; [[0, 100], [6000, 400]]))" &&
    cat >expected <<-EOF &&
	Memory (PSS) over 10.0 s: 2 ranks, 2 hosts; the job finished
	Peak          900.0 MiB at 2.0 s; mean 460.0 MiB
	Request       --mem=980M per node (810.0 MiB on n0 with its daemon, plus 20%)

	Headroom      3.21 GiB of the host'\''s 4.00 GiB on n0 (810.0 MiB used)
	Timeline      |............############............========================|
	              0                                                       10.0 s
	Largest host  800.0 MiB at 2.0 s on n0
	Largest ranks 800.0 MiB at 2.0 s, rank 0 on n0 (RSS 800.0 MiB)
	              400.0 MiB at 6.0 s, rank 1 on n1 (RSS 400.0 MiB)
	Imbalance     1.33x (largest rank'\''s peak over the mean, 600.0 MiB)
	Daemons       peak 10.0 MiB on n0, and no more on any other host
	Our cost      0.50% of a core per node, 6 readings; collector 4 ms CPU
	EOF
    test_cmp expected plain.table &&
    holds plain.json ".peak | .job_pss_bytes == 900 * 1048576 and .time_s == 2 and (.estimated | not)" &&
    contains plain.legacy "Daemon: +10.00M.Procs: +800.00M" &&
    contains plain.csv "^2.000,job,,,,,943718400,943718400,,measured,0,timeline,{9}$" &&
    LC_ALL=C.UTF-8 memprofile report plain.jsonl >blocks && contains blocks "▂████████████▂"
'

test_expect_success 'spikes are marked, do not hold, and are not added together' '
    show spike "job(host(0; [[0, 100], [5000, 500, \"spike\"]]), host(1; [[0, 100], [5000, 400, \"spike\"]]))" &&
    contains spike.table "^Peak +~600.0 MiB at 5.0 s, a spike between samples; mean 200.0 MiB" &&
    contains spike.table "\|:{30}#:{29}\|" && contains spike.table "^~ marks an estimate"
'

test_expect_success 'an estimated or thinned part makes the peak an estimate' '
    show guess "job(host(0; [[0, 100, \"estimated\"]]), host(1; [[0, 100]]))" &&
    holds guess.json .peak.estimated &&
    show thin "job(node(0; \"n0\"), (alone(0; [[0, 100]]) | .tracks[].thinned = true), host(1; [[0, 9]]))" &&
    holds thin.json ".peak.estimated and (.peak.ranks[0].estimated | not)"
'

test_expect_success 'pieces are joined, and nodes of one host are summed' '
    show steps "job(node(0; \"n\"), node(1; \"n\"), (alone(0; [[0, 100]]) | .final = false),
        alone(1; [[0, 50]]), alone(0; [[3000, 300]]))" &&
    holds steps.json ".peak | (.ranks | length) == 2 and [.hosts[].pss_bytes] == [350 * 1048576]"
'

test_expect_success 'a record cut off holds its peak, and says how far it is known' '
    show cut "start, node(0; \"n0\"), (alone(0; [[0, 100]]) | .final = false | .time_ms = 3000),
        host(1; [[0, 100], [6000, 400]])" &&
    contains cut.table "^Peak +~500.0 MiB" && contains cut.table "n0: known only up to 3.0 s" &&
    holds cut.json ".advice.covers_whole_run == false"
'

test_expect_success 'an unreadable rank or a lost host makes the peak a lower bound' '
    show blind "job(host(0; [[0, 100]]), host(1; [[0, null]]))" &&
    contains blind.table "^Peak +at least 100.0 MiB" && contains blind.table "^Unreadable +rank 1" &&
    holds blind.json ".advice == null and .peak.ranks[1].pss_bytes == null" &&
    show lost "job(host(0; [[0, 100]]), {type: \"gap\", host: \"n7\", cause: \"silent\"})" &&
    contains lost.table "^Peak +at least" && contains lost.table "^Missing +n7: silent" &&
    contains <(head -n 6 lost.table) "^Missing" && contains lost.table "^Request +no advice" &&
    holds lost.json ".advice == null" &&
    contains lost.csv "^0.000,job,.*,1,timeline,{9}$"
'

test_expect_success 'a rank with an unreadable process is a lower bound, which is said at the top' '
    show part "job(node(0; \"n0\"), (alone(0; [[0, 100]]) | .tracks[0].problem = \"denied\"))" &&
    contains <(head -n 6 part.table) "^Partly read +rank 0: denied" &&
    contains part.table "^Largest rank +at least 100.0 MiB" && lacks part.table "--mem" &&
    holds part.json ".advice == null and .peak.is_lower_bound and
        (.peak.ranks[0] | .is_lower_bound and .pss_bytes == 104857600)"
'

test_expect_success 'a script whose ranks never reported is not taken for the job' '
    show script "job(node(0; \"n0\"), (alone(0; [[0, 2]]) | .tracks[0].step = \"command\"),
        {type: \"gap\", ranks: \"all\", cause: \"do this\"})" &&
    contains <(head -n 6 script.table) "^Missing +all ranks: do this" &&
    contains script.table ": 0 ranks, " && contains script.table "^Peak +unknown: no rank reported" &&
    contains script.table "^Script +peak 2.0 MiB" && lacks script.table "Largest rank|--mem" &&
    holds script.json ".advice == null and .peak.job_pss_bytes == null" &&
    memprofile report --format html script.jsonl >script.html &&
    contains script.html "all ranks: do this" && lacks script.html "figure.><dt>Peak|--mem"
'

test_expect_success 'one silent launch of several leaves a lower bound, and no request' '
    show silent "job(host(0; [[0, 100]]), {type: \"gap\", ranks: \"all of srun\", cause: \"do this\"})" &&
    contains <(head -n 6 silent.table) "^Missing +all ranks of srun: do this" &&
    contains silent.table "^Peak +at least 100.0 MiB" && holds silent.json ".advice == null" &&
    memprofile report --format html silent.jsonl >silent.html &&
    contains <(grep -Eo "all ranks of srun|<dt>Peak" silent.html | head -n 1) srun &&
    lacks silent.html "--mem"
'

test_expect_success 'a job shorter than an interval gets no figures and no advice' '
    show short "job(host(0; []))" &&
    contains short.table "ended before any rank was sampled" &&
    holds short.json "[.peak.job_pss_bytes, .peak.ranks[0].pss_bytes, .advice, .headroom] | all(. == null)"
'

test_expect_success 'only steady growth to the end is called growing' '
    show grow "def ramp(f): [range(0; 10000; 100) | [., f]];
        job(host(0; ramp(100 + . / 100)), host(1; ramp(100 + . / 100)[:96] + [[9600, 5]]),
        host(2; [[0, 100], [7000, 900]]), host(3; ramp([., 8000] | min / 10 + 1)),
        host(4; ramp(100 + (. * 7919 % 37))), host(5; ramp(100 + . / 100)[:70] + [[7000, 5]]))" &&
    holds grow.json "[.growing[] | [.rank, (.bytes_per_s / 1048576 | round)]] == [[0, 10], [1, 10]]" &&
    contains grow.table "rank 0 on n0, by 10.0 MiB a second"
'

test_expect_success 'the cgroup, the reservation and an unseen peak go into the advice' '
    show room "job(node(0; \"n0\") + {reserved_bytes: (1000 | mib)}, (alone(0; [[0, 100]]) +
        {cgroup: {limit_bytes: (512 | mib), used_bytes: (112 | mib), cache_bytes: (30 | mib)},
         unseen_rss_bytes: (300 | mib)} | .tracks[0].statistics.rss = [(100 | mib), null, null]))" &&
    contains room.table "^Headroom +~202.0 MiB of the cgroup.s 512.0 MiB on n0 .~310.0 MiB used" &&
    contains room.table "RSS of 300.0" && contains room.table "~310.0 MiB \(31%\)" &&
    holds room.json ".advice.flag == \"--mem=380M\" and .headroom.cache_bytes == 30 * 1048576"
'

# needs NAME MIB FILTER: the request covers that much, and the filter is true of the advice.
needs() {
    holds "$1.json" ".advice | .used_bytes == $2 * 1048576 and $3"
}

# says NAME REGEX: wherever the table's lines are wrapped.
says() {
    contains <(tr -s ' \n' ' ' <"$1.table") "$2"
}

test_expect_success 'unmapped and kernel memory count as far as they were held with the ranks' '
    show staged "job(node(0; \"n0\"), alone(0; [[0, 100]]) + need(430; 300; 30; 1; null))" &&
    needs staged 440 ".flag == \"--mem=530M\" and .basis == \"pss\" and
        .unmapped_shared_bytes == 300 * 1048576 and .reclaimable_bytes == 1048576" &&
    says staged "Made of 100.0 MiB ranks, 300.0 MiB shared memory that nothing maps, 30.0 MiB kernel" &&
    lacks staged.table Reclaimable &&
    show closed "job(node(0; \"n0\"), alone(0; [[0, 200], [500, 100]]) + need(300; 200; 0; 0; null))" &&
    needs closed 310 true &&
    show spiked "job(node(0; \"n0\"),
        alone(0; [[0, 10], [500, 200, \"spike\"]]) + need(310; 300; 0; 0; null))" &&
    needs spiked 510 .estimated &&
    needs plain 810 ".basis == \"pss\" and .unmapped_shared_bytes == null"
'

# outside NAME TOTAL NEED: a rank of 100 MiB has 400 more in that series, and NEED in its need.
outside() {
    echo "alone(0; [[0, 100]]) + need($2; 0; 0; 0; null) | .need.$1_bytes = ($3 | mib) |
        .tracks[0].$1_bytes = (400 | mib) |
        .series = [{name: \"$1\", points: [[1000, (400 | mib), null, null, \"measured\"]]}]"
}

test_expect_success 'swap is beside the peak and in the request, as far as it was held with the ranks' '
    show swap "job(node(0; \"n0\"), ($(outside swap 500 400)))" &&
    needs swap 510 ".swap_bytes == 400 * 1048576" &&
    says swap "Swap 400.0 MiB more in ranks at 1.0 s.*Made of 100.0 MiB ranks, 400.0 MiB in swap" &&
    holds swap.json "[.peak | ., .hosts[0], .ranks[0] | .swap_bytes / 1048576] == [400, 400, 400]" &&
    show later "job(node(0; \"n0\"), ($(outside swap 420 400)))" && needs later 430 true
'

test_expect_success 'hugetlb is in every view, and in the request only where it is charged' '
    show charged "job(node(0; \"n0\"), ($(outside hugetlb 500 400)))" &&
    needs charged 510 true && lacks charged.table "need not" &&
    show huge "job(node(0; \"n0\"), ($(outside hugetlb 100 0)))" && needs huge 110 true &&
    says huge "Hugetlb 400.0 MiB more .* need not cover it.*110.0 MiB used, 400.0 MiB of hugetlb" &&
    memprofile report --format html huge.jsonl >huge.html && grep -q ">hugetlb<" huge.html &&
    record "start, node(0; \"n0\"), ($(outside hugetlb 100 0) | .final = false)" | memprofile top - >top &&
    contains top "^Not in PSS: hugetlb 400.0 MiB" && contains top "^0 .* peak hugetlb 400.0 MiB"
'

# in_cgroup USED: a host that needs 160 MiB, whose cgroup was seen with that much.
in_cgroup() {
    show "cgroup$1" "job(node(0; \"n0\"), alone(0; [[0, 30]]) + need(150; 120; 0; 0; null) +
        {cgroup: {limit_bytes: (512 | mib), used_bytes: ($1 | mib)}})"
}

test_expect_success "headroom has the request's use, unless the cgroup holds only some of the ranks" '
    in_cgroup 30 && says cgroup30 "160.0 MiB on n0.*Headroom 352.0 MiB .*160.0 MiB used." &&
    in_cgroup 260 && says cgroup260 "Headroom 252.0 MiB .*160.0 MiB used, 100.0 MiB by others" &&
    in_cgroup 15 && says cgroup15 "Headroom 497.0 MiB .*15.0 MiB used"
'

test_expect_success "a cgroup's charge is the floor, and is drawn" '
    show floor "job(node(0; \"n0\"), alone(0; [[0, 100]]) + need(102; 0; 2; 0; 200) +
        {series: [{name: \"cgroup\", points: [[0, (200 | mib), null, null, \"measured\"]]}]})" &&
    needs floor 200 ".basis == \"cgroup\" and .flag == \"--mem=240M\"" &&
    says floor "88.0 MiB more in the job.s cgroup" &&
    memprofile report --format html floor.jsonl >floor.html && grep -q "charged to its cgroups" floor.html
'

test_expect_success 'nodes that share a host count its cgroup and its files once' '
    two="def two(a; b): job(node(0; \"n0\"), alone(0; [[0, 100]]) + a,
        node(1; \"n0\"), alone(1; [[0, 200]]) + b);" &&
    show files "$two two(need(400; 300; 0; 0; null); need(500; 300; 0; 0; null))" &&
    needs files 620 true &&
    show window "$two two(need(300; 200; 0; 0; 300); need(200; 0; 0; 0; 300))" &&
    needs window 320 ".unmapped_shared_bytes == 0"
'

test_expect_success 'what is reclaimable stays in the request, beside one that suits every host' '
    mapped="node(0; \"n0\"), alone(0; [[0, 390]]) + need(390; 0; 0; 300; 105)" &&
    show mapped "job($mapped)" && needs mapped 400 ".flag == \"--mem=480M\"" &&
    says mapped "Reclaimable 300.0 MiB .*; --mem=130M would also run" &&
    show other "job($mapped, host(1; [[0, 190]]))" && needs other 400 ".least_flag == \"--mem=240M\"" &&
    show polled "job(slurm(\"pss\"), $mapped)" && needs polled 400 ".least_flag == null"
'

test_expect_success 'RSS counts where the scheduler kills on it, or may' '
    show rss "job(slurm(\"rss\"), reserving(1000), sharing)" &&
    needs rss 410 ".basis == \"rss\" and .flag == \"--mem=510M\"" &&
    says rss "Headroom 590.0 MiB of the reserved 1000.0 MiB" &&
    show pss "job(slurm(\"pss\"), reserving(1000), sharing)" && needs pss 110 ".basis == \"pss\"" &&
    show mute "job(slurm(null), reserving(1000), sharing)" &&
    says mute "Slurm did not say .* ask for --mem=510M"
'

test_expect_success 'a job that the scheduler killed says so at the top, and gets no request' '
    over="def over(\$by; \$status): start, slurm(\$by), reserving(200), sharing,
        (finish(\"failed\") | .exit_status = \$status);" &&
    show over "$over over(\"rss\"; 137)" &&
    contains <(head -n 6 over.table) "^OUT OF MEMORY Slurm ended the job" &&
    holds over.json ".advice == null and .scheduler.ended_for_memory and
        (.headroom | .against == \"reservation\" and .free_bytes == 0)" &&
    show failed "$over over(\"rss\"; 1)" && lacks failed.table "OUT OF" && needs failed 410 true &&
    show within "$over over(\"pss\"; 137)" && lacks within.table "OUT OF|--mem" &&
    show endless "start, slurm(\"rss\"), reserving(200), sharing" &&
    says endless "OUT OF MEMORY Slurm most likely killed" && holds endless.json ".advice == null"
'

# ends NAME FILTER ENDING
ends() {
    show "$1" "def ramp: [range(0; 10001; 100) | [., 50 + . / 100]];
        def open(\$points): alone(0; \$points) | .final = false;
        def signal(\$number; \$time): {type: \"interruption\", signal: \$number, time_ms: \$time};
        def status(\$code): finish(\"failed\") | .exit_status = \$code; start, $2" &&
        holds "$1.json" ".ending == \"$3\""
}

test_expect_success 'a signal counts before the status, unless the job long outlived it' '
    ends term "host(0; [[0, 100]]), signal(15; 9000), finish(\"finished\")" interrupted &&
    holds term.json ".outcome == \"finished\" and (.advice.covers_whole_run | not)" &&
    says term "the job was interrupted .* may need more" &&
    ends survived "host(0; [[0, 100]]), signal(2; 9000), (finish(\"finished\") | .time_ms = 900000)" finished &&
    ends silent "host(0; [[0, 100]])" unknown
'

test_expect_success 'out of memory needs evidence from the last moments of the job' '
    ends bare "slurm(\"rss\"), reserving(1000), sharing, incident(\"killed\"; 9000), status(137)" failed &&
    lacks bare.table "OUT OF|--mem" && memprofile efficiency bare.jsonl >use && lacks use "out of memory" &&
    ends early "slurm(\"pss\"), reserving(200), (alone(0; [[0, 300], [1000, 50]]) | .time_ms = 60000),
        status(137)" failed &&
    ends once "slurm(\"rss\"), reserving(200), sharing, incident(\"killed\"; 9000), status(137)" out_of_memory &&
    lacks once.table "SIGKILL" && says once "Next try --mem=1100M per node, a guess" &&
    ends between "slurm(\"pss\"), reserving(160.5), alone(0; ramp), incident(\"killed\"; 10000),
        status(137)" out_of_memory &&
    ends below "slurm(\"pss\"), reserving(165), alone(0; ramp), incident(\"killed\"; 10000), status(137)" failed &&
    ends short "slurm(\"pss\"), reserving(190), open(ramp)" out_of_memory &&
    ends far "slurm(\"pss\"), reserving(300), open(ramp)" unknown
'

test_expect_success 'a job that was still growing gets a forecast, and no request' '
    ends left "slurm(\"cgroup\"), reserving(460), open(ramp), finish(\"aborted\")" ended_by_us &&
    jq -c "if .type == \"run\" then .attached = true else . end" left.jsonl >attached.jsonl &&
    memprofile report attached.jsonl >attached.table && lacks attached.table "--mem" &&
    says attached "still growing Forecast n0 grows by 10.0 MiB a second, and reaches its reservation .460.0 MiB. in about 30 seconds" &&
    memprofile top --once attached.jsonl >top && contains top "n0 reaches its reservation in about 30 seconds" &&
    holds left.json ".advice == null and (.forecast.left_s | round) == 30" &&
    memprofile report --format json left.jsonl plain.jsonl >runs.json &&
    holds runs.json "any(.runs[]; .state == \"growing\" and .request_bytes == null)" &&
    ends done "host(0; ramp), finish(\"finished\")" finished && holds done.json ".advice.covers_whole_run and .forecast == null"
'

test_expect_success 'after a kill for memory, the next try follows the growth, as far as a node allows' '
    ends leak "host(0; ramp), incident(\"oom\"; 10000), status(137)" out_of_memory &&
    says leak "Next try --mem=320M per node, to run twice as long while it grows by 10.0 MiB a second" &&
    ends huge "host(0; [[0, 3000]]), incident(\"oom\"; 10000), status(137)" out_of_memory &&
    says huge "Next try more nodes" && holds huge.json ".next_try.flag == null and .advice == null"
'

test_expect_success 'a script whose launch ended before its first sample gets no request' '
    show brief "job(node(0; \"n0\"), (alone(0; [[0, 1]]) | .tracks[0].step = \"command\"), host(1; []))" &&
    holds brief.json ".advice == null" && contains brief.table "^Request +no advice"
'

test_expect_success 'a limit or a kill is at the top, and the kills that follow are left out' '
    show limit "start, host(0; [[0, 220]]), incident(\"rank_limit\"; 900), finish(\"limit\")" &&
    head -n 6 limit.table >top && contains top "rank limit of 200.0 MiB was passed at 900 ms" &&
    contains top "20.0 MiB \(10.0%\) over" && holds limit.json ".advice == null" &&
    show oom "job(host(0; [[0, 220]]), incident(\"killed\"; 950), incident(\"oom\"; 900))" &&
    contains oom.table "out-of-memory killer struck rank 0 on n0" &&
    holds oom.json "[.incidents[].kind] == [\"oom\"]" &&
    show kill "job(host(0; [[0, 220]]), incident(\"killed\"; 950), incident(\"killed\"; 900))" &&
    contains kill.table "SIGKILL, not from the out-of-memory killer" &&
    holds kill.json "[.incidents[].time_s] == [0.9]" &&
    show ours "start, host(0; [[0, 220]]), incident(\"killed\"; 900), finish(\"aborted\")" &&
    holds ours.json ".incidents == []"
'

test_expect_success 'ten thousand hosts fit one screen, and the flags give them all' '
    show many "job(range(10000) as \$id | host(\$id; [[0, 1], [\$id, 2]]))" &&
    holds many.json ".peak.job_pss_bytes == 20000 * 1048576" &&
    test "$(wc -l <many.table)" -le 24 && test "$(wc -L <many.table)" -le 80 &&
    test "$(memprofile report --ranks many.jsonl | grep -c "^n[0-9]")" -eq 20000
'

test_expect_success 'names stay text in CSV' '
    show names "job(node(0; \"=a,\\\"b\\u001b;@c\"), alone(0; [[0, 1]]))" &&
    grep -F ",rank,\"'\''=a,\"\"b\\x1b;'\''@c\",job,0," names.csv
'

test_expect_success 'a job that was killed before a host could report gets no request' '
    show killed "start, node(0; \"n0\"), (alone(0; [[0, 100], [2000, 130]]) | .final = false),
        (finish(\"failed\") | .exit_status = 137)" &&
    contains killed.table "^Request +no advice" && contains killed.table "^Cut off +n0" &&
    lacks killed.table "--mem=" && lacks killed.json "--mem="
'

test_done
