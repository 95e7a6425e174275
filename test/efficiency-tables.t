#!/bin/bash
test_description="efficiency: sacct's text, bjobs -o and the six-column table, however they were saved"
. "$(dirname "$0")/lib/test.sh"

# read_jobs ARGUMENTS...: out.json has the report, and `got` a sorted line for each job: its id, its
# user, and either the MiB reserved and used or why it was skipped.
read_jobs() {
    memprofile efficiency --format json "$@" >out.json 2>err || return
    jq -r '(.jobs[] | "\(.job) \(.user) \(.reserved_bytes / 1048576) \(.used_bytes / 1048576)"),
        (.skipped[] | "\(.job) \(.user) \(.reason)")' out.json | sort >got
}

# gives LINE...: these jobs and no others.
gives() {
    printf '%s\n' "$@" | sort | diff -u - got
}

# bad_lines REGEX...: one complaint for each, in order.
bad_lines() {
    holds out.json --argjson want "$(jq -n '$ARGS.positional' --args "$@")" \
        '.bad_lines as $got | ($got | length) == ($want | length) and
        ($want | to_entries | all(.value as $regex | $got[.key] | test($regex)))'
}

# same_as FILE [FLAGS]: standard input has the jobs of FILE, and no bad line.
same_as() {
    cat >variant && read_jobs "$1" && mv got want && test -s want &&
        read_jobs "${@:2}" variant && diff -u want got && holds out.json ".bad_lines == []"
}

noted() {
    holds out.json --arg want "$1" 'any(.notes[]; test($want))'
}

lines() {
    printf '%s\n' "$@"
}

# fields OFS PROGRAM FILE: awk on a table that has tabs or bars.
fields() {
    awk -F '[|\t]' -v OFS="$1" "{ \$1 = \$1 } $2" "$3"
}

tr ' ' '\t' >six <<END
jobid indexid user num_cpus mem_used mem_reserved
310 0 uma 2 307200 1048576
311 4 uma 1 0 512000
1312 0 vik 3 1536000 0
END

cat >slurm <<END
JobID|User|State|Elapsed|NNodes|NTasks|AllocTRES|MaxRSS
9100|uma|COMPLETED|1-02:00:05|2||cpu=6,gres/gpumem=9G,mem=7.50G,node=2|
9100.batch||COMPLETED|1-02:00:05|1|1|cpu=3,mem=3840M,node=1|900M
9100.0||COMPLETED|10:00|2|6|cpu=6,mem=7.50G,node=2|200M
9100.10||COMPLETED|10:00|2|2|cpu=6,mem=7.50G,node=2|0.25G
9101_2|vik|CANCELLED by 77|03:20|1||cpu=1,mem=500M,node=1|
9101_2.batch||CANCELLED|03:20|1|1|cpu=1,mem=500M,node=1|51200K
9102+1|vik|TIMEOUT|00:00:09|3||cpu=3,mem=3G,node=3|
9102+1.batch||CANCELLED|00:00:09|1|1|cpu=1,mem=1G,node=1|73400320
9103|wen|RUNNING|00:01:00|1||cpu=1,mem=1G,node=1|
9103.0||COMPLETED|00:00:30|1|1|cpu=1,mem=1G,node=1|5M
END

cat >lsf <<END
JOBID|JOBINDEX|USER|STAT|EXEC_HOST|RUN_TIME|MAX_MEM|MEMLIMIT|EFFECTIVE_RESREQ
620|0|uma|DONE|2*a:2*b|95 second(s)|1.5 Gbytes|9 G|select[x || y] rusage[mem=3000.00]
621|7|vik|EXIT|4*c|5 second(s)|64 Mbytes|-|rusage[mem=100.00/task] span[hosts=1]
622|0|vik|DONE|c|5 second(s)|10 Mbytes|2.5 G|-
623|0|wen|RUN|c|5 second(s)|10 Mbytes|2 G|-
END

test_expect_success 'six columns: the reservation is per CPU, 0 is the default, and a use of 0 counts' '
    read_jobs six && gives "310 uma 2048 300" "311[4] uma 500 0" "1312 vik 6144 1500" && bad_lines &&
    holds out.json "[.jobs[].default_reservation] == [false, false, true]" &&
    read_jobs --default-mem 1G six && contains got "^1312 vik 3072 1500$"
'

test_expect_success 'six columns: no header, a header in other words, and named columns in any order' '
    sed 1d six | same_as six &&
    sed "1s/.*/nr\tteil\twer\tkerne\tbelegt\tbestellt/" six | same_as six &&
    fields , "{ print \$6, \$3, \"x\", \$1, \$5, \$2, \$4 }" six >moved && same_as six <moved &&
    sed 1d moved | same_as six --columns reserved,user,note,job,used,index,cpus
'

test_expect_success 'six columns: a header that contradicts the order or the unit is an error' '
    sed "1s/.*/job\tindex\twho\tcores\treserved\tused/" six >swapped &&
    test_expect_code 2 memprofile efficiency swapped 2>err && contains err "swapped:1: column 5 .*reserved" &&
    sed "1s/mem_used/used (MB)/" six >unit &&
    test_expect_code 2 memprofile efficiency unit 2>err && contains err "unit:1: column 5 .*KiB" &&
    fields , "{ print \$0, \$5 }" six >twice &&
    test_expect_code 2 memprofile efficiency twice 2>err && contains err "twice:1: two columns"
'

test_expect_success 'six columns: separators of thousands, and decimal commas' '
    lines "310,0,uma,2.0,\"307,200\",\"1,048,576\"" 311,4,uma,1,0,5.12000E+05 \
        "\"1,312\",0,vik,3,1 536 000,0" | same_as six &&
    lines "310;0;uma;2,0;307.200;1.048.576" "311;4;uma;1;0;512.000,00" "1.312;0;vik;3;1536000;0" |
        same_as six
'

test_expect_success 'six columns: a doubtful value is reported, even on the first line' '
    lines "n/a;0;uma;1;1024;1024" "2;0;uma;1;307.200;1024" "3;0;uma;1;1,2E+09;1024" "4;0;uma;two;1;1" \
        "5;0;uma;1;-4;1024" "6;0;uma" "7;0;uma;9;1;999999999999999" "8;0;uma;1;1024;2048" >doubts &&
    read_jobs doubts && contains got "^8 uma 2 1$" && holds out.json ".jobs | length == 1" &&
    bad_lines ":1: the job id" ":2: .*(decimals or thousands)" ":3: .*lost digits" ":4: .*CPUs" \
        ":5: .*not a valid" ":6: 3 fields" ":7: .*too large"
'

test_expect_success 'sacct: the largest step counts, with its bound and the run time of the job' '
    read_jobs slurm && bad_lines &&
    gives "9100 uma 7680 1200" "9101_2 vik 500 50" "9102+1 vik 3072 70" "9103 wen not finished" &&
    holds out.json "[.jobs[] | [.elapsed_s, .cpus, .used_is]] ==
        [[93605, 6, \"upper bound\"], [200, 1, \"exact\"], [9, 3, \"lower bound\"]]" &&
    noted "only a batch step"
'

for table in six slurm lsf; do
    test_expect_success "$table: delimiters, quotes, padding, and the header's case" '
        sed "s/ || / or /" $table >plain &&
        for delimiter in "\t" ";" , "^" " | " "||"; do
            fields "$delimiter" 1 plain | same_as $table || return
        done &&
        fields "\",\"" "{ print \"\\\"\" \$0 \"\\\"\" }" plain | same_as $table &&
        fields "|" "{ print \$0, \"\" }" plain | same_as $table &&
        fields "\t" 1 plain | sed "s/\t*$//" | same_as $table &&
        sed "1s/.*/\U&/; 1s/_/ /g; 1s/JOBID/Job Id/" plain | same_as $table
    '

    test_expect_success "$table: titles, blank rows, totals, and headers that recur" '
        sed "s/ || / or /" $table >plain &&
        { lines "2031 usage;;;;;" "" "JobID and more, by user" && fields ";" "{ print; print \";;\" }" plain &&
            fields ";" "NR == 1" plain && lines "" "Total;;;;12;"; } | same_as $table
    '
done

test_expect_success 'sacct: ReqMem of every age, and the order of the sources' '
    lines "JobID|NCPUS|NNodes|ReqMem|ReqTRES|AllocTRES|MaxRSS" "1|6|2|100Mc|||" "2|6|2|1.50Gn|||" \
        "3|6|2|700M|mem=1M||" "4|6|2|700M||mem=800M|" "5|6|2|16?|mem=300M||" "6|6|2|0n|||" \
        "7|6|2|17592186044416T|||" "8|||5Mc|||" {1..8}".0||||||9M" >ages &&
    read_jobs ages && bad_lines && noted "every job is taken as finished" && noted "also print AllocCPUS" &&
    gives "1 null 600 9" "2 null 3072 9" "3 null 700 9" "4 null 800 9" "5 null 300 9" \
        {6,7,8}" null no reservation known" &&
    noted "without NTasks" && holds out.json "all(.jobs[]; .used_is == \"lower bound\")"
'

test_expect_success 'sacct: TRESUsageInTot is not multiplied, a use of 0 is none, and ElapsedRaw wins' '
    lines "JobID|User|ElapsedRaw|Elapsed|NTasks|ReqMem|MaxRSS|TRESUsageInTot" "1|uma|61|09:09||1G||" \
        "1.0||||4||90M|cpu=00:01:00,mem=150M,vmem=9G" "2|uma||||1G||" "2.batch||||1||0|mem=0" >total &&
    read_jobs total && gives "1 uma 1024 150" "2 uma no use recorded" &&
    holds out.json ".jobs[0].elapsed_s == 61"
'

test_expect_success 'sacct: sorted rows, and ids that a spreadsheet took for numbers' '
    { sed 1q slurm && sed 1d slurm | tac; } | same_as slurm &&
    sort -t "|" -k 8 slurm | same_as slurm &&
    sed -E "s/^([0-9]+)\.0\|/\1|/; s/^9100\.10/9100.1/" slurm | same_as slurm &&
    sed -E "s/^([0-9]+)\|/\1.0|/" slurm | same_as slurm &&
    sed -E "s/^9([0-9]{3}[.|])/9,\1/" slurm | same_as slurm &&
    sed -E "s/([0-9])\.([0-9])/\1,\2/g; s/\|/;/g" slurm | same_as slurm &&
    sed "s/^9103|/9.1E+03|/" slurm >rounded && read_jobs rounded &&
    bad_lines ":10: .*lost digits" ":11: .*step of job 9103, which has no row"
'

test_expect_success 'sacct: the last attempt counts, unless the steps cannot be told apart' '
    lines "JobID|User|State|NTasks|ReqMem|MaxRSS" "5|uma|REQUEUED||1G|" "5.batch||CANCELLED|1||800M" \
        "5|uma|COMPLETED||1G|" "5.batch||COMPLETED|1||30M" >attempts &&
    read_jobs attempts && gives "5 uma 1024 30" &&
    LC_ALL=C sort -s -t "|" -k 1,1 attempts >sorted && read_jobs sorted && contains got "^5 uma .*out of order"
'

test_expect_success 'sacct: equal ids of two clusters stay apart, and a later header changes the columns' '
    lines "Cluster|JobID|User|ReqMem|MaxRSS" "east|5|uma|1G|" "west|5|uma|2G|" "east|5.batch|||10M" \
        "west|5.batch|||20M" "MaxRSS,ReqMem,JobID" ",3G,6" "30M,,6.batch" >joined &&
    read_jobs joined && bad_lines && gives "5 uma 1024 10" "5 uma 2048 20" "6 null 3072 30"
'

test_expect_success 'sacct: free text may hold delimiters, quotes and line ends' '
    lines "JobID|JobName|User|State|ReqMem|MaxRSS|SubmitLine" "1|\"a|b|uma|FAILED|1G||sbatch --wrap x | y" \
        "1.batch|batch||FAILED||10M|" "2|one" "two" "three|vik|FAILED|2G||sbatch --wrap for x" "do y" "done" \
        "2.batch|batch||FAILED||20M|" "3|cut short" "4|z|wen|FAILED|4G||" "4.batch|batch||FAILED||40M|" >text &&
    read_jobs text && gives "1 uma 1024 10" "2 vik 2048 20" "4 wen 4096 40" && bad_lines ":10: 2 fields" &&
    lines "JobID|JobName|User|Comment|ReqMem|MaxRSS" "1|a|b|c|d|1G|" "2|a|uma|b|1G|" >either &&
    read_jobs either && bad_lines ":2: more than one column of free text"
'

# fixed JOBID JOBNAME USER STATE NTASKS REQMEM MAXRSS ALLOCTRES: as sacct pads them.
fixed() {
    printf '%-12s %10s %9s %10s %8s %10s %10s %20s \n' "$@"
}

test_expect_success 'sacct: fixed width, with values that were cut, and without its header' '
    { fixed JobID JobName User State NTasks ReqMem MaxRSS AllocTRES &&
        fixed ------------ ---------- --------- ---------- -------- ---------- ---------- -------------------- &&
        fixed 40000000_123 "a b" uma OUT_OF_ME+ "" 1G "" cpu=2,mem=900M,node+ \
            40000000_12+ batch "" FAILED 1 "" 70M "" \
            41 c vik COMPLETED "" 2G "" billing=2,cpu=2,mem+ 41.0 c "" COMPLETED 2 "" 8M "" \
            42 d vik COMPLETED "" 2G "" "" 42.0 d "" COMPLETED 1 "" 123456789+ "" \
            42.1 d "" COMPLETED 1 "" 1M ""; } >wide &&
    read_jobs wide && bad_lines &&
    gives "40000000_123 uma 900 70" "41 vik 2048 16" "42 vik sacct cut its use short" &&
    sed 1,2d wide | same_as wide --columns JobID,JobName,User,State,NTasks,ReqMem,MaxRSS,AllocTRES%20 &&
    { fixed 40000000_99+ e wen FAILED "" 1G "" "" && echo "43 f wen FAILED 1G and so on"; } >>wide &&
    read_jobs wide && bad_lines ":10: .*cut short" ":11: .*do not line up" &&
    sed "1s/$/remark/" wide >remark && test_expect_code 2 memprofile efficiency remark 2>err &&
    contains err "remark:2: the dashes do not match the 9 names"
'

test_expect_success 'sacct: without a header, the columns must be named, and rightly' '
    names=$(sed 1q slurm | tr "|" ,) && sed 1d slurm >bare &&
    same_as slurm --columns $names <bare &&
    sed "s/$/|/" bare | same_as slurm --columns $names &&
    same_as slurm --columns JobID,MaxRSS <slurm &&
    test_expect_code 2 memprofile efficiency bare 2>err && contains err "bare:1: .*--columns" &&
    test_expect_code 2 memprofile efficiency --columns JobID,ReqMem,MaxRSS bare 2>err &&
    contains err "bare:1: no line fits"
'

test_expect_success 'sacct: -X and missing columns are explained' '
    grep -v "^[^|]*\." slurm >allocations && read_jobs allocations && noted "without -X" &&
    cut -d "|" -f 1-7 slurm >no-use && test_expect_code 2 memprofile efficiency no-use 2>err &&
    contains err "no-use:1: no column has the memory used"
'

test_expect_success 'sacct: a bad value costs its job, not the file' '
    sed "s/200M/2OOM/; s/mem=500M/mem=lots/; s/RUNNING/#REF!/" slurm >damaged && read_jobs damaged &&
    bad_lines ":4: MaxRSS .2OOM." ":6: AllocTRES" ":10: State" &&
    gives {"9100 uma","9101_2 vik","9103 wen"}" a line could not be read" "9102+1 vik 3072 70"
'

test_expect_success 'sacct: a NUL byte does not shorten a value' '
    sed "s/200M/20\x000M/" slurm >nul && read_jobs nul && bad_lines ":4: MaxRSS .* NUL" &&
    contains got "^9100 uma a line could not be read"
'

test_expect_success 'bjobs: a column that sacct also has does not make the table sacct'\''s' '
    fields "|" "{ print (NR == 1 ? \"EXIT_CODE\" : 0), \$0 }" plain | same_as lsf
'

test_expect_success 'bjobs: rusage by its scope, else the limit; with or without a delimiter' '
    read_jobs lsf && bad_lines &&
    gives "620 uma 6000 1536" "621[7] vik 400 64" "622 vik 2560 10" "623 wen not finished" &&
    holds out.json ".jobs[0] | .elapsed_s == 95 and .cpus == 4 and .nodes == 2" && noted MEMLIMIT &&
    read_jobs --lsf-scope task lsf && contains got "^620 uma 12000 1536$" &&
    tr "|" " " <lsf | same_as lsf &&
    sed 1d lsf | same_as lsf --columns "$(sed 1q lsf | tr "|A-Z" ",a-z")"
'

test_expect_success 'sacct: the last row of a job counts, in whatever order the ids come' '
    for ids in "9 9 10 10_2 10_10" "9 10 10_2 10_10 9" "10_10 10_2 10 9 10_2 10_10"; do
        { echo "JobID|User|ReqMem|MaxRSS" && printf "%s|uma|8M|1M\n" $ids &&
            printf "%s|uma|8M|2M\n" 10_10 9; } >ordered && read_jobs ordered &&
        gives {9,10_10}" uma 8 2" {10,10_2}" uma 8 1" || return
    done
'

test_expect_success 'sacct: a hint is given once' '
    memprofile efficiency allocations | tr -s " \n" " " >out &&
    test "$(grep -o "without -X" out | wc -l)" -eq 1 &&
    memprofile efficiency ages | tr -s " \n" " " >out && contains out "without NTasks" &&
    contains out "lower bound" && lacks out "may be higher"
'

test_done
