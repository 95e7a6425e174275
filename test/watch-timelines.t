#!/bin/bash
# needs: launcher
test_description='Watching: timelines, estimates and the summary'
. "$(dirname "$0")/lib/watch.sh"
unset PRTE_MCA_odls_base_max_threads

# While rank 0 grows by private pages alone, its RSS less its PSS stays what the kernel says it is
# at the top. That gives a true PSS for every point on the way, estimated or not. The budget allows
# no walk after the first: one in the midst of mapping the segment would need another to follow it.
estimates_hold() {
    local others alone
    # shellcheck disable=SC2086 # several words
    MEMPROFILE_CPU_BUDGET=0.0001% start_watched_job mpirun --host n1:2 \
        -n 1 $GATED 192 120 --shared 128 --ramp 128 : -n 1 $GATED 0 120 --shared 128 &&
        step 1 && eventually rank_holds 1 128 &&
        step 0 && eventually contains err "Allocating 192" && eventually rank_holds 0 256 &&
        others=$(($(kernel_figure 0 rss_bytes) - $(kernel_figure 0 pss_bytes))) &&
        peak_arrives 0 250 &&
        step 1 && eventually rank_holds 0 320 &&
        alone=$(kernel_figure 0 pss_bytes) &&
        eventually record_holds "points(0)[-1].pss | near($alone; 3)" &&
        step 0 &&
        job_ends_with 0 &&
        record_holds "points(0) | map(select(.rss | between(144 | MiB; 316 | MiB))) |
            any(.quality == \"estimated\") and all(.rss as \$rss | .pss | near(\$rss - $others; 3))"
}

# The estimate draws on the host's count of shared memory, which a test host has in common with
# every other test. So n1 gets a count that stands still, as its own would once the segment is made.
openmpi_case 'estimates are within 3%, with shared memory and a peer that exits' '
    cat /proc/meminfo >meminfo &&
    on n1 mount --bind meminfo /proc/meminfo &&
    test_when_finished "on n1 umount --lazy /proc/meminfo" &&
    estimates_hold
'

openmpi_case 'forked children count their shared pages once' '
    watched_to 0 mpirun --host n1:1,n2:1 \
        $LOAD 128 0.6 --children 3 --iterations 3 --time-mem-valley 0.4 &&
    report_holds "[.peak.ranks[].pss_bytes] | length == 2 and all(near(129 | MiB; 3))" &&
    record_holds "[points(0, 1) | any(.rss > (512 | MiB))] == [true, true]"
'

openmpi_case 'children are followed as they come and go' '
    start_watched_job mpirun --host n1:1 sh -c "GATE=a $GATED 64 120 & GATE=b $GATED 32 120; wait" &&
    step a && peak_arrives 0 64 &&
    step b && peak_arrives 0 96 &&
    step a && eventually record_holds "points(0)[-1].pss | between(32 | MiB; 40 | MiB)" &&
    step b &&
    job_ends_with 0 &&
    report_holds ".peak.job_pss_bytes | between(96 | MiB; 104 | MiB)"
'

openmpi_case 'a steady rank has many samples and few points, and every track has statistics' '
    watched_to 0 mpirun --host n1:2 $LOAD 64 3 &&
    record_holds "pieces(0)[-1].statistics.samples >= 15 and
        (points(0) | map(select(.pss >= (64 | MiB))) | length | between(1; 5))" &&
    record_holds "pieces(0)[-1].statistics | (.pss[0] | near(65 | MiB; 3)) and
        (.pss[2] | between(40 | MiB; 67 | MiB)) and .hwm_bytes >= (64 | MiB) and
        .vsize_peak_bytes >= .vsize[0] and .vsize[0] >= (64 | MiB)" &&
    record_holds "(entries(\"node\")[] | select(.host == \"n1\").id) as \$id |
        [entries(\"update\")[] | select(.node == \$id).tracks[]] | group_by(.kind, .rank) | map(last) |
        map(.kind) == [\"daemon\", \"node\", \"rank\", \"rank\"] and
        all(.statistics | .pss, .rss | .[0] >= .[2] and .[2] >= .[1] and .[0] > 0)"
'

# Rank 1 frees all as soon as its ramp ends, and the last 2% or so may be taken for the counters' noise.
openmpi_case 'memprofile run watches by default, and ends with a summary' '
    memprofile disable && test_when_finished "memprofile enable" &&
    runs_to 0 memprofile run -o record -- mpirun --host n1:1,n2:1 \
        -n 1 $LOAD 32 4 --prefix job : -n 1 $LOAD 128 0 --ramp 32 --prefix job &&
    has_lines out 2 && lacks out "[Pp]eak" &&
    contains err "^Peak .* MiB at [0-9.]+ s" &&
    contains err "^Timeline " &&
    contains err "^Largest ranks +~?(12[3-9]|13[01])\..* rank 1 on n2" &&
    contains err "^Imbalance +1\.[56]" &&
    contains err "^Growing +rank 1 on n2, by (2[4-9]|3[0-9]|40)\.. MiB a second" &&
    contains err "^Headroom " &&
    contains err "--mem=1[5-9]0M" &&
    contains err "^Our cost .*% of a core" &&
    report_holds ".outcome == \"finished\" and (.peak.ranks | length == 2)" &&
    memprofile report --format csv record >timelines.csv &&
    contains timelines.csv "(^|,)n1," && contains timelines.csv "(^|,)n2," &&
    nothing_left
'

test_done
