#!/bin/bash
# needs: launcher
test_description='The other processes of a rank: detached, unreadable, brief or lingering'
. "$(dirname "$0")/lib/watch.sh"
. "$TEST_SOURCE/lib/hydra.sh"

export HELPERS=$HOME/helpers

test_expect_success 'build the program' '"${CC:-cc}" -o "$HELPERS" "$TEST_SOURCE/programs/helpers.c"'

is_seen_to_grow() {
    record_holds 'entries("stacks") | map(select(.moment == "passing")) | length >= 5' &&
        report_holds '.growing[0].rank == 0'
}

# Until its highest, no reading is much below the one before.
test_expect_success 'a rank that keeps forking brief children keeps its PSS and its sites' '
    test_when_finished "touch stop; wait" &&
    start_job memprofile run --stacks -o record -- "$HELPERS" churn 8 &&
    eventually is_seen_to_grow && touch stop && job_ends_with 0 &&
    record_holds "def stays: .[:index(max) + 1] | length > 1 and
            all(range(1; length) as \$i | .[\$i] / .[\$i - 1]; . > 0.9);
        (points(0) | map(.pss) | stays) and
        (entries(\"stacks\") | sort_by(.time_ms) | map([.sites[].resident_bytes] | add) | stays)"
'

# Rank 0 detaches 64 MiB without an exec, and rank 1 detaches 128 MiB through a shell.
# shellcheck disable=SC2016 # for the rank
export DETACH='[ "${PMIX_RANK-${PMI_RANK-0}}" = 0 ] && exec $HELPERS detach 64
    (setsid $HELPERS hold 128 &); until [ -e stop ]; do sleep 0.05; done'

# stays_in_its_rank COMMAND...: which starts two ranks of DETACH on one host.
stays_in_its_rank() {
    mkdir -p ready &&
        start_watched_job "$@" sh -c "$DETACH" &&
        peak_arrives 0 64 && peak_arrives 1 128 &&
        : >stop &&
        job_ends_with 0 &&
        report_holds '.complete and .advice.covers_whole_run and
            [.peak.ranks[].pss_bytes / (16 | MiB) | floor * 16] == [64, 128]'
}

# ends_with_the_job COMMAND...: the same, under a limit that only rank 1's orphan passes.
ends_with_the_job() {
    mkdir -p ready &&
        MEMPROFILE_LIMIT=rank=100M watched_to 4 "$@" sh -c "$DETACH" &&
        record_holds 'incidents | map([.kind, .rank]) == [["rank_limit", 1]]' &&
        nothing_left
}

openmpi_case 'a detached child stays in its rank' 'stays_in_its_rank mpirun --host n1:2 -x HELPERS'

openmpi_case 'a detached child trips a limit, and ends with the job' '
    ends_with_the_job mpirun --host n1:2 -x HELPERS
'

hydra_case 'agents: a detached child stays in its rank' '
    stays_in_its_rank memprofile run -- mpiexec.hydra -n 2
'

hydra_case 'agents: a detached child trips a limit, and ends with the job' '
    ends_with_the_job memprofile run -- mpiexec.hydra -n 2
'

hydra_case "a script does not take its launch's agent, ranks or their orphans for its own" '
    start_watched_job memprofile run -- sh -c "mpiexec.hydra -n 2 $HELPERS detach 64; true" &&
    peak_arrives 0 64 && peak_arrives 1 64 &&
    : >stop &&
    job_ends_with 0 &&
    report_holds ".peak.ranks[] | select(.step == \"command\").pss_bytes < (8 | MiB)"
'

hydra_case "a plain command has its own detached child, and not another run's" '
    { memprofile run -o other -- $HELPERS detach 128 2>/dev/null & } &&
    start_watched_job memprofile run -- $HELPERS detach 64 &&
    eventually has_files ready 2 && peak_arrives 0 64 &&
    : >stop &&
    job_ends_with 0 &&
    report_holds ".peak.job_pss_bytes | between(64 | MiB; 72 | MiB)"
'

hydra_case 'a snapshot counts a detached child, and the abort ends it' '
    snapshot_runs memprofile run --at AT_TIME -o record -- $HELPERS detach 64 &&
    report record &&
    holds report.json ".snapshots[0].nodes[0].ranks[0] | .processes == 2 and .pss_bytes >= 67108864" &&
    nothing_left
'

hydra_case 'a helper that outlives the command does not cut it off' '
    watched_to 0 memprofile run -- sh -c "sleep 120 & sleep 1" &&
    lacks err "Cut off" &&
    report_holds ".advice.covers_whole_run"
'

openmpi_case 'a detached child that outlives its rank does not hold the job up' '
    start_watched_job mpirun --host n1 \
        sh -c "(setsid $LOAD 64 120 >/dev/null 2>&1 &); until [ -e stop ]; do sleep 0.05; done" &&
    peak_arrives 0 64 &&
    : >stop &&
    job_ends_with 0 &&
    report_holds ".advice.covers_whole_run"
'

hydra_case "agents: a brief child's peak shows" '
    watched_to 0 memprofile run --interval 10s -- mpiexec.hydra -n 2 $HELPERS brief 64 &&
    report_holds ".peak.ranks | length == 2 and all(.pss_bytes | near(64 | MiB; 5))"
'

# Root may read a process that is not dumpable, unless it gives up its capabilities.
unprivileged='setpriv --bounding-set=-all --inh-caps=-all'
export unprivileged

hydra_case 'an unreadable helper makes its rank a lower bound' '
    start_watched_job $unprivileged memprofile run -- mpiexec.hydra -n 1 \
        sh -c "$LOAD 64 120 & $HELPERS forbid 32; kill \$!" &&
    peak_arrives 0 64 &&
    eventually record_holds "pieces(0)[-1].problem != null" &&
    : >stop &&
    job_ends_with 0 &&
    contains err "^Partly read +rank 0: permission denied" &&
    report_holds ".advice == null and
        (.peak.ranks[0] | .is_lower_bound and (.pss_bytes | between(64 | MiB; 108 | MiB)))"
'

hydra_case 'an unreadable helper does not switch a limit off' '
    watched_to 4 $unprivileged memprofile run --limit rank=100M -- mpiexec.hydra -n 1 \
        sh -c "$HELPERS forbid 32 & until [ -e ready/* ]; do sleep 0.05; done; $LOAD 128 120" &&
    nothing_left
'

openmpi_case 4 'children that live for a moment make no rank unreadable' '
    watched_to 0 mpirun --host n1:16 bash -c "for i in {1..40}; do x=\$(:); done; exec $LOAD 10 0.5" &&
    report_holds ".advice != null and all(.peak.ranks[]; .problem == null)"
'

test_done
