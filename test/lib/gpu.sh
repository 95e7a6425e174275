# shellcheck shell=bash
# A stand-in for NVIDIA's driver. For tests and benchmarks; programs/nvml_standin.c has the drivers
# and the lines of a scenario.

# use_nvml [DRIVER]: what starts from now on asks that stand-in (default: 550). Its scenario is the
# file nvml in this folder.
use_nvml() {
    local folder=$HOME/nvml${1:-550}
    [[ -d $folder ]] || {
        mkdir "$folder" && "${CC:-cc}" -shared -fPIC -DDRIVER="${1:-550}" \
            -o "$folder/libnvidia-ml.so.1" "$TEST_SOURCE/programs/nvml_standin.c"
    } || return
    export LD_LIBRARY_PATH=$folder NVML_STANDIN=$PWD/nvml MEMPROFILE_GPU=yes
}

# scenario LINE...: begin anew, with two GPUs of 16 GiB, a and b, and these lines.
scenario() {
    rm -f "$NVML_STANDIN".*
    printf '%s\n' "device a 16384 Stand-in A" "device b 16384 Stand-in B" "$@" >"$NVML_STANDIN"
}
