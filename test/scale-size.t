#!/bin/bash
# needs: launcher
test_description='memprofile scale --predict-size: from small problems to the request for a large one'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/formats.sh"

# runs NAME LAW SIZE...: write NAME-SIZE, a watched run of one rank on a host of 64 GiB. LAW is its
# MiB as a jq expression of $n. Each record passes through FILTER.
runs() {
    local n
    for n in "${@:3}"; do
        jq -nc --argjson n "$n" '(('"$2"') * 1048576 | round) as $pss |
            def track($kind): {kind: $kind, statistics: {samples: 2, pss: [$pss, 4096, null]},
                points: [[0, 4096, 4096, null, "measured"], [900, $pss, $pss, null, "measured"]]};
            {type: "run", format_version: 1, size: $n, sampling: {watch: true}},
            {type: "node", id: 0, host: "n0", memory_bytes: 68719476736},
            {type: "update", node: 0, time_ms: 5000, final: true,
                tracks: [track("node"), track("rank") + {step: "command", rank: 0}]},
            {type: "end", outcome: "finished", exit_status: 0, time_ms: 5100} | '"${FILTER:-.}" \
            >"$1-$n" || return
    done
}

# predict SIZE ARGS...: make the files json and prose, which is the table on one line.
predict() {
    memprofile scale --format=json --predict-size "$@" >json &&
        memprofile scale --predict-size "$@" >table && tr -s '\n ' ' ' <table >prose
}

# covers MIB: the range holds this need, and the request is above the range and under 1.5 times it.
covers() {
    holds json "(($1) * 1048576) as \$need | .prediction.low_bytes <= \$need and
        \$need <= .prediction.high_bytes and .advice.request_bytes >= 1.2 * .prediction.high_bytes and
        .advice.request_bytes < 1.5 * \$need"
}

# withheld STATUS REGEX
withheld() {
    holds json ".status == \"$1\" and .advice == null and .prediction == null" &&
        contains prose "^No plan for size [0-9]+: $2" && lacks prose "--mem"
}

test_expect_success 'two sizes give a line and say so; a third confirms it' '
    runs line "50 + \$n / 10" 1000 2000 4000 &&
    predict 2e4 line-1000 line-2000 && covers 2050 && contains prose "assumes a straight line" &&
    predict 20k line-* && covers 2050 && holds json ".prediction.power == 1 and .warnings == []" &&
    contains prose "^For size 20000, ask for 1 node with 1 rank, and --mem=2[56]00M" &&
    contains prose "Extrapolation to 5 times the size" &&
    predict 3000 line-* && covers 350 && lacks prose Extrapolation &&
    predict 10 line-* && holds json ".prediction.high_bytes >= 150 * 1048576"
'

test_expect_success 'faster growth is not underestimated' '
    for law in "30 + 8 * \$n * \$n" "30 + 40 * \$n + 4 * \$n * \$n" "900 + \$n * \$n" \
        "30 + \$n * \$n * \$n" "30 + 9 * \$n * \$n + \$n * \$n * \$n"; do
        runs fast "$law" 2 4 8 && predict 32 fast-* &&
            holds json "(32 as \$n | $law) * 1048576 <= .prediction.high_bytes" || return
    done &&
    runs matrix "30 + \$n / 25 + 8 * \$n * \$n / 1e6" 1000 2000 4000 && predict 40000 matrix-* &&
    covers 14430 && contains prose "Growth in part as the square of the size" &&
    runs sort "30 + \$n * (\$n | log2)" 16 32 64 && predict 256 sort-* &&
    holds json ".prediction.high_bytes >= 2078 * 1048576"
'

test_expect_success 'a bend that is within the noise is still in the range' '
    runs faint "50 + 100 * \$n + \$n * \$n / 2" 1 2 4 && predict 200 faint-* &&
    holds json ".prediction.power == 1 and .prediction.high_bytes > 40049 * 1048576" &&
    contains prose "The range is wide"
'

test_expect_success 'a request above the memory of the hosts is named' '
    predict 1M line-* && covers 100050 && holds json .advice.exceeds_host_memory &&
    contains prose "more than the 64.0+ GiB that these hosts have" &&
    predict 1e15 matrix-* && withheld too_large "the need may pass"
'

test_expect_success 'runs that support no request get none, and the reason' '
    predict 9000 line-1000 line-1000 && withheld too_few_sizes "one size" &&
    runs falls "500 - \$n" 100 200 && predict 900 falls-* && withheld falling "the need falls" &&
    runs flat 50 1 2 && predict 1M flat-* && withheld uncertain "the runs cannot tell" &&
    runs steep "pow(2; \$n)" 3 6 12 && predict 24 steep-* && withheld no_law "the need follows no" &&
    predict 9000 --predict-ranks 2 line-* && holds json ".status == \"too_few_shapes\" and .advice == null"
'

test_expect_success 'a run that was cut short is not fitted, but can refute the law' '
    limit="if .outcome then .outcome = \"limit\" else . end" &&
    FILTER=$limit runs stopped 500 8000 && FILTER=$limit runs over 2000 8000 &&
    FILTER="select(.type != \"end\")" runs cut 100 6000 &&
    predict 20000 line-* stopped-8000 cut-6000 && covers 2050 &&
    contains prose "Left out stopped-8000: it was stopped for its memory" &&
    contains prose "Left out cut-6000" &&
    predict 20000 line-* over-8000 && withheld contradicted "over-8000 had already used" &&
    predict 20000 stopped-8000 && withheld too_few_sizes "no run can be fitted"
'

test_expect_success '--sizes is for records without one' '
    FILTER="del(.size)" runs bare "50 + \$n / 10" 1000 2000 &&
    predict 20000 --sizes 2k,1e3 bare-2000 bare-1000 && covers 2050 &&
    refuses "bare-1000 has no size" memprofile scale --predict-size 9 bare-* &&
    refuses "it has 1 for 2" memprofile scale --predict-size 9 --sizes 1 bare-* &&
    refuses "--sizes: .. is not" memprofile scale --predict-size 9 --sizes 1, bare-* &&
    refuses "was run with size 1000" memprofile scale --predict-size 9 --sizes 5 line-1000 &&
    refuses "--predict-size: .2GiB" memprofile scale --predict-size 2GiB line-* &&
    refuses "must cover all" memprofile scale --predict-size 9 --metric anon line-* &&
    refuses "--size: .big" memprofile run --size big -- true
'

test_expect_success 'a plain scale does not call different sizes noise' '
    memprofile scale line-* | tr -s "\n " " " >prose &&
    contains prose "^These runs are of problems of different sizes: use --predict-size" &&
    lacks prose "noisy|no growth"
'

test_expect_success 'the page and Markdown carry all that the terminal shows' '
    formats_agree scale --predict-size 9000 falls-* &&
    formats_agree scale --predict-size 1M line-[12]000 stopped-8000 && contains as.html "<svg"
'

test_expect_success 'small real runs give a request that covers a large one' '
    for n in 25 50 100 300; do
        memprofile run --format none --size $n -o real-$n -- memprofile load $n 0.7 >/dev/null || return
    done &&
    memprofile report --format json real-300 >large && holds large ".run.size == 300" &&
    predict 300 real-25 real-50 real-100 &&
    holds json --slurpfile large large "\$large[0].advice.used_bytes as \$need |
        \$need > 300 * 1048576 and .advice.request_bytes > \$need and .advice.request_bytes < 1.5 * \$need"
'

openmpi_case 4 'the bare variable notes the size' '
    memprofile enable &&
    MEMPROFILE=watch MEMPROFILE_SIZE=7 MEMPROFILE_OUTPUT=record runs_to 0 mpirun --host n1:1 true &&
    report record && holds report.json ".run.size == 7"
'

test_done
