#!/bin/bash
# needs: launcher
test_description='Slurm: each way in which a job ends, for srun, and for mpirun and Hydra in sbatch'
export CLUSTER_SETTINGS='JobAcctGatherParams=UsePss,OverMemoryKill
JobAcctGatherFrequency=task=1
PartitionName=DEFAULT OverSubscribe=FORCE:16'
. "$(dirname "$0")/lib/slurm.sh"

launchers=(srun mpirun)
if [[ -x $MEMPROFILE_TEST_ENVS/mpich/bin/mpiexec.hydra ]]; then
    share "$MEMPROFILE_TEST_ENVS/mpich" mpich || exit 1
    test_set_prereq hydra
    launchers+=(hydra)
fi
test_set_prereq srun
test_set_prereq mpirun

# Ranks that are told to end exit with 0, so the status says nothing.
waits='trap "exit 0" TERM; memprofile load 20 600 & sleep 1; touch up; wait'
declare -A ranks=(
    [timed_out]=$waits [cancelled]=$waits [interrupted]=$waits
    [finished]='exec memprofile load 20 1'
    [failed]='memprofile load 20 1; exit 7'
    [ended_by_us]='exec memprofile load 60 600'
    [out_of_memory]='exec memprofile load 400 600 --ramp 20'
)
declare -A titles=(
    [timed_out]='the job reached its time limit' [cancelled]='the job was cancelled'
    [interrupted]='the job was interrupted' [finished]='the job finished'
    [failed]='the job failed with status' [ended_by_us]='the job was ended by a memory limit'
    [out_of_memory]='the job ran out of memory'
)

# submit LAUNCHER ENDING: the job and its folder are both named LAUNCHER.ENDING.
submit() (
    local flags="-J $1.$2 -n1 --mem=120M --time=10" run="memprofile run -o record" launch
    install -d -o tester "$USER_HOME/$1.$2" && cd "$_" || return
    case $1 in
    srun) launch="srun $flags" ;;
    mpirun) launch=mpirun ;;
    hydra) launch=$SHARED/mpich/bin/mpiexec.hydra ;;
    esac
    [[ $2 != ended_by_us ]] || run+=" --limit rank=40M"
    script rank "${ranks[$2]}" && script job "$run -- $launch ./rank"
    # One signal, to the group: at a second, Open MPI 4 exits and leaves its ranks behind.
    [[ $2 != interrupted ]] || script job "setsid $run -- $launch ./rank &" \
        'until test -e stop; do sleep 0.2; done' 'kill -TERM -$! && wait'
    if [[ $1 == srun ]]; then
        as-user ./job </dev/null &>err &
    else
        # shellcheck disable=SC2086 # several words
        as-user sbatch --quiet --output=err $flags job
    fi
)

# end LAUNCHER ENDING: bring it about, once the rank runs.
end() {
    local id
    eventually test -e "$USER_HOME/$1.$2/up" && id=$(squeue -h -o %i -n "$1.$2") || return
    case $2 in
    timed_out) scontrol update JobId="$id" TimeLimit=0:01 && scontrol update JobId="$id" EndTime=now+5 ;;
    cancelled) scancel "$id" ;;
    interrupted) touch "$USER_HOME/$1.$2/stop" ;;
    esac
}

each_job() {
    local ending launcher
    for ending in "${@:2}"; do
        for launcher in "${launchers[@]}"; do
            "$1" "$launcher" "$ending" || return
        done
    done
}

# Slurm looks at time limits every 30 s, so the others run while those jobs wait.
test_expect_success 'the jobs run side by side, and end' '
    each_job submit timed_out && each_job end timed_out &&
    each_job submit cancelled interrupted finished failed ended_by_us out_of_memory &&
    each_job end cancelled interrupted && PATIENCE=120 eventually queue_is_empty && nothing_left
'

# ended_as LAUNCHER ENDING: every view says so, and only a job that finished is whole.
ended_as() {
    local whole=false
    [[ $2 != finished ]] || whole=true
    cd "$USER_HOME/$1.$2" && report record || return
    holds report.json ".ending == \"$2\" and (.advice.covers_whole_run // false) == $whole and
        (.next_try != null) == (.ending == \"out_of_memory\")" ||
        complain "the job said:" err || complain "the record has:" <(grep -v '"update"' record) || return
    memprofile report record >table && contains table "; ${titles[$2]}" &&
        memprofile report --format json record ../srun.finished/record >runs.json &&
        holds runs.json "any(.runs[]; .ending == \"$2\" and (.state == \"whole\") == $whole and
            (.state == \"killed\") == (.ending | IN(\"out_of_memory\", \"ended_by_us\")))"
}

for launcher in srun mpirun hydra; do
    for ending in finished failed cancelled timed_out interrupted ended_by_us; do
        test_expect_success $launcher "$launcher: $ending" "ended_as $launcher $ending"
    done
    test_expect_success $launcher "$launcher: out of memory, said once, with more to try next" "
        ended_as $launcher out_of_memory && test \$(grep -c '^OUT OF MEMORY' table) -eq 1 &&
        lacks table '^KILLED' && holds report.json '.next_try.request_bytes > 200 * 1048576' &&
        memprofile top --once record >top && contains top '^The job ran out of memory'
    "
done

test_done
