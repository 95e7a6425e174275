# shellcheck shell=bash
# A stand-in for NVIDIA's driver. For tests and benchmarks; programs/nvml_standin.c has the drivers
# and the lines of a scenario.

# A real GPU would be listed beside the stand-in's.
skip_file_if_gpu() {
    [[ ! -e /dev/nvidiactl && ! -e /dev/dxg && ! -e /dev/kfd && ! -e /dev/dri/renderD128 ]] ||
        skip_file "this machine has a GPU; see test/gpu"
}

# use_nvml [DRIVER]: what starts from now on asks that stand-in (default: 550). Its scenario is the
# file nvml in this folder.
# shellcheck disable=SC2120
use_nvml() {
    local folder=$HOME/nvml${1:-550}
    [[ -d $folder ]] || {
        mkdir "$folder" && "${CC:-cc}" -shared -fPIC -DDRIVER="${1:-550}" \
            -o "$folder/libnvidia-ml.so.1" "$TEST_SOURCE/programs/nvml_standin.c"
    } || return
    export LD_LIBRARY_PATH=$folder NVML_STANDIN=$PWD/nvml MEMPROFILE_GPU=yes
}

# scenario LINE...: begin anew, with two GPUs of 16 GiB, a and b, and these lines.
# shellcheck disable=SC2120
scenario() {
    rm -f "$NVML_STANDIN".*
    printf '%s\n' "device a 16384 Stand-in A" "device b 16384 Stand-in B" "$@" >"$NVML_STANDIN"
}

# write_gpu_rank FILE: a rank that has a child. It writes both pids to ready/RANK, and prints "done"
# and exits with its argument once the file stop exists.
write_gpu_rank() {
    # shellcheck disable=SC2016 # for Perl
    printf '%s\n' '#!/usr/bin/perl' \
        'my $rank = $ENV{PMIX_RANK} // $ENV{PMI_RANK} // $ENV{SLURM_PROCID} // 0;' \
        'my $child = fork;' \
        'if ($child) { open my $file, ">", "pids.$rank"; print $file "$$ $child\n"; close $file;' \
        '    rename "pids.$rank", "ready/$rank" }' \
        'select undef, undef, undef, 0.05 until -e "stop";' \
        'exit unless $child; wait; print "done\n"; exit shift' >"$1" && chmod +x "$1"
}

# await_ranks COUNT: of those. Sets the arrays $pid and $child, by rank.
await_ranks() {
    local rank
    eventually has_files ready "$1" || return
    # shellcheck disable=SC2034 # for the caller
    pid=() child=()
    for ((rank = 0; rank < $1; rank++)); do
        read -r "pid[rank]" "child[rank]" <"ready/$rank" || return
    done
}

# add_to_scenario LINE...
add_to_scenario() {
    printf '%s\n' "$@" >>"$NVML_STANDIN"
}

# gpu_sizes_are FILE FILTER JSON: the ranks that the filter gives have these MiB, in rank order.
gpu_sizes_are() {
    holds "$1" "[$2] | sort_by(.rank) | all(has(\"gpu_bytes\")) and
        map(.gpu_bytes | if . then . / 1048576 else . end) == $3"
}

# Something has loaded NVML, and nothing but the helper has.
only_the_helper_loaded() {
    test_cmp <(echo memprofile-gpu) <(cut -d ' ' -f 1 "$NVML_STANDIN.loaded" | sort -u)
}

# Pass the stand-in to the daemons of Open MPI, whose logins pass no environment.
use_nvml_on_hosts() {
    # shellcheck disable=SC2016 # for the script
    printf '%s\n' '#!/bin/bash' 'while [[ $1 == -* ]]; do shift; done' \
        'exec "$RSH" "$1" "export LD_LIBRARY_PATH=$LD_LIBRARY_PATH NVML_STANDIN=$NVML_STANDIN;" "${@:2}"' \
        >"$HOME/nvml-rsh" && chmod +x "$HOME/nvml-rsh" &&
        export OMPI_MCA_plm_rsh_agent=$HOME/nvml-rsh PRTE_MCA_plm_ssh_agent=$HOME/nvml-rsh
}
