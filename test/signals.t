#!/bin/bash
# needs: launcher
test_description='Signals reach a profiled job once, and run ends as its command does'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/ending.sh"

export CATCHER=$HOME/catcher
test_expect_success 'build a program that lists its signals' '
    "${CC:-cc}" -o "$CATCHER" "$TEST_SOURCE/programs/signals.c"
'

# The C library keeps two numbers for itself, and bash has no names for them.
catchable() {
    local number
    for ((number = 1; number <= $(kill -l RTMAX); number++)); do
        [[ $(kill -l $number) == @(KILL|STOP|) ]] || echo $number
    done
}

# In a process group of its own, as from a shell's prompt.
start_group() {
    start_job env --default-signal perl -e 'setpgrp; exec @ARGV' "$@"
}

start_catcher() {
    start_group memprofile run -o record -- "$@" "$CATCHER" got &&
        eventually contains got ready &&
        eventually pgrep -x signal-witness
}

to_run() { kill "-$1" "$job_pid"; }
to_group() { kill "-$1" -- "-$job_pid"; }
# shellcheck disable=SC2046 # several pids
to_each() { kill "-$1" $(pgrep -g "$job_pid"); }
# shellcheck disable=SC2046 # several pids
to_each_backwards() { kill "-$1" $(pgrep -g "$job_pid" | tac); }
by_name() { pkill "-$1" -g "$job_pid" -f "memprofile run"; }

# has_caught SIGNAL...: and no other. Run passes signals on in order, so when one more has come
# through it, any copy of these has too.
has_caught() {
    to_run RTMAX && eventually contains got "^$(kill -l RTMAX)$" &&
        printf '%s\n' "$@" | sort -n >expected &&
        sed '1d;$d' got | sort -n >actual &&
        test_cmp expected actual
}

# A stop signal and SIGCONT cancel each other while they wait, so each of those is awaited.
each_comes_once() {
    local number numbers
    numbers=$(catchable | sed '$d')
    for number in $numbers; do
        "$1" "$number" || return
        [[ $(kill -l "$number") != @(CHLD|CONT|T@(STP|TIN|TOU)) ]] ||
            eventually contains got "^$number$" || return
    done
    # shellcheck disable=SC2086 # several words
    has_caught $numbers
}

for way in to_run to_group to_each to_each_backwards; do
    plain_case "every signal comes once: ${way//_/ }" '
        start_catcher && each_comes_once $way &&
        touch stop && job_ends_with 0 && no_strays
    '
done

plain_case "so it does to a command that has left the group, and when run is found by name" '
    start_catcher perl -e "setpgrp; exec @ARGV" && each_comes_once to_group &&
    touch stop && job_ends_with 0 && rm stop got &&
    start_catcher && by_name TERM && has_caught 15
'

plain_case 'real-time signals keep their number and their values' '
    start_catcher && rt=$(kill -l RTMIN) &&
    to_run $rt && to_group $rt && to_run $rt && to_group $rt && to_group $rt &&
    has_caught $rt $rt $rt $rt $rt &&
    env kill -s RTMIN -q 77 $job_pid && eventually contains got "^$rt with 77$"
'

plain_case 'signals still come if the witness is stopped, or killed' '
    start_catcher && witness=$(pgrep -x signal-witness) &&
    kill -STOP $witness && to_run HUP && eventually contains got "^1$" &&
    kill -KILL $witness && to_run TERM && has_caught 1 15
'

plain_case 'the witness is not counted, holds nothing of the job, and does not outlive a killed run' '
    start_catcher && witness=$(pgrep -x signal-witness) &&
    eventually eval "test \$(find /proc/$witness/fd -type l ! -lname /dev/null | wc -l) = 2" &&
    kill -STOP $witness && to_run KILL && job_ends_with 137 &&
    touch stop && nothing_left &&
    snapshot_runs memprofile run --at AT_TIME -o record -- sleep 120 &&
    report record && holds report.json "[.snapshots[0].nodes[].ranks[].processes] == [1]"
'

states_are() {
    [[ $(ps -o state= -p "$job_pid,$(pgrep -x sleep -P "$job_pid")" | tr -d '\n') == "$1" ]]
}

plain_case 'run stops with its command, and goes on with it' '
    start_group memprofile run -- sleep 120 && eventually pgrep -x signal-witness &&
    for way in to_run to_group to_each; do
        for signal in TSTP TTIN; do
            $way $signal && eventually states_are TT &&
            $way CONT && eventually states_are SS || return
        done
    done &&
    to_group STOP && eventually states_are TT && to_run CONT && eventually states_are SS
'

plain_case "the terminal's signals come once, and so does its hang-up" '
    mkfifo keys &&
    { env --default-signal script -qefc "exec memprofile run -- $CATCHER got" /dev/null <>keys >out 2>err & } &&
    terminal=$! &&
    eventually contains got ready && eventually pgrep -x signal-witness &&
    job_pid=$(pgrep -x memprofile) &&
    printf "\003\034\032" >keys &&
    stty -F "$(readlink /proc/$job_pid/fd/0)" columns 99 &&
    eventually has_lines got 5 &&
    kill -KILL $terminal && eventually has_lines got 7 &&
    has_caught $(kill -l INT QUIT TSTP WINCH HUP CONT)
'

# wait_status COMMAND...: which no shell shows. 128 more than the signal means that it left a core.
wait_status() {
    env --default-signal perl -e 'system @ARGV; print $?' "$@"
}

plain_case 'run reports, and then dies by the signal that killed the command, without a core' '
    for signal in INT TERM KILL PIPE SEGV QUIT RTMIN; do
        (
            ulimit -c "$(ulimit -Hc)" &&
            wait_status memprofile run -- sh -c "ulimit -c 0; sleep 0.1; kill -$signal \$\$" >status 2>err
        ) &&
        contains status "^$(kill -l $signal)$" && contains err "^Peak" || return
    done &&
    test "$(wait_status memprofile run -- sh -c "exit 130")" = $((130 << 8))
'

hydra_case 'a signal to the group reaches each rank once, and no signal ends an agent' '
    start_group memprofile run -o record -- mpiexec.hydra -hosts n1,n2 -n 2 sh -c "exec $CATCHER got.\$PMI_RANK" &&
    eventually has_reported n1 n2 && eventually contains got.0 ready && eventually contains got.1 ready &&
    agent=$(agent_pid n2) &&
    for number in $(catchable); do on n2 kill -$number $agent || return; done &&
    to_group USR1 && eventually has_lines got.0 2 && eventually has_lines got.1 2 &&
    to_run TERM && eventually contains got.0 ^15 && eventually contains got.1 ^15 &&
    has_lines got.0 3 && has_lines got.1 3 &&
    touch stop && job_ends_with 0 &&
    report record && holds report.json .complete &&
    nothing_left
'

openmpi_case 'a signal to the group reaches a rank once, and no signal ends the collector' '
    start_group memprofile run -o record -- mpirun --host n1 "$CATCHER" got &&
    eventually has_reported n1 && eventually contains got ready &&
    collector=$(pgrep -P $job_pid -x memprofile) &&
    for number in $(catchable); do kill -$number $collector || return; done &&
    to_group USR1 && eventually has_lines got 2 &&
    to_run USR2 && eventually contains got "^$(kill -l USR2)$" &&
    has_lines got 3 &&
    touch stop && job_ends_with 0 &&
    report record && holds report.json ".complete and .outcome == \"finished\"" &&
    nothing_left
'

openmpi_case 'a signal that kills mpirun kills run, and there is a report' '
    { wait_status memprofile run -o record -- mpirun --host n1 sleep 120 >status 2>err & } &&
    eventually has_reported n1 &&
    kill -s RTMIN "$(ps -o ppid= -C memprofile | xargs)" &&
    eventually contains status "^$(kill -l RTMIN)$" &&
    eventually contains err "[KM]iB" &&
    nothing_left
'

test_done
