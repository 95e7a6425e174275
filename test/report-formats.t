#!/bin/bash
test_description="memprofile report: the page and the Markdown say all that the terminal says"
. "$(dirname "$0")/lib/test.sh"

# record FILTER: print the lines that the jq filter makes from these parts. Sizes are MiB, and a
# point is [milliseconds, PSS].
record() {
    jq -nc '
        def mib: if . == null then null else . * 1048576 | floor end;
        def timed: {type: "run", format_version: 1, command: "mpirun app", first_timer_ms: 5000};
        def watched: {type: "run", format_version: 1, sampling: {watch: true, interval_ms: 100}};
        def finish($outcome): {type: "end", outcome: $outcome, time_ms: 10000, collector_cpu_us: 4000};
        def node($id): {type: "node", id: $id, host: "n\($id)", daemon_name: "prted",
            daemon_pid: 30, memory_bytes: (4096 | mib), reserved_bytes: (2000 | mib)};
        def usage($rank; $pss): ["job", $rank, 100, 1, "read",
            ([$pss, $pss - 3, 2, 1, $pss + 5, $pss + 6, 900, 0, 0] | map(mib)), "0-3", null, []];
        def round($index): {type: "round", index: $index, time_ms: (5000 + 100 * $index)};
        def reading($id; $round; $ranks): {type: "reading", node: $id, round: $round,
            daemon: usage(null; 10), ranks: $ranks};
        def seen($id): node($id), reading($id; 0; [usage(2 * $id; 50 + $id), usage(2 * $id + 1; 70)]);
        def mark($index): round($index) + {mark: "step", occurrence: ($index + 1)},
            reading(0; $index; [usage(0; 20 + $index * 7 % 13)]);
        def track($kind; $points): {kind: $kind,
            points: [$points[] | [.[0], (.[1] | mib), (.[1] | mib), null, .[2] // "measured"]],
            statistics: {samples: ($points | length), pss: [([$points[][1]] | max | mib), null, null]}};
        def host($id; $points): node($id), {type: "update", node: $id, time_ms: 10000, final: true,
            cpu_us: 50000, walks: 3, tracks: [track("rank"; $points) + {step: "job", rank: $id},
            track("node"; $points), track("daemon"; [[0, 10]])]};
        def leak: [range(0; 10000; 100) | [., 100 + . / 100]];
        def pair: host(0; [[0, 100], [2000, 800, "estimated"], [4000, 100]]), host(1; leak);
        def incident($kind): {type: "incident", kind: $kind, node: 0, time_ms: 900, rank: 0,
            limit_bytes: (200 | mib), pss_bytes: (220 | mib), rss_bytes: (230 | mib)};
        '"$1"
}

# What is left of a line when its setting is taken away.
words() {
    tr -d : | tr '[:upper:]' '[:lower:]' | tr -s ' ' | sed 's/^ //; s/ $//'
}

page_text() {
    tr '\n' ' ' <"$1" | sed -E "s/.*<body>//; s/<[^>]*>/ /g; s/&#60;/</g; s/&#62;/>/g; s/&#39;/'/g;
        s/&#34;/\"/g; s/&#38;/\&/g" | words
}

markdown_text() {
    tr '\n|' '  ' <"$1" | sed -E 's/&#8288;|\*\*//g; s/\\(.)/\1/g' | words
}

# carries TEXT: each line of the standard input is in it, whole.
carries() {
    local line
    while read -r line; do
        [[ $1 == *"$line"* ]] || complain "left out: $line" || return
    done < <(words)
}

# A page has a chart for the sparkline, and the rows that a line under a table says are left out.
for_page() {
    awk '/^Timeline /{ getline; next } /^\([^0-9]/{ hint = 1; next } hint && /^  /{ next } { hint = 0; print }'
}

# agree NAME FILTER REGEX...: the terminal's report has a line like each REGEX, and the others have all
# of its lines, with and without the flags that lengthen it. FLAGS are for the second time.
agree() {
    local flags format pattern
    record "$2" >"$1.jsonl" || return
    for flags in "--ranks --marks" "${FLAGS-}"; do
        for format in table markdown html; do
            # shellcheck disable=SC2086 # a list of flags
            LC_ALL=C.UTF-8 memprofile report $flags --format $format "$1.jsonl" >"$1.$format" || return
        done
        carries "$(markdown_text "$1.markdown" | sed 's/ ``` / /g')" < <(tr '|' ' ' <"$1.table") &&
            carries "$(page_text "$1.html")" < <(for_page <"$1.table") || return
    done
    for pattern in "${@:3}"; do
        contains "$1.table" "$pattern" || return
    done
}

test_expect_success 'snapshots, with a request, swap and hugetlb' '
    agree snapshot "timed, round(0), seen(0), seen(1), round(1),
        reading(0; 1; [usage(0; 90) | .[5][7:] = [(3 | mib), (512 | mib)]]), finish(\"aborted\")" \
        "^Request +--mem=" "^Reserved" "^Swap +3.0 MiB" "^Hugetlb +512.0 MiB" "^n1 +prted"
'

test_expect_success 'the check itself sees a figure that differs' '
    ! carries "$(page_text snapshot.html | sed "s/swap 3.0/swap 4.0/")" <snapshot.table 2>err &&
    contains err "left out: swap 3.0 mib"
'

test_expect_success 'many hosts, gaps, a note and an unreadable rank' '
    agree gaps "timed, round(0), (range(20) | seen(.)), node(20),
        reading(20; 0; [usage(40; 9) | .[4] = \"unreadable\" | .[7] = \"denied\"]),
        {type: \"gap\", round: 0, host: \"lost\(range(30))\", cause: \"no answer\"},
        {type: \"incident\", kind: \"note\", text: \"take care\"}" \
        "^Missing +30 hosts" "^Unreadable" "^Host totals" "^Note +take care" "stops short" &&
    contains gaps.html "lost29"
'

test_expect_success 'a watched run: the leak follows the request, and the page names the rank' '
    agree leak "watched, (pair | if .node == 0 then .unseen_rss_bytes = (900 | mib) else . end),
        finish(\"finished\")" "^Unseen peak" "^Headroom" "^Our cost" "^~ marks" &&
    test "$(cut -c -7 leak.table | head -n 4 | xargs)" = "Memory Peak Request Growing" &&
    contains leak.html "<h2>The job finished, with 1 rank growing" &&
    carries "$(page_text leak.html)" <<<"Growing rank 1 on n1, by 10.0 MiB a second" &&
    contains leak.html "Between arrows: rank 1 on n1 \(growing\)"
'

test_expect_success 'marks, alone and on a timeline' '
    agree marks "timed, node(0), (range(14) | mark(.)), finish(\"finished\")" "^step #14" "^\(first" &&
    agree both "watched, pair, (range(3) | mark(.)), finish(\"finished\")" "^step #3" &&
    contains both.html "<text[^>]*>step<" &&
    memprofile report --format markdown --mark "step#2" both.jsonl >out &&
    contains out "^- Job total: 27.0 MiB in 1 rank$"
'

test_expect_success 'a limit, a kill and a lost host are in every format' '
    agree limit "watched, pair, incident(\"rank_limit\"), finish(\"limit\")" "^MEMORY LIMIT" &&
    agree oom "watched, pair, incident(\"oom\"), finish(\"failed\")" "^OUT OF MEMORY" &&
    agree kill "watched, pair, incident(\"killed\"), {type: \"gap\", host: \"n7\", cause: \"silent\"},
        finish(\"failed\")" "^KILLED" "^Missing" &&
    agree timer "timed, round(0), seen(0), incident(\"rank_limit\"), finish(\"limit\")" "^Job total" &&
    contains <(head -n 1 timer.table) "^MEMORY LIMIT"
'

test_expect_success 'mappings' '
    FLAGS=--all agree detail "timed, round(0), (seen(0) | if .ranks then .agent_pss_bytes = (1 | mib) |
        .rank_mappings = [[\"heap\", \"[heap]\", (99 | mib)], [\"profiler\", \"ours\", (1 | mib)],
        (range(20) | [\"file\", \"lib\\(.).so\", (1 | mib)])] else . end), finish(\"aborted\")" \
        "^\[heap\]" "^\(12 others" "^By kind" "^Our share" &&
    test "$(grep -o "<td>lib[0-9]*.so" detail.html | sort -u | wc -l)" -eq 20
'

test_expect_success 'the records of real runs' '
    FLAGS=--all agree real "$(paste -sd, "$TEST_SOURCE/records/v1-snapshot.jsonl")" "^IN DAEMONS" &&
    for name in marks limit; do
        agree real "$(paste -sd, "$TEST_SOURCE/records/v1-$name.jsonl")" "^Memory \(PSS\)" || return 1
    done
'

test_expect_success 'a step goes by its command' '
    agree steps "timed, {type: \"step\", name: \"4054974465\", command: \"./solver\"},
        {type: \"step\", name: \"4054974466\"}, round(0), node(0),
        reading(0; 0; [(usage(0; 90) | .[0] = \"4054974465\"), (usage(0; 10) | .[0] = \"4054974466\")]),
        finish(\"aborted\")" "^Largest rank +90.0 MiB, rank 0 of ./solver on n0$" "^step 2 +1 " &&
    lacks steps.table 40549744 && lacks steps.markdown 40549744 && lacks steps.html 40549744
'

test_expect_success "a huge job's table of ranks is cut, says so, and keeps a small rank that grows" '
    record "watched, (range(2500) as \$id | host(\$id; if \$id == 1250 then leak else [[0, 1 + \$id / 6]] end)),
        finish(\"finished\")" | memprofile report --format html - >huge.html &&
    carries "$(page_text huge.html)" <<-EOF
	then the extremes: 2000 of 2500 ranks
	n1250 1250 - 199.0 MiB
	n2499 2499 - 417.5 MiB
	n0 0 - 1.0 MiB
	EOF
'

test_done
