#!/bin/bash
test_description='top in a real terminal, and report on a record that is still being written'
. "$(dirname "$0")/lib/test.sh"
command -v tmux >/dev/null || skip_file 'tmux is not installed'
export LC_ALL=C.UTF-8
unset TMUX NO_COLOR

# A rank holds FROM MiB at 0 s and gains STEP MiB each minute, for ten. n1 has one of 1000 + 20 a
# minute and one of 500, so it is at 1700 of its 2500 MiB and has 40 minutes left.
entries() {
    jq -nc 'def MiB: . * 1048576;
        def points($from; $step): [range(0; 601; 10) | [. * 1000, ($from + . * $step / 60 | MiB | floor), 1, 1, "measured"]];
        def rank($rank; $from; $step): {kind: "rank", step: "s", $rank, points: points($from; $step)};
        def node($id; $host): {type: "node", $id, $host, reserved_bytes: (2500 | MiB)};
        def update($node; $from; $step; $ranks): {type: "update", $node, time_ms: 600000,
            tracks: ([{kind: "node", points: points($from; $step)}] + $ranks)};
        '"$1"
}

entries '{type: "run", format_version: 1, command: "./solver \u001b[2J", sampling: {watch: true, timeout_ms: 30000}},
    {type: "scheduler", name: "Slurm"}, {type: "step", name: "s", size: 4}, node(0; "n1"), node(1; "n2"), node(2; "né\u001b]0;x\u0007"),
    update(0; 1500; 20; [rank(0; 500; 0), rank(1; 1000; 20) + {processes: [
        [71, 1, "worker", false, (1024 | MiB), true, (1024 | MiB), false, 0],
        [70, 1, "python", false, (176 | MiB), false, (176 | MiB), false, 0]]}]),
    update(1; 2000; 0; [rank(2; 2000; 0)]), update(2; 100; 0; [rank(3; 100; 0)])' >job

terminal() {
    tmux -u -S socket -f /dev/null "$@"
}

# start ARGUMENTS: top as a job of an interactive shell, in a new terminal of 80 by 24.
start() {
    rm -f before after status
    terminal new-session -d -x 80 -y 24 "PS1='prompt ' bash --norc --noediting" &&
        test_when_finished 'terminal kill-server; eventually eval "! terminal has-session"' &&
        script launch 'echo $$ >pid' "exec ${2-} memprofile top $1" &&
        keys 'stty -g >before; ./launch' Enter
}

keys() {
    terminal send-keys "$@"
}

on_screen() {
    terminal capture-pane -p >screen && contains screen "$1"
}

sees() {
    eventually on_screen "$1"
}

# lists NAME...: the first word of each row, in order.
rows_are() {
    on_screen . || return
    [[ $(awk '/Per min/ { on = 1; next } !NF { on = 0 } on { print $1 }' screen | xargs) == "$*" ]] ||
        complain "the rows are not $*:" screen
}

lists() {
    eventually rows_are "$@"
}

is_plain() {
    [[ $(terminal display -p '#{alternate_on} #{cursor_flag} #{keypad_flag}') == '0 1 0' ]]
}

# is_restored STATUS: the shell is back, and its terminal is as it was.
is_restored() {
    eventually is_plain && sees '^prompt|prompt $|prompt$' &&
        keys 'echo $? >status; stty -g >after' Enter && eventually test -s after &&
        test_cmp before after && contains status "^$1\$"
}

test_expect_success 'a pipe gets plain text, with a forecast only for the host that grows' '
    memprofile top job >out &&
    contains out "^The job was cut off.*4 ranks, 3 hosts; ./solver .x1b" &&
    contains out "^PSS at 10m00s: 3.71 GiB, peak 3.71 GiB, up ~20.0 MiB/min" &&
    contains out "^n1 reaches its reservation in about 40 minutes \(2.44 GiB\)" &&
    contains out "^n2 +1 +1.95 GiB +1.95 GiB +0 █+$" &&
    contains out "^1 +n1 +1.17 GiB +1.17 GiB +\+20.0 MiB .* growing$" &&
    lacks out "[[:cntrl:]]" &&
    memprofile top --once - <job >same && test_cmp out same &&
    LC_ALL=C memprofile top job >out && ! grep -P "[^\x00-\x7f]" out
'

test_expect_success 'one step up is no ground for a forecast' '
    jq -c "(select(.node == 0).tracks[].points[] | select(.[0] < 500000))[1] = 1048576" job >step &&
    memprofile top step >out && lacks out "reaches|growing"
'

test_expect_success 'missing and stale hosts say so, and the total is in doubt' '
    { cat job && entries "{type: \"gap\", time_ms: 600000, host: \"n2\", cause: \"it is down\"},
        {type: \"update\", node: 2, time_ms: 1000000}"; } >lost &&
    memprofile top lost >out &&
    contains out "^PSS at 16m40s: at least ~1.76 GiB, peak at least 3.71 GiB" &&
    contains out "^Missing: 1 host. Stale: 1 host" && lacks out reaches &&
    contains out "^n2 +1 +- +>1.95 GiB .* missing: it is down$" &&
    contains out "^n1 +2 +~1.66 GiB .* stale: last heard 6m40s ago$"
'

test_expect_success 'the totals of timers and of a finished job are those of report' '
    memprofile report "$TEST_SOURCE/records/v1-timers.jsonl" >table &&
    total=$(sed -nE "s/^Job total +([0-9.]+ MiB).*/\1/p" table | tail -n 1) &&
    memprofile top "$TEST_SOURCE/records/v1-timers.jsonl" >out &&
    contains out "^PSS in the snapshot at .*: ${total:?}, peak" &&
    memprofile report "$TEST_SOURCE/records/v1-steps.jsonl" >table &&
    peak=$(sed -nE "s/^Peak +(~?[0-9.]+ MiB).*/\1/p" table) &&
    memprofile top "$TEST_SOURCE/records/v1-steps.jsonl" >out &&
    contains out "^The job finished: 3 ranks, 2 hosts" && contains out "^head +0 " &&
    contains out ", peak ${peak:?}"
'

test_expect_success 'bad input is refused' '
    echo words >words && : >empty &&
    refuses "name one record" memprofile top &&
    refuses "name one record" memprofile top --pid 1 job &&
    refuses "--hosts goes with --pid" memprofile top --hosts n1 job &&
    refuses "cannot read absent" memprofile top absent &&
    refuses "words: not a memprofile record" memprofile top words &&
    refuses "empty: the file is empty" memprofile top empty &&
    refuses "Is a directory" memprofile top .
'

test_expect_success 'keys sort, filter and open; the view follows the record, a resize and Ctrl-Z' '
    sed "s/né[^\"]*/n3/" job >growing && start growing &&
    sees "^n1 reaches its reservation in about 40 minutes" && sees "^q quit.*r\(ate\)$" &&
    lists n2 n1 n3 && contains screen "^n1 .* full in ~40 min" &&
    keys r && lists n1 n2 n3 && keys n n && lists n3 n2 n1 && keys m && lists n2 n1 n3 &&
    keys Down Enter && lists 1 0 && sees "^Ranks on n1: 1 of 2, growing" &&
    keys Enter && lists worker python && contains screen "^worker +71 +~1.00 GiB" &&
    keys Left Left Tab && lists 2 1 0 3 &&
    keys / n 1 Enter && lists 1 0 && keys Escape && lists 2 1 0 3 &&
    keys End && sees "^Ranks: 4 of 4" && keys Tab && lists n2 n1 n3 &&

    entries "{type: \"update\", node: 2, time_ms: 601000,
        tracks: [{kind: \"node\", points: [[601000, (2200 | MiB), 1, 1, \"estimated\"]]}]}" >line &&
    head -c 30 line >>growing && sees "^The job is running" && lacks screen damaged &&
    tail -c +31 line >>growing && lists n3 n2 n1 && contains screen "^n3 +1 +~2.15 GiB" &&

    terminal resize-window -x 120 -y 40 &&
    eventually eval "on_screen . && sed -n 40p screen | grep -q \"^q quit\"" &&
    terminal resize-window -x 10 -y 3 && sees "^The job is$" &&
    terminal resize-window -x 80 -y 24 && lists n3 n2 n1 &&
    keys C-z && eventually is_plain && sees Stopped &&
    keys fg Enter && lists n3 n2 n1 && keys n && lists n1 n2 n3 &&
    keys q && is_restored 0
'

test_expect_success 'without UTF-8 or colour the screen is ASCII, and Ctrl-C restores it' '
    start job "env LC_ALL=C TERM=vt100" &&
    sees "^n2 .* ##########" && contains screen "^n\?.x1.*x07 " && ! grep -P "[^\x00-\x7f]" screen &&
    keys C-c && is_restored 130
'

for ending in TERM:143 HUP:129; do
    test_expect_success "SIG${ending%:*} restores the terminal" '
        start job && sees "^q quit" && kill -s ${ending%:*} "$(cat pid)" && is_restored ${ending#*:}
    '
done

test_expect_success 'an error restores the terminal, and is then said' '
    cp job spoiled && start spoiled && sees "^q quit" &&
    seq 21 >>spoiled && sees "spoiled: more than 20 damaged lines" && is_restored 2
'

# helpers_of PID: its descendants, which are attach and a probe.
helpers_of() {
    local child
    for child in $(pgrep -P "$1"); do
        echo "$child" && helpers_of "$child"
    done
}

# An orphan may stay a zombie where init does not reap.
have_ended() {
    ! ps -o stat=,args= -p "$(paste -sd, "$1")" | grep -v ^Z >&2
}

test_expect_success '--pid without a terminal prints once, or says in a line why it cannot' '
    { sleep 300 & } && sleeper=$! && test_when_finished "kill $sleeper" &&
    memprofile top --pid $sleeper >out 2>err && has_lines err 0 &&
    contains out "^The job is running: 1 rank, 1 host" &&
    contains out "^PSS at .*: ~?[0-9.]+ [KM]iB" &&
    refuses "4194305" memprofile top --pid 4194305
'

for leaving in 'keys q' 'keys C-c' 'kill -KILL $(cat pid)'; do
    test_expect_success "after $leaving, --pid leaves the process and nothing else" '
        { sleep 300 & } && sleeper=$! && test_when_finished "kill $sleeper" &&
        start "--pid $sleeper" && sees "^PSS at .*: ~?[0-9.]+ [KM]iB" &&
        helpers_of "$(cat pid)" >helpers && has_lines helpers 2 &&
        eval "$leaving" && eventually have_ended helpers && kill -0 $sleeper
    '
done

test_expect_success 'an opened rank lists the workers of a pool, and --pid sees the job end' '
    { python3 "$TEST_SOURCE/programs/pool.py" grow & } && pool=$! &&
    test_when_finished "touch stop; wait $pool" &&
    eventually test -e grower -a -e large -a -e small &&
    start "--pid $pool" && sees "^PSS at .*: ~?[0-9.]+ MiB" && keys Enter && lists 0 && keys Enter &&
    sees "^pool.py \(fork\) +$(cat large) +~?[45][0-9.]+ MiB" && sees "^pool.py +$pool " &&
    sees "^pool.py \(fork\) +$(cat grower) .* \+[0-9.]+ MiB" && sees "^Processes of rank 0 .* of 4" &&
    touch stop && sees "^The job ended" && keys q && is_restored 0 && lacks screen memprofile:
'

says_running() {
    memprofile report --format json record >view && holds view '.running and .peak.job_pss_bytes > 0'
}

test_expect_success 'a record is running while its writer lives, and cut off when it is killed' '
    mkfifo gate && exec 8<>gate &&
    { memprofile run -o record -- head -n 1 gate >/dev/null 2>&1 8>&- & } && writer=$! &&
    test_when_finished "echo >&8; exec 8>&-" &&
    eventually says_running && holds view ".outcome == \"unknown\" and .complete == false" &&
    kill -STOP $writer && test_when_finished "kill -KILL $writer 2>/dev/null || :" &&
    printf "{\"type\":\"upd" >>record &&
    for format in table markdown html legacy csv; do
        memprofile report --format $format record >out 2>&1 &&
        contains out "he job is running" && lacks out "[Cc]ut (off|short)|stops short" || return
    done &&
    memprofile top record >out && contains out "^The job is running: 1 rank" &&
    kill -KILL $writer && { wait $writer || :; } &&
    memprofile report record >out && contains out "^Cut off" && contains out "cut short" &&
    memprofile report --format json record >json && holds json ".running == false" &&
    memprofile top record >out && contains out "^The job was cut off"
'

test_expect_success 'a lock holds up neither the launch nor a job that locks its own output' '
    script lock "exec python3 -c \"import fcntl, subprocess, sys
fcntl.lockf(1, fcntl.LOCK_EX | fcntl.LOCK_NB); sys.exit(subprocess.call(sys.argv[1:]))\" \"\$@\"" &&
    ./lock memprofile run -o held -- true >held 2>err && contains held "\"finished\"" &&
    memprofile run -o /dev/stdout -- ./lock true >shared 2>err
'

test_done
