#!/bin/bash
# needs: launcher
test_description='Watching: limits for a rank, a node and the job'
. "$(dirname "$0")/lib/watch.sh"

# ended_by KIND MIB [FILTER]: that limit alone ended the job, and the message has its size.
ended_by() {
    record_holds "incidents | length == 1 and (.[0] | .kind == \"$1_limit\" and
        .limit_bytes == ($2 | MiB) and .pss_bytes > .limit_bytes and .time_ms > 0 and ${3:-true})" &&
        report_holds '.outcome == "limit"' &&
        contains err "$1.* limit|limit.* $1" &&
        nothing_left
}

openmpi_case 'a rank that passes its limit ends the job' '
    MEMPROFILE_LIMIT=rank=128M watched_to 4 mpirun --host n1:1,n2:1 \
        -n 1 $LOAD 96 120 : -n 1 $LOAD 192 120 --ramp 128 &&
    ended_by rank 128 ".rank == 1 and .host == \"n2\"" &&
    contains err "[Rr]ank 1.* n2" && contains err "128(\.0*)? MiB"
'

openmpi_case 'a node that passes its limit, with every rank below its own' '
    MEMPROFILE_LIMIT=rank=128M,node=160M watched_to 4 mpirun --host n1:1,n2:2 $LOAD 96 120 &&
    ended_by node 160 ".host == \"n2\"" &&
    contains err "n2.* 160(\.0*)? MiB|160(\.0*)? MiB.* n2"
'

openmpi_case 'a job that passes its limit, with every node below its own' '
    runs_to 4 memprofile run --limit node=128M,job=250M -o record -- \
        mpirun --host head:1,n1:1,n2:1 $LOAD 96 120 &&
    ended_by job 250 &&
    contains err "250(\.0*)? MiB"
'

# RSS adds up to 640 MiB for each rank, if the children get that far, and PSS to 192 MiB for the node.
openmpi_case 'shared memory and forked children trip no limit' '
    MEMPROFILE_LIMIT=rank=180M,node=210M,job=210M watched_to 0 mpirun --host n1:2 \
        $LOAD 32 0.8 --shared 128 --children 3 --iterations 4 &&
    record_holds "incidents == [] and (points(0) | any(.rss > (2 * 180 | MiB)))"
'

openmpi_case 'nor does the moment between fork and exec' '
    cat >forker <<-\END &&
	vec($memory, 128 << 20, 8) = 1;
	system "true" until time > $^T + 2;
	END
    MEMPROFILE_INTERVAL=10ms MEMPROFILE_LIMIT=rank=150M,node=150M,job=150M \
        watched_to 0 mpirun --host n1:1 perl forker &&
    record_holds "incidents == []" &&
    report_holds ".peak.job_pss_bytes | between(128 | MiB; 150 | MiB)"
'

# The most MiB that the kernel has for all loads together, from now until the job ends.
largest_total() {
    local deadline=$((SECONDS + 60))
    until job_has_ended || ((SECONDS > deadline)); do
        ps -C memprofile-load -o rss=,args= | awk '$3 == "load" { kb += $1 } END { print int(kb / 1024) }'
        sleep 0.03
    done | sort -n | tail -n 1
}

openmpi_case 'growth of 250 MiB a second on two hosts, after a rest, is ended within 15% of 2 GiB' '
    MEMPROFILE_LIMIT=job=2G start_watched_job mpirun --host n1:1,n2:1 $LOAD 1536 1 --ramp 125 --delay 3 &&
    reached=$(largest_total) &&
    job_ends_with 4 &&
    between $((2048 * 85 / 100)) "$reached" $((2048 * 115 / 100)) &&
    ended_by job 2048
'

test_done
