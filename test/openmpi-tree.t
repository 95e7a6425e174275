#!/bin/bash
# needs: launcher
test_description='Open MPI: daemons that start each other, as they do by default past 64 hosts'
export CLUSTER_LOGIN=tree CLUSTER_HOSTS=7
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/tree-spawn.sh"

all="4 4-bundled 5"

for transport in pmix agent; do
    openmpi_case "$all" "run reaches every host with the $transport transport" '
        note_logins &&
        snapshot_runs memprofile run --transport $transport --at AT_TIME -o record -- \
            mpirun --host $HOSTS sleep 120 &&
        one_rank_on $HOSTS &&
        tree_had_three_levels &&
        nothing_left
    '

    # n1 starts other daemons, and sees an empty folder in place of the installation.
    openmpi_case "a host without memprofile launches with the $transport transport" '
        on n1 mount -t tmpfs none "$TEST_PREFIX" &&
        test_when_finished "on n1 umount \"$TEST_PREFIX\"" &&
        runs_to 0 memprofile run --transport $transport --timeout 2 -o record -- \
            mpirun --host $HOSTS sh -c "hostname; sleep 1" &&
        test "$(sort out | paste -sd,)" = $HOSTS &&
        contains err "^Missing +ranks 0, " &&
        nothing_left
    '
done

openmpi_case 'agents reach every host under a launcher that loads no component' '
    PMIX_MCA_psensor=^memprofile snapshot_runs memprofile run --at AT_TIME -o record -- \
        mpirun --host $HOSTS sleep 120 &&
    one_rank_on $HOSTS &&
    contains record "\"transport\":\"agent\"" &&
    nothing_left
'

openmpi_case "$all" 'the bare variable reaches every host' '
    memprofile enable &&
    note_logins &&
    snapshot_runs env MEMPROFILE=AT_TIME MEMPROFILE_OUTPUT=record mpirun --host $HOSTS sleep 120 &&
    one_rank_on $HOSTS &&
    tree_had_three_levels &&
    nothing_left
'

test_done
