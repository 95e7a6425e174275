#!/bin/bash
# needs: launcher
test_description='GPU memory through each transport: snapshots, marks, peaks and the limit, on a stand-in'
. "$(dirname "$0")/lib/watch.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/gpu.sh"
skip_file_if_gpu

rank=$HOME/rank
write_gpu_rank "$rank"

snapshot_holds() {
    next_snapshot && gpu_sizes_are snapshot.json '.nodes[].ranks[]' "$1"
}

peaks_are() {
    report record && gpu_sizes_are report.json '.peak.ranks[]' "$1"
}

# timeline_ends_at RANK MIB
timeline_ends_at() {
    record_holds "[entries(\"update\")[].series[]? | select(.name == \"gpu\" and .rank == $1).points[]][-1][1] ==
        ($2 | MiB)"
}

# By the kernel: one process has NVML mapped on each of so many hosts, and it is the helper.
helpers_are() {
    grep -ls libnvidia-ml /proc/[0-9]*/maps | sed 's/maps$/comm/' | xargs -r cat >mapped
    test_cmp <(yes memprofile-gpu | head -n "$1") mapped
}

openmpi_case 'the bare variable: one helper asks, and a hang costs only the GPU figures' '
    mkdir ready && use_nvml && use_nvml_on_hosts && scenario &&
    start_sampled_job mpirun --host n1:2 "$rank" 7 && await_ranks 2 &&
    add_to_scenario "compute a ${pid[0]} 100" "compute b ${child[1]} 200" &&
    eventually snapshot_holds "[100, 200]" && helpers_are 1 &&
    add_to_scenario "hang Compute" &&
    eventually snapshot_holds "[null, null]" &&
    holds snapshot.json ".missing_nodes == [] and all(.nodes[].ranks[]; .pss_bytes > 0)" &&
    touch stop && job_ends_with 7 && only_the_helper_loaded && nothing_left
'

hydra_case "agents: each host's ranks have a timeline, and a peak that has passed" '
    use_nvml && scenario && cp nvml nvml.n1 && cp nvml nvml.n2 &&
    start_job memprofile run -o record -- mpiexec.hydra -hosts n1,n2 -n 2 "$rank" && await_ranks 2 &&
    echo "compute a ${pid[0]} 900" >>nvml.n1 && echo "compute a ${pid[1]} 50" >>nvml.n2 &&
    eventually timeline_ends_at 0 900 && eventually timeline_ends_at 1 50 && helpers_are 2 &&
    echo "compute a ${pid[0]} 100" >>nvml.n1 && eventually timeline_ends_at 0 100 &&
    touch stop && job_ends_with 0 && peaks_are "[900, 50]" && said "900(\.0)? MiB" &&
    only_the_helper_loaded && nothing_left
'

hydra_case 'a mark has the figure of its own moment' '
    use_nvml && scenario &&
    "${CC:-cc}" -o marks "$TEST_SOURCE/programs/marks.c" \
        $(PKG_CONFIG_PATH=$TEST_LIBDIR/pkgconfig pkg-config --cflags --libs memprofile) &&
    start_job memprofile run -o record -- sh -c "echo \$\$ >pid; exec ./marks wait=go mark=before make=up wait=on mark=after" &&
    eventually test -s pid && add_to_scenario "compute a $(<pid) 100" && eventually timeline_ends_at 0 100 &&
    touch go && eventually test -e up.0 && add_to_scenario "compute a $(<pid) 700" && touch on && job_ends_with 0 &&
    report record && gpu_sizes_are report.json ".snapshots[].nodes[].ranks[]" "[100, 700]" && peaks_are "[700]"
'

hydra_case '--limit gpu= ends the job when one rank passes it, and not when their sum does' '
    use_nvml && scenario &&
    start_job memprofile run --limit gpu=1G -o record -- mpiexec.hydra -n 2 "$rank" && await_ranks 2 &&
    add_to_scenario "compute a ${pid[0]} 1024" "compute a ${pid[1]} 1000" &&
    eventually timeline_ends_at 0 1024 && record_holds "incidents == []" &&
    add_to_scenario "compute b ${child[1]} 100" && job_ends_with 4 &&
    record_holds "incidents[0] | .rank == 1 and .gpu_bytes == (1100 | MiB)" &&
    said "[Rr]ank 1 .*GPU" && nothing_left
'

hydra_case 'a helper that crashes is replaced, and the report says what is lacking' '
    use_nvml && scenario &&
    start_job memprofile run -o record -- mpiexec.hydra -n 1 "$rank" && await_ranks 1 &&
    add_to_scenario "compute a ${pid[0]} 500" && eventually timeline_ends_at 0 500 &&
    add_to_scenario "crash Compute" &&
    eventually grep -q "peaks may be too low.*crashed" record &&
    scenario "compute a ${pid[0]} 700" && eventually timeline_ends_at 0 700 &&
    touch stop && job_ends_with 0 && peaks_are "[700]" && nothing_left
'

hydra_case 'a gpu limit that cannot be kept is said to be so' '
    runs_to 0 env -u MEMPROFILE_GPU memprofile run --limit gpu=1G -- sleep 0.5 &&
    said "gpu limit could not be checked" &&
    runs_to 2 memprofile run --no-gpu --limit gpu=1G -- true && said "turned off"
'

hydra_case 'doctor names the GPUs, or why they cannot be read' '
    use_nvml && scenario && { memprofile doctor >out; contains out "GPU GPU-b: Stand-in B"; } &&
    scenario "fail Init 9" && { memprofile doctor >out; contains out "cannot be read.*Driver Not Loaded"; }
'

# has_no_gpu_figures COMMAND...: `memprofile run`, in one form or another.
has_no_gpu_figures() {
    rm -f record && runs_to 0 "$@" --at 0.2 -o record -- sleep 60 && lacks err GPU &&
        test ! -e nvml.loaded && report record &&
        holds report.json '.snapshots[0].nodes[0] | .gpus == [] and .ranks[0].gpu_bytes == null'
}

hydra_case '--no-gpu and MEMPROFILE_GPU=no load nothing and print nothing' '
    use_nvml && scenario &&
    has_no_gpu_figures memprofile run --no-gpu &&
    has_no_gpu_figures env MEMPROFILE_GPU=no memprofile run
'

hydra_case 'nor does a host without a GPU, though it has the library' '
    use_nvml && scenario &&
    has_no_gpu_figures env -u MEMPROFILE_GPU memprofile run
'

test_done
