#!/bin/bash
# needs: launcher
test_description='Agents: a link to the head that is silent or reset'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# Hydra does not use this address, so n2 can lose it while the job goes on.
head=10.78.0.1

test_expect_success 'give the head a second address' '
    ip address add $head/32 dev br0 &&
    on n1 ip route add $head dev eth0 &&
    on n2 ip route add $head dev eth0
'

# Not every kernel lets ss close a socket.
perl -MIO::Socket::INET -e 'my $socket = IO::Socket::INET->new(LocalAddr => "127.0.0.1:4000", Listen => 1);
    `ss -Klt sport = 4000 2>&1`; exit(`ss -Hlt sport = 4000` ne "")' && test_set_prereq RESET

# What n2 sends to the head vanishes, and neither end is told.
cut() {
    on n2 ip neighbour replace $head lladdr 02:00:00:00:00:01 dev eth0
}

mend() {
    on n2 ip neighbour replace $head lladdr "$(ip -br link show br0 | awk '{ print $3 }')" dev eth0
}

connections() {
    on "$1" ss -Htn state established "( src $head or dst $head )" | wc -l
}

head_has() {
    [[ $(connections head) -eq $1 ]]
}

n2_has_noticed() {
    [[ $(connections n2) -eq 0 ]]
}

# Rank 1, or GROWER, holds 64 MiB from when the file grow exists until the file shrink does. If DETACHED,
# rank 1 leaves the group that Hydra signals, so that only its agent can end it.
cat >rank <<'END'
use POSIX 'setsid';
use Time::HiRes 'sleep';
sub await { sleep 0.05 until -e $_[0] or -e 'stop' }
sub tell_of { open my $file, '>', $_[0] }
if ($ENV{DETACHED} and $ENV{PMI_RANK} == 1) {
    $SIG{TERM} = 'IGNORE';
    if (fork) { wait; exit 0 }
    setsid;
}
$SIG{TERM} = sub { tell_of "ended$ENV{PMI_RANK}"; exit 0 unless $ENV{STUBBORN} };
tell_of "ready/$ENV{PMI_RANK}";
await 'grow';
if ($ENV{PMI_RANK} == ($ENV{GROWER} // 1) and -e 'grow') {
    vec($memory, 64 << 20, 8) = 1;
    tell_of 'grown';
    await 'shrink';
    undef $memory;
}
await 'stop';
END

start_ranks() {
    start_job memprofile run -o record --address $head "$@" -- \
        mpiexec.hydra -hosts n1,n2 -n 2 perl "$HOME/rank" &&
        eventually has_files ready 2
}

start_connected() {
    mend && start_ranks "$@" && eventually has_reported n1 n2
}

# Long enough for a sampler at rest to see it.
spike() {
    touch grow && eventually test -e grown && sleep 1.5 && touch shrink
}

# The record has the spike, n2 once, and no update twice: an agent's CPU time only rises.
is_whole() {
    job_ends_with 0 && ranks_are "n1:0 n2:1" && lacks err "Missing|Cut off" &&
        holds report.json '.complete and (.peak.ranks[] | select(.rank == 1) | .pss_bytes >= 64 * 1048576)' &&
        holds record --slurp '(map(select(.type == "node" and .host == "n2").id)) as $ids |
            ($ids | length == 1) and
            (map(select(.type == "update" and .node == $ids[0]).cpu_us) | . == unique)' &&
        nothing_left
}

hydra_case 'a host that was given up comes back with what it saw meanwhile' '
    start_connected --timeout 3 &&
    cut && spike && eventually head_has 1 &&
    mend && eventually head_has 2 &&
    touch stop && is_whole
'

# The head has the updates, and has not confirmed them.
NEEDS=RESET hydra_case 'a reset repeats nothing and loses nothing' '
    start_connected &&
    spike &&
    on n2 ss -K dst $head >killed && contains killed $head &&
    ss -K src $head >killed &&
    eventually head_has 2 &&
    touch stop && is_whole
'

hydra_case 'a link that is down at the start leaves the times true' '
    cut && start_ranks &&
    spike && sleep 2 &&
    mend && eventually has_reported n2 &&
    touch stop && is_whole &&
    holds record --slurp "(.[] | select(.type == \"node\" and .host == \"n2\").id) as \$id |
        map(select(.type == \"update\" and .node == \$id).time_ms) | .[-1] - .[0] > 2000"
'

# The script keeps the run going after the launcher.
hydra_case 'ranks that end while it is down are not missed' '
    mend &&
    start_job memprofile run -o record --address $head -- sh -c \
        "mpiexec.hydra -hosts n1,n2 -n 2 perl $HOME/rank; touch over
         until [ -e leave ]; do sleep 0.05; done" &&
    eventually has_reported n1 n2 &&
    cut && spike && touch stop && eventually test -e over && eventually n2_has_noticed &&
    mend && eventually eval "! agent_pid n2" &&
    touch leave && job_ends_with 0 && lacks err "Missing|Cut off" &&
    report record && holds report.json ".complete and .peak.job_pss_bytes >= 64 * 1048576" &&
    nothing_left
'

hydra_case 'a limit holds while it is down, and the head learns of it' '
    start_connected --limit rank=48M &&
    cut && touch grow && eventually test -e ended1 &&
    test ! -e ended0 &&
    mend && job_ends_with 4 && said "[Rr]ank 1.* n2" && lacks err Missing &&
    nothing_left
'

hydra_case 'and so does --kill-after' '
    STUBBORN=1 start_connected --limit rank=48M --kill-after 1 &&
    cut && touch grow && eventually test -e grown &&
    PATIENCE=20 eventually eval "! on n2 pgrep -x perl" && test -e ended1
'

hydra_case 'the limit of the job counts a host that is back' '
    start_connected --limit job=48M --timeout 3 &&
    cut && touch grow && eventually test -e grown && eventually head_has 1 &&
    mend && job_ends_with 4 &&
    nothing_left
'

# The first snapshot waits for n2, which gives up the connection that had the order.
hydra_case 'a snapshot that is still open gets its answer' '
    start_connected --at $(($(startup_time) + 1)) --timeout 60 --limit rank=1G &&
    cut && touch grow && eventually n2_has_noticed && eventually has_rounds 1 &&
    mend && job_ends_with 0 && one_rank_on n1,n2 &&
    nothing_left
'

NEEDS=RESET hydra_case 'an order to end that it missed is obeyed' '
    GROWER=0 DETACHED=1 start_connected --limit rank=48M --timeout 600 --kill-after 600 &&
    cut && on n2 ss -K dst $head >killed && contains killed $head &&
    touch grow && eventually test -e ended0 && test ! -e ended1 &&
    mend && job_ends_with 4 && test -e ended1 &&
    nothing_left
'

# Each would wait 10 s for the other hosts.
hydra_case 'marks do not hold up a host that is cut off, and none is lost' '
    mend &&
    PYTHONPATH=$TEST_LIBDIR/memprofile/python start_job memprofile run -o record --address $head -- \
        mpiexec.hydra -hosts n2 -n 1 sh -c "until [ -e go ]; do sleep 0.05; done
            /usr/bin/python3 -BS -c \"import memprofile; [memprofile.mark(chr(97 + i)) for i in range(20)]\"
            touch marked; $WAITER" &&
    eventually has_reported n2 &&
    cut && touch go && eventually test -e marked &&
    mend && eventually has_rounds 20 &&
    touch stop && job_ends_with 0 && report record &&
    holds report.json "[.snapshots[] | select([.nodes[].ranks[]] | length == 1).mark | explode[]] == [range(97; 117)]" &&
    nothing_left
'

hydra_case 'a host that stays away is named, and its agent leaves after its ranks' '
    start_connected --timeout 3 &&
    cut && eventually head_has 1 && eventually n2_has_noticed &&
    agent_pid n2 &&
    touch stop && job_ends_with 0 &&
    is_missing "n2: .*cut off" &&
    nothing_left
'

hydra_case 'an agent leaves when it finds that the head went meanwhile' '
    start_connected --timeout 3 &&
    cut && eventually n2_has_noticed &&
    kill -KILL $job_pid &&
    mend && eventually eval "! agent_pid n2" &&
    touch stop && nothing_left
'

test_done
