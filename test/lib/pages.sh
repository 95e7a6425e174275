# shellcheck shell=bash
# Records for the tests of pages, and a way to see them in a browser.

# record FILTER: print the lines that the jq filter makes from these parts. Sizes are MiB, and a
# point is [milliseconds, PSS].
record() {
    jq -nc '
        def mib: . * 1048576 | floor;
        def hostile($what): "\($what)</script></title><img src=x>\"'\''&amp;<b>\u001b";
        def start($watch): {type: "run", format_version: 1, command: "mpirun app",
            first_timer_ms: (if $watch then null else 5000 end),
            sampling: {watch: $watch, interval_ms: 100}};
        def node($id; $host): {type: "node", id: $id, host: $host, daemon_name: "prted",
            daemon_pid: 30, memory_bytes: (65536 | mib)};
        def track($kind; $points): {kind: $kind,
            points: [$points[] | [.[0], (.[1] | mib), (.[1] | mib), null, "measured"]],
            statistics: {samples: ($points | length), pss: [([$points[][1]] | max | mib), null, null]}};
        def rank($rank; $points): track("rank"; $points) + {step: "job", rank: $rank};
        def update($id; $ranks; $total): {type: "update", node: $id, time_ms: 10000, final: true,
            tracks: ($ranks + [track("node"; $total), track("daemon"; [[0, 10]])])};
        def host($id; $name; $points): node($id; $name), update($id; [rank($id; $points)]; $points);
        def usage($rank; $pss): ["job", $rank, 100, 1, "read", [$pss | mib], null, null, []];
        def round($index): {type: "round", index: $index, time_ms: (5000 + 1000 * $index)};
        def reading($id; $round; $ranks): {type: "reading", node: $id, round: $round,
            daemon: usage(null; 10), ranks: $ranks};
        def finish($outcome): {type: "end", outcome: $outcome, time_ms: 10000};
        def pair: host(0; "n0"; [[0, 100], [2000, 800], [4000, 100]]),
            host(1; "n1"; [[0, 100], [6000, 400]]);
        def usual($rank): {"31337": 900, "31338": 5, "99999": 130}["\($rank)"] // 100 + $rank % 5;
        '"$1"
}

# show NAME FILTER [STEP]...: make NAME.html, and NAME.json of what the browser finds in it.
show() {
    record "$2" >"$1.jsonl" && memprofile report --format html -o "$1.html" "$1.jsonl" &&
        "$TEST_SOURCE/lib/browser" "$1.html" "${@:3}" >"$1.json" &&
        holds "$1.json" '.errors == [] and .requests == []' &&
        between 1 "$(wc -c <"$1.html")" $((5 * 1024 * 1024 - 1)) &&
        jq -r .text "$1.json" >"$1.text" && jq -r '.tips[] | gsub("\n"; " / ")' "$1.json" >"$1.tips" &&
        lacks "$1.html" '[ "ML|]-?(nan|inf)\b'
}
