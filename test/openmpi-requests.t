#!/bin/bash
# needs: launcher
test_description='Open MPI 4: more hosts than its table of requests has room for'
CLUSTER_HOSTS=8
. "$(dirname "$0")/lib/watch.sh"

# n1 and n2 have a lookup each. The groups are n3, n5 and n7, and n4, n6 and n8.
export OMPI_MCA_orte_pmix_server_max_reqs=8

all_have_joined() {
    record_holds 'map(select(.type == "node")) | length == 9'
}

all_have_peaked() {
    report_holds "[.peak.ranks[].pss_bytes | select(. > ($1 | MiB))] | length == 8" &&
        record_holds 'map(select(.type == "update" and .final and .node > 0).node) | unique | length == 8'
}

openmpi_case "4 4-bundled" 'every host is in a snapshot' '
    snapshot_runs env MEMPROFILE=AT_TIME MEMPROFILE_OUTPUT=record mpirun --host $HOSTS sleep 60 &&
    one_rank_on $HOSTS &&
    nothing_left
'

openmpi_case 4 'a silent host holds up no other of its group' '
    start_sampled_job mpirun --host $HOSTS sh -c "until test -e stop; do sleep 0.2; done" &&
    eventually all_have_joined &&
    pid=$(daemon_pid n3) &&
    on n3 kill -STOP $pid &&
    round=$(grep -c "\"type\": *\"round\"" record) &&
    eventually record_holds "map(select(.type == \"reading\" and .round == $round).node) | sort ==
        [0, 1, 2, 4, 5, 6, 7, 8]" &&
    on n3 kill -CONT $pid &&
    eventually record_holds "any(.type == \"reading\" and .round > $round and .node == 3)"
'

# Their notices then reach the launcher together.
openmpi_case 4 'last reports that are sent while mpirun is stopped all arrive' '
    mkdir done &&
    start_watched_job mpirun --host $HOSTS sh -c "until test -e go; do sleep 0.1; done
        $LOAD 16 0.5; touch done/\$OMPI_COMM_WORLD_RANK" &&
    eventually all_have_joined &&
    kill -STOP $job_pid &&
    touch go &&
    eventually has_files done 8 &&
    kill -CONT $job_pid &&
    job_ends_with 0 &&
    all_have_peaked 16 &&
    lacks err "ORTE|backlog"
'

openmpi_case 4 'a limit that is passed on the last host ends the job' '
    MEMPROFILE_LIMIT=rank=32M watched_to 4 mpirun --host $HOSTS -n 7 sleep 60 : -n 1 $LOAD 64 60 &&
    record_holds "incidents | any(.kind == \"rank_limit\" and .host == \"n8\")" &&
    nothing_left
'

openmpi_case 4 'a table of one request is left to the job, and the hosts are named' '
    OMPI_MCA_orte_pmix_server_max_reqs=1 MEMPROFILE=2 MEMPROFILE_OUTPUT=record \
        runs_to 3 mpirun --host head,n1 sleep 60 &&
    report_holds "(.snapshots[0].missing_nodes | length) == 1" &&
    contains err max_reqs &&
    nothing_left
'

test_done
