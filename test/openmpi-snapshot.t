#!/bin/bash
# needs: launcher
test_description='Open MPI: MEMPROFILE=N on the stock mpirun'
. "$(dirname "$0")/lib/launcher.sh"

test_expect_success 'enable the component' 'memprofile enable'

openmpi_case '4 4-bundled 5' 'every daemon reports, the table is printed, and the job is aborted' '
    build_mpi_job &&
    snapshot_runs env MEMPROFILE=AT_TIME MEMPROFILE_OUTPUT=record \
        mpirun --host n1:2,n2:2 "$mpi_job" --private 8 &&
    nothing_left &&
    test_must_be_empty out &&
    contains err "n1 .*MiB" && contains err "n2 .*MiB" && contains err "head .*MiB" &&
    lacks err "MPI_ABORT|calling .abort" &&
    report record &&
    holds report.json ".outcome == \"aborted\" and (.snapshots | length == 1)" &&
    holds report.json ".snapshots[0] | .time_s >= 1 and .missing_nodes == [] and
        ([.nodes[] | [.host, .daemon.pss_bytes > 0, [.ranks[].rank]]] | sort) ==
        [[\"head\", true, []], [\"n1\", true, [0, 1]], [\"n2\", true, [2, 3]]]" &&
    holds report.json "[.snapshots[0].nodes[] | select(.host != \"head\").daemon.name] |
        unique == [\"$daemon\"]" &&
    no_zero_sizes
'

openmpi_case 'a list of times, as JSON, with ranks beside the launcher' '
    MEMPROFILE=1,1500ms,2 MEMPROFILE_FORMAT=json MEMPROFILE_OUTPUT=record \
        runs_to 0 mpirun --host head:1,n1:1 sleep 120 &&
    nothing_left &&
    report record &&
    holds report.json "[.snapshots[].time_s] | length == 3 and .[0] >= 1 and .[1] >= 1.5 and .[2] >= 2" &&
    holds report.json "[.snapshots[-1].nodes[] | [.host, (.ranks | length)]] | sort ==
        [[\"head\", 1], [\"n1\", 1]]" &&
    holds err --slurp --slurpfile saved report.json ".[-1].snapshots[-1] == \$saved[0].snapshots[-1]"
'

openmpi_case '4 4-bundled 5' 'a job that ends first keeps its input, output and status' '
    seq 1000 >input &&
    MEMPROFILE=1h MEMPROFILE_OUTPUT=record test_expect_code 7 \
        timeout 60 mpirun --host n1:1 sh -c "cat; echo from-the-job >&2; exit 7" <input >out 2>err &&
    test_cmp input out &&
    contains err "^from-the-job$" &&
    contains err "watch" &&
    nothing_left &&
    report record &&
    holds report.json ".outcome == \"failed\" and .snapshots == []"
'

openmpi_case 'without abort the job goes on, and an older record is kept' '
    echo precious >record &&
    MEMPROFILE=1 MEMPROFILE_ABORT=no MEMPROFILE_OUTPUT=record start_job \
        mpirun --host n1:1,n2:1 sh -c "until test -e stop; do sleep 0.1; done; echo finished" &&
    eventually contains err "n2 .*MiB" &&
    touch stop &&
    job_ends_with 0 &&
    test "$(grep -c ^finished$ out)" = 2 &&
    kept=$(grep -lx precious -- *) &&
    contains err "$kept" &&
    report record &&
    holds report.json ".outcome == \"finished\" and (.snapshots | length == 1)" &&
    nothing_left
'

is_legacy_report() {
    local host
    for host in n1 n2; do
        grep -A1 -x "Memory profile from host: $host" err >"$host" &&
            contains "$host" $'^\tDaemon: [ 0-9]{5}\\.[0-9]{2}M\tProcs: [ 0-9]{5}\\.[0-9]{2}M$' ||
            complain "no legacy lines for $host in:" err || return
    done
}

openmpi_case 4 'the legacy form' '
    snapshot_runs env MEMPROFILE=AT_TIME MEMPROFILE_FORMAT=legacy mpirun --host n1:1,n2:1 sleep 120 &&
    is_legacy_report
'

openmpi_case 5 'OMPI_MEMPROFILE gives the legacy form' '
    snapshot_runs env OMPI_MEMPROFILE=AT_TIME mpirun --host n1:1,n2:1 sleep 120 &&
    is_legacy_report &&
    nothing_left
'

test_done
