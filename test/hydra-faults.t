#!/bin/bash
# needs: launcher
test_description='Hydra: lost agents, lost hosts and a lost head'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# start_waiters FLAG...: one rank on each host.
start_waiters() {
    start_job memprofile run -o record "$@" -- mpiexec.hydra -hosts n1,n2 -n 2 sh -c "$WAITER" &&
        eventually has_files ready 2
}

ranks_finish() {
    touch stop && eventually contains out "^done 0$" && eventually contains out "^done 1$"
}

has_agents() {
    [[ $(ss -Htnp state established | grep -c "pid=$job_pid,") -eq $1 ]]
}

no_agents() {
    ! pgrep -r R,S,D,T -x memprofile-agen
}

# Hydra does not use this address, so a host can lose it while the job goes on.
test_expect_success 'give the head a second address' '
    ip address add 10.78.0.1/32 dev br0 &&
    on n1 ip route add 10.78.0.1 dev eth0
'

hydra_case 'an agent that dies is named, and the job goes on' '
    start_waiters &&
    eventually has_reported n1 n2 &&
    on n2 kill -KILL "$(agent_pid n2)" &&
    eventually has_agents 1 &&
    ranks_finish &&
    job_ends_with 0 &&
    is_missing "n2: .*agent died" &&
    nothing_left
'

hydra_case 'so is a host that cannot reach the head' '
    start_waiters --address 10.78.0.1 &&
    eventually has_reported n1 &&
    ranks_finish &&
    job_ends_with 0 &&
    is_missing "n2: .*unable to reach" &&
    ranks_are n1:0 &&
    nothing_left
'

hydra_case 'if run is killed, so is the launcher, and nothing is left' '
    start_waiters &&
    eventually has_reported n1 n2 &&
    ! no_agents &&
    kill -KILL $job_pid &&
    nothing_left
'

hydra_case "the next run removes the killed run's secret" '
    has_files "$HOME/.cache/memprofile" 1 &&
    runs_to 0 memprofile run -- mpiexec.hydra -hosts n1 -n 1 true &&
    has_files "$HOME/.cache/memprofile" 0
'

test_done
