#!/bin/bash
test_description="efficiency: qstat, bjobs -json, any delimiter, files that cannot be used, and --by"
. "$(dirname "$0")/lib/test.sh"

cp "$TEST_SOURCE"/fuzz/inputs/accounting/{qstat,qstat.json,bjobs.json,sacct-delimiter} .

# gives FILE LINE...: these jobs, each with its user, and the MiB reserved and used or why it was
# skipped. FILE may be preceded by flags, in the same word.
gives() {
    # shellcheck disable=SC2086
    memprofile efficiency --format json $1 >out.json &&
        jq -r '(.jobs[] | "\(.job) \(.user) \(.reserved_bytes / 1048576) \(.used_bytes / 1048576)"),
            (.skipped[] | "\(.job) \(.user) \(.reason)")' out.json >got &&
        lines "${@:2}" | diff -u - got
}

# refused REGEX LINE...
refused() {
    lines "${@:2}" >unusable && test_expect_code 2 memprofile efficiency unusable 2>err &&
        contains err "unusable:[0-9]+: .*$1"
}

lines() {
    printf '%s\n' "$@"
}

for file in qstat qstat.json; do
    test_expect_success "$file: finished jobs and elements count, with the arithmetic of the logs" '
        gives $file "71.head uma 8192 1024" "72[1].head vik 1024 100" \
            "72[].head vik an array'\''s parent, whose elements are counted" "73.head wen not finished" &&
        holds out.json ".bad_lines == [] and (.jobs[0] | .cpus == 16 and .nodes == 2 and .elapsed_s == 3605)"
    '

    test_expect_success "$file: a bad job does not cost the next, and running jobs get a hint" '
        sed "s/8gb/lots/" $file >bad && memprofile efficiency --format json bad >out.json &&
        holds out.json "[.jobs[].job] == [\"72[1].head\"] and (.bad_lines[0] | test(\"bad:[16]: Resource_List.mem\"))" &&
        sed -E "s/72\[\]/74/; s/(job_state[ =\":]+)[FX]/\1R/" $file | memprofile efficiency --format json >out.json &&
        contains out.json "only with -x"
    '
done

test_expect_success 'qstat: pasted from a terminal, cut short, and as Torque prints it' '
    expand qstat | memprofile efficiency --format json >out.json &&
    holds out.json ".bad_lines == [] and .jobs[0].cpus == 16" &&
    sed "/Resource_List.mem = 1gb/ { s/gb//; q; }" qstat | memprofile efficiency --format json >out.json &&
    holds out.json "[.jobs[].job] == [\"71.head\"] and (.bad_lines[0] | test(\"cut short\"))" &&
    lines "Job Id: 8.t" "    Job_Owner = uma@t" "    resources_used.mem = 1mw" "    job_state = C" \
        "    exec_host = a/0-2" "    Resource_List.pmem = 1gb" >torque && gives torque "8.t uma 3072 4"
'

test_expect_success 'qstat: the limit on an attribute' '
    { sed 2q qstat && yes "$(printf "\t%01000d" 0)" | head -n 17000 && sed 1,2d qstat; } |
        memprofile efficiency --format json >out.json &&
    holds out.json "[.jobs[].job] == [\"72[1].head\"] and (.bad_lines[0] | test(\"limit of 16 MiB\"))"
'

test_expect_success 'bjobs -json: records are rows, and an error is passed on' '
    gives bjobs.json "620 uma 8192 1536" "621[7] vik 1024 100" "622 wen not finished" &&
    holds out.json ".bad_lines == [\"bjobs.json:13: bjobs gave no job here: Job <9> is not found\"]" &&
    jq ".RECORDS[0].EXIT_REASON = \"TERM_MEMLIMIT: job killed\"" bjobs.json |
        memprofile efficiency --format json >out.json &&
    holds out.json "[.jobs[].used_is] == [\"lower bound\", \"exact\"]"
'

test_expect_success 'bjobs -json: joined, cut and damaged documents' '
    { cat bjobs.json && sed "s/\"62/\"72/" bjobs.json; } | memprofile efficiency --format json >out.json &&
    holds out.json ".jobs | length == 4" &&
    sed 8q bjobs.json >cut && gives cut "620 uma 8192 1536" && contains out.json "cut:9: the JSON is cut short" &&
    sed "7s/},/};/" bjobs.json >stuck && test_expect_code 2 memprofile efficiency stuck 2>err >out &&
    contains err "stuck:7: the JSON is damaged.*only the jobs before"
'

test_expect_success 'bjobs: without hosts, a job counts if it can have only one' '
    lines "JOBID;USER;STAT;SLOTS;MAX_MEM;EFFECTIVE_RESREQ" "1;uma;DONE;1;5 Mbytes;rusage[mem=80.00]" \
        "2;uma;DONE;4;5 Mbytes;rusage[mem=90.00] span[hosts=1]" "3;uma;DONE;4;5 Mbytes;rusage[mem=80.00]" >hostless &&
    gives hostless "1 uma 80 5" "2 uma 90 5" "3 uma no reservation known" &&
    contains out.json "must also print exec_host"
'

test_expect_success 'sacct: any delimiter, wherever the id is, and without a header' '
    for delimiter in "<>" ☃ "#|#" XX _SEP_ - " -> " "$(printf "\1")" "$(printf "=%.0s" {1..32})"; do
        sed "s/<>/$delimiter/g" sacct-delimiter >wide && gives wide "5 uma 8192 2048" &&
        holds out.json ".bad_lines == []" &&
        awk -F "<>" -v OFS="$delimiter" "{ print \$6, \$2, \$5, \$1 }" sacct-delimiter >last &&
        gives last "5 uma 8192 2048" || return
    done &&
    sed "1d; s/<>/☃/g" sacct-delimiter >bare &&
    gives "--columns JobID,User,State,NTasks,ReqMem,MaxRSS bare" "5 uma 8192 2048"
'

test_expect_success 'a file that cannot be used is refused with its cause' '
    refused "the JobID column is missing" "    ReqMem     MaxRSS" "---------- ----------" "    6000Mn    250000K" &&
    refused "memory used or reserved; run sacct" "JobID|User|State" "1|uma|FAILED" &&
    refused "up to 32 bytes" "JobID<$(printf "%031d" 0)>MaxRSS" &&
    refused "memory reserved" "JobID☃MaxRSS" &&
    refused "the JOBID column is missing" "USER;MAX_MEM;MEMLIMIT" "uma;1 Mbytes;2 G" &&
    refused "memory used or reserved; run bjobs" "JOBID USER STAT" "1 uma DONE" &&
    refused "id \(JOBID\)" "$(jq "del(.RECORDS[].JOBID)" bjobs.json)" &&
    refused "memory used" "$(jq "del(.RECORDS[].MAX_MEM)" bjobs.json)" &&
    refused "long format" "Job <1>, User <uma>, Project <default>" &&
    refused "no \"Jobs\"" "$(jq "del(.Jobs)" qstat.json)" &&
    refused "only with -f" "Job id            Name             User              Time Use S Queue" &&
    refused "lines are missing" "$(grep -v "^Job Id" qstat)" &&
    refused "dsv" "Job Id: 1.s|Job_Name=a|Job_Owner=uma@s" &&
    refused "XML" "<Data><Job><Job_Id>1.s</Job_Id></Job></Data>" &&
    refused "scontrol" "JobId=5 JobName=a" &&
    refused "squeue" "  JOBID PARTITION     NAME     USER ST" &&
    refused "LSF adds to a job.s output; run bjobs" "Sender: LSF System <lsfadmin@n7>" "1 0 step 4 100 200" &&
    refused "LSF adds to a job.s output" "Resource usage summary:" "    Max Memory :      2100 MB" &&
    refused "without a header" "1|uma|geo|2|00:30:00|00:55:00|01:00:00||4G" "1.batch|||2|00:30:00|00:55:00|01:00:00||" &&
    refused "without a header" "1|uma|app|2||2Gc" "1.0||app|2|900M|2Gc" &&
    refused "seff" "Job ID: 5" "Memory Efficiency: 1.00% of 4.00 GB" &&
    refused "six-column table is missing" "jobid,user,mem_used" "1,uma,5" &&
    refused "this JSON is not" "{\"rows\": []}"
'

test_expect_success 'six columns that nothing names are not read in silence' '
    lines task,native,process,threads,peak_rss,memory 1,94,ALIGN,2,2048,8192 >other &&
    memprofile efficiency --format csv other >out 2>err && contains err "may not be accounting.*KiB used" &&
    sed 1d other | memprofile efficiency >out && contains out "Note" &&
    memprofile efficiency --format json --columns job,index,user,cpus,used,reserved other >out.json &&
    holds out.json ".notes == []"
'

lines "JobID|User|Account|Partition|JobName|End|State|ReqMem|MaxRSS" \
    "1|uma|fluids|long|mesh|2031-02-01T00:30:05|COMPLETED|8G|" "1.batch||fluids||batch|2031-02-01T00:30:05|COMPLETED||1G" \
    "2|vik|optics|short|2031|2031-01-30T10:00:05|COMPLETED|1G|" "2.batch||optics||batch|2031-01-30T10:00:05|COMPLETED||100M" >sacct

# groups FILE BY WANT: each row's name and GiB reserved, in order.
groups() {
    memprofile efficiency --by "$2" --minrsv 0 --format json "$1" >out.json &&
        holds out.json --arg by "$2" --arg want "$3" \
            '.by == $by and ([.groups[] | "\(.[$by]) \(.reserved_bytes / 1073741824)"] | join(", ")) == $want'
}

for file in sacct qstat qstat.json bjobs.json; do
    test_expect_success "--by: the groups of $file" '
        groups $file account "fluids 8, optics 1" && groups $file partition "long 8, short 1" &&
        groups $file name "mesh 8, 2031 1" && groups $file month "2031-01 1, 2031-02 8"
    '
done

# keeps FILE COUNT FLAGS...
keeps() {
    memprofile efficiency --format json "${@:3}" "$1" >out.json &&
        holds out.json "(.jobs | length) == $2 and .total.jobs == $2"
}

for file in sacct qstat qstat.json bjobs.json; do
    test_expect_success "--since, --until and --user: the jobs of $file" '
        keeps $file 2 --since 2031-01 --until "2031-02-01 00:31" && keeps $file 1 --until 2031-02 &&
        holds out.json ".jobs[0].reserved_bytes == 1073741824 and any(.notes[]; test(\"keep 1 of the\"))" &&
        keeps $file 1 --since 2031-01-31 --by account && holds out.json "[.groups[].account] == [\"fluids\"]" &&
        keeps $file 1 --user "$(jq -r ".jobs[0].user" out.json)" && holds out.json ".jobs[0].reserved_bytes == 8 * 1073741824"
    '
done

test_expect_success '--since takes its own second and --until does not; a bad or missing date is named' '
    keeps sacct 1 --since 2031-02-01T00:30:05 && keeps sacct 1 --until 2031-02-01T00:30:05 &&
    for date in 2031-02-30 yesterday 31-02-01 2031-02-01x ""; do
        refuses "--since: .* is not a date" memprofile efficiency --since "$date" sacct || return
    done &&
    refuses "must be later" memprofile efficiency --since 2031-02-01 --until 2031-02-01 sacct &&
    test_expect_code 2 memprofile efficiency --user nobody sacct 2>err && contains err "keep 0 of the 2 jobs" &&
    test_expect_code 2 memprofile efficiency --since 2031-01 sacct-delimiter 2>err && contains err "no date: 1; add End"
'

test_expect_success '--by: users share a row, small jobs count, and every format names the group' '
    { cat sacct && lines "3|wen|fluids|long|x|2031-02-02T00:00:00|FAILED|256M|" "3.batch||||||FAILED||1M"; } >three &&
    memprofile efficiency --by account --format csv three >out && contains out "^account,jobs," &&
    contains out "^fluids,2,.*,8858370048," &&
    memprofile efficiency --by month --format csv --jobs three >out && contains out "^job,user,.*,month" &&
    contains out "^3,wen,.*,2031-02" &&
    for format in table markdown html; do
        memprofile efficiency --by partition --format $format three >out && contains out "Partition|PARTITION" &&
        contains out long || return
    done &&
    memprofile efficiency --by account --graph-dir plots three >out && test -s plots/optics.svg &&
    memprofile efficiency --format json three >want && holds want "has(\"users\") and (has(\"by\") | not)" &&
    memprofile efficiency --format json --by user three | cmp want -
'

test_expect_success '--by: a missing column is named' '
    test_expect_code 2 memprofile efficiency --by account sacct-delimiter 2>err >out && test ! -s out &&
    contains err "add Account to sacct -o" &&
    sed "s/:05 2031 L/ L/" bjobs.json >yearless && test_expect_code 2 memprofile efficiency --by month yearless 2>err &&
    contains err "finish_time.*LSB_DISPLAY_YEAR" &&
    memprofile efficiency --by name --format json sacct sacct-delimiter >out.json &&
    holds out.json "any(.groups[]; .name == null) and any(.notes[]; test(\"1 of 3 jobs.*add JobName\"))"
'

test_done
