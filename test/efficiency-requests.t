#!/bin/bash
test_description='memprofile efficiency: a job runs under its request, or there is none'
. "$(dirname "$0")/lib/test.sh"

# report ARGUMENTS...: the report in out.json, and on one line in prose.
report() {
    memprofile efficiency --format json "$@" >out.json &&
        memprofile efficiency "$@" | tr -s '\n ' ' ' >prose
}

asks() {
    holds out.json --arg text "$1" '.users[0].suggested_request == $text'
}

# used MIB BOUND: of the first job.
used() {
    holds out.json ".jobs[0] | .used_bytes == $1 * 1048576 and .used_is == \"$2\""
}

# slurm: sacct's text and JSON, from lines of
# ID NAME STATE START_S END_S CPUS NODES TASKS MAX_MIB TOTAL_MIB, where a job's total is reserved.
slurm() {
    jq -Rn '[inputs | split(" ") | .[3:] |= map(tonumber)]' >rows &&
        jq -r '"JobID|JobName|User|State|Start|End|Elapsed|AllocCPUS|NNodes|NTasks|ReqMem|MaxRSS|TRESUsageInTot",
            (.[] | (.[0] | contains(".")) as $step |
            [.[0], .[1], (if $step then "" else "ida" end), .[2],
                (.[3, 4] + 1709247600 | todate[:-1]), .[4] - .[3], .[5], .[6]] +
            if $step then [.[7], "", "\(.[8])M", "mem=\(.[9])M"] else ["", "\(.[9])M", "", ""] end |
            join("|"))' rows >sacct.txt &&
        jq 'def tres($type; $count): {type: $type, count: $count};
            def common: {time: {start: (.[3] + 1709247600), end: (.[4] + 1709247600), elapsed: (.[4] - .[3])},
                tres: {allocated: [tres("cpu"; .[5]), tres("node"; .[6]), tres("mem"; .[9])]}};
            {jobs: (reduce .[] as $row ([]; if $row[0] | contains(".") then
                .[length - 1].steps += [$row | common * {step: {name: .[1]}, state: [.[2]], tasks: {count: .[7]},
                    tres: {requested: {max: [tres("mem"; .[8] * 1048576)], total: [tres("mem"; .[9] * 1048576)]}}}]
            else . + [$row | common + {job_id: .[0], user: "ida", state: {current: [.[2]]}}] end))}' rows >sacct.json
}

# both REQUEST USED_MIB BOUND
both() {
    report sacct.json && asks "$1" && used "$2" "$3" && report sacct.txt && asks "$1" && used "$2" "$3"
}

test_expect_success 'a job killed for memory wastes nothing, and is told to ask for more' '
    for state in OUT_OF_MEMORY FAILED; do
        slurm <<-EOF && both --mem-per-cpu=20G 1100 "lower bound" &&
	1 job $state 0 60 1 1 0 0 16384
	1.batch batch OUT_OF_MEMORY 0 60 1 1 1 1100 1100
	EOF
        holds out.json ".users[0] | .wasted_bytes == 0 and .killed_jobs == 1 and .bins[0] == 0" &&
        contains prose "1 job ran out of memory" || return
    done
'

test_expect_success 'one killed job among many still counts, and other outliers are named' '
    { echo "JobID|User|State|AllocCPUS|ReqMem|MaxRSS" && seq 40 | sed "s/$/|ida|CD|1|4G|100M/"; } >many &&
    { cat many && echo "41|ida|OUT_OF_ME+|1|4G|100M"; } >killed && report killed && asks --mem-per-cpu=5000M &&
    { cat many && echo "41|ida|CD|1|4G|3000M"; } >outlier && report outlier && asks --mem-per-cpu=120M &&
    contains prose "leaves out 1 job; the largest needs --mem-per-cpu=3600M"
'

test_expect_success 'a node gets at least what one task or the batch step used' '
    slurm <<-EOF && both --mem=39G 39936 "upper bound" &&
	1 job COMPLETED 0 60 16 4 0 0 131072
	1.batch batch COMPLETED 0 60 4 1 1 12 12
	1.0 app COMPLETED 0 60 16 4 16 24576 39936
	EOF
    slurm <<-EOF && both --mem-per-cpu=1200M 4000 "lower bound"
	1 job COMPLETED 0 60 8 2 0 0 131072
	1.batch batch COMPLETED 0 60 4 1 1 4000 4000
	EOF
'

test_expect_success 'a step on few CPUs is not left with their share' '
    slurm <<-EOF && both --mem=4800M 4000 exact
	1 job COMPLETED 0 60 8 1 0 0 131072
	1.0 app COMPLETED 0 60 1 1 1 4000 4000
	EOF
'

test_expect_success 'a requeued job gets enough for its largest attempt, even from another file' '
    slurm <<-EOF && both --mem-per-cpu=17G 300 exact &&
	1 job REQUEUED 0 60 1 1 0 0 16384
	1.batch batch CANCELLED 0 60 1 1 1 14336 14336
	1 job COMPLETED 70 90 1 1 0 0 16384
	1.batch batch COMPLETED 70 90 1 1 1 300 300
	EOF
    sed 4,5d sacct.txt >first && sed 2,3d sacct.txt >last && report first last && asks --mem-per-cpu=17G
'

test_expect_success 'the node of mpirun is added to those of its daemons' '
    slurm <<-EOF && both --mem-per-cpu=2400M 61440 "upper bound" &&
	1 job COMPLETED 0 60 32 2 0 0 131072
	1.batch batch COMPLETED 0 60 16 1 1 30720 30720
	1.0 prted COMPLETED 1 59 16 1 1 30720 30720
	EOF
    for column in 2 9; do
        cut -d"|" -f$column --complement sacct.txt >less && report less && used 61440 "upper bound" || return
    done &&
    slurm <<-EOF && both --mem=36G 61440 "upper bound"
	1 job COMPLETED 0 60 48 3 0 0 131072
	1.batch batch COMPLETED 0 60 16 1 1 30720 30720
	1.0 ompi-prted COMPLETED 1 59 16 1 1 30720 30720
	EOF
'

test_expect_success 'a tiny step does not show what the other nodes used' '
    for nodes in 4 3 1; do
        slurm <<-EOF || return
	1 job COMPLETED 0 3600 64 4 0 0 409600
	1.batch batch COMPLETED 0 3600 16 1 1 81920 81920
	1.0 probe COMPLETED 5 6 $nodes $nodes $nodes 3 $((3 * nodes))
	EOF
        sort -r sacct.txt >sorted &&
        for file in sacct.txt sacct.json sorted; do
            report $file && holds out.json ".jobs[0].used_is == \"lower bound\"" && contains prose "G \*" || return
        done
    done
'

test_expect_success 'steps side by side are added: by times, by run times, and in any order' '
    { echo "1 job COMPLETED 0 7200 8 1 0 0 32768" && echo "1.batch batch COMPLETED 0 7200 8 1 1 30 30" &&
        for i in {0..15}; do
            echo "1.$i app COMPLETED $((i / 8 * 3600)) $((i / 8 * 3600 + 3600)) 1 1 1 3500 3500"
        done; } | slurm && both --mem-per-cpu=4300M 28030 "upper bound" &&
    cut -d"|" -f5,6 --complement sacct.txt >elapsed && report elapsed && used 28030 "upper bound" &&
    sort -r sacct.txt >sorted && report sorted && used 28030 "upper bound"
'

test_expect_success 'steps in turn are not added, even if the last outlives its job' '
    slurm <<-EOF && both --mem-per-cpu=600M 500 exact &&
	1 job TIMEOUT 0 7200 1 1 0 0 4096
	1.batch batch CANCELLED 0 7200 1 1 1 30 30
	1.0 app COMPLETED 0 3600 1 1 1 500 500
	1.1 app CANCELLED 3600 7232 1 1 1 400 400
	EOF
    cut -d"|" -f5,6 --complement sacct.txt >elapsed && report elapsed && used 500 exact
'

test_expect_success 'a step whose id was cut is known by its name' '
    printf "%-12s %10s %10s %10s \n" JobID JobName ReqMem MaxRSS ------------ ---------- ---------- ---------- \
        52000001_10 align 8G "" 52000001_10+ batch "" 1G 52000001_10+ extern "" "" >fixed &&
    report fixed && used 1024 exact && holds out.json ".bad_line_count == 0"
'

test_expect_success 'a default filter hides little waste, and the headline covers all jobs' '
    { echo "JobID|User|Elapsed|ReqMem|MaxRSS" && seq 11 | sed "s/$/|kim|600|2G|1800M/" &&
        seq 20 21 | sed "s/$/|lou|172800|500G|10G/" && echo "30|max|60|1G|512M"; } >few &&
    report few && contains prose "^14 jobs used at least 3.9% " &&
    holds out.json "[.users[].user] == [\"lou\", \"kim\"] and .users[0].wasted_gib_hours == 47040" &&
    report --minjobs 10 few && contains prose "^14 jobs used at least 3.9% " &&
    holds out.json "[.users[].user] == [\"kim\"] and .total.jobs == 14"
'

# pbs TYPE SELECT STATUS USED
pbs() {
    echo "03/04/2025 12:00:00;$1;9.s;user=oda Resource_List.mem=30gb Resource_List.select=$2" \
        "Exit_status=$3 resources_used.mem=$4"
}

test_expect_success 'PBS: the request keeps the chunks, or there is none' '
    pbs E 1:ncpus=1:mem=30gb 0 750000kb >log && report log && asks "-l select=1:ncpus=1:mem=880mb" &&
    pbs E 3:mem=10gb:ngpus=2 0 3000mb >log && report log && asks "-l select=3:ngpus=2:mem=1200mb" &&
    pbs E "1:x=\$(id)" 0 1000mb >log && report log && asks "1200M per node" &&
    pbs E 1:mem=20gb+2:mem=5gb 0 3gb >log && report log && contains prose "For oda, the chunks differ" &&
    holds out.json ".users[0] | .suggested_request == null and .suggested_bytes == null"
'

test_expect_success 'PBS: each shape of job has its own request' '
    { for id in 1 2 3; do pbs E 1:ncpus=1:mem=${id}gb 0 500mb | sed "s/;9/;$id/"; done &&
        for id in 4 5; do pbs E 9:ncpus=64:mem=200gb 0 630gb | sed "s/;9/;$id/"; done &&
        pbs E 1:mem=20gb+2:mem=5gb 0 3gb; } >log && report log && asks "84G per node" &&
    holds out.json "[.users[0].shapes[] | [.jobs, .suggested_request]] ==
        [[3, \"-l select=1:ncpus=1:mem=600mb\"], [2, \"-l select=9:ncpus=64:mem=84gb\"], [1, null]]" &&
    contains prose "by shape, below .* oda 2 0 -l select=9:ncpus=64:mem=84gb oda 1 1 the chunks differ"
'

test_expect_success 'PBS and LSF: kills and earlier attempts count' '
    for status in -27 -10; do
        pbs E 1:mem=30gb $status 1gb >log && report log && asks "-l select=1:mem=36gb" || return
    done &&
    { pbs R 1:mem=30gb -11 20gb && pbs E 1:mem=30gb 0 1gb; } >log && report log && asks "-l select=1:mem=24gb" &&
    echo "\"JOB_FINISH\" \"7.06\" 140 1 500 0 1 1 0 0 100 \"wen\" \"q\" \"rusage[mem=1000]\" \"\" \"\" \"\" \"\"" \
        "\"\" \"\" \"\" \"\" 0 1 \"a\" 32 1.0 \"j\" \"c\" $(printf "7 %.0s" {1..19})\"\" \"p\" 0 1 \"\" \"\"" \
        "0 51200 0 \"\" \"\" \"\" \"\" 0 \"\" 16" >lsb.acct &&
    report lsb.acct && used 50 "lower bound" && holds out.json ".users[0].suggested_bytes == 1200 * 1048576"
'

# record OUTCOME MIB...: a host of 4000 MiB with one rank for each size.
record() {
    jq -nc --arg outcome "$1" --args '
        {type: "run", format_version: 1, user: "xia"},
        {type: "step", name: "s", scheduler_job: "7"}, {type: "round", index: 0, time_ms: 5},
        ($ARGS.positional | to_entries[] |
            {type: "node", id: .key, host: "h\(.key)", reserved_bytes: (4000 * 1048576)},
            {type: "reading", node: .key, round: 0, time_ms: 5,
                ranks: [["s", .key, 100, 1, "read", [(.value | tonumber) * 1048576]]]}),
        {type: "end", outcome: $outcome, exit_status: 0, time_ms: 9000}' "${@:2}"
}

test_expect_success 'records: the fullest host decides, and a job stopped for memory gets more' '
    record finished 3000 100 100 >run.jsonl && report run.jsonl && asks --mem=3600M &&
    record limit 3000 100 100 >run.jsonl && report run.jsonl && asks --mem=4800M
'

test_done
