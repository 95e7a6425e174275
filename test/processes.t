#!/bin/bash
test_description='the processes inside a rank'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

command -v python3 >/dev/null || skip_file "python3 is not installed"
# Not a shim, whose helpers would be processes of the rank.
PYTHON=$(python3 -c 'import sys; print(sys.executable)')
export PYTHON POOL=$TEST_SOURCE/programs/pool.py

# start FOLDER ARGUMENTS...: `memprofile run` in a new folder. The case ends it with finish.
start() {
    mkdir "$HOME/$1" && cd "$HOME/$1" || return
    memprofile run -o record "${@:2}" >out 2>err &
    job=$!
    test_when_finished "touch '$PWD/stop' '$PWD/exec'; wait"
}

finish() {
    touch stop && wait "$job"
}

# reports FILTER: of the JSON report, with $NAME for the pid in each file of that name.
reports() {
    local name pids=()
    for name in parent large grower reader writer changer; do
        pids+=(--argjson "$name" "$(cat $name 2>/dev/null || echo 0)")
    done
    memprofile report --format json record >report.json && holds report.json "${pids[@]}" "$1"
}

kernel_pss() {
    local name
    for name; do
        awk -v pid="$(<"$name")" '{ bytes[$1] = $2 * 1024 }
            END { printf "{\"pid\": %d, \"pss\": %d, \"anon\": %d}\n", pid, bytes["Pss:"], bytes["Pss_Anon:"] }' \
            "/proc/$(<"$name")/smaps_rollup" || return
    done >kernel.json
}

# agrees LIST PERCENT NAME...: each of these processes is in the list, with the kernel's PSS.
agrees() {
    # shellcheck disable=SC2016 # for jq
    kernel_pss "${@:3}" && reports true &&
        holds report.json --slurpfile kernel kernel.json --argjson percent "$2" "$1"' as $ours |
            $kernel | all(. as $one | $ours | any(.pid == $one.pid and
                (.pss_bytes / $one.pss - 1 | fabs) * 100 <= $percent))'
}

test_expect_success 'in a pool, the worker that grows is named, and the large one is not' '
    start grow --watch -- "$PYTHON" "$POOL" grow --password hunter2 &&
    eventually test -e grower -a -e large -a -e small &&
    eventually agrees ".peak.ranks[0].processes" 5 large &&
    eventually reports ".growing[0].process.pid == \$grower and
        any(.peak.ranks[0].processes[]; .pid == \$grower and .pss_bytes > 48 * 1048576)" && finish &&
    reports ".growing[0].process | .pid == \$grower and .command == \"pool.py (fork)\" and
        (.growth_bytes_per_s / 1048576 | . > 5 and . < 12)" &&
    reports ".peak.ranks[0].processes | length == 4 and all(.ended and .pss_bytes == null) and
        map(select(.growth_bytes_per_s > 0).pid) == [\$grower] and
        (.[] | select(.pid == \$large).peak_pss_bytes / 1048576 | . > 48 and . < 64) and
        (.[] | select(.pid == \$parent).command == \"pool.py\")" &&
    contains err "in its process $(cat grower), pool.py \(fork\), by"
'

test_expect_success 'every format has the table, and a page has it unasked' '
    cd "$HOME/grow" && formats_agree report --processes record &&
    contains as.table "^ *0 +$(cat grower) +pool.py \(fork\) +ended +~?[0-9.]+ MiB +[0-9.]+ MiB a second" &&
    memprofile report record >brief && lacks brief "^Processes" &&
    memprofile report --format html record >page && contains page "Processes of the ranks" &&
    refuses "no place for --processes" memprofile report --processes --format csv record
'

# Each one's share of Python's libraries moves with whatever else runs, so it is only bounded.
test_expect_success 'a snapshot divides shared pages as the kernel does, and the members add up' '
    start share --detail --at "$(seq -s, 0.5 0.5 128)" --no-abort -- "$PYTHON" "$POOL" share &&
    eventually test -e reader -a -e writer -a -e changer &&
    rounds=$(grep -c "\"type\":\"round\"" record || :) &&
    eventually reports ".snapshots[$rounds + 2].nodes | length == 1" && kernel_pss parent reader writer changer &&
    holds report.json --slurpfile kernel kernel.json ".snapshots[$rounds + 2].nodes[0].ranks[0] |
        (.pss_anon_bytes / (\$kernel | map(.anon) | add) - 1 | fabs) < 0.01 and (.members as \$ours |
        \$kernel | all(. as \$one | \$ours | any(.pid == \$one.pid and
            (.pss_bytes - \$one.anon | -0.01 * \$one.anon < . and . < 12 * 1048576))))" &&
    touch exec && finish &&
    reports "[.snapshots[].nodes[].ranks[] | select(.state == \"read\")] |
        length > 0 and all(.pss_bytes == ([.members[].pss_bytes] | add))" &&
    formats_agree report --processes record &&
    contains as.table "$(cat writer) +pool.py \(<b>.x1b\[1mwriter\) +[0-9.]+ MiB +[0-9.]+%" &&
    lacks as.html "<b>.{1,6}1mwriter"
'

test_expect_success 'a watched fork has its share, and after exec a new name and peak, but no secret' '
    start exec --watch -- "$PYTHON" "$POOL" share &&
    eventually test -e reader -a -e writer -a -e changer &&
    eventually agrees ".peak.ranks[0].processes" 5 parent reader writer changer && touch exec &&
    eventually reports ".peak.ranks[0].processes | map(select(.pid == \$changer)) |
        length == 1 and .[0].command == \"python3 --name w3\" and .[0].peak_pss_bytes < 15 * 1048576" &&
    finish && lacks record hunter2
'

test_expect_success 'of many workers and brief children, the largest are kept and the rest summed' '
    start churn --watch --interval 20ms -- "$PYTHON" "$POOL" churn &&
    eventually test -e churned -a -e large &&
    eventually reports ".peak.ranks[0].processes | length == 17 and
        (.[-1] | .pid == null and .pss_bytes > 0 and .peak_pss_bytes == null) and
        (map(.count) | add > 41)" && finish &&
    reports ".peak.ranks[0].processes | length == 17 and .[0].pid == \$large" &&
    holds record --slurp "[.[].tracks[]?.processes | length] | max == 17"
'

test_expect_success 'a rank of one process sends none, and such a record or an old one says so' '
    cd "$HOME" && memprofile run --watch -o record -- memprofile load 8 0.3 >out 2>err &&
    holds record --slurp "[.[].tracks[]?.processes] | length > 0 and all(. == [])" &&
    memprofile report --processes record >table && contains table "does not list the ranks. processes" &&
    memprofile report --processes "$TEST_SOURCE/records/v1-snapshot.jsonl" >table &&
    contains table "does not list the ranks. processes"
'

test_done
