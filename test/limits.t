#!/bin/bash
test_description="input past each limit of docs/limits.md is refused quickly, clearly and in little memory"
. "$(dirname "$0")/lib/test.sh"

# capped ARGUMENTS...: memprofile with 256 MiB and 30 s of CPU. AddressSanitizer reserves terabytes
# of addresses, so there its own allocator keeps the cap, by returning NULL as the C library's would.
capped() (
    if ASAN_OPTIONS=help=1 memprofile --version 2>&1 | grep -q AddressSanitizer; then
        export ASAN_OPTIONS=soft_rss_limit_mb=512:quarantine_size_mb=16:allocator_may_return_null=1
        ASAN_OPTIONS+=:detect_leaks=0:log_path=asan
    else
        ulimit -v $((256 * 1024))
    fi
    ulimit -t 30
    exec timeout 200 memprofile "$@"
)

# stops REGEX [FILE]: efficiency says why it stopped, and still reports the job that came first.
stops() {
    test_expect_code 2 capped efficiency --format json "${@:2}" >out.json 2>err &&
        contains err "$1" && holds out.json '[.jobs[].job] == ["1"]'
}

# skips REGEX LINE: the record opens without that line, and with the one after it.
skips() {
    printf '%s\n' "$run" "$2" '{"type":"end","outcome":"finished"}' |
        capped report --format json - >out.json &&
        holds out.json --arg why "line 2 .*$1" \
            '.outcome == "finished" and .complete == false and (.notes[0].text | test($why))'
}

# repeat COUNT TEXT
repeat() {
    yes "$2" | head -n "$1" | tr -d '\n'
}

endless() {
    tr '\0' x </dev/zero
}

# entries FIRST LAST TEMPLATE: a record whose lines have each number in place of the &.
entries() {
    echo "$run" && seq "$1" "$2" | sed "s/.*/$3/"
}

run='{"type":"run","format_version":1}'
table=$'job,index,user,cpus,used,reserved\n1,0,uma,1,500,1000'
jobs='{"jobs": [{"job_id": 1, "user": "uma", "state": {"current": "COMPLETED"},
    "tres": {"allocated": [{"type": "mem", "count": 9}]}, "steps": [{"tasks": {"count": 1},
    "tres": {"requested": {"total": [{"type": "mem", "count": 9000}]}}}]},'

test_expect_success 'settings: the number of times, a time and a size' '
    capped run --at "$(seq -s, 256)" --limit rank=1024P --timeout 365d -- true &&
    refuses "more than 256 times" capped run --at "$(seq -s, 257)" -- true &&
    refuses "longer than a year$" capped run --at 367d -- true &&
    refuses "above the largest size" capped run --limit rank=1025P -- true
'

test_expect_success 'record: an endless line, in each command that reads records' '
    echo "$run" >good &&
    refuses "line 1 .* limit of 32 MiB" capped report /dev/zero &&
    refuses "line 1 .* limit of 32 MiB" capped compare good /dev/zero &&
    { cat good && endless; } | refuses "line 2 .* limit of 32 MiB" capped scale -
'

test_expect_success 'record: a line of exactly the limit is read' '
    printf "%-$((32 << 20))s\n" "$run" | capped report - &&
    printf "%-$((32 << 20))s \n" "$run" | refuses "limit of 32 MiB" capped report -
'

test_expect_success 'record: nesting, nodes and figures' '
    skips "depth" "$(repeat 2049 "[")" &&
    skips "not from 0 to 1048575" "{\"type\":\"node\",\"id\":1048576,\"host\":\"a\"}" &&
    skips "out of range" "{\"type\":\"round\",\"index\":0,\"time_ms\":$((2 ** 56 + 1))}"
'

test_expect_success 'record: endless snapshots, and endless damage' '
    entries 0 inf "{\"type\":\"round\",\"index\":&}" | refuses "more than 65536 snapshots" capped report - &&
    entries 1 20 "rubbish" | capped report - &&
    entries 1 inf "rubbish" | refuses "more than 20 damaged lines .line 22" capped report -
'

test_expect_success 'record: steps have no limit, so many must be quick' '
    entries 1 200000 "{\"type\":\"step\",\"name\":\"&\"}" | capped report --format json - >out.json &&
    holds out.json ".run.steps | length == 200000"
'

test_expect_success 'JSON that needs more memory than there is does not pass for damaged' '
    { printf "{\"a\":[" && repeat 16000000 0, && echo "{}]}"; } >wide &&
    { echo "$run" && cat wide; } | refuses "out of memory" capped report - &&
    { echo "$jobs" && cat wide && echo "]}"; } | refuses "out of memory" capped efficiency
'

test_expect_success 'accounting: endless zeros, and an endless line' '
    refuses "zero bytes" capped efficiency /dev/zero &&
    { echo "$table" && endless; } | stops "line 3 .* limit of 16 MiB"
'

test_expect_success 'accounting: a line of 4 GiB in a small gzip file' '
    endless | head -c 16M | gzip >part.gz && echo "$table" | gzip >bomb.gz &&
    yes part.gz | head -n 256 | xargs cat >>bomb.gz &&
    stops "bomb.gz: line 3 .* limit of 16 MiB" bomb.gz
'

test_expect_success 'accounting: fields in a row' '
    { echo "$table" && repeat 1025 "2," && echo; } | capped efficiency --format json >out.json &&
    holds out.json "(.jobs | length) == 1 and (.bad_lines[0] | test(\":3: over 1024 fields\"))"
'

test_expect_success 'accounting: endless bad lines stop the reading, and scattered ones do not' '
    { echo "$table" && yes 2,rubbish; } | stops "100000 bad lines in a row" &&
    for job in 2 3; do yes 2,rubbish | head -n 100000 && echo "$job,0,uma,1,5,9"; done >scattered &&
    echo "$table" | cat - scattered | capped efficiency --format json >out.json &&
    holds out.json "(.jobs | length) == 3 and .bad_line_count == 200000"
'

test_expect_success 'sacct --json: an endless value, and endless nesting' '
    { echo "$jobs" && printf \" && endless; } | stops "limit of 64 MiB" &&
    { echo "$jobs" && yes "["; } | stops "limit of 64;"
'

test_done
