#!/bin/bash
# needs: launcher
test_description='Watching: however the job ends, the figures are kept'
. "$(dirname "$0")/lib/watch.sh"

# peaks_are COUNT MIB: that many ranks, each with a peak PSS just above that.
peaks_are() {
    report_holds "[.peak.ranks[].pss_bytes] | length == $1 and all(between($2 | MiB; $2 + 8 | MiB))"
}

openmpi_case 'a failed job keeps its status and has a summary' '
    watched_to 7 mpirun --host n1:1 sh -c "$LOAD 64 1; exit 7" &&
    contains err "^Peak .* MiB" &&
    report_holds ".outcome == \"failed\"" &&
    peaks_are 1 64 &&
    nothing_left
'

ends_whole() {
    job_ends_with "$1" && lacks err "Cut off" &&
        record_holds '[host_of(entries("update")[] | select(.final).node)] | contains(["n1"])' &&
        nothing_left
}

for ending in 0 7; do
    openmpi_case "a job without MPI that exits with $ending waits for a slow sampler's last figures" '
        start_watched_job mpirun --host n1:2 sh -c "$GATED 64 120; exit \$((PMIX_RANK ? $ending : 0))" &&
        step 0 1 && peak_arrives 0 64 && peak_arrives 1 64 &&
        step 0 && eventually record_holds "pieces(0)[-1].ended_ms != null" &&
        stall_sampler n1 1 &&
        step 1 &&
        ends_whole $ending
    '
done

openmpi_case "a rank's own pipe, and a child that it leaves behind, do not hold the job up" '
    cat >rank <<-\EOF &&
	exec 2> >(cat >log; touch drained)
	sleep 300 >/dev/null 2>&1 </dev/null &
	sleep 0.5
	exec 2>&-
	until test -e drained; do sleep 0.05; done
	EOF
    watched_to 0 mpirun --host n1:1 bash rank
'

# A terminal signals the whole process group, and so the collector too.
interrupt_job() {
    # shellcheck disable=SC2086 # several words
    "$1" setsid env --default-signal=INT mpirun --host n1:1,n2:1 $LOAD 64 120 &&
        eventually rank_holds 0 64 && eventually rank_holds 1 64 &&
        "${@:2}" &&
        kill -INT -- "-$job_pid" &&
        eventually job_has_ended
}

both_peaks_arrive() {
    peak_arrives 0 64 && peak_arrives 1 64
}

openmpi_case 'Ctrl-C gives a summary, and the status that it gives without us' '
    interrupt_job start_job true &&
    { wait $job_pid; usual=$?; } &&
    eventually kill_strays &&
    interrupt_job start_watched_job both_peaks_arrive &&
    job_ends_with $usual &&
    contains err "^Peak .* MiB" &&
    peaks_are 2 64 &&
    record_holds "incidents == []" &&
    nothing_left
'

# A scheduler kills the collector too; a user's kill -9 takes mpirun alone.
for target in mpirun "mpirun's process group"; do
    openmpi_case "after SIGKILL to $target, the record has the peak of 2 s before" '
        start_watched_job setsid mpirun --host n1:1,n2:1 $GATED 96 120 &&
        step 0 && peak_arrives 0 96 &&
        step 1 && eventually rank_holds 1 96 &&
        sleep 2 &&
        if test "$target" = mpirun; then kill -KILL $job_pid; else kill -KILL -- -$job_pid; fi &&
        job_ends_with 137 &&
        eventually peaks_are 2 96 &&
        report_holds ".outcome == \"unknown\" and .peak.job_pss_bytes >= (192 | MiB)"
    '
done

# The record can still fill its last page, so the ranks keep setting new peaks until it has.
openmpi_case 'a full disk gives one warning, and the job and its summary go on' '
    mkdir disk && mount -t tmpfs -o size=64k none disk && test_when_finished "umount -l $PWD/disk" &&
    MEMPROFILE=watch MEMPROFILE_OUTPUT=disk/record \
        start_job mpirun --host n1:2,n2:2 sh -c "$GATED 512 120 --ramp 8; echo finished" &&
    eventually test -s disk/record &&
    test_must_fail dd if=/dev/zero of=disk/filler bs=4k &&
    step 0 1 2 3 &&
    eventually contains err "warning: .*disk/record: No space left" &&
    step 0 1 2 3 &&
    job_ends_with 0 &&
    test "$(grep -c ^finished$ out)" = 4 &&
    test "$(grep -c "warning: .*No space left" err)" = 1 &&
    contains err "^Peak .* MiB" &&
    report disk/record &&
    holds report.json ".outcome == \"unknown\""
'

openmpi_case 'a job shorter than one interval has no made-up figure, and the summary says why' '
    MEMPROFILE_INTERVAL=1h PATIENCE=20 watched_to 0 mpirun --host n1:1,n2:1 true &&
    lacks err "lacks the memprofile|--mem=" &&
    contains err "short|before any rank was sampled" &&
    lacks err "(^| )0(\.0*)? (B|[KMG]iB)|nan|inf\b" &&
    report_holds ".outcome == \"finished\" and
        ([.peak | .job_pss_bytes, (.ranks[]? | .pss_bytes, .rss_bytes)] | all(. != 0))" &&
    nothing_left
'

openmpi_case "an MPI job's last figures arrive from every host" '
    build_mpi_job &&
    watched_to 0 mpirun --host n1:2,n2:2 "$mpi_job" --private 64 --per-rank 32 --until . &&
    report_holds ".peak.ranks | length == 4 and all(.rss_bytes >= (64 + 32 * .rank | MiB))" &&
    record_holds "entries(\"gap\") == [] and
        ([host_of(entries(\"update\")[] | select(.final).node)] | contains([\"n1\", \"n2\"]))" &&
    nothing_left
'

test_done
