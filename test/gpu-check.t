#!/bin/bash
# needs: launcher
test_description='test/gpu, the check for real hardware, on stand-ins'
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/gpu.sh"
skip_file_if_gpu

mkdir bin
PATH=$HOME/bin:$PATH
script bin/nvidia-smi '[ -f "$NVML_STANDIN" ] || { echo "No devices were found"; exit 6; }' \
    'case $1 in --query-gpu=*) echo "Stand-in A, 550"; exit; esac' \
    'awk "/^compute/ { held[\$3] = \$4 } END { for (pid in held) print pid \", \" held[pid] + ${EXCESS:-0} }" "$NVML_STANDIN"'

# check_gives STATUS [VARIABLE=VALUE...]
check_gives() {
    use_nvml && scenario &&
        "${CC:-cc}" -shared -fPIC -o "$LD_LIBRARY_PATH/libcuda.so.1" "$TEST_SOURCE/programs/cuda_standin.c" &&
        runs_to "$1" env TMPDIR="$PWD" "${@:2}" "$TEST_SOURCE/gpu" mpiexec.hydra -n 2
}

hydra_case 'without a GPU it says that it checked nothing' '
    runs_to 77 "$TEST_SOURCE/gpu" && contains err "nothing was checked: .*No devices were found"
'

hydra_case 'it passes ranks that agree' '
    check_gives 0 && contains out "^ +1 +1024 +1024 +1324 +1324 +1324 +agrees$" && nothing_left
'

hydra_case 'it fails a rank that is 1.2% from nvidia-smi, and not one that is 0.8% from it' '
    check_gives 1 EXCESS=10 && contains out "^ +0 .* DIFFERS$" && contains out "^ +1 .* agrees$"
'

hydra_case 'it fails a rank that gained less than it allocated, though nvidia-smi agrees' '
    check_gives 1 CUDA_STANDIN_LOSS=8 && contains out "^ +0 +512 +504 +804 +804 +804 +DIFFERS$"
'

hydra_case 'it fails if our figures are unknown' '
    check_gives 1 MEMPROFILE_GPU=no PATIENCE=0 && contains out "^ +0 +512 +unknown +812 +unknown +unknown +DIFFERS$"
'

test_done
