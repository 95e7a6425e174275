#!/bin/bash
# needs: launcher
test_description='What a job needs besides PSS, with and without a cgroup of its own'

# The cgroup is made outside the cluster, so that it is removed after every process in it has gone.
if [[ -z ${MEMORY_CGROUP-} ]]; then
    cgroup=$(dirname "$0")/lib/memory-cgroup
    if ! reason=$("$cgroup" $((512 << 20)) true 2>&1); then
        echo "1..0 # SKIP cannot make a memory cgroup: ${reason%%$'\n'*}"
        exit 0
    fi
    exec "$cgroup" $((512 << 20)) bash "$0" "$@"
fi
CLUSTER_HOSTS=1
. "$(dirname "$0")/lib/watch.sh"

enter="echo 0 >$MEMORY_CGROUP/cgroup.procs"
stage='head -c 64M /dev/zero >/dev/shm/staged'
linger='until [ -e stop ]; do sleep 0.05; done'
# shellcheck disable=SC2016 # for jq
need='([entries("update")[].need | select(.total_bytes)][-1] // {})'

# Other tests make shared memory as the same user, so the job gets a tmpfs and segments of its own,
# and sees no other tmpfs. Its cgroup is that of the test, which is a stranger to it.
script alone "exec unshare --mount --ipc sh -c '
    for point in \$(findmnt -nr -t tmpfs -o TARGET); do mount -o remount,bind,ro \$point; done
    mount -t tmpfs none /dev/shm && exec \"\$@\"' sh \"\$@\""
script shared "sleep 300 & trap 'kill \$!' EXIT" "$HOME/alone \"\$@\""

# comes_to FILTER COMMAND...: the need does while the job waits, and is so at its end.
comes_to() {
    local filter="$need | $1"
    rm -f stop ready record
    "${@:2}" 2>err &
    eventually record_holds "$filter" >/dev/null 2>&1
    : >stop
    wait $! && record_holds "$filter"
}

run="memprofile run -o record --"
unmapped='(.unmapped_shared_bytes | between(63 | MiB; 66 | MiB))'
once='(.total_bytes | between(64 | MiB; 76 | MiB))'

test_expect_success 'setup' '
    cc -O1 -o needs "$TEST_SOURCE/programs/needs.c"
'

test_expect_success 'a file in tmpfs counts, and an older one does not' '
    comes_to "$unmapped and $once and .charge_bytes == null and .kernel_bytes > 0" \
        ./shared sh -c "head -c 32M /dev/zero >/dev/shm/older && sleep 0.1 &&
            exec $run sh -c \"$stage; $linger\""
'

test_expect_success 'so do a detached segment and a file without a name' '
    comes_to "$unmapped and $once" ./shared $run ./needs segment &&
    comes_to "$unmapped and $once" ./shared $run ./needs nameless
'

test_expect_success 'a mapped file in tmpfs counts once' '
    comes_to "$once and .reclaimable_bytes < (4 | MiB)" ./shared $run ./needs window
'

test_expect_success 'a file that another process holds is left out' '
    script neighbour "until [ -e ready ]; do sleep 0.05; done" \
        "exec 7>/dev/shm/theirs; head -c 32M /dev/zero >&7; : >written; $linger" &&
    comes_to "$unmapped" ./shared sh -c "./neighbour & $run sh -c \"
        : >ready; until [ -e written ]; do sleep 0.05; done; $stage; $linger\" && wait"
'

test_expect_success 'clean mapped files and lazily freed memory are reclaimable' '
    reclaimable="(.reclaimable_bytes | between(62 | MiB; 68 | MiB))" &&
    comes_to "$reclaimable and $once" ./shared $run ./needs database &&
    comes_to "$reclaimable and .total_bytes > (128 | MiB)" ./shared $run ./needs freed
'

test_expect_success 'a snapshot has the need too' '
    rm -f stop record &&
    { ./shared memprofile run -o record --at "$(startup_time)" -- sh -c "$stage; $linger" 2>err; :; } &&
    record_holds "entries(\"reading\")[0].need | $unmapped and $once"
'

test_expect_success 'a cgroup of its own is charged, without its cache, in a timeline' '
    comes_to "$unmapped and (.charge_bytes | between(64 | MiB; 80 | MiB))" \
        ./alone sh -c "$enter; exec $run sh -c \"head -c 64M /dev/zero >cached; $stage; $linger\"" &&
    record_holds "[entries(\"update\")[].series[] | select(.name == \"cgroup\").points[]] |
        (map(.[1]) | max | between(64 | MiB; 80 | MiB)) and (map(.[0]) | max < 300000)"
'

openmpi_case 'a daemon and its ranks have a cgroup to themselves' '
    use_rsh "$enter; exec \"\$RSH\" \"\$@\"" &&
    start_watched_job mpirun --host n1:2 $HOME/needs nameless &&
    eventually record_holds "$need | (.unmapped_shared_bytes | between(126 | MiB; 150 | MiB)) and
        .charge_bytes > (128 | MiB)" &&
    : >stop && job_ends_with 0
'

test_done
