#!/bin/bash
# needs: launcher
test_description='Open MPI: daemons that start each other through a real ssh and sshd'
export CLUSTER_LOGIN=sshd CLUSTER_HOSTS=7
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/tree-spawn.sh"

ln -sfn "$HOME" "$CLUSTER/home"

for transport in pmix agent; do
    openmpi_case "run reaches every host with the $transport transport" '
        note_logins &&
        snapshot_runs memprofile run --transport $transport --at AT_TIME -o record -- \
            mpirun --host $HOSTS sleep 120 &&
        one_rank_on $HOSTS &&
        tree_had_three_levels &&
        contains "$CLUSTER/n7.sshd.log" "^Accepted publickey" &&
        nothing_left
    '
done

test_done
