#!/bin/bash
# needs: launcher
test_description='Watching: the out-of-memory killer, in a real memory cgroup'

# The cgroup is made outside the cluster, so that it is removed after every process in it has gone.
if [[ -z ${MEMORY_CGROUP-} ]]; then
    cgroup=$(dirname "$0")/lib/memory-cgroup
    if ! reason=$("$cgroup" $((256 << 20)) true 2>&1); then
        echo "1..0 # SKIP cannot make a memory cgroup: ${reason%%$'\n'*}"
        exit 0
    fi
    exec "$cgroup" $((256 << 20)) bash "$0" "$@"
fi
. "$(dirname "$0")/lib/watch.sh"

enter="echo 0 >$MEMORY_CGROUP/cgroup.procs"

# The daemon and ranks of n2 share the cgroup, as under a scheduler.
confine_n2() {
    use_rsh "[[ \$host != n2 ]] || $enter; exec \"\$RSH\" \"\$@\""
}

rank_1_ran_out_of_memory() {
    contains err "out-of-memory killer" &&
        contains err "[Rr]ank 1.* n2" && contains err "256(\.0*)? MiB" &&
        record_holds 'incidents | length == 1 and (.[0] | .kind == "oom" and .rank == 1 and
            .host == "n2" and .limit_bytes == (256 | MiB) and
            (.pss_bytes | between(128 | MiB; 260 | MiB)))' &&
        report_holds '.outcome == "failed"' &&
        nothing_left
}

openmpi_case 'a rank that the kernel kills is named, with its host, limit and last figures' '
    confine_n2 &&
    watched_to 137 mpirun --host n1:1,n2:2 -n 1 $LOAD 16 120 : -n 1 $LOAD 512 1 --ramp 128 : \
        -n 1 $LOAD 16 120 &&
    rank_1_ran_out_of_memory
'

openmpi_case "the same for a wrapper script's child, in a cgroup that the daemon is not in" '
    watched_to 137 mpirun --host n1:1,n2:1 -n 1 $LOAD 16 120 : \
        -n 1 sh -c "$enter; $LOAD 512 1 --ramp 128; exit" &&
    rank_1_ran_out_of_memory
'

openmpi_case "the same when the node's sampler is slower than its daemon" '
    start_watched_job mpirun --host n1:1,n2:1 -n 1 $LOAD 16 120 : \
        -n 1 sh -c "$enter; $LOAD 192 120; exit" &&
    peak_arrives 1 192 &&
    stall_sampler n2 1 &&
    sh -c "$enter; exec $LOAD 80 0" &&
    job_ends_with 137 &&
    rank_1_ran_out_of_memory
'

# The cgroup still counts the kills above, which must not be blamed for this one.
openmpi_case 'kill -9 is told apart' '
    confine_n2 &&
    start_watched_job mpirun --host n1:1,n2:1 $LOAD 192 120 &&
    peak_arrives 1 192 &&
    kill -KILL "$(kernel_figure 1 pid)" &&
    job_ends_with 137 &&
    record_holds "incidents | map([.kind, .rank, .host]) == [[\"killed\", 1, \"n2\"]]" &&
    contains err "SIGKILL" &&
    nothing_left
'

openmpi_case "a job that fits is shown against the cgroup's limit" '
    confine_n2 &&
    watched_to 0 mpirun --host n2:1 $LOAD 128 1.5 &&
    contains err "256(\.0*)? MiB" &&
    record_holds "incidents == [] and ([entries(\"update\")[].cgroup |
        select(.limit_bytes == (256 | MiB))][-1] |
        (.used_bytes | between(128 | MiB; 160 | MiB)) and .cache_bytes >= 0)"
'

test_done
