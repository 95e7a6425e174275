#!/bin/bash
test_description='memprofile load: a known memory curve'
. "$(dirname "$0")/lib/test.sh"

# What the program itself may add to a figure, in kB. Sanitizers account for most of it.
slack=24000

# start ARGUMENT...: a load that holds its peak until the case ends. Its pid is $!.
start() {
    memprofile load "$1" 120 "${@:2}" >/dev/null 2>&1 &
    test_when_finished "kill -KILL $! 2>/dev/null; wait $! 2>/dev/null; true"
}

# has_kb PID FIELD LOW HIGH
has_kb() {
    between "$3" "$(awk -v key="$2:" '$1 == key { print $2 }' "/proc/$1/smaps_rollup")" "$4"
}

has_children() {
    test "$(pgrep -c -P "$1")" = "$2"
}

has_ended() {
    [[ ! -e /proc/$1 || $(ps -o state= -p "$1") == Z ]]
}

test_expect_success 'a peak is touched, freed and reported' '
    memprofile load 64 0.05 >out 2>err &&
    printf "Allocating 64 MiB...\nDone.\n" >expected &&
    test_cmp expected err &&
    has_lines out 1 &&
    read -r hwm rss <out &&
    between 63000 $((hwm - rss)) 67000 &&
    between 1 "$rss" $slack
'

test_expect_success 'each iteration has its valley and its line' '
    memprofile load 96 0 --mem-valley 32 --time-mem-valley 10ms --iterations 3 --prefix "a %s" \
        >out 2>err &&
    has_lines out 3 &&
    test "$(grep -Ec "^a %s [0-9]+ [0-9]+$" out)" = 3 &&
    test "$(grep -c "^Allocating 32 MiB" err)" = 3 &&
    read -r _ _ hwm rss < <(tail -n 1 out) &&
    between 98304 "$hwm" $((98304 + slack)) &&
    between 1 "$rss" $slack
'

test_expect_success 'a valley is touched, and freed before the line' '
    memprofile load 1 0 --mem-valley 64 --time-mem-valley 10ms >out &&
    read -r hwm rss <out &&
    between 63000 $((hwm - rss)) 67000
'

test_expect_success 'a valley without a time is left out' '
    memprofile load 1 0 --mem-valley 32 2>err &&
    lacks err "32 MiB"
'

test_expect_success 'the delay, the ramp, the peak and the valley all take their time' '
    before=$(date +%s%3N) &&
    memprofile load 10 0.2 --delay 0.2 --ramp 50 --time-mem-valley 0.2 &&
    between 790 $(($(date +%s%3N) - before)) 60000
'

test_expect_success 'a ramp passes through the sizes below its peak' '
    start 4000 --ramp 32 &&
    eventually has_kb $! Anonymous 32768 1000000
'

test_expect_success 'threads share the peak' '
    start 64 --threads 5 &&
    eventually has_kb $! Anonymous 65536 $((65536 + slack)) &&
    contains /proc/$!/status "^Threads:\s6$"
'

test_expect_success 'children hold the peak copy-on-write, and end with a killed parent' '
    start 128 --children 3 &&
    parent=$! &&
    eventually has_children $parent 3 &&
    children=$(pgrep -P $parent) &&
    for pid in $parent $children; do
        has_kb $pid Anonymous 131072 $((131072 + slack)) &&
        has_kb $pid Pss_Anon 32768 $((32768 + slack)) || return 1
    done &&
    kill -KILL $parent &&
    for pid in $children; do eventually has_ended $pid || return 1; done
'

test_expect_success 'loads of one name share memory, which has no file' '
    start 0 --shared 48 --shared-name "one-$$" && first=$! &&
    start 0 --shared 48 --shared-name "one-$$" --children 1 && second=$! &&
    start 0 --shared 48 --shared-name "two-$$" && other=$! &&
    eventually has_kb $first Pss_Shmem 16300 16400 &&
    eventually has_kb $second Pss_Shmem 16300 16400 &&
    eventually has_kb $other Pss_Shmem 49152 49152 &&
    contains /proc/$first/maps " /memfd:load-one-$$-.* \(deleted\)$"
'

test_expect_success 'bad arguments are refused by name' '
    refuses "size of the peak" memprofile load &&
    refuses "MIB_PEAK: .*lots" memprofile load lots &&
    refuses "MIB_PEAK" memprofile load 99999999999999999999 &&
    refuses "SECONDS: .*soon" memprofile load 1 soon &&
    refuses "unexpected argument .3" memprofile load 1 2 3 &&
    refuses "--iterations" memprofile load 1 0 --iterations 0 &&
    refuses "--ramp" memprofile load 1 0 --ramp 0 &&
    refuses "--children" memprofile load 1 0 --children 100000 &&
    refuses "needs --shared" memprofile load 1 0 --shared-name x &&
    refuses "longer than 64" memprofile load 1 0 --shared 1 --shared-name "$(seq -s x 40)" &&
    refuses "less memory" memprofile load 1 0 --shared 67108864
'

test_expect_success 'output that cannot be written is an error' '
    test_expect_code 2 memprofile load 1 0 >/dev/full 2>err &&
    contains err "cannot write standard output"
'

test_expect_success 'it maps no library but the C library, so it adds little to its curve' '
    { memprofile load 1 60 2>err & } && pid=$! && test_when_finished "kill $pid" &&
    eventually contains err Allocating &&
    grep -o "[^/]*[.]so[.0-9]*$" "/proc/$pid/maps" | sort -u >libraries && contains libraries "^libc[.]" &&
    lacks libraries "ssl|crypto|event|hwloc|yajl|smartcols"
'

test_done
