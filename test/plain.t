#!/bin/bash
# needs: launcher
test_description='memprofile run with a plain command'
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"

test_expect_success 'input, output and status pass through' '
    seq 100000 >input &&
    test_expect_code 7 memprofile run -- sh -c "cat; echo theirs >&2; exit 7" <input >out 2>err &&
    test_cmp input out &&
    contains err "^theirs$" &&
    test_expect_code 137 memprofile run -- sh -c "kill -KILL \$\$"
'

test_expect_success 'a command that cannot start gives 127 or 126, and one line' '
    test_expect_code 127 memprofile run -- ./absent 2>err &&
    has_lines err 1 && contains err "absent: No such file" &&
    test_expect_code 126 memprofile run -- ./input 2>err &&
    has_lines err 1 && contains err "input: Permission denied"
'

test_expect_success 'descriptors and signal settings are as without us' '
    for command in "ls /proc/self/fd" "grep ^Sig[BIC] /proc/self/status"; do
        env --ignore-signal=HUP,CHLD --block-signal=USR1 $command >expected &&
        env --ignore-signal=HUP,CHLD --block-signal=USR1 memprofile run -- $command >actual &&
        test_cmp expected actual || return
    done
'

test_expect_success 'no port is opened, and no secret is written' '
    memprofile run -- ss -Hatun >sockets &&
    has_lines sockets 0 &&
    test ! -e .cache
'

cat >catcher <<'END'
$| = 1;
$SIG{$_} = sub { print "caught $_[0]\n"; exit 9 if $_[0] eq 'TERM' } for qw(HUP INT QUIT USR1 USR2 TERM);
print -t STDIN && -t STDOUT ? "ready on a terminal, $$\n" : "ready\n";
select undef, undef, undef, 0.05 for 1 .. 2400;
END

test_expect_success 'signals are passed on' '
    start_job env --default-signal memprofile run -- perl catcher &&
    eventually contains out ready &&
    for signal in HUP INT QUIT USR1 USR2 TERM; do
        kill -$signal $job_pid && eventually contains out "caught $signal" || return
    done &&
    job_ends_with 9
'

# An exec keeps script's shell from taking the signal for itself.
test_expect_success 'the command has the terminal, and gets Ctrl-C once' '
    mkfifo keys &&
    rm out &&
    { env --default-signal script -qefc "exec memprofile run -- perl catcher" /dev/null <>keys >out 2>err & } &&
    job_pid=$! &&
    eventually contains out "ready on a terminal" &&
    printf "\003" >keys &&
    eventually contains out "caught INT" &&
    kill -TERM "$(grep -Po "terminal, \K\d+" out)" &&
    job_ends_with 9 &&
    test "$(grep -c "caught INT" out)" = 1 &&
    contains out "[KM]iB"
'

children_are_counted_at() {
    runs_to 0 memprofile run --at "$1" -o snapshot -- \
        sh -c "memprofile load 16 120 & memprofile load 32 120; exit 1" &&
        report snapshot &&
        holds report.json '.outcome == "aborted" and ([.snapshots[0].nodes[].ranks[]] | length == 1 and
            (.[0] | .processes == 3 and (.pss_bytes / 1048576 | 48 <= . and . < 54)))'
}

test_expect_success 'a snapshot counts the children, and the abort ends them' '
    children_are_counted_at "$(startup_time)" &&
    nothing_left
'

# We are stopped until the command is dead and the timer is due, and so learn of both at once.
dies_unseen_before() {
    start_job memprofile run --at "$1" -- sh -c 'sleep 0.3; kill -STOP $PPID; kill -KILL $$' &&
        eventually eval 'job_has_ended || pgrep --parent $job_pid --runstates Z' >/dev/null &&
        sleep "$1" &&
        kill -CONT "$job_pid" &&
        job_ends_with 137 &&
        lacks err "ended as asked"
}

test_expect_success 'a command that died before its timer was served keeps its status' '
    dies_unseen_before "$(startup_time)"
'

test_expect_success 'a command whose first thread has exited is still ended' '
    printf "%s\n" "#include <pthread.h>" "#include <unistd.h>" "void *idle(void *p) { sleep(120); return p; }" \
        "int main(void) { pthread_t t; pthread_create(&t, 0, idle, 0); pthread_exit(0); }" |
        "${CC:-cc}" -pthread -x c -o headless - &&
    runs_to 0 memprofile run --at 1 -- ./headless &&
    contains err "ended as asked" &&
    nothing_left
'

test_expect_success "watching finds a child's peak" '
    runs_to 0 memprofile run -o watched -- sh -c "memprofile load 48 0.6; exit 0" &&
    report watched &&
    holds report.json ".outcome == \"finished\" and (.peak.job_pss_bytes / 1048576 | 48 <= . and . < 54)"
'

test_expect_success 'a limit ends the command and its children' '
    runs_to 4 memprofile run --limit rank=32M -- sh -c "sleep 120 & memprofile load 64 120" &&
    contains err "limit" &&
    nothing_left
'

test_expect_success 'each NUMA node has its own CPUs' '
    HWLOC_SYNTHETIC="package:2 numa:1 pu:2" runs_to 0 memprofile run -o two-nodes -- true &&
    holds two-nodes --slurp "[.[] | select(.type == \"node\").numa[].cpus] == [\"0-1\", \"2-3\"]"
'

test_done
