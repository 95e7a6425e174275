#!/bin/bash
# needs: launcher
test_description='Open MPI: every figure against the kernel'
. "$(dirname "$0")/lib/launcher.sh"
unset PRTE_MCA_odls_base_max_threads

test_expect_success 'enable the component' 'memprofile enable'

# signal_ranks SIGNAL
signal_ranks() {
    local host pids
    for host in n1 n2; do
        mapfile -t pids < <(on $host "$TEST_SOURCE/lib/kernel-ranks" | jq .pid)
        on $host kill "-$1" "${pids[@]}" || return
    done
}

# ranks_hold COUNT MIB: the kernel has that many ranks, each with at least that much.
ranks_hold() {
    read_kernel_ranks && holds kernel.json --slurp "length == $1 and all(.pss_bytes >= $2 * 1048576)"
}

openmpi_case 'ranks and daemons, with a large shared window counted once' '
    build_mpi_job &&
    mkdir ready &&
    start_sampled_job mpirun --host n1:2,n2:2 "$mpi_job" --private 16 --per-rank 16 --window 256 \
        --ready ready --until stop &&
    eventually has_files ready 4 &&
    agrees_with_kernel &&
    holds snapshot.json "[.nodes[].ranks[] | .pss_bytes / 1048576 - (16 + 16 * .rank + 128)] |
        length == 4 and all(. > 0 and . < 64)" &&
    holds snapshot.json "[.nodes[].ranks[].rss_bytes] | all(. > 272 * 1048576)" &&
    holds snapshot.json "[.nodes[] | select(.ranks != []) |
        .rank_pss_mean_bytes - ([.ranks[].pss_bytes] | add / length) | fabs] | all(. <= 1)" &&
    daemon_agrees_with_kernel head $job_pid &&
    daemon_agrees_with_kernel n1 "$(daemon_pid n1)" &&
    daemon_agrees_with_kernel n2 "$(daemon_pid n2)" &&
    touch stop &&
    job_ends_with 0 &&
    nothing_left
'

openmpi_case 'MPMD: a wrapper script, forked children, threads and shared memory' '
    load="$TEST_PREFIX/bin/memprofile load" &&
    printf "#!/bin/sh\n$load 32 120 &\n$load 32 120\nwait\n" >wrapper &&
    chmod +x wrapper &&
    start_sampled_job mpirun --host n1:2,n2:2 -n 1 ./wrapper : -n 1 $load 64 120 --children 3 : \
        -n 2 $load 48 120 --threads 4 --shared 32 &&
    eventually ranks_hold 4 64 &&
    agrees_with_kernel &&
    holds snapshot.json "[.nodes[].ranks[]] | sort_by(.rank) | map(.processes) == [3, 4, 1, 1] and
        all(.pss_bytes / 1048576 | . >= 64 and . < 72)"
'

openmpi_case 'ranks started by MPI_Comm_spawn' '
    build_mpi_job &&
    mkdir ready &&
    start_sampled_job mpirun --host n1:2,n2:2 -n 2 "$mpi_job" --private 64 --spawn 2 \
        --ready "$PWD/ready" &&
    eventually has_files ready 4 &&
    agrees_with_kernel &&
    holds snapshot.json "[.nodes[].ranks[].rank] | sort == [0, 0, 1, 1]"
'

command -v hpcc >/dev/null && test_set_prereq HPCC

NEEDS=HPCC openmpi_case 4 'hpcc, stopped in mid-run so that both readings see one state' '
    echo Process=128 >hpccmemf.txt &&
    start_sampled_job mpirun --host n1:2,n2:2 hpcc &&
    eventually ranks_hold 4 32 &&
    signal_ranks STOP &&
    agrees_with_kernel &&
    holds snapshot.json "[.nodes[].ranks[].rank] | sort == [0, 1, 2, 3]"
'

test_done
