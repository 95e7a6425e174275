#!/bin/bash
# needs: launcher
test_description='Nothing of ours holds up a launch, fails it, or stays in its environment'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

script speak 'echo hello' 'exit 7'
speak=$HOME/speak
hung=LD_PRELOAD=$HOME/hung_home.so

# at_site COMMAND...: with the stand-ins, and the spool ./spool.
at_site() (
    mkdir -p -m 700 spool && eval "$(memprofile env)" &&
        MEMPROFILE=watch MEMPROFILE_SPOOL=$PWD/spool exec "$@"
)

# with_process_limit COUNT COMMAND...
with_process_limit() {
    prlimit --nproc="$1" "${@:2}"
}

test_expect_success 'build a home folder that hangs' '
    "${CC:-cc}" -shared -fPIC -o hung_home.so "$TEST_SOURCE/programs/hung_home.c" -ldl
'

hydra_case 'a home folder that hangs at the start or at the end does not hold the job' '
    runs_to 0 env $hung HUNG_CALL=opendir memprofile run --format none -o record -- \
        mpiexec.hydra -hosts n1 $OURS load 20 1 &&
    contains err "memprofile does not answer" && ranks_are n1:0 &&
    runs_to 7 env $hung HUNG_CALL=unlink memprofile run --format none -- mpiexec.hydra -hosts n1 $speak &&
    contains out hello && nothing_left
'

hydra_case 'exec and an agent give up on it too' '
    mkfifo silent &&
    hook=$TEST_LIBDIR/memprofile/libmemprofile-preload.so &&
    { runs_to 7 mpiexec.hydra env LD_PRELOAD=$hook MEMPROFILE_CONTACT_FILE=$PWD/silent $speak & } &&
    { mpiexec.hydra $OURS exec --contact silent -- $speak >named 2>&1 & } &&
    test_expect_code 7 mpiexec.hydra env $hung HUNG_CALL=opendir $OURS exec -- $speak >sought 2>&1 &&
    nothing_left && contains out hello &&
    for file in named sought; do
        contains $file hello && contains $file "does not answer; .* runs without a profile" || return
    done
'

hydra_case 'near the limit of processes, the job has no company' '
    runs_to 7 with_process_limit 60 memprofile run -- mpiexec.hydra sh -c "ps -eo comm=; $speak" &&
    has_lines err 1 && contains err "ulimit -u. is 60.*the job goes on" && lacks out "memprofile|witness"
'

hydra_case "the limit is what the user's other processes leave of it" '
    runs_to 7 with_process_limit 120 memprofile run -- $speak && lacks err ulimit &&
    for _ in $(seq 60); do sleep 100 & done &&
    runs_to 7 with_process_limit 120 memprofile run -- $speak && contains err "ulimit -u. is 120"
'

openmpi_case 'the component starts nothing near that limit, on the head or on a host' '
    memprofile enable && test_when_finished "memprofile disable" &&
    runs_to 7 with_process_limit 60 env MEMPROFILE=watch mpirun -n 1 sh -c "ps -eLo comm=; $speak" &&
    contains err "ulimit -u. is 60.*the job goes on" && lacks out memprofile &&
    script login "while [ \"\${1#-}\" != \"\$1\" ]; do shift; done" "host=\$1; shift" \
        "exec $RSH \$host \"prlimit --pid \\\$\\\$ --nproc=60;\" \"\$@\"" &&
    runs_to 0 env MEMPROFILE=watch MEMPROFILE_TIMEOUT=1 mpirun --mca plm_rsh_agent $PWD/login \
        --host n1 sh -c "sleep 2; ps -eLo comm=" &&
    contains out $daemon && lacks out memprofile && said "n1: .*ulimit -u"
'

openmpi_case 'an LD_PRELOAD that this host lacks adds no line from the collector' '
    memprofile enable && test_when_finished "memprofile disable" &&
    job="env LD_PRELOAD=/elsewhere/lib.so mpirun -n 1 true" &&
    runs_to 0 $job && alone=$(grep -c elsewhere err) &&
    runs_to 0 env MEMPROFILE=watch MEMPROFILE_FORMAT=none MEMPROFILE_OUTPUT=record $job &&
    test "$(grep -c elsewhere err)" -eq $alone && test -s record
'

hydra_case "and does not stop a stand-in's profile" '
    runs_to 7 at_site env LD_PRELOAD=/elsewhere/lib.so mpiexec.hydra sh -c "env; $speak" &&
    contains out "^LD_PRELOAD=/elsewhere/lib.so" && lacks err "^memprofile" && has_files spool 1
'

hydra_case 'SIGKILL to run ends a plain command' '
    start_job memprofile run -- sh -c ": >up; exec sleep 100" && eventually test -e up &&
    kill -KILL $job_pid && nothing_left
'

hydra_case 'a crash of the collector does not, without a spool either' '
    "${CC:-cc}" -shared -fPIC -o crash.so "$TEST_SOURCE/programs/crash.c" &&
    for kind in abort overflow; do
        rm -f stop crash-* ready/* &&
        start_job env LD_PRELOAD=$PWD/crash.so memprofile run -- mpiexec.hydra -hosts n1 sh -c "$WAITER; exit 7" &&
        eventually test -e ready/0 && touch crash-$kind &&
        eventually contains err "collector has crashed" && touch stop && job_ends_with 7 &&
        contains out "done 0" || return
    done && nothing_left
'

# does_as_told COMMAND...
does_as_told() {
    runs_to 0 at_site memprofile run --at "$(startup_time)" -- "$@" "$OURS" load 20 100 &&
        contains err "Job total" && has_files spool 1 &&
        refuses "--interval" at_site memprofile run --interval x -- "$@" touch started &&
        refuses "no/such" at_site memprofile run -o no/such -- "$@" touch started && test ! -e started &&
        runs_to 0 env MEMPROFILE_SPOOL=/none memprofile run -- "$@" "$OURS" load 20 1 &&
        contains err "spool /none" && contains err "^Peak"
}

hydra_case 'under an exported spool, run prints, ends the job and refuses a bad setting' '
    does_as_told mpiexec.hydra -hosts n1
'

openmpi_case 'and so it does with the component' '
    does_as_told mpirun --host n1
'

# inherits_no_flag COMMAND...
inherits_no_flag() {
    runs_to 0 env MEMPROFILE_SIZE=5 memprofile run --at 100 --no-abort -o record --size 7 \
        --limit rank=1G --spool . --detail --ports 4000-4009 -- "$@" env &&
        grep ^MEMPROFILE out >ours && contains ours "^MEMPROFILE_SIZE=5$" &&
        lacks ours "^MEMPROFILE(=|_(ABORT|OUTPUT|LIMIT|SPOOL|DETAIL|PORTS|EXPLICIT|WAS))" &&
        holds record --slurp ".[0].size == 7"
}

hydra_case "a job inherits the user's variables, and not the flags of run" '
    inherits_no_flag && inherits_no_flag mpiexec.hydra -hosts n1
'

openmpi_case 'nor with the component' '
    inherits_no_flag mpirun -n 1
'

test_done
