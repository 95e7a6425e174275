#!/bin/bash
# needs: launcher
test_description='GPU memory from NVML: each kind of driver, answer and failure, on a stand-in'
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/attach.sh"
. "$TEST_SOURCE/lib/gpu.sh"
skip_file_if_gpu

has_mpich || skip_file "MPICH is not installed; see scripts/setup"

# ranks_hold JSON [REGEX]: in MiB, in a snapshot that has their PSS whatever the driver does, and
# the table gives that reason. On a busy machine the helper may be late.
ranks_hold() {
    eventually snapshot_shows "$@"
}

snapshot_shows() {
    attach --pid "$job_pid" --format json || complain "status $?:" said || return
    holds shown '.complete and ([.snapshots[0].nodes[].ranks[].pss_bytes] | all(. > 0 and . < 16777216))' &&
        gpu_sizes_are shown '.snapshots[0].nodes[].ranks[]' "$1" || return
    (($# == 1)) || { attach --pid "$job_pid" && shows "$2"; }
}

# devices_are JSON: the name, and the MiB that it has and that the job holds.
devices_are() {
    holds shown "[.snapshots[0].nodes[].gpus[] |
        [.name, (.memory_bytes, .job_bytes | if . then . / 1048576 else . end)]] == $1"
}

test_expect_success 'start three ranks, each with a child' '
    mkdir ready && write_gpu_rank rank && start_job mpiexec.hydra -n 3 ./rank && await_ranks 3
'

# This shell is on the GPU too, and no part of the job. Ours come after it, where an entry of the
# wrong size shows.
for driver in 418 470 525 535 550; do
    test_expect_success "driver $driver: a rank has its tree's memory on all devices, each process once" '
        use_nvml $driver &&
        scenario "compute a $$ 5000" "compute a ${pid[0]} 100" "compute a ${child[0]} 20" \
            "compute a ${pid[1]} 6000" "graphics a ${pid[1]} 6000" \
            "compute b ${pid[0]} 3" "graphics b $$ 1" "graphics b ${child[1]} 400" &&
        ranks_hold "[123, 6400, 0]" &&
        devices_are "[[\"Stand-in A\", 16384, 6120], [\"Stand-in B\", 16384, 403]]" &&
        only_the_helper_loaded
    '
done

test_expect_success 'clients of MPS are counted, once' '
    scenario "mps a ${pid[0]} 10" "mps a ${pid[1]} 20" "compute a ${pid[1]} 20" &&
    ranks_hold "[10, 20, 0]"
'

test_expect_success 'an unknown size makes its rank and device unknown, and no other' '
    scenario "compute a ${pid[0]} 10" "compute a ${child[0]} unknown" "compute b ${pid[1]} 20" \
        "compute b $$ unknown" &&
    ranks_hold "[null, 20, 0]" &&
    devices_are "[[\"Stand-in A\", 16384, null], [\"Stand-in B\", 16384, 20]]"
'

test_expect_success 'a list that grows between calls is read to its end' '
    for driver in 418 535 550; do
        use_nvml $driver && scenario "grow a 1100" "compute a ${pid[2]} 30" && ranks_hold "[0, 0, 30]" || return
    done
'

test_expect_success 'with no permission for any device, every rank is unknown' '
    scenario "denied a" "denied b" "compute a ${pid[0]} 10" &&
    ranks_hold "[null, null, null]" "permission denied"
'

test_expect_success "a denied device that no rank has opened is another job's" '
    scenario "denied a" "compute b ${pid[1]} 20" &&
    ranks_hold "[0, 20, 0]" && devices_are "[[\"Stand-in B\", 16384, 20]]"
'

# The file is in a /dev of the process's own.
opener_is_unknown() {
    local job_pid
    unshare --mount sh -c 'mount -t tmpfs none /dev && exec 5>/dev/nvidia0 && : >opened && exec sleep 60' &
    job_pid=$!
    test_when_finished "kill $job_pid"
    eventually test -e opened && ranks_hold "[null]" "denied"
}

test_expect_success 'a process that has opened it is unknown' 'opener_is_unknown'

test_expect_success 'with MIG, each instance is a device' '
    scenario "instance b1 4096 MIG 1g" "instance b2 8192 MIG 2g" \
        "compute b1 ${pid[0]} 10" "compute b2 ${pid[1]} 20" "compute a ${pid[2]} 30" &&
    ranks_hold "[10, 20, 30]" &&
    devices_are "[[\"Stand-in A\", 16384, 30], [\"MIG 1g\", 4096, 10], [\"MIG 2g\", 8192, 20]]"
'

test_expect_success 'pids of another namespace make the ranks unknown, not 0' '
    scenario "compute a 4194001 100" "compute b 4194002 200" &&
    ranks_hold "[null, null, null]" "namespace"
'

test_expect_success 'a driver that takes over a second to start is waited for' '
    scenario "compute a ${pid[0]} 10" "slow Init 1200" && ranks_hold "[10, 0, 0]"
'

test_expect_success 'a driver that fails costs only the GPU figures' '
    scenario "compute a ${pid[0]} 10" "fail Init 9" &&
    ranks_hold "[null, null, null]" "Driver Not Loaded" &&
    scenario "compute a ${pid[0]} 10" "fail Compute 15" &&
    ranks_hold "[null, null, null]" "GPU is lost"
'

test_expect_success 'so does one that crashes' '
    scenario "compute a ${pid[0]} 10" "crash Graphics" &&
    ranks_hold "[null, null, null]" "GPU.*(signal|crash|ended)"
'

hang_is_unknown() {
    snapshot_shows "[null, null, null]" && test -s nvml.hung
}

test_expect_success 'so does one that hangs' '
    scenario "compute a ${pid[0]} 10" "hang Init" &&
    eventually hang_is_unknown
'

test_expect_success "so does the CUDA toolkit's stub of the library, which prints a warning" '
    mkdir stub && ln -s "$MEMPROFILE_TEST_ENVS/nvml/lib/stubs/libnvidia-ml.so" stub/libnvidia-ml.so.1 &&
    test -r stub/libnvidia-ml.so.1 &&
    LD_LIBRARY_PATH=$PWD/stub ranks_hold "[null, null, null]" && has_lines said 0
'

test_expect_success 'the job noticed nothing, and no helper is left' '
    touch stop && job_ends_with 0 && has_lines out 3 && has_lines err 0 && nothing_left
'

test_done
