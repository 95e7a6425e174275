#!/bin/bash
# needs: launcher
test_description='run --spool: a record for each launch, and jobs that run whatever fails'
. "$(dirname "$0")/lib/slurm.sh"

spool=$SHARED/spool

script "$SHARED/profile" 'eval "$(memprofile env)"' "export MEMPROFILE=\${MEMPROFILE-watch} MEMPROFILE_SPOOL=$spool"
script "$SHARED/bin/spooled" ". $SHARED/profile" 'exec "$@"'
script "$SHARED/bin/speak" 'echo hello' 'exit 7'
# For a job that lasts until the file go is there.
script "$SHARED/bin/linger" 'touch started' 'until [ -e go ]; do sleep 0.05; done' 'exec speak'

# The hosts do not see a mount that is made after they start.
everywhere() {
    local host
    for host in head ${HOSTS//,/ }; do
        on "$host" "$@" || return
    done
}

new_spool() {
    rm -rf "$spool" && install -d -m 1777 "$spool"
}

as_other() {
    setpriv --reuid=61235 --regid=61235 --clear-groups "$@"
}

# spool_has STEM...: exactly these records, each the user's alone.
spool_has() {
    printf '%s 600 tester\n' "$@" | sort >expected &&
        find "$spool" -mindepth 1 -printf '%f %m %u\n' | sed -E 's/\.[0-9a-f]{16}\.jsonl / /' |
        sort >actual && test_cmp expected actual
}

# peaks_are STEM COUNT MIB
peaks_are() {
    report "$spool/$1".*.jsonl && holds report.json ".complete and (.peak.ranks | length == $2 and
        all(.pss_bytes / 1048576 | . >= $3 and . < $3 + 10))"
}

last_job() {
    squeue --noheader --states=all --format=%F | sort -n | tail -n 1
}

# spoke_after REGEX: the job's output is whole, beside one line of ours.
spoke_after() {
    [[ $(<out) == hello ]] || complain "the job's output is:" out || return
    grep '^memprofile' err >ours
    has_lines ours 1 && contains ours "$1"
}

# goes_on REGEX COMMAND...: for a command that runs speak.
goes_on() {
    runs_to 7 as-user "${@:2}" && spoke_after "$1"
}

# launchers_go_on REGEX [VARIABLE=VALUE]: on both transports.
launchers_go_on() {
    goes_on "$1" env "${@:2}" spooled srun speak && goes_on "$1" env "${@:2}" spooled mpirun -n 1 speak
}

# signal_ours SIGNAL PGREP_ARGUMENTS...: once the job runs. The head sees only this cluster.
signal_ours() {
    eventually test -e started && kill "-$1" "$(pgrep "${@:2}")"
}

slurm_case "srun leaves a record for each step, and prints nothing" '
    new_spool &&
    runs_to 0 as-user spooled srun -N2 -n4 memprofile load 40 1 && lacks err memprofile &&
    first=$(last_job) && spool_has tester.$first.0 && peaks_are tester.$first.0 4 40 &&
    script job "srun memprofile load 20 1" "srun -N1 -n1 speak" &&
    rm out err && as-user spooled sbatch -N2 --output=out --error=err job && eventually queue_is_empty &&
    id=$(last_job) && scontrol show job $id >state && contains state ExitCode=7:0 && lacks err memprofile &&
    spool_has tester.$first.0 tester.$id.0 tester.$id.1 && peaks_are tester.$id.0 2 20
'

slurm_case "at a terminal, only a typed run prints its report" '
    new_spool && runs_to 0 as-user env SHELL=/bin/sh script -qec "spooled memprofile run -- sleep 0.3" /dev/null &&
    contains out "^Peak" &&
    runs_to 7 as-user env SHELL=/bin/sh script -qec "spooled srun speak" /dev/null &&
    contains out "^hello" && lacks out "PSS"
'

slurm_case "mpirun inside sbatch leaves one, and its srun none" '
    new_spool && script job "mpirun memprofile load 30 1" &&
    as-user spooled sbatch -N2 -n2 --output=out --error=err job && eventually queue_is_empty &&
    lacks err memprofile && id=$(last_job) && spool_has tester.$id.mpirun && peaks_are tester.$id.mpirun 2 30
'

slurm_case "each element of an array leaves its own" '
    new_spool && script job "srun memprofile load \${SLURM_ARRAY_TASK_ID}0 1" &&
    as-user spooled sbatch --array=2-4 job && eventually queue_is_empty && id=$(last_job) &&
    spool_has tester.${id}_{2,3,4}.0 &&
    peaks_are tester.${id}_2.0 1 20 && peaks_are tester.${id}_3.0 1 30 && peaks_are tester.${id}_4.0 1 40 &&
    raw=$(squeue --noheader --states=all --jobs=${id}_3 --format=%A) &&
    holds $spool/tester.${id}_3.* --slurp ".[0] | .scheduler_job == \"$raw\" and .array_element == \"${id}_3\"" &&
    memprofile efficiency --format json $spool >jobs.json &&
    holds jobs.json "[.jobs[].job] | sort == [\"${id}_2\", \"${id}_3\", \"${id}_4\"]"
'

slurm_case "jobs run as before when the spool is missing, read-only or full" '
    rm -rf $spool && launchers_go_on "spool .*No such file.*the job goes on" &&
    new_spool && everywhere mount -t tmpfs -o ro,mode=1777 none $spool &&
    launchers_go_on "Read-only file system" && everywhere umount $spool &&
    everywhere mount -t tmpfs -o size=4k,mode=1777 none $spool && test_when_finished "everywhere umount $spool" &&
    everywhere fallocate -l 4k $spool/filler &&
    launchers_go_on "No space left" && test "$(ls $spool)" = filler &&
    script job ". $SHARED/profile" "mpirun -n 1 speak" && rm out err &&
    batch_runs_to 7 -N2 job && spoke_after "No space left"
'

slurm_case "or fills up on the way" '
    new_spool && mount -t tmpfs -o size=4k,mode=1777 none $spool && test_when_finished "umount $spool" &&
    for launcher in srun "mpirun -n 1"; do
        rm -f $spool/* &&
        goes_on "No space left" env MEMPROFILE=$(seq -s, 0.01 0.01 0.4) spooled $launcher sh -c "sleep 1; speak" ||
            return 1
    done
'

slurm_case "and after a bad setting, in the environment that they had" '
    new_spool &&
    launchers_go_on "MEMPROFILE: .*soon" MEMPROFILE=soon &&
    goes_on "--ports" env MEMPROFILE_PORTS=x spooled srun speak &&
    goes_on "port" env MEMPROFILE_PORTS=6817-6817 spooled srun speak &&
    goes_on "--transport" memprofile run --spool $spool --transport pmix -- speak &&
    goes_on "--interval" memprofile run --interval x --limit y --spool $spool -- speak &&
    as-user MEMPROFILE_SIZE=1 env >expected &&
    as-user MEMPROFILE_SIZE=1 memprofile run --spool /none --size 2 -- env >actual && test_cmp expected actual &&
    runs_to 127 as-user memprofile run --spool /none -- ./absent && contains err "cannot run ./absent"
'

slurm_case "hosts that cannot reach the collector are only named in the record" '
    new_spool && runs_to 7 as-user MEMPROFILE_ADDRESS=127.0.0.1 spooled srun speak && lacks err memprofile &&
    contains out hello && report $spool/* && holds report.json ".complete == false"
'

slurm_case "the enabled component takes a bad setting as lightly" '
    new_spool && as-user memprofile enable && test_when_finished "as-user memprofile disable" &&
    goes_on "MEMPROFILE_LIMIT" env MEMPROFILE=watch MEMPROFILE_SPOOL=$spool MEMPROFILE_LIMIT=x mpirun -n 1 speak
'

slurm_case "a collector that crashes costs one line" '
    new_spool &&
    "${CC:-cc}" -shared -fPIC -o crash.so "$TEST_SOURCE/programs/crash.c" &&
    start_job as-user LD_PRELOAD=$PWD/crash.so memprofile run --spool $spool -- srun linger &&
    eventually test -e started &&
    touch crash-abort && eventually test -s err && rm crash-abort && touch go && job_ends_with 7 && spoke_after "collector has crashed" &&
    rm go started && start_job as-user spooled mpirun -n 1 linger && signal_ours KILL -ox memprofile &&
    eventually test -s err && touch go && job_ends_with 7 && spoke_after "collector has died" &&
    rm -f $USER_HOME/.cache/memprofile/*
'

slurm_case "so does a file system that stops answering" '
    new_spool && start_job as-user memprofile run --spool $spool --timeout 2 -- linger &&
    signal_ours STOP -x memprofile-disk && touch go && job_ends_with 7 && spoke_after "timed out"
'

slurm_case "a timer ends a job only if asked, and the user's own report and record are kept" '
    new_spool && run="as-user memprofile run --spool $spool --at 0.1" &&
    runs_to 7 $run -- sh -c "sleep 0.5; speak" && has_lines err 0 &&
    runs_to 0 env MEMPROFILE_ABORT=yes $run -- linger &&
    rm $spool/* && runs_to 0 $run --format table -o record -- memprofile load 20 0.5 &&
    contains err PSS && spool_has tester.command && test_cmp record $spool/* &&
    rm record && goes_on "spool /none" memprofile run --spool /none -o record -- speak && report record
'

slurm_case "users' text is made safe in a name" '
    new_spool &&
    as-user SLURM_JOB_ID="../a b/$(printf "%0300d" 0)" memprofile run --spool $spool -- true &&
    spool_has tester.___a_b_$(printf "%041d" 0).command
'

slurm_case "another user cannot read, replace or redirect a record" '
    new_spool && (umask 0 && as-user memprofile run --spool $spool -- true) && record=$(echo $spool/*) &&
    as_other memprofile run --spool $spool -- true && has_files $spool 2 &&
    ! as_other cat $record && ! as_other mv $record $spool/taken && ! as_other rm -f $record &&
    run="memprofile run --spool" &&
    chmod 1733 $spool && runs_to 7 as-user $run $spool -- speak && has_files $spool 3 &&
    chmod 777 $spool && goes_on "others can rename files in $spool," $run $spool -- speak &&
    mkdir -m 1777 $spool/inner && goes_on "others can rename files in $spool," $run $spool/inner -- speak &&
    chmod 1777 $spool && as_other mkdir -m 1777 $spool/theirs &&
    goes_on "theirs belongs to another user" $run $spool/theirs -- speak &&
    as_other ln -s inner $spool/link && as-user ln -s $spool/link mine &&
    goes_on "link belongs to another user" $run mine -- speak && has_files $spool 3 &&
    chown -h root $spool/link && runs_to 7 as-user $run mine -- speak && has_files $spool/inner 1
'

test_done
