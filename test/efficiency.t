#!/bin/bash
test_description='memprofile efficiency: bins, waste, filters, views and graphs'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

# six [COUNT USER CPUS USED_KIB RESERVED_KIB_PER_CPU]...: a six-column table.
six() {
    local id=700 i
    printf 'jobid\tindexid\tuser\tnum_cpus\tmem_used\tmem_reserved\n'
    for (( ; $# > 0; )); do
        for ((i = 0; i < $1; i++)); do
            printf '%d\t0\t%s\t%s\t%s\t%s\n' $((id++)) "${@:2:4}"
        done
        shift 5
    done
}

# sacct_of [USER CPUS ELAPSED RESERVED USED]...: sacct's output for finished jobs.
sacct_of() {
    local id=100
    echo 'JobID|User|State|AllocCPUS|NNodes|NTasks|Elapsed|AllocTRES|TRESUsageInTot'
    for (( ; $# > 0; id++)); do
        echo "$id|$1|COMPLETED|$2|1||$3|mem=$4|"
        echo "$id.batch||COMPLETED|$2|1|1|$3|mem=$4|mem=$5"
        shift 5
    done
}

# as_json ARGUMENTS...: the report, in out.json.
as_json() {
    memprofile efficiency --format json "$@" >out.json
}

# as_table ARGUMENTS...: the report in out, and on one line in prose.
as_table() {
    memprofile efficiency "$@" >out && tr -s '\n ' ' ' <out >prose
}

test_expect_success 'bins are closed on the left, to the byte, even past 2^53' '
    for reserved in 1024000000 100000000000000000; do
        set -- &&
        for percent in 10 25 80 105; do
            edge=$((reserved / 100 * percent)) &&
            set -- "$@" ida 1 00:01:00 $((reserved / 1024))K $((edge - 1)) ida 1 00:01:00 $((reserved / 1024))K $edge
        done &&
        sacct_of "$@" >edges &&
        as_json --minrsv 0 edges && holds out.json ".users[0].bins == [1, 2, 2, 2, 1]" || return
    done
'

test_expect_success 'default reservations have their own row, which flags change or hide' '
    six 11 ida 2 1048576 0 12 ida 1 524288 1048576 >jobs.tsv &&
    as_json jobs.tsv && holds out.json "[.users[] | [.user, .bins, .wasted_bytes / 1048576]] ==
        [[\"ida.default\", [0, 0, 11, 0, 0], 33792], [\"ida\", [0, 0, 12, 0, 0], 6144]]" &&
    as_json --default-mem 8G jobs.tsv && holds out.json ".users[0].bins == [11, 0, 0, 0, 0]" &&
    as_json --nodefault jobs.tsv &&
    holds out.json "[.users[].user] == [\"ida\"] and .hidden_jobs.nodefault == 11 and (.jobs | length) == 23"
'

test_expect_success 'both filters are strict, and say what they hid' '
    six 11 shown 64 9 524289 10 few 1 9 999999 11 small 4 9 524288 >jobs.tsv &&
    as_table jobs.tsv && contains out "^shown +11 +11 " && lacks out "^(few|small) " &&
    contains prose "11 jobs that reserved 512.0 MiB per CPU or less; to see all, use --minrsv=0" &&
    contains prose "1 row of at most 10 jobs \(10 jobs in all\); to see all, use --minjobs=0" &&
    as_json --minjobs 9 --minrsv 511 jobs.tsv && holds out.json "(.users | length) == 3"
'

test_expect_success 'without a count of CPUs, --minrsv looks at the total' '
    sacct_of big "" 00:01:00 513M 1M small "" 00:01:00 511M 1M >jobs && as_json --minrsv 512 jobs &&
    holds out.json "[.users[].user] == [\"big\"] and .users[0].suggested_request == \"--mem=10M\""
'

test_expect_success 'a default filter never empties the table, but one that was asked for may' '
    six 2 ida 1 100 1024 >jobs.tsv && as_table jobs.tsv && contains out "^ida +2 " &&
    contains prose "default --minrsv would leave no row.*default --minjobs would leave none" &&
    as_table --minjobs 2 --minrsv 0 jobs.tsv && lacks out "^ida" &&
    contains prose "No job passes the filters.*--minjobs=0"
'

test_expect_success 'waste is weighted by run time, and an overrun cancels none of it' '
    sacct_of brief 1 00:30:00 9G 1G long 1 1-00:00:00 2G 1G long 1 10:00:00 1G 3G >timed &&
    as_json timed && holds out.json "[.users[] | [.user, .wasted_gib_hours]] == [[\"long\", 24], [\"brief\", 4]]"
'

test_expect_success 'jobs without a run time stay out of the GiB-hours' '
    six 1 brief 1 0 104857600 1 other 1 0 1048576 >two.tsv && as_table timed two.tsv &&
    contains out "^brief .* 108.0 GiB +>=4.0 " && contains out "^other .* 1.00 GiB +- " &&
    contains prose "leave out 2 jobs with no run time" &&
    as_json timed two.tsv && holds out.json "[.users[].user] == [\"long\", \"brief\", \"other\"]" &&
    six 5 brief 1 0 1048576 >five.tsv && as_json timed five.tsv &&
    holds out.json ".sorted_by == \"wasted_bytes\" and .users[0].user == \"brief\""
'

test_expect_success 'the request covers 95% of the jobs, in the words of their scheduler' '
    six 1 ida 2 9000000 8000000 18 ida 2 4096 8000000 1 ida 2 1024000 8000000 >jobs.tsv &&
    as_json jobs.tsv && holds out.json ".users[0].suggested_request == \"600M per CPU\"" &&
    sacct_of ida 4 00:01:00 64G 4000M >jobs && as_table jobs && contains out " --mem-per-cpu=1200M *$" &&
    echo "03/02/2024 08:00:00;E;9.head;user=ida Exit_status=0 Resource_List.mem=64gb resources_used.mem=20gb" >pbs &&
    as_table pbs && contains out " -l mem=24gb *$"
'

test_expect_success 'skipped jobs, repeated records and bounds are counted' '
    cat >jobs <<-EOF &&
	JobID|User|State|NNodes|ReqMem|MaxRSS
	1|ida|RUNNING|1|3G|
	2|ida|COMPLETED|1|3G|
	3|ida|COMPLETED|1|3G|
	3.0||COMPLETED|1||900M
	EOF
    as_table jobs jobs && contains prose "1 job: not finished \(1\)" &&
    contains prose "1 job: no use recorded \(2\)" && contains prose "3 records gave way" &&
    contains prose "For 1 job the use is a lower bound" && contains out "^ida .* \*$" &&
    as_table --jobs jobs && contains out "^3 +ida .* >=900.0 MiB +29.2%" &&
    contains out "^1 +ida .* not finished"
'

test_expect_success 'a bad line is named in every format, and the rest is read' '
    six 1 ida 1 5 999999 1 ida 1 lots 999999 1 ida 1 5 999999 >bad.tsv &&
    as_table bad.tsv && contains out "^Bad line +bad.tsv:3: " && contains out "^ida +2 " &&
    for format in csv markdown html json; do
        memprofile efficiency --format $format bad.tsv >out 2>err && contains err "bad.tsv:3: " || return
    done &&
    holds out ".bad_line_count == 1 and (.bad_lines[0] | startswith(\"bad.tsv:3: \"))"
'

test_expect_success 'the verdict comes first, and the page and Markdown carry all that follows' '
    formats_agree efficiency timed && formats_agree efficiency --minjobs 99 timed &&
    formats_agree efficiency --jobs timed two.tsv jobs bad.tsv absent &&
    head -n 1 as.table >first && contains first "^8 jobs \(of 11 read\) used "
'

test_expect_success 'a terminal lists every job, and Markdown says what it leaves out' '
    six 10001 ida 1 5 999999 >long.tsv && as_table --jobs long.tsv &&
    grep "^[0-9]* *ida .*%$" out >rows && has_lines rows 10001 &&
    as_table --jobs --format markdown long.tsv && grep "^| [0-9]* | ida " out >rows &&
    has_lines rows 2000 && contains out "The first 2000 of 10001 jobs"
'

test_expect_success 'an unreadable file gives status 2, and the others are reported' '
    test_expect_code 2 as_json --infile absent timed 2>err && contains err absent &&
    holds out.json "(.jobs | length) == 3 and (.unreadable | length) == 1" &&
    echo earlier >report && : >empty && test_expect_code 2 memprofile efficiency -o report empty 2>err &&
    contains err "holds no job" && contains report earlier
'

test_expect_success 'standard input is read, and no input is written over' '
    memprofile efficiency --format csv <timed >out.csv && has_lines out.csv 3 &&
    contains out.csv "^brief,1,0,1,0,0,0,9663676416,1073741824,8589934592,4.000000,1," &&
    refuses "will not write over" memprofile efficiency -o timed <timed &&
    refuses "--minjobs" memprofile efficiency --minjobs some timed &&
    refuses "--minrsv" memprofile efficiency --minrsv -1 timed &&
    refuses "--default-mem" memprofile efficiency --default-mem 0 timed &&
    refuses "--lsf-unit" memprofile efficiency --lsf-unit "" timed
'

test_expect_success 'UTF-16 is read by its mark, and refused with the mend without one' '
    six 9000 "zoë𝄞𝄞𝄞" 1 5 999999 >utf8 && as_json utf8 && mv out.json expected &&
    holds expected ".users[0] | .user == \"zoë𝄞𝄞𝄞\" and .jobs == 9000" &&
    for encoding in UTF-8 UTF-16BE UTF-16LE; do
        { printf "\357\273\277" && cat utf8; } | iconv -f UTF-8 -t $encoding >marked &&
        as_json marked && test_cmp expected out.json || return
    done &&
    head -c -1 marked >cut && test_expect_code 2 as_json cut 2>err &&
    contains err "cut: the UTF-16 text is cut short after line 9000" &&
    { head -c 200 marked && printf "\0\334" && cat marked; } >damaged &&
    test_expect_code 2 as_json damaged 2>err && contains err "marked as UTF-16, but byte 201 is not" &&
    for encoding in UTF-16BE UTF-16LE; do
        iconv -f UTF-8 -t $encoding utf8 >bare &&
        refuses "bare: .*UTF-16 without a byte-order mark, pipe it through .iconv" \
            memprofile efficiency bare || return
    done &&
    refuses "not a memprofile record" memprofile report marked
'

test_expect_success 'a Latin-1 byte in a name costs no job, and stays text' '
    six 1 "$(printf "zo\353\233")" 1 5 999999 1 ida 1 5 999999 >latin && as_table latin &&
    contains out "^2 jobs used" && contains out "^zo.xeb.x9b +1 "
'

type -P script >/dev/null && test_set_prereq SCRIPT
test_expect_success SCRIPT 'at a terminal it gives a hint, and does not wait' '
    test_expect_code 2 env script -qec "memprofile efficiency" /dev/null >out && contains out "pipe sacct"
'

test_expect_success 'names stay names in files, CSV, SVG and the page' '
    long=$(printf "x%.0s" {1..300}) &&
    six 1 ../up 1 5 999999 1 "<img>" 1 5 999999 1 =1+1 1 5 999999 1 ida 1 5 0 1 ida.default 1 5 999999 \
        1 a/b 1 5 999999 1 a%2Fb 1 5 999999 1 "${long}a" 1 5 999999 1 "${long}b" 1 5 999999 >names.tsv &&
    mkdir within && memprofile efficiency --graph-dir within/graphs --format html -o names.html names.tsv &&
    test "$(ls -A within)" = graphs && ls within/graphs >files && has_lines files 9 &&
    contains files "^ida.default.svg$" && cat names.html within/graphs/* >markup &&
    lacks markup "<img" && contains markup "&(lt|#60);img" &&
    memprofile efficiency --format csv --jobs names.tsv >out.csv && lacks out.csv "(^|,)\"?=" &&
    ln -sf ../../report within/graphs/ida.default.svg &&
    test_expect_code 2 memprofile efficiency --graph-dir within/graphs names.tsv 2>err &&
    contains err "symbolic link" && contains report earlier
'

test_expect_success 'a crowded plot is thinned, and keeps lone jobs and those that used nothing' '
    {
        six 1 ida 1 0 1048576 &&
        awk "BEGIN { OFS = \"\t\"; for (i = 1000; i < 51000; i++)
            print i, 0, \"ida\", 1, 20000 + i * 7919 % 900000, 600000 + i * 104729 % 900000 }" &&
        printf "77\t0\tida\t1\t3000000\t30000000\n78\t0\tida\t1\t90000000\t90000000\n"
    } >crowd.tsv &&
    memprofile efficiency --graphs crowd.tsv >out && svg=memprofile-graphs/ida.svg &&
    between 100 "$(grep -c "<circle class=\"dot\"" $svg)" 1010 && contains $svg "50003 jobs, drawn as" &&
    contains $svg ">Job 77$" && contains $svg ">Job 78$" && contains $svg "Job 700: used 0 B" &&
    contains $svg "used = reserved" &&
    between 49000 "$(grep -o "×[0-9]*" $svg | tr -dc "0-9\n" | jq -s add)" 50003
'

command -v chromium >/dev/null && test_set_prereq CHROMIUM
test_expect_success CHROMIUM 'the page of many users loads cleanly, and says what it leaves out' '
    { six && seq 2500 | sed "s/.*/&\t0\tu&\t1\t&\t999999/"; } >many.tsv &&
    memprofile efficiency --format html --jobs -o many.html many.tsv names.tsv &&
    { echo "JobID|User|State|AllocCPUS|ReqMem|MaxRSS" && seq 30 | sed "s/.*/&|u&|CD|1|4G|100M/" &&
        echo "41|ida|OUT_OF_MEMORY|1|4G|100M"; } | memprofile efficiency --format html -o killed.html &&
    "$TEST_SOURCE/lib/browser" many.html open:killed.html "click:tr:has(.n .bad) a" \
        "value:document.querySelector(\":target + figure\").textContent" >page.json &&
    holds page.json ".values[0] | test(\"^ida: 1 job\") and test(\"Job 41, killed\")" &&
    between 1 "$(wc -c <many.html)" 2000000 &&
    holds page.json ".errors == [] and .requests == [] and (.text | test(\"20 most wasteful of 2509 rows\"))"
'

test_done
