#!/bin/bash
# needs: launcher
test_description="Agents: the head's addresses and port, the secret, and strangers"
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# start_waiters FLAG...: the launch waits for the file go, with the run's port already open.
start_waiters() {
    printf '#!/bin/sh\nuntil [ -e %s/go ]; do sleep 0.05; done\nexec %s "$@"\n' "$PWD" "$RSH" >rsh &&
        chmod +x rsh &&
        HYDRA_LAUNCHER_EXEC=$PWD/rsh start_job memprofile run -o record "$@" -- \
            mpiexec.hydra -hosts n1,n2 -n 2 sh -c "$WAITER"
}

both_report() {
    touch go && eventually has_reported n1 n2
}

ends_complete() {
    touch stop && job_ends_with 0 && ranks_are "n1:0 n2:1"
}

listens_on() {
    [[ $(ss -Hltnp | awk -v owner="pid=$job_pid," 'index($0, owner) { print $4 }') == "$1" ]] ||
        complain "run does not listen on $1 alone:" <(ss -ltnp)
}

# Nothing comes back to n1 from 10.79.0.1, and n2 has no route to it.
hydra_case 'agents find the address that works, among several' '
    ip link add other type bridge && ip address add 10.79.0.1/24 dev other && ip link set other up &&
    on n1 ip route add 10.79.0.1 dev eth0 &&
    on n1 ip neighbour add 10.79.0.1 lladdr 02:00:00:00:00:01 dev eth0 &&
    start_waiters &&
    both_report &&
    contains "$HOME"/.cache/memprofile/run-* ",10\.79\.0\.1:" &&
    ends_complete
'

hydra_case '--address takes an interface, and --ports skips a port in use' '
    start_waiters --address br0 --ports 4000-4001 &&
    eventually listens_on 10.77.0.1:4000 &&
    memprofile run --ports 4000 -- mpiexec.hydra -n 1 touch started <>"$endless_input" 2>taken &&
    test -e started && contains taken "4000.*in use.*the job goes on" &&
    memprofile run --address head --ports 4000-4001 -- mpiexec.hydra -n 1 ss -Hltn <>"$endless_input" >ports &&
    contains ports "10\.77\.0\.1:4001 " &&
    both_report &&
    ends_complete
'

hydra_case 'a bad address or range is refused before any rank starts' '
    refuses "--address.*10\.77\.9\.9" memprofile run --address 10.77.9.9 -- mpiexec.hydra touch started &&
    for ports in 0 9-8 65536 1- http; do
        refuses "--ports.*$ports" memprofile run --ports $ports -- mpiexec.hydra touch started || return
    done &&
    test ! -e started
'

# The secret goes to grep in a file, or it would be on a command line after all.
secret_is_private() {
    local file=("$HOME"/.cache/memprofile/run-*)
    [[ $(stat -c %a "${file[@]}") == 600 ]] &&
        cut -d, -f2 "${file[0]}" >secret && contains secret '^[0-9a-f]{64}$' &&
        ps -eww -o args= >commands && contains commands memprofile-agent &&
        ! grep -F -f secret commands record err
}

hydra_case 'the secret is in a private file, in no command line, and gone at the end' '
    start_waiters &&
    both_report &&
    secret_is_private &&
    ends_complete &&
    has_files "$HOME/.cache/memprofile" 0
'

# It prints how many bytes the run sent it: none, or the 7 of a TLS alert. Then it keeps 600 connections open, each with one byte
# sent, as the kernel hides a silent one from the run.
cat >stranger <<'END'
use IO::Socket::INET;
$| = 1;
sub call { IO::Socket::INET->new('10.77.0.1:4000') or die "connect: $!" }
for my $bytes ("\0" x 48, "\xff" x 4096, "GET / HTTP/1.0\r\n\r\n", 'x') {
    my $socket = call;
    syswrite $socket, $bytes;
    shutdown $socket, 1;
    printf "got %d\n", sysread($socket, my $reply, 1000) // 0;
}
my @idle = map { my $socket = call; syswrite $socket, 'x'; $socket } 1 .. 600;
sysread $idle[0], my $reply, 1;
print "holding\n";
sleep 120;
END

all_accepted() {
    [[ $(ss -Hltn 'sport = 4000' | awk '{ print $2 }') == 0 ]]
}

hydra_case 'a client without the secret gets no more than an alert, and cannot crowd out the agents' '
    start_waiters --address 10.77.0.1 --ports 4000 &&
    eventually listens_on 10.77.0.1:4000 &&
    { perl ../stranger >heard & } &&
    eventually contains heard holding &&
    test "$(grep -c "^got [07]$" heard)" = 4 &&
    eventually all_accepted &&
    between 200 "$(ls /proc/$job_pid/fd | wc -l)" 290 &&
    both_report &&
    ends_complete &&
    holds record --slurp "map(select(.type == \"node\").host) - [\"head\"] | sort == [\"n1\", \"n2\"]"
'

openmpi_case '--transport agent agrees with the kernel on every host' '
    build_mpi_job &&
    mkdir ready &&
    start_sampled_job memprofile run --transport agent -- mpirun --host n1:1,n2:1 \
        "$mpi_job" --private 32 --ready ready --until stop &&
    eventually has_files ready 2 &&
    agrees_with_kernel &&
    holds snapshot.json ".nodes[] | select(.host == \"n2\").daemon.name == \"$daemon\"" &&
    secret_is_private &&
    touch stop &&
    job_ends_with 0 &&
    nothing_left
'

test_done
