#!/bin/bash
test_description='-o: no command loses a record, an accounting file or an earlier report'
. "$(dirname "$0")/lib/test.sh"

cp "$TEST_SOURCE"/records/v1-{marks,timer,timers,snapshot,stacks}.jsonl .
cp -R "$TEST_SOURCE/fuzz/inputs/accounting" .
gzip -k v1-marks.jsonl
commands=("report v1-timer.jsonl" "report --format prometheus v1-timer.jsonl"
    "report v1-timer.jsonl v1-timers.jsonl" "compare v1-timer.jsonl v1-timers.jsonl"
    "scale v1-timer.jsonl v1-timers.jsonl v1-snapshot.jsonl" "efficiency v1-timer.jsonl")

no_drafts() {
    test -z "$(find . -name '.memprofile.*')"
}

test_expect_success 'a record is refused, also through a link or compressed' '
    ln -s v1-marks.jsonl link &&
    for command in "${commands[@]}"; do
        for file in v1-marks.jsonl link v1-marks.jsonl.gz; do
            refuses "will not write over the record $file" memprofile $command -o $file || return
        done
    done &&
    test_cmp "$TEST_SOURCE/records/v1-marks.jsonl" v1-marks.jsonl
'

test_expect_success 'so is an accounting file of any format' '
    for file in accounting/*; do
        refuses "will not write over the .*$file" memprofile efficiency -o $file v1-timer.jsonl || return
    done &&
    diff -r "$TEST_SOURCE/fuzz/inputs/accounting" accounting
'

# twice FORMATS WORDS...
twice() {
    local format
    for format in $1; do
        memprofile "${@:2}" --format "$format" -o again && test -s again &&
            memprofile "${@:2}" --format "$format" -o again || complain "${*:2} as $format" || return
    done
}

test_expect_success 'a report of any kind replaces another' '
    views="table markdown html json" &&
    twice "$views csv legacy prometheus trace" report v1-marks.jsonl &&
    twice "folded pprof" report v1-stacks.jsonl &&
    twice "$views csv" ${commands[2]} &&
    twice "$views" ${commands[3]} && twice "$views" ${commands[4]} &&
    for flags in "" --jobs "--by month --jobs"; do
        twice "$views csv" efficiency $flags accounting/sacct.json accounting/pbs || return
    done
'

test_expect_success 'a failed write leaves what was there, and nothing else' '
    echo earlier >saved &&
    for command in "${commands[@]}"; do
        (trap "" XFSZ && ulimit -f 0 && memprofile $command -o saved; echo "status $?") 2>&1 | cat >err &&
        contains err "cannot write saved: File too large" && contains err "status 2" &&
        (ulimit -c 0 -f 0 && memprofile $command -o saved; echo "status $?") 2>&1 | cat >err &&
        contains err "status 153" && test "$(<saved)" = earlier && no_drafts || return
    done &&
    memprofile efficiency --graph-dir graphs accounting/six >out && cp -R graphs before &&
    (trap "" XFSZ && ulimit -f 0 && memprofile efficiency --graph-dir graphs accounting/six) 2>&1 | cat >err &&
    contains err "cannot write graphs/.*File too large" && diff -r before graphs
'

test_expect_success 'a link, a mode, a pipe and a descriptor are kept' '
    memprofile ${commands[0]} >expected &&
    chmod 640 saved && ln -s saved to-saved && memprofile ${commands[0]} -o to-saved &&
    test -L to-saved && test "$(stat -c %a saved)" = 640 && test_cmp expected saved &&
    (umask 027 && memprofile ${commands[0]} -o new) && test "$(stat -c %a new)" = 640 &&
    memprofile ${commands[0]} -o /dev/stdout | test_cmp expected - &&
    { memprofile ${commands[0]} -o /dev/stdout && echo more; } >>log &&
    test_cmp <(cat expected && echo more) log &&
    long=$(printf "%0255d" 0) && memprofile ${commands[0]} -o $long && test_cmp expected $long &&
    no_drafts
'

test_expect_success 'attach keeps what was there under another name' '
    cp v1-marks.jsonl job.jsonl && { sleep 60 & } && pid=$! && test_when_finished "kill $pid" &&
    memprofile attach --pid $pid -o job.jsonl >out && test_cmp v1-marks.jsonl job.jsonl.1
'

test_done
