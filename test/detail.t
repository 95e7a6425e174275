#!/bin/bash
# needs: launcher
test_description='--detail: where the memory of real jobs goes'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# split_job LAUNCHER... PROGRAM: four ranks on two hosts, split into snapshot.json.
split_job() {
    mkdir -p ready &&
        start_sampled_job memprofile run --detail -- "$@" --private 16 --window 32 --ready ready --until stop &&
        eventually has_files ready 4 && next_snapshot && touch stop && job_ends_with 0
}

parts_add_up() {
    holds snapshot.json '.totals as $whole | .breakdown |
        .ranks.count == 4 and .ranks.pss_bytes == $whole.rank_pss_total_bytes and
        .daemons.pss_bytes == $whole.daemon_pss_total_bytes and
        all(.ranks, .daemons; .pss_bytes == ([.mappings[].pss_bytes] | add) and
            .pss_bytes == ([.pss_bytes_by_kind[]] | add) and all(.mappings[]; .name != "[not split]"))' &&
        holds snapshot.json '[.nodes[].ranks[] | [.numa[]?.resident_bytes] | add > 16 * 1048576] | all'
}

# Each host has a window of 32 MiB. Both hosts have the same segments, so names merge entirely.
segments_merge() {
    holds snapshot.json '[.breakdown.ranks.mappings[] | select(.kind == "shared" and
        .pss_bytes >= 16 * 1048576).pss_bytes / 1048576] | length == 1 and .[0] >= 64 and .[0] < 80' &&
        holds record --slurp --argjson time "$(jq '.time_s * 1000 | round' snapshot.json)" '
            first(.[] | select(.type == "round" and .time_ms == $time).index) as $round |
            [.[] | select(.type == "reading" and .round == $round) | [.rank_mappings[]? |
                select(.[0] == "shared")[1]] | sort | select(. != [])] | length == 2 and .[0] == .[1]'
}

openmpi_case 'the parts add up, a segment is one row, and our share is in the daemons' '
    build_mpi_job && split_job mpirun --host n1:2,n2:2 "$mpi_job" &&
    parts_add_up && segments_merge &&
    holds snapshot.json ".breakdown | .daemons.profiler_pss_bytes > 0 and .agent_pss_bytes == null"
'

hydra_case 'Hydra: the parts add up, a segment is one row, and our share is in the agents' '
    build_mpich_job && split_job mpiexec.hydra -hosts n1:2,n2:2 -n 4 "$mpich_job" &&
    parts_add_up && segments_merge &&
    holds snapshot.json ".breakdown | .ranks.profiler_pss_bytes > 0 and .agent_pss_bytes > 0"
'

test_expect_success 'a watched run is split as it grows, and those snapshots are not marks' '
    start_job memprofile run --detail -o record -- memprofile load 64 120 &&
    eventually eval "report record && holds report.json \".breakdown.ranks.pss_bytes > 32 * 1048576\"" &&
    holds report.json ".snapshots == [] and .near_peak.breakdown == .breakdown" &&
    memprofile report --all record >table &&
    contains table "^Where the memory" && lacks table "near peak|^MARK" &&
    kill "$job_pid" && eventually job_has_ended
'

test_done
