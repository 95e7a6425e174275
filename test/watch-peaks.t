#!/bin/bash
# needs: launcher
test_description='Watching: short peaks, and the peak of the job'
. "$(dirname "$0")/lib/watch.sh"

# peaks_match_load COUNT: that many ranks printed "RANK VmHWM VmRSS", and each peak is within 2%.
peaks_match_load() {
    local rank hwm_kib
    has_lines out "$1" || return
    while read -r rank hwm_kib _; do
        report_holds ".peak.ranks[] | select(.rank == $rank).rss_bytes | near($hwm_kib * 1024; 2)" ||
            return
    done <out
}

# The long interval makes sure that no sample falls on the peak by luck.
for interval in 100ms 2s; do
    export MEMPROFILE_INTERVAL=$interval

    openmpi_case "a peak of 50 ms, sampled every $interval" '
        watched_to 0 mpirun --host n1:2,n2:1 sh -c "exec $LOAD \$((96 + 32 * PMIX_RANK)) 0.05 \
            --delay 0.3 --mem-valley 8 --time-mem-valley 2.2 --prefix \$PMIX_RANK" &&
        peaks_match_load 3
    '

    openmpi_case "a peak of 50 ms just before the exit, sampled every $interval" '
        watched_to 0 mpirun --host head:1,n1:1,n2:1 sh -c "exec $LOAD \$((96 + 32 * PMIX_RANK)) 0.05 \
            --delay 1 --prefix \$PMIX_RANK" &&
        peaks_match_load 3
    '

    openmpi_case "a peak of 50 ms in a child that then exits, sampled every $interval" '
        watched_to 0 mpirun --host n1:1,n2:1 \
            sh -c "$LOAD 256 0.05 --delay 0.5 --prefix \$PMIX_RANK; sleep 0.3" &&
        peaks_match_load 2
    '
done
unset MEMPROFILE_INTERVAL

# One launcher is enough for this wait. Ten samples a second would make 80.
test_expect_success 'a peak of 50 ms after a rest, in which the interval has lengthened' '
    runs_to 0 memprofile run --watch -o record -- $LOAD 128 0.05 --delay 8 --prefix 0 &&
    peaks_match_load 1 &&
    record_holds "pieces(0)[-1].statistics.samples < 76"
'

# Each host holds 256 MiB alone, and then both hold 160 MiB together. Adding the hosts' peaks would
# give 512 MiB, and losing the overlap would give 256. The pauses outlast any error in timing.
job_peak_is_the_overlap() {
    # shellcheck disable=SC2086 # several words
    start_watched_job mpirun --host n1:2,n2:2 -n 1 $GATED 256 120 : -n 2 $GATED 160 120 : \
        -n 1 $GATED 256 120 &&
        step 0 && peak_arrives 0 256 && step 0 && sleep 0.5 &&
        step 3 && peak_arrives 3 256 && step 3 && sleep 0.5 &&
        step 1 2 && peak_arrives 1 160 && peak_arrives 2 160 && sleep 0.5 &&
        "$@" &&
        step 1 2 &&
        job_ends_with 0 &&
        report_holds '.peak.job_pss_bytes | between(320 | MiB; 336 | MiB)' &&
        report_holds '[.peak.ranks | sort_by(.rank)[] | [.host, (.pss_bytes / (16 | MiB) | floor * 16)]] ==
            [["n1", 256], ["n1", 160], ["n2", 160], ["n2", 256]]'
}

clocks_differ() {
    contains "/proc/$(kernel_figure 1 pid)/timens_offsets" '^monotonic +100000 ' &&
        contains "/proc/$(kernel_figure 2 pid)/timens_offsets" '^monotonic +200000 '
}

openmpi_case "the job's peak is the largest total at one time" 'job_peak_is_the_overlap true'

unshare --time --fork true 2>/dev/null && test_set_prereq TIME_NAMESPACES

NEEDS=TIME_NAMESPACES openmpi_case "the same, when the hosts' clocks are a day apart" '
    use_rsh "exec unshare --time --monotonic \${host#n}00000 --fork \"\$RSH\" \"\$@\"" &&
    job_peak_is_the_overlap clocks_differ &&
    record_holds "entries(\"end\")[0].time_ms as \$last |
        [points(0, 1, 2, 3)[].time] | all(between(0; \$last))"
'

test_done
