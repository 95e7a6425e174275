#!/bin/bash
# needs: launcher
test_description='GPU memory where Slurm gives each task its own GPUs, on a stand-in'
export CLUSTER_SETTINGS=$'GresTypes=gpu\nNodeName=DEFAULT Gres=gpu:2'
export CLUSTER_GRES='Name=gpu File=/dev/full,/dev/zero'
. "$(dirname "$0")/lib/slurm.sh"
. "$TEST_SOURCE/lib/attach.sh"
. "$TEST_SOURCE/lib/gpu.sh"
skip_file_if_gpu

"${CC:-cc}" -static -o "$SHARED/confine" "$TEST_SOURCE/programs/confine.c" || exit 1
write_gpu_rank "$SHARED/rank"

# A /dev of n1's own, with three GPUs. Task N may read only nvidiaN.
make_devices() {
    # shellcheck disable=SC2016 # for that shell
    on n1 sh -ec 'mkdir /run/node/dev && cp -a /dev/null /dev/zero /dev/full /dev/urandom /dev/fd /run/node/dev &&
        mkdir /run/node/dev/shm && mount --bind /run/node/dev /dev && : >/dev/nvidiactl &&
        for n in 0 1 2; do install -m 060 -o 1 -g 10$n /dev/null /dev/nvidia$n; done'
}

ranks_reach() {
    memprofile report --format json record >report.json
    gpu_sizes_are report.json '.peak.ranks[]' "$1"
}

slurm_case 'run: each rank is read within its own confines' '
    cd "$HOME" && mkdir ready && use_nvml && make_devices &&
    test_when_finished "touch $HOME/stop; on n1 umount -l /dev" &&
    printf "device %s 16384 Stand-in\nfile %s /dev/nvidia%s\n" a a 0 b b 1 c c 2 >nvml &&
    script task "exec 6</dev/nvidiactl 5</dev/nvidia\$SLURM_LOCALID $SHARED/rank" &&
    { memprofile run -o record -- srun -w n1 -n3 $SHARED/confine ./task >out 2>err & } &&
    await_ranks 3 &&
    add_to_scenario "compute a ${pid[0]} 100" "compute b ${child[1]} 200" "compute c ${pid[2]} 300" &&
    eventually ranks_reach "[100, 200, 300]" && touch stop && wait $! && ranks_reach "[100, 200, 300]" &&
    holds report.json "[.peak.gpu.devices[].id] | sort == [\"GPU-a\", \"GPU-b\", \"GPU-c\"]" &&
    lacks err "GPU unknown" && lacks record "memprofile-gpu" && only_the_helper_loaded
'

# probe_has HOST GPUS: by Slurm's word. With ConstrainDevices, it could open just those.
probe_has() {
    on "$1" sh -c 'xargs -0n1 </proc/"$(pgrep -ox memprofile-agen)"/environ' >variables &&
        contains variables "^SLURM_STEP_GPUS=$2$"
}

slurm_case 'attach: a probe has all the GPUs of its host, and a later step of the job gets them too' '
    as-user mkdir ready && script job "srun $SHARED/rank" "srun --immediate=5 touch again" "srun sleep 60" &&
    id=$(as-user sbatch --parsable -N2 -n3 --gpus-per-task=1 --output=out --error=err job) &&
    await_ranks 3 && attacher=(as-user) && start_watch watch 4 --job $id &&
    probe_has n1 0,1 && probe_has n2 0 &&
    touch stop && eventually test -e again && scancel $id && eventually has_exited $watch_pid
'

slurm_case 'attach: hosts with equal GPUs share a step, and one that is refused its GPUs is still read' '
    as-user mkdir ready && script job "srun $SHARED/rank" &&
    id=$(as-user sbatch --parsable -N2 -n4 --gpus-per-task=1 --output=out --error=err job) &&
    await_ranks 4 && attacher=(as-user) && start_watch watch 5 --job $id &&
    probe_has n1 0,1 && probe_has n2 0,1 &&
    script srun "case \"\$*\" in *gpu:*) touch refused; exit 1;; esac" "exec $(type -P srun) \"\$@\"" &&
    PATH=$PWD:$PATH attach --job $id && test -e refused && shows "4 ranks" &&
    touch stop && eventually has_exited $watch_pid
'

test_done
