#!/bin/bash
# needs: launcher
test_description='Open MPI: ranks that are not there yet, are gone, or cannot be read'
. "$(dirname "$0")/lib/launcher.sh"

test_expect_success 'enable the component' 'memprofile enable'

# In the next snapshot rank 0 has a PSS, and rank 1 is listed without one.
rank_1_is_unknown() {
    next_snapshot &&
        holds snapshot.json '[.nodes[].ranks[]] | sort_by(.rank) |
            length == 2 and .[0].pss_bytes > 0 and .[1].pss_bytes == null'
}

# The first rounds of a running job, and its latest, may be incomplete; no case here is about them.
show_table() {
    memprofile report --all record >table 2>&1
}

# start_held_job ARGUMENT...: an mpirun whose daemons start once the file go exists.
start_held_job() {
    script rsh "until test -e $PWD/go; do sleep 0.05; done" "exec $RSH \"\$@\"" &&
        OMPI_MCA_plm_rsh_agent=$PWD/rsh PRTE_MCA_plm_ssh_agent=$PWD/rsh \
            MEMPROFILE=1ms MEMPROFILE_OUTPUT=record start_job mpirun "$@"
}

openmpi_case 'a timer that fires before the daemons exist waits for them' '
    MEMPROFILE_ABORT=no start_held_job --host n1:2,n2:2 sh -c "until test -e stop; do sleep 0.05; done" &&
    eventually has_rounds 1 &&
    touch go &&
    eventually contains err "^n2 " &&
    touch stop &&
    job_ends_with 0 &&
    report record &&
    holds report.json ".snapshots[0] | .missing_nodes == [] and ([.nodes[].host] | sort == [\"head\", \"n1\", \"n2\"])" &&
    no_zero_sizes &&
    lacks err "(^| )0(\.0*)? (B|[KMG]iB)" &&
    nothing_left
'

# Open MPI 5 fails with a status of its own when it is told to end daemons that it has not heard from.
openmpi_case 4 'if they never come, the snapshot is incomplete and has no figure for a rank' '
    MEMPROFILE_TIMEOUT=1 start_held_job --host n1:2,n2:2 sleep 120 &&
    job_ends_with 3 &&
    report record &&
    holds report.json ".complete == false and [.snapshots[0].nodes[].ranks[]] == []" &&
    lacks err "(^| )0(\.0*)? (B|[KMG]iB)"
'

openmpi_case 'a rank that has exited is said to have' '
    start_sampled_job mpirun --host n1:2 -n 1 sleep 120 : -n 1 true &&
    eventually rank_1_is_unknown &&
    no_zero_sizes &&
    show_table &&
    contains table "^Exited +rank 1$"
'

openmpi_case 'ranks and their children that exit during readings never show as 0' '
    cat >churn <<-\END &&
	#!/bin/bash
	for ((i = 0; i < 5 + 5 * PMIX_RANK; i++)); do "$1" load 16 0.01 >/dev/null 2>&1; done
	END
    chmod +x churn &&
    MEMPROFILE=$(seq -s, 0.02 0.02 5) MEMPROFILE_ABORT=no MEMPROFILE_FORMAT=none \
        MEMPROFILE_OUTPUT=record \
        runs_to 0 mpirun --host n1:2,n2:2 ./churn "$TEST_PREFIX/bin/memprofile" &&
    report record &&
    holds report.json "[.snapshots[].nodes[].ranks[].pss_bytes | numbers] != []" &&
    no_zero_sizes &&
    nothing_left
'

# Root can read any process, unless it gives up its capabilities.
openmpi_case 'a rank whose PSS cannot be read has a reason, and its RSS' '
    build_mpi_job &&
    mkdir ready &&
    start_sampled_job setpriv --bounding-set=-all mpirun --host head:2 \
        -n 1 "$mpi_job" --ready ready : -n 1 "$mpi_job" --ready ready --secret &&
    eventually has_files ready 2 &&
    eventually rank_1_is_unknown &&
    holds snapshot.json ".nodes[].ranks[] | select(.rank == 1) | .rss_bytes > 0" &&
    no_zero_sizes &&
    show_table &&
    contains table "[Pp]ermission"
'

test_done
