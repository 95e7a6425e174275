#!/bin/bash
test_description='memprofile report: the table, legacy and JSON views of a record'
. "$(dirname "$0")/lib/test.sh"

# record FILTER: print the lines that the jq filter makes from these parts. Sizes are MiB.
record() {
    jq -nc '
        def mib: if . == null then null else . * 1048576 end;
        def usage($step; $rank; $state; $sizes; $problem):
            [$step, $rank, 100 + ($rank // -1), 1, $state, ($sizes | map(mib)), "0-3", $problem, []];
        def rank($step; $rank; $pss): usage($step; $rank; "read"; [$pss, $pss - 3, 2, 1, $pss + 5,
            $pss + 6, 900, 0, 0]; null);
        def rank($rank; $pss): rank("job"; $rank; $pss);
        def absent($rank; $state; $problem): usage("job"; $rank; $state; []; $problem);
        def daemon($pss): rank(null; null; $pss);
        def start: {type: "run", format_version: 1, command: "mpirun app", first_timer_ms: 5000};
        def round: {type: "round", index: 0, time_ms: 5000};
        def host($id; $name; $daemon; $ranks):
            {type: "node", id: $id, host: $name, daemon_name: ($daemon | if . then "prted" else null end),
             daemon_pid: (30 + $id), memory_bytes: (65536 | mib),
             numa: [{index: 0, bytes: (65536 | mib), cpus: "0-7"}]},
            {type: "reading", node: $id, round: 0, daemon: $daemon, ranks: $ranks};
        def gap($host; $cause): {type: "gap", round: 0, host: $host, cause: $cause};
        def finish($outcome): {type: "end", outcome: $outcome, exit_status: 0, time_ms: 5100};
        def job(lines): start, round, lines, finish("aborted");
        '"$1"
}

# show NAME FILTER: make NAME.jsonl, and its views NAME.table, NAME.legacy and NAME.json.
show() {
    record "$2" >"$1.jsonl" || return
    for format in table legacy json; do
        memprofile report --format $format "$1.jsonl" >"$1.$format" || return
    done
}

test_expect_success 'the table gives each host in natural order, then the job' '
    show plain "job(host(0; \"n10\"; daemon(6); [rank(3; 100), rank(2; 60)]),
        host(1; \"n2\"; daemon(4); [rank(0; 10), rank(1; 30)]), host(2; \"head\"; daemon(40); []))" &&
    cat >expected <<-EOF &&
	Memory (PSS) at 5.0 s: 4 ranks, 2 hosts

	Job total     200.0 MiB in 4 ranks
	Largest rank  100.0 MiB, rank 3 on n10
	Imbalance     2.00x (largest rank over the mean, 50.0 MiB)
	Daemons       50.0 MiB, 20.0% of ranks and daemons together

	HOST  DAEMON   ITS PSS  RANKS      MEAN       MIN        MAX      TOTAL
	head  prted   40.0 MiB      0         -         -          -          -
	n2    prted    4.0 MiB      2  20.0 MiB  10.0 MiB   30.0 MiB   40.0 MiB
	n10   prted    6.0 MiB      2  80.0 MiB  60.0 MiB  100.0 MiB  160.0 MiB

	The job was ended as asked.
	MEMPROFILE=5 (--at) ended it; MEMPROFILE_ABORT=no (--no-abort) would not.
	EOF
    test_cmp expected plain.table
'

test_expect_success 'a host that was read well after the timer is named, with the true time' '
    show late "job((host(0; \"n1\"; daemon(6); [rank(0; 10)]) | .time_ms = 5020),
        (host(1; \"n2\"; daemon(4); [rank(1; 10)]) | .time_ms = 12300))" &&
    contains late.table "^Read late +n2: not at 5.0 s, but as late as 12.3 s$"
'

test_expect_success 'CSV has a row for the job and each host, daemon and rank' '
    memprofile report --format csv plain.jsonl >plain.csv &&
    test "$(wc -l <plain.csv)" -eq 12 &&
    contains plain.csv "^5.000,job,,,,,209715200,,,measured,0,snapshot,{9}$" &&
    contains plain.csv "^5.000,rank,n2,job,0,100,10485760,15728640,943718400,measured,0,snapshot,,,,,0-3,,,,job$"
'

test_expect_success 'legacy has the old form, and no zero for a host without ranks' '
    printf "Memory profile from host: %s\n\tDaemon: %9s\tProcs: %9s\n" \
        head 40.00M - n2 4.00M 20.00M n10 6.00M 80.00M >expected &&
    test_cmp expected plain.legacy
'

test_expect_success 'JSON has the same figures in bytes' '
    holds plain.json "[.format_version, .outcome, .complete, .peak] == [1, \"aborted\", true, null]" &&
    holds plain.json ".snapshots[0] | .time_s == 5 and .missing_nodes == [] and
        (.nodes | map(.rank_pss_mean_bytes)) == [null, 20971520, 83886080] and
        (.totals | [.rank_pss_total_bytes, .daemon_share, .imbalance, .largest_rank.rank]) ==
            [209715200, 0.2, 2, 3]" &&
    holds plain.json ".snapshots[0].nodes[2] | .host == \"n10\" and .numa[0].cpus == \"0-7\" and
        (.daemon | [.name, .pid, .pss_bytes, .rss_bytes]) == [\"prted\", 30, 6291456, 11534336] and
        (.ranks[0] | [.rank, .pid, .processes, .pss_bytes, .rss_bytes, .binding]) ==
            [2, 102, 1, 62914560, 68157440, \"0-3\"]"
'

test_expect_success '--ranks gives every figure of a rank' '
    memprofile report --ranks plain.jsonl | tr -s " " >out &&
    contains out "^Host n10, 64.00 GiB of memory, 1 NUMA node$" &&
    contains out "^ 2 102 1 60.0 MiB 57.0 MiB 2.0 MiB 1.0 MiB 65.0 MiB 66.0 MiB 900.0 MiB 0 B 0 B 0-3"
'

test_expect_success 'what is missing is named, and totals become lower bounds' '
    show holes "job(host(0; \"n1\"; usage(null; null; \"unreadable\"; [null, null, null, null, 14];
            \"it belongs to root\"); [rank(0; 10), absent(1; \"unreadable\"; \"permission denied\"),
            absent(2, 3, 4, 7; \"not_started\"; null), absent(5; \"exited\"; null)]),
        gap(\"n10\", \"n9\"; \"no answer\"), gap(\"n3\"; \"no component\"),
        {type: \"gap\", round: 0, ranks: \"8-11\", step: \"job\", cause: \"never seen\"})" &&
    contains holes.table "\(incomplete\)$" &&
    contains holes.table "^n1 +prted +RSS 14.0 MiB +1 of 7 .* >=10.0 MiB$" &&
    contains holes.table "^Job total +at least 10.0 MiB in 1 rank$" &&
    for view in holes.table holes.legacy; do
        contains $view "^Missing +2 hosts \(n9, n10\): no answer$" &&
        contains $view "^Missing +n3: no component$" &&
        contains $view "^Missing +ranks 8-11: never seen$" &&
        contains $view "^No daemon PSS n1: it belongs to root$" &&
        contains $view "^Unreadable +rank 1: permission denied$" &&
        contains $view "^Not started +4 ranks \(2-4, 7\)$" &&
        contains $view "^Exited +rank 5$" &&
        lacks $view " 0 B| 0\.00M" || return 1
    done &&
    holds holes.json ".snapshots[0] | .missing_nodes == [\"n3\", \"n9\", \"n10\"] and
        (.complete | not) and .totals.rank_pss_total_is_lower_bound and .totals.daemon_share == null
        and (.nodes[0].ranks[1] | [.state, .pss_bytes]) == [\"unreadable\", null]"
'

test_expect_success 'a rank with an unreadable process is a lower bound, which is said first' '
    show part "job(host(0; \"n1\"; daemon(4); [rank(0; 10), (rank(1; 30) | .[7] = \"denied\")]))" &&
    contains <(head -n 1 part.table) "^Partly read +rank 1: denied$" &&
    contains part.table "^Job total +at least 40.0 MiB" &&
    contains part.table "^Largest rank +at least 30.0 MiB" &&
    holds part.json ".snapshots[0] | (.complete | not) and
        [.nodes[0].ranks[].is_lower_bound] == [false, true]"
'

test_expect_success 'a script whose ranks never reported is not taken for the job' '
    show script "job(host(0; \"n1\"; null; [rank(\"command\"; 0; 10)]),
        {type: \"gap\", round: 0, ranks: \"all\", cause: \"do this\"})" &&
    contains <(head -n 1 script.table) "^Missing +all ranks: do this$" &&
    contains script.table ": 0 ranks, " && contains script.table "^Job total +unknown" &&
    lacks script.table "Largest rank" &&
    holds script.json ".snapshots[0].totals | .rank_pss_total_bytes == null and .largest_rank == null"
'

test_expect_success 'a snapshot before any rank has no total' '
    show early "job(host(0; \"n1\"; daemon(4); []))" &&
    contains early.table "^Job total +unknown" &&
    contains early.table "^No rank was running" &&
    holds early.json ".snapshots[0].totals.rank_pss_total_bytes == null"
'

test_expect_success 'swap and hugetlb get a line when there is any' '
    show outside "job(host(0; \"n1\"; null;
        [usage(\"job\"; 0, 1; \"read\"; [10, 7, 2, 1, 15, 15, 90, 3, 512]; null)]))" &&
    contains outside.table "^Swap +6.0 MiB" &&
    contains outside.table "^Hugetlb +1.00 GiB" &&
    lacks outside.table "DAEMON|Daemons" &&
    holds outside.json ".snapshots[0].nodes[0].daemon == null"
'

test_expect_success 'steps share a host and are told apart; the script is not in the mean' '
    show steps "job(host(0; \"n1\"; null; [rank(\"command\"; 0; 500)]),
        host(1; \"n1\"; daemon(4); [rank(\"7.0\"; 0; 10)]),
        host(2; \"n1\"; daemon(5); [rank(\"7.1\"; 0; 30)]))" &&
    tr -s " " <steps.table >out &&
    contains out "^n1 prted\+1 9.0 MiB 2 20.0 MiB 10.0 MiB 30.0 MiB 540.0 MiB$" &&
    contains out "^Memory .*: 2 ranks, 1 host$" &&
    contains out "^Job total 540.0 MiB in 2 ranks and the script$" &&
    contains out "^command 1 500.0 MiB" &&
    contains out "^Largest rank 30.0 MiB, rank 0 of 7.1 on n1$" &&
    contains out "^Imbalance 1.50x" &&
    contains out "The script counts only in totals"
'

test_expect_success 'a thousand hosts fit one screen, with the outliers' '
    show many "job((range(1000) as \$i | host(\$i; \"node\(\$i).cluster.example\";
            daemon(if \$i == 77 then 90 else 4 end);
            [rank(\$i; if \$i == 613 then 900 elif \$i == 400 then 20 else 100 end)])),
        gap(\"lost\(range(300))\"; \"no answer\"))" &&
    between 10 "$(wc -l <many.table)" 24 &&
    between 40 "$(wc -L <many.table)" 80 &&
    contains many.table "^node613 .* 900.0 MiB$" &&
    contains many.table "^node400 .* 20.0 MiB$" &&
    contains many.table "^node77 +prted +90.0 MiB" &&
    contains many.table "^Host totals +min 20.0 MiB, median 100.0 MiB, max 900.0 MiB$" &&
    contains many.table "^Missing +300 hosts \(lost0, lost1, " &&
    memprofile report --hosts many.jsonl >out &&
    test "$(grep -c "^node[0-9]*.cluster.example .* 64.00 GiB$" out)" = 1000 &&
    contains out "lost299"
'

test_expect_success 'many different causes are counted, and listed with --hosts' '
    show causes "job(range(50) | gap(\"n\(.)\"; \"cause \(.)\"))" &&
    contains causes.table "^Missing +and 46 more" &&
    memprofile report --hosts causes.jsonl >out &&
    contains out "^Missing +n49: cause 49$"
'

test_expect_success 'names cannot steer the terminal' '
    show names "job(host(0; \"n\u001b[2J\n1\"; daemon(4); [rank(0; 10), rank(1; 10)]),
        gap(\"é%s\"; \"\u001b[31m\"), {type: \"incident\", kind: \"note\", text: \"\u001bc\"})" &&
    memprofile report --ranks names.jsonl >names.ranks &&
    ! grep -q "$(printf "\033")" names.table names.legacy names.json names.ranks &&
    contains names.table "^n.x1b\[2J.x0a1 " &&
    contains names.table "é%s" &&
    holds names.json ".snapshots[0].nodes[0].host == \"n\u001b[2J\n1\""
'

test_expect_success 'a job that ended before its timer is pointed to watch' '
    show short "start, {type: \"end\", outcome: \"failed\", exit_status: 7, time_ms: 1200}" &&
    for view in short.table short.legacy; do
        contains $view "failed with status 7 after 1.2 s, before the snapshot at 5.0 s" &&
        contains $view "MEMPROFILE=watch" || return 1
    done
'

test_expect_success 'a record that was cut is shown, and says so' '
    head -c -20 plain.jsonl | memprofile report - >out &&
    contains out "^Job total +200.0 MiB" &&
    contains out "^Note +the record is cut short in line 9" &&
    contains out "stops short"
'

test_expect_success '-o writes the view, but never over the record' '
    memprofile report -o saved plain.jsonl >out &&
    test_must_be_empty out &&
    test_cmp plain.table saved &&
    cp plain.jsonl before &&
    refuses "will not write over" memprofile report -o plain.jsonl plain.jsonl &&
    refuses "over the input plain.jsonl" memprofile report -o plain.jsonl - <plain.jsonl &&
    test_cmp before plain.jsonl &&
    refuses "not a memprofile record" memprofile report -o saved plain.json &&
    test_cmp plain.table saved
'

test_expect_success 'bad input is refused with its cause' '
    refuses "name the record" memprofile report &&
    refuses "absent.jsonl: No such file" memprofile report absent.jsonl &&
    refuses "xml.* is not one of table" memprofile report --format xml plain.jsonl &&
    refuses "no place for --ranks" memprofile report --format legacy --ranks plain.jsonl &&
    refuses "cannot write /dev/full" memprofile report -o /dev/full plain.jsonl
'

test_expect_success 'mappings merge, and the rows shown add up to the total' '
    show split "def split: if .type == \"reading\" then
            .rank_mappings = [[\"heap\", \"[heap]\", (19 | mib)], [\"profiler\", \"ours\", (1 | mib)],
                (range(20) | [\"file\", \"lib\\(.).so\", (1 | mib)])] else . end;
        job(host(0; \"n1\"; null; [rank(0; 40)]), host(1; \"n2\"; null; [rank(1; 40)]) | split)" &&
    contains split.table "^\[heap\] +heap +38.0 MiB +19.0 MiB +47.5%$" &&
    contains split.table "^\(12 others; see --mappings\) +24.0 MiB +12.0 MiB +30.0%$" &&
    contains split.table "^Total of 2 ranks +80.0 MiB +40.0 MiB +100.0%$" &&
    contains split.table "^By kind +file 40.0 MiB, heap 38.0 MiB, profiler 2.0 MiB$" &&
    contains split.table "^Our share +2.0 MiB \(2.5%\)" &&
    memprofile report --mappings split.jsonl >out && test "$(grep -c "^lib" out)" = 20 &&
    memprofile report --format csv split.jsonl >out &&
    contains out "^5.000,rank_mapping,,,,,39845888,.*,\[heap\],heap," &&
    refuses "no mappings.*--detail" memprofile report --mappings plain.jsonl
'

test_expect_success 'only memory mostly on a NUMA node outside the binding is called far' '
    show numa "def placed(\$rank; \$cpus; \$a; \$b): rank(\$rank; 40) | .[6] = \$cpus |
            .[8] = [[0, (\$a | mib)], [1, (\$b | mib)]];
        job(host(0; \"n1\"; null; [placed(0; \"0-1\"; 30; 10), placed(1; \"2,8\"; 10; 30),
            placed(2; \"3,12\"; 10; 30), placed(3; \"0\"; 20; 20), placed(4; null; 0; 40)]) |
            if .numa then .numa = [{index: 0, cpus: \"0-3,8-11\"}, {index: 1, cpus: \"4-7,12-15\"}] else . end)" &&
    holds numa.json "[.snapshots[0].nodes[0].ranks[].far_numa_node] == [null, 1, null, null, null]" &&
    contains numa.table "^Far memory +rank 1:" &&
    memprofile report --ranks numa.jsonl >out &&
    contains out " 2,8 +0: 10.0 MiB, 1: 30.0 MiB \(far\)$" &&
    memprofile report --format html numa.jsonl >out && contains out "Far memory.*rank 1: " &&
    contains out ">n1<.*>1<.*>2,8<.*>0: 10.0 MiB, 1: 30.0 MiB \(far\)<" &&
    memprofile report --format html plain.jsonl >out && lacks out NUMA &&
    memprofile report --format csv numa.jsonl >out &&
    contains out "^5.000,rank_numa,n1,job,1,.*,\"2,8\",1,31457280,1,job$"
'

test_expect_success 'many marks take a few lines, and each can be shown' '
    show marks "start, (range(30) as \$i | (round | .index = \$i | .mark = \"step\" | .occurrence = \$i + 1),
        (host(0; \"n1\"; null; [rank(0; if \$i == 14 then 99 else 10 + \$i end)]) |
            if .type == \"reading\" then .round = \$i else select(\$i == 0) end)), finish(\"finished\")" &&
    test "$(grep -c ^step marks.table)" = 9 &&
    contains marks.table "^step #15 +5.0 s +1 +99.0 MiB +\+76.0 MiB +99.0 MiB$" &&
    contains marks.table "before the snapshot" &&
    contains marks.legacy "^Mark: step #30$" &&
    memprofile report --marks marks.jsonl >out && contains out "^step #16 .* -74.0 MiB " &&
    memprofile report --mark "step#15" marks.jsonl >out &&
    test "$(grep "^Job total" out)" = "Job total     99.0 MiB in 1 rank" &&
    refuses "no mark .ste." memprofile report --mark ste marks.jsonl
'

test_expect_success 'a reservation is set against use, and an unreadable daemon keeps its RSS' '
    show slurm "job((host(0; \"n1\"; daemon(4); []) | if .host then .daemon_name = \"srun\" else . end),
        (host(1; \"n1\"; usage(null; null; \"unreadable\"; [null, null, null, null, 7]; \"denied\"); [rank(0; 96)]) |
            if .host then .daemon_name = \"slurmstepd\" | .reserved_bytes = (1000 | mib) else . end))" &&
    contains slurm.table "^n1 +srun +4.0 MiB +1 " &&
    contains slurm.table "^ +slurmstepd +RSS 7.0 MiB *$" &&
    test "$(grep -c "^Note +slurmstepd belongs to root.*expected" -E slurm.table)" = 1 &&
    lacks slurm.table "denied|No daemon PSS" && contains slurm.legacy "^No daemon PSS n1: denied" &&
    contains slurm.table "^Reserved +1000.0 MiB on n1, of which 100.0 MiB \(10%\) was in use" &&
    contains slurm.table "^Request +--mem=120M per node"
'

test_done
