#!/bin/bash
test_description="efficiency: sacct --json, PBS logs, lsb.acct and memprofile's own records"
. "$(dirname "$0")/lib/test.sh"

# account ARGUMENTS...: the report goes to out.json and err.
account() {
    memprofile efficiency --format json "$@" >out.json 2>err
}

# job_is ID RESERVED_MIB USED_MIB [FILTER]
job_is() {
    holds out.json --arg id "$1" ".jobs[] | select(.job == \$id) |
        .reserved_bytes == $2 * 1048576 and .used_bytes == $3 * 1048576 and (${4:-true})"
}

# skipped ID REGEX
skipped() {
    holds out.json --arg id "$1" --arg why "$2" '.skipped[] | select(.job == $id) | .reason | test($why)'
}

# sacct FILTER: JSON from a filter that may use job(ID; MIB) and step(NAME; TASKS; MIB).
sacct() {
    jq -n '
        def tres($type; $count): {type: $type, name: "", count: $count};
        def set($number): {set: ($number != null), infinite: false, number: ($number // 0)};
        def step($name; $tasks; $mib): {step: {name: $name}, tasks: {count: $tasks},
            tres: {requested: {total: [tres("vmem"; 1e12), tres("mem"; $mib * 1048576)]}}};
        def job($id; $mib): {job_id: $id, user: "uma", cluster: "west", name: "a \"}] \\",
            array: {job_id: 0, task_id: set(null), task: ""}, time: {elapsed: 75},
            het: {job_id: 0, job_offset: set(null)}, state: {current: ["COMPLETED"]},
            steps: [step("batch"; 1; 30)],
            tres: {allocated: [tres("cpu"; 6), tres("mem"; $mib), tres("node"; 1)]}};'"$1"
}

test_expect_success 'sacct --json: the largest step counts, and says what bound it is' '
    sacct "{jobs: [job(1; 900), (job(2; 900) | .steps += [step(\"a\"; 6; 500), step(\"b\"; 6; 200)]),
        (job(3; 900) | .tres.allocated[2].count = 3),
        (job(4; 900) | .steps = [step(\"a\"; 6; 50) | .tres.requested |= {max: .total}]),
        (job(5; \"700\") | .tres |= {allocated: [], requested: .allocated})]}" >steps.json &&
    account steps.json &&
    job_is 1 900 30 ".used_is == \"exact\" and .cpus == 6 and .nodes == 1 and .elapsed_s == 75" &&
    job_is 2 900 500 ".used_is == \"upper bound\" and .user == \"uma\" and .cluster == \"west\"" &&
    job_is 3 900 30 ".used_is == \"lower bound\"" &&
    job_is 4 900 300 && job_is 5 700 30
'

test_expect_success 'sacct --json: ids and states of old and new versions' '
    sacct "{jobs: [(job(11; 90) | .array += {job_id: 10, task_id: set(0)}),
        (job(12; 90) | .array += {job_id: 10, task_id: 4} | .state.current = \"TIMEOUT\"),
        (job(10; 90) | .array += {job_id: 10, task: \"5-9\"} | .state.current = [\"PENDING\"]),
        (job(40; 90) | .array += {job_id: 40, task: \"0x3F\"} | .state.current = \"PENDING\"),
        (job(21; 90) | .het = {job_id: 20, job_offset: set(1)}),
        (job(30; 90) | .het = {job_id: 30, job_offset: 4294967294} | .steps = [])]}" >ids.json &&
    account ids.json && job_is 10_0 90 30 && job_is 10_4 90 30 && job_is 20+1 90 30 &&
    skipped "10_[5-9]" "not finished" && skipped "40_[0x3F]" "not finished" && skipped 30 "no use"
'

test_expect_success 'sacct --json: joined documents, output of jq, huge numbers and odd bytes' '
    { sacct "{jobs: [job(1; 90)]}" && printf "\357\273\277" && sacct "{jobs: [job(2; 90)]}" &&
        sacct "[job(3; 90)], job(4; 90)"; } |
        LC_ALL=C sed "s/\"name\": \"a/\"big\": 18446744073709551614, &\xe9/" >joined.json &&
    account joined.json && holds out.json "(.jobs | length) == 4 and .bad_line_count == 0"
'

test_expect_success 'sacct --json: a byte that is not UTF-8 is shown as it is from text' '
    sacct "job(1; 90) | .user = \"zoX\"" | LC_ALL=C sed "s/zoX/zo\xeb/" >latin.json &&
    memprofile efficiency latin.json >out && contains out "zo.xeb"
'

test_expect_success 'sacct --json: a cut file keeps its whole jobs and names the line' '
    sacct "{jobs: [job(1; 90), job(2; 90)]}" | head -n -9 >cut.json &&
    account cut.json && job_is 1 90 30 && holds out.json ".jobs | length == 1" &&
    contains out.json "cut.json:$(($(wc -l <cut.json) + 1)): the JSON is cut short"
'

test_expect_success 'sacct --json: damage that leaves the rest unread gives status 2' '
    sacct "{jobs: [job(1; 90), job(2; 90)]}" | sed "s/^    },$/    };/" >stuck.json &&
    test_expect_code 2 account stuck.json && holds out.json "[.jobs[].job] == [\"1\"]" &&
    contains err "stuck.json:[0-9]+: the JSON is damaged.*only the jobs before this were read"
'

test_expect_success 'sacct --json: a damaged job does not cost the next' '
    sacct "{jobs: [job(1; 90), job(2; 91), job(3; 90)]}" | sed "s/: 91/: 9x1/" >bad.json &&
    account bad.json && holds out.json "[.jobs[].job] | sort == [\"1\", \"3\"]" &&
    contains out.json "bad.json:$(grep -n 9x1 bad.json | cut -d: -f1): the JSON is damaged"
'

test_expect_success 'sacct --json: errors and warnings are passed on' '
    sacct "{errors: [{description: \"no database\"}], warnings: [{description: \"slow\"}],
        jobs: [job(1; 90)]}" >said.json && account said.json &&
    holds out.json "(.bad_lines[0] | test(\"no database\")) and any(.notes[]; test(\"warned: slow\"))"
'

test_expect_success 'sacct --json: the limits on nesting and size' '
    { printf "{\"jobs\": [" && printf "[%.0s" {1..65}; } >deep.json &&
    test_expect_code 2 account deep.json && contains err "deep.json:1: .*limit of 64" &&
    { printf "{\"jobs\": [\"" && head -c 65M /dev/zero | tr "\0" x && echo "\"," &&
        sacct "job(1; 90)" && echo "]}"; } | account - &&
    job_is 1 90 30 && contains out.json "input:1: .*limit of 64 MiB"
'

# pbs TYPE ID ITEMS...
pbs() {
    echo "11/20/2024 17:00:05;$1;$2;user=vic ${*:3}"
}

test_expect_success 'PBS: only E records count, and quoted values hide nothing' '
    { pbs S 1.s Resource_List.mem=9gb &&
        pbs E 1.s "exec_host=a/0*3+b/1*3 Resource_List.nodect=2 Resource_List.mem=3GB" \
            "resources_used.mem=716800kb resources_used.walltime=100:00:07" \
            "account=\"x; resources_used.mem=1kb y\"" &&
        pbs R 1.s Resource_List.mem=9gb resources_used.mem=1gb &&
        pbs E "2[].s" Resource_List.mem=1gb resources_used.mem=5gb &&
        pbs E 3.s Resource_List.mem=1gb resources_used.mem=0kb &&
        pbs E 4.s Resource_List.vmem=1gb resources_used.mem=1mb; } >pbs.log &&
    account pbs.log && job_is 1.s 3072 700 ".cpus == 6 and .nodes == 2 and .elapsed_s == 360007" &&
    skipped "2[].s" parent && skipped 3.s "no use" && skipped 4.s "no reservation"
'

test_expect_success 'PBS: pmem counts for each slot, and a word is smaller in Torque' '
    { pbs E 1.s exec_host=a/0-2,5+b/7 Resource_List.pmem=100mb resources_used.mem=9mb &&
        pbs E 2.s total_execution_slots=3 Resource_List.pmem=10mw resources_used.mem=9mb &&
        pbs E 3.s "exec_vnode=(a)" Resource_List.mem=10mw resources_used.mem=9mb; } >units.log &&
    account units.log && job_is 1.s 500 9 && job_is 2.s 120 9 && job_is 3.s 80 9
'

test_expect_success 'PBS: bad and cut lines are named, and the rest is read' '
    { pbs E 1.s Resource_List.mem=lots && echo rubbish &&
        pbs E 2.s Resource_List.mem=99999999pb &&
        pbs E 3.s Resource_List.mem=1gb resources_used.mem=9mb &&
        pbs E 4.s Resource_List.mem=1gb resources_used.mem=92; } >bad.log &&
    account bad.log && job_is 3.s 1024 9 && holds out.json ".bad_line_count == 4" &&
    contains out.json "bad.log:1: Resource_List.mem .lots. is not" &&
    contains out.json "bad.log:5: .*cut short"
'

# finish VERSION ID INDEX HOSTS REQUIREMENT [TAIL]: a job that used 50 MiB for 40 s.
finish() {
    echo "\"JOB_FINISH\" \"$1\" 1700000140 $2 500 0 3 1700000000 0 0 1700000100 \"wen\" \"q\"" \
        "\"$5\" \"\" \"\" \"in\" \"d\" \"\" \"\" \"\" \"f\" 1 \"asked\" $4 64 1.0 \"j\"" \
        "\"say \"\"a b\"\"\" $(printf '7 %.0s' {1..19})\"\" \"p\" 0 3 \"\" \"\" $3 51200 0" \
        "\"\" \"\" \"\" $6"
}

three_slots() {
    finish 7.06 "$1" 0 '3 "a" "b" "a"' "$2"
}

test_expect_success 'lsb.acct: the effective requirement is found in each layout' '
    { three_slots 1 "rusage[mem=100]" &&
        finish 9.13 2 8 "1 \"3*a\"" "rusage[mem=1]" "\"\" 0 0 -1 9 \"rusage[mem=70.00/task]\" \"\" -1" &&
        finish 10.108 3 0 "1 \"a\"" "" \
            "\"rusage[mem=5]\" 1 10 \"v\" 1 \"a\" 9 9 9 9 0 0 -1 9 \"rusage[mem=60]\" \"\" -1" &&
        finish 10.1 4 0 "1 \"a\"" "rusage[mem=80]" "\"\" 0 0 -1 9 \"\" \"\" -1" &&
        echo "\"JOB_RESIZE\" \"10.1\" 1"; } >lsb.acct &&
    account lsb.acct && job_is 1 200 50 ".cpus == 3 and .nodes == 2 and .elapsed_s == 40" &&
    job_is "2[8]" 210 50 && job_is 3 60 50 && job_is 4 80 50 ".used_is == \"exact\"" &&
    job_is 1 200 50 ".used_is == \"upper bound\"" &&
    holds out.json ".bad_line_count == 0"
'

test_expect_success 'lsb.acct: a scope or unit that was assumed is noted, and flags set it' '
    three_slots 1 "rusage[mem=2]" >site.acct &&
    account site.acct && contains out.json lsf-scope && contains out.json lsf-unit &&
    account --lsf-scope task --lsf-unit GB site.acct && job_is 1 6144 50 && lacks out.json lsf-
'

test_expect_success 'lsb.acct: the forms of rusage' '
    { three_slots 1 "select[mem>9] rusage[gpumem=7:mem=1.5G/job:duration=5]" &&
        three_slots 2 "rusage[mem=(10 40 20):duration=(1 1)]" &&
        three_slots 3 "rusage[mem=10 || mem=20]" && three_slots 4 "2*{rusage[mem=10]} + 1*{}" &&
        three_slots 5 "rusage[mem=1x]" && three_slots 6 "rusage[tmp=5] select[mem=9]"; } >forms.acct &&
    account forms.acct && job_is 1 1536 50 && job_is 2 80 50 && skipped 3 several &&
    skipped 4 several && skipped 5 "cannot be read" && skipped 6 "no reservation"
'

test_expect_success 'lsb.acct: cut and shifted records are named' '
    { three_slots 1 "rusage[mem=9]" | sed "s/51200.*/512/" &&
        finish 7.06 2 0 "2 \"a\"" "rusage[mem=9]" &&
        finish 10.1 3 0 "1 \"a\"" "rusage[mem=9]" && three_slots 4 "rusage[mem=9]"; } >bad.acct &&
    account bad.acct && holds out.json "[.jobs[].job] == [\"4\"] and .bad_line_count == 3" &&
    contains out.json "bad.acct:2: .*fewer hosts"
'

# record JOB RANK_MIB HOST:RESERVED_MIB...: one snapshot, with a rank on each node.
record() {
    jq -nc --arg job "$1" --argjson mib "$2" --args '
        {type: "run", format_version: 1, user: "xia"},
        {type: "step", name: "s", scheduler_job: $job}, {type: "round", index: 0, time_ms: 5},
        ($ARGS.positional | to_entries[] | .key as $id | .value | split(":") |
            {type: "node", id: $id, host: .[0],
                reserved_bytes: (if .[1] then (.[1] | tonumber) * 1048576 else null end)},
            {type: "reading", node: $id, round: 0, time_ms: 5,
                ranks: [["s", $id, 100, 1, "read", [$mib * 1048576]]]}),
        {type: "end", outcome: "finished", exit_status: 0, time_ms: 9000}' "${@:3}"
}

test_expect_success 'records: each host reserves once, and a snapshot is a lower bound' '
    record 7 20 a:100 a:100 b:300 >hosts.jsonl && record 8 20 a:100 b >part.jsonl &&
    account hosts.jsonl part.jsonl && skipped 8 reservation &&
    job_is 7 400 60 ".used_is == \"lower bound\" and .nodes == 2 and .user == \"xia\" and .elapsed_s == 9"
'

test_expect_success 'records: the largest of a job counts, also in a joined and compressed file' '
    { record 7 20 a:100 && record 7 70 a:100 && record 9 5 a:50 && record 7 30 a:100; } |
        gzip | account - && job_is 7 100 70 && job_is 9 50 5 && holds out.json ".bad_line_count == 0"
'

test_expect_success 'records: a watched run gives the peak that its report shows' '
    mkdir slurm && printf "#!/bin/sh\necho JobId=61 JobName=a; echo \"     Nodes=%s Mem=256\"\n" \
        "$(uname -n)" >slurm/scontrol && chmod +x slurm/scontrol &&
    SLURM_JOB_ID=61 PATH=$PWD/slurm:$PATH memprofile run --watch -o run.jsonl -- memprofile load 40 1 &&
    peak=$(memprofile report --format json run.jsonl | jq .peak.job_pss_bytes) &&
    account run.jsonl && job_is 61 256 "$peak / 1048576" ".used_is == \"lower bound\""
'

test_expect_success 'sacct --json: -X is explained' '
    sacct "{jobs: [job(1; 900) | .steps = []]}" >bare.json && account bare.json &&
    holds out.json "[.notes[] | select(test(\"without -X\"))] | length == 1" &&
    account steps.json && lacks out.json "without -X"
'

test_done
