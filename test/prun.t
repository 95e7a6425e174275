#!/bin/bash
# needs: launcher
test_description='prun, in a standing prte'
. "$(dirname "$0")/lib/launcher.sh"

export PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1

# Start prte, and in it another job, which runs until the file stop exists.
start_prte() {
    export TMPDIR=$CLUSTER/prte$test_count && mkdir "$TMPDIR" || return
    prte --host n1:4,n2:4 >prte.out 2>&1 </dev/null &
    prte_pid=$!
    eventually contains prte.out "DVM ready" || return
    # shellcheck disable=SC2016 # for the ranks
    prun --pid $prte_pid --map-by node -n 2 sh -c \
        'touch other.$PMIX_RANK; until test -e stop; do sleep 0.1; done; echo done' >other 2>&1 </dev/null &
    other_pid=$!
    eventually test -e other.0 -a -e other.1
}

# prun and pterm find prte unaided only if no prun has left its files behind.
others_went_on() {
    touch stop && wait "$other_pid" &&
        test "$(cat other)" = $'done\ndone' &&
        test "$(prun -n 1 echo again)" = again &&
        pterm && wait "$prte_pid" &&
        nothing_left
}

openmpi_case 5 'a snapshot has that job, and ends only that job' '
    start_prte &&
    snapshot_runs memprofile run --at AT_TIME -o record -- \
        prun --pid $prte_pid --map-by node -n 2 sleep 120 &&
    one_rank_on n1,n2 &&
    others_went_on
'

openmpi_case 5 'a limit ends only that job' '
    start_prte &&
    runs_to 4 memprofile run --limit rank=30M -- \
        prun --pid $prte_pid --map-by node -n 2 "$(command -v memprofile)" load 64 120 &&
    others_went_on
'

openmpi_case 5 "a script's prun of two programs is watched, and keeps its variables and status" '
    start_prte &&
    cat >job <<-END &&
	#!/bin/sh
	prun --pid $prte_pid --map-by node -x MINE=1 -x LAST=2 \\
	    -n 1 sh -c "env >\\\$0; sleep 1" "\$1" : -n 2 sh -c "sleep 1"
	exit 7
	END
    chmod +x job &&
    test_expect_code 7 ./job alone &&
    runs_to 7 memprofile run -o record -- ./job profiled &&
    for file in alone profiled; do
        grep -Ev "^(PMIX_|MEMPROFILE_|LD_PRELOAD=)" $file | sort >$file.own
    done &&
    contains alone.own "^MINE=1$" &&
    test_cmp alone.own profiled.own &&
    memprofile report --format json record >report.json &&
    holds report.json "[.peak.ranks[] | select(.host != \"head\").rank] | sort == [0, 1, 2]" &&
    others_went_on
'

test_done
