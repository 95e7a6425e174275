#!/bin/bash
# needs: launcher
test_description="Open MPI 4.1 with its bundled PMIx 3.2, and Open MPI 6's names"
. "$(dirname "$0")/lib/launcher.sh"

# watched_peaks_are MIB: the record is whole, and each of two ranks peaked a little above that.
watched_peaks_are() {
    memprofile report --format json record >report.json &&
        holds report.json "[.peak.ranks[] | [.host, (.pss_bytes / 1048576 - $1 | . > 0 and . < 30)]] ==
            [[\"n1\", true], [\"n2\", true]]"
}

openmpi_case 4-bundled 'run watches two hosts through the daemons' '
    runs_to 0 memprofile run --transport pmix -o record -- \
        mpirun --host n1:1,n2:1 "$TEST_PREFIX/bin/memprofile" load 64 2 &&
    watched_peaks_are 64 &&
    nothing_left
'

# Open MPI 6 gives PRRTE's programs a prefix. The copies find their libraries through the link.
rename_programs() {
    local real=${openmpi_folders[5]}
    mkdir bin && ln -s "$real/../lib" lib &&
        cp "$real/prte" bin/ompi-prte && cp "$real/prted" bin/ompi-prted &&
        ln -s ompi-prte bin/ompi-prterun &&
        PATH=$PWD/bin:$PATH &&
        export PRTE_MCA_prte_launch_agent=$PWD/bin/ompi-prted OMPI_PRTERUN=$PWD/bin/ompi-prterun
}

daemons_had_new_names() {
    holds report.json '[.snapshots[-1].nodes[] | select(.host != "head").daemon.name] ==
        ["ompi-prted", "ompi-prted"]'
}

for transport in pmix agent; do
    openmpi_case 5 "run knows the names of Open MPI 6, with the $transport transport" '(
        rename_programs &&
        export PRTE_MCA_prte_launch_agent=$([[ $transport == pmix ]] && echo ompi-prted ||
            echo "$PRTE_MCA_prte_launch_agent") &&
        for launcher in mpirun "ompi-prterun --allow-run-as-root"; do
            snapshot_runs memprofile run --transport $transport --at AT_TIME -o record -- \
                $launcher --host n1:1,n2:1 sleep 120 &&
                one_rank_on n1,n2 && daemons_had_new_names || exit 1
        done
    )'
done

test_expect_success 'enable the component' 'memprofile enable'

openmpi_case 5 'the bare variable knows the names of Open MPI 6' '(
    rename_programs &&
    snapshot_runs env MEMPROFILE=AT_TIME MEMPROFILE_OUTPUT=record mpirun --host n1:1,n2:1 sleep 120 &&
    one_rank_on n1,n2 && daemons_had_new_names
)'

openmpi_case 4-bundled 'the bare variable watches two hosts' '
    MEMPROFILE=watch MEMPROFILE_OUTPUT=record runs_to 0 \
        mpirun --host n1:1,n2:1 "$TEST_PREFIX/bin/memprofile" load 64 2 &&
    watched_peaks_are 64 &&
    nothing_left
'

openmpi_case 4-bundled 'a snapshot agrees with the kernel' '
    build_mpi_job && mkdir ready &&
    start_sampled_job mpirun --host n1:1,n2:1 "$mpi_job" --private 32 --ready ready &&
    eventually has_files ready 2 &&
    agrees_with_kernel
'

test_done
