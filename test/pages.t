#!/bin/bash
test_description='pages, as a browser shows them'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/pages.sh"

command -v chromium >/dev/null || skip_file "chromium is not installed"

# Scripts for the browser's value: step.
all='value:((selector) => [...document.querySelectorAll(selector)].filter((e) => e.checkVisibility()))'
hosts="$all('table:has(.bad) td:first-child').map((e) => e.textContent).join(' ')"
count="$all('output')[0].textContent"
# The chart text that is under 11 pixels high, reaches out of its chart, or lies on another.
unreadable="$all('.chart text').filter((e, _, texts) => {
    const box = e.getBoundingClientRect(), chart = e.closest('svg').getBoundingClientRect();
    const meets = (other) => other.left < box.right && box.left < other.right &&
        Math.abs(other.top - box.top) < 9;
    return parseFloat(getComputedStyle(e).fontSize) * e.closest('svg').getScreenCTM().a < 11 ||
        box.left < chart.left || box.right > chart.right || box.top < chart.top ||
        texts.some((other) => other !== e && meets(other.getBoundingClientRect()));
}).map((e) => e.textContent)"
overflow='value:document.documentElement.scrollWidth - innerWidth'
tip_shows="$all('#tip:not(:empty)').some((e) => e.getBoundingClientRect().bottom > 0)"
# The cells that paper shows whole.
printed="$all('td').filter((e) => e.getBoundingClientRect().right <= innerWidth &&
    e.scrollWidth <= e.clientWidth && e.closest('.table').scrollHeight <= e.closest('.table').offsetHeight).length"

# The cells that are out of view, and the flags that take two lines.
cut_off="$all('td').filter((e) => e.getBoundingClientRect().right > innerWidth).map((e) => e.textContent)"
broken_flags="$all('p, dd, td').flatMap((e) => {
    const texts = document.createTreeWalker(e, NodeFilter.SHOW_TEXT), broken = [];
    for (let text; (text = texts.nextNode()); ) for (const flag of text.data.matchAll(/--[a-z][^ ]*/g)) {
        const range = new Range();
        range.setStart(text, flag.index);
        range.setEnd(text, flag.index + flag[0].length);
        if (new Set([...range.getClientRects()].map((box) => box.top)).size > 1) broken.push(flag[0]);
    }
    return broken;
})"

# filter LABEL COLUMN TEXT...: add to `steps`, for each text, typing it into the filter of the table
# that has such a column, and reading the named column.
filter() {
    local text cell="td[data-label='$1']"
    for text in "${@:3}"; do
        steps+=("click:.filter:has(+ .table $cell) input" "value:document.activeElement.select()" "type:$text"
            "$all(\"tr:has($cell) [data-label='$2']\").map((e) => e.textContent.trim()).join(' ')")
    done
}

# explore NAME STEP...: take the steps on the sample page. Makes NAME.values and NAME.tips.
explore() {
    "$TEST_BUILD/test/sample_page" >sample.html &&
        "$TEST_SOURCE/lib/browser" sample.html "${@:2}" >"$1.json" &&
        holds "$1.json" '.errors == [] and .requests == []' &&
        jq -rc '.values[]' "$1.json" >"$1.values" &&
        jq -r '.tips[] | select(. != "") | gsub("\n"; " / ") | gsub("compute-[a-z-]*-|.cluster[a-z.]*"; "")' \
            "$1.json" >"$1.tips"
}

test_expect_success 'a table sorts by value, by mouse or keyboard, and filters' '
    pss="click:th:nth-child(3) button" &&
    explore table "$pss" "$hosts" "$pss" "$hosts" "$pss" "$hosts" \
        click:input key:Tab key:Tab key:Enter "$hosts" key:Tab key:Enter key:Enter "$hosts" \
        click:input type:GIB "$hosts" "$count" "type: n21" "$hosts" \
        key:Backspace key:Backspace key:Backspace key:Backspace key:Backspace key:Backspace \
        key:Backspace "$hosts" "$count" &&
    cat >expected <<-EOF &&
	n21 n2 gpu7 n10 n1 login
	n1 n10 gpu7 n2 n21 login
	n10 n2 login n1 gpu7 n21
	gpu7 login n1 n2 n10 n21
	n21 gpu7 n1 login n2 n10
	n21 n2
	2 of 6 rows
	n21
	n21 gpu7 n1 login n2 n10
	6 rows
	EOF
    test_cmp expected table.values
'

test_expect_success 'a filter picks a rank, host, user or range, and finds folded rows; totals stay last' '
    for user in ida idaho max; do
        for run in 1 2; do
            record "(start(true) | .user = \"$user\"), {type: \"step\", name: \"job\", size: 1, command: \"app\"},
                host(0; \"n0\"; [[0, 100]]), finish(\"finished\")" >"run-$user$run" || return
        done
    done &&
    memprofile report --format html -o runs.html run-* &&
    names="$all(\"[data-label=\\\"In ranks\\\"]\").map((e) => e.textContent)" &&
    steps=() && filter HWM Rank 3 "rank 3" "Rank 2-4,11" "rank 12" n1 "host n[2-3]" &&
    steps+=("click:.table:has(.total) th:nth-child(3) button" "$names.slice(-3).join()") &&
    filter "In ranks" "In ranks" lib17 " " &&
    steps+=("click:.filter:has(+ .table .total) button" "$names.length" width:390 "$cut_off.join()" open:runs.html) &&
    filter Record User ida "user max" && filter Record "Need per node" idaho &&
    show twelve "start(false), round(0), (range(12) as \$n | node(\$n; \"n\(\$n + 1)\"),
        reading(\$n; 0; [usage(\$n; 210)]) + {rank_mappings: [range(1; 21) | [\"file\", \"lib\(.)\", (21 - . | mib)]]}),
        finish(\"aborted\")" "${steps[@]}" "$all(\"h2\")[0].textContent" "$cut_off.join()" &&
    jq -r ".values[] | values" twelve.json >actual &&
    cat >expected <<-EOF &&
	3
	3
	2 3 4 11

	0
	1 2
	lib10,(10 others; see --mappings),Total of 12 ranks
	lib17 Total of 12 ranks
	$(echo lib{1..10}) (10 others; see --mappings) Total of 12 ranks
	21

	ida ida
	max max
	110.0 MiB 110.0 MiB
	6 runs of app: 6 seen whole.

	EOF
    test_cmp expected actual
'

test_expect_success 'the keyboard reaches lines, marks, hidden dots, bars and cells, at either width' '
    keys=("click:th:nth-child(3) button"
        key:{Tab,ArrowRight,ArrowDown,End,ArrowDown,ArrowDown,ArrowDown,Home}
        key:{Tab,ArrowRight,ArrowRight,End} key:{Tab,ArrowDown,ArrowDown}
        key:{Tab,ArrowDown,End,ArrowLeft,Escape}) &&
    explore keys "${keys[@]}" && explore phone_keys width:390 "${keys[@]}" &&
    hint="The arrow keys give other values." &&
    cat >expected <<-EOF &&
	node017: 100.0 MiB (from 0 ms) / $hint
	node017: 150.0 MiB (from 5.0 s)
	node018: 250.0 MiB (from 5.0 s)
	node018: 300.0 MiB (from 10.0 s)
	node119: 400.0 MiB (from 10.0 s)
	a label among the marks / Time: 9.0 s / PSS: 380.0 MiB
	the solver has converged / 9.5 s
	setup / 2.0 s
	first / PSS: 1.00 GiB / PSS: 1.00 GiB / $hint
	second / PSS: 1.00 GiB / PSS: 1.00 GiB
	third / PSS: 1.00 GiB / PSS: 1.00 GiB
	crowd / PSS: 4.00 GiB / PSS: 2.00 GiB
	node017 / 400.0 MiB / $hint
	node018 / 100.0 MiB
	node119 / -200.0 MiB
	rank 0 on n1 to rank 2 on n1 / second 0 / highest 100.0 MiB (rank 0) / lowest 100.0 MiB (rank 0) / $hint
	rank 3 on n1 to rank 5 on n1 (rank 4 on n1: growing) / second 0 / highest 100.0 MiB (rank 3) / lowest 100.0 MiB (rank 3)
	rank 3 on n1 to rank 5 on n1 (rank 4 on n1: growing) / second 9 / highest 550.0 MiB (rank 4) / lowest 100.0 MiB (rank 3)
	rank 3 on n1 to rank 5 on n1 (rank 4 on n1: growing) / second 8 / highest 500.0 MiB (rank 4) / lowest 100.0 MiB (rank 3)
	EOF
    test_cmp expected keys.tips && test_cmp expected phone_keys.tips
'

test_expect_success 'a desktop and a phone show counts, marks and distinct hosts; paper, every cell' '
    look=("$unreadable" "$overflow" "$all(\".counts text, text.marked\").map((e) => e.textContent)"
        "$all(\".chart text\").flatMap((e) => e.textContent.match(/node\\d+|setup/) ?? []).join()") &&
    explore look "${look[@]}" width:390 "${look[@]}" print:700 "$printed" &&
    cat >once <<-EOF &&
	[]
	0
	["×3","×500","rank 4"]
	node017,node018,node119,setup,node017,node018,node119,setup
	EOF
    { cat once once && echo $((6 * 3 + 3 * 16)); } >expected && test_cmp expected look.values
'

test_expect_success 'a watched run: the verdict comes first, and pointing gives values' '
    show watch "(start(true) | .sampling.limits.job_bytes = (1024 | mib)), pair,
        round(0) + {mark: \"setup\", occurrence: 1}, reading(0; 0; [usage(0; 100)]), finish(\"finished\")" \
        "[aria-label^=The]@0.35,0.6" "[aria-label^=\"Each host\"]@0.8,0.6" \
        "svg:has(.cells) .plot@0.305,0.01" ".bar@0.5,0.5" &&
    head -n 8 watch.text >top && contains top "^The job finished" &&
    contains top "900.0 MiB.*at 2.0 s" && contains top "--mem=980M" &&
    contains watch.text "job limit: 1.00 GiB" && contains watch.html "halo\">setup<" &&
    cat >expected <<-EOF &&
	PSS: 900.0 MiB (from 2.0 s)
	n0: 100.0 MiB (from 4.0 s) / n1: 400.0 MiB (from 6.0 s)
	rank 0 on n0 / 3.0 s to 3.1 s / 800.0 MiB
	n0 / 800.0 MiB
	EOF
    test_cmp expected watch.tips
'

test_expect_success 'a report names and marks a growing rank, and fits a phone and paper' '
    show leak "start(true), host(0; \"n0\"; [[0, 100]]), host(1; \"n1\"; [range(100) | [100 * ., 100 + 5 * .]]),
        round(0) + {mark: \"setup\", occurrence: 1}, reading(0; 0; [usage(0; 100)]), finish(\"finished\")" \
        "$all(\"text.marked\").map((e) => e.textContent)" \
        "[aria-label^=The]@0.35,0.6" "$tip_shows" "value:void scrollBy(0, innerHeight)" "$tip_shows" \
        width:390 "$unreadable" "$overflow" "$cut_off" \
        print:700 "$printed - document.querySelectorAll(\"td\").length" \
        "value:void (document.body.style.width = \"60px\")" "$broken_flags" && contains leak.text "[-]-mem=" &&
    holds leak.json ".values == [[\"rank 1\"], true, null, false, [], 0, [], 0, null, []]" && contains leak.text "rank 1 on n1 .growing"
'

test_expect_success 'pointing marks an estimate, and only that' '
    show guess "start(true), (pair | if .node == 0 then .tracks[:2][].points[1][4] = \"estimated\" else . end),
        finish(\"finished\")" "[aria-label^=The]@0.35,0.6" "[aria-label^=\"Each host\"]@0.35,0.6" \
        "svg:has(.cells) .plot@0.305,0.01" ".bar@0.5,0.5" &&
    cat >expected <<-EOF &&
	PSS: ~900.0 MiB (from 2.0 s)
	n0: ~800.0 MiB (from 2.0 s) / n1: 100.0 MiB (from 0 ms)
	rank 0 on n0 / 3.0 s to 3.1 s / ~800.0 MiB
	n0 / ~800.0 MiB
	EOF
    test_cmp expected guess.tips
'

# For each chart, its dots of each colour and the pixels between the nearest two.
dots="$all('.chart').map((chart) => {
    const dots = [...chart.querySelectorAll('.dot:not(.key)')];
    const fills = dots.map((dot) => getComputedStyle(dot).fill);
    const boxes = dots.map((dot) => dot.getBoundingClientRect());
    return {colours: [...new Set(fills)].map((fill) => fills.filter((other) => other == fill).length),
        nearest: Math.min(...boxes.flatMap((a, i) =>
            boxes.slice(0, i).map((b) => Math.hypot(a.x - b.x, a.y - b.y))))};
})"
# The height of the second chart's range at the predicted point, in that dot's diameters.
range="$all('.chart').slice(1, 2).map((chart) => {
    const dot = chart.querySelector('.dot:not(.key)'), band = chart.querySelector('.shade:not(.key)');
    return [...Array(500).keys()].filter((y) => band.isPointInFill({x: dot.cx.baseVal.value, y})).length /
        (2 * dot.r.baseVal.value);
})[0]"

test_expect_success 'a plan leads its page, and its runs, range and predicted point can be seen' '
    for size in 100 200 400; do
        for ranks in 2 4 8; do
            record "(20 + 8 * $size / $ranks + $size / 2) as \$each | start(true) + {size: $size}, node(0; \"n0\"),
                update(0; [rank(range($ranks); [[0, \$each]])]; [[0, $ranks * \$each]]), finish(\"finished\")" \
                >small-$size-$ranks || return
        done
    done &&
    memprofile scale --format html -o plan.html --predict-size 40000 --predict-ranks 64 small-* &&
    look=("$unreadable" "$overflow" "$dots" "$range" "$all(\".chart :not(.counts) > .halo\").map((e) => e.textContent)") &&
    "$TEST_SOURCE/lib/browser" plan.html "${look[@]}" width:390 "${look[@]}" >plan.json &&
    holds plan.json ".errors == [] and .requests == [] and (.values | length == 10 and all(.[:5], .[5:];
        .[0] == [] and .[1] == 0 and [.[2][].colours] == [[3, 3, 3, 1], [1], [3, 3, 3]] and
        .[2][2].nearest > 5 and .[3] > 3 and (.[4] | join(\" \") | test(\"^([0-9.]+ GiB --mem=[0-9]+G ?){2}$\"))))" &&
    jq -r .text plan.json | head -n 5 >top &&
    contains top "^For size 40000, ask for 8 nodes with 8 ranks on each" && contains top "^#SBATCH --nodes="
'

test_expect_success 'the policy stops a script that is not ours, and the browser tells of it' '
    sed "s|<h1>|<script>document.body.append(6 * 7 + \"!\")</script>&|" watch.html >forged.html &&
    "$TEST_SOURCE/lib/browser" forged.html >forged.json &&
    holds forged.json "(.errors | length) == 1 and (.text | contains(\"42!\") | not)"
'

test_expect_success 'a record that is cut short, or empty, says so' '
    show short "start(true), pair" && contains short.text "^The record stops before" &&
    lacks short.text "record is complete" &&
    show empty "start(false)" && contains empty.text "^No rank.s PSS was measured" &&
    lacks empty.text "0 B"
'

test_expect_success 'host, command, mark and mapping names stay text' '
    show names "(start(true) | .command = hostile(\"command\")), host(0; hostile(\"host\"); [[0, 100]]),
        round(0) + {mark: hostile(\"mark\"), occurrence: 1},
        reading(0; 0; [usage(0; 100)]) + {rank_mappings: [[\"file\", hostile(\"mapping\"), (100 | mib)]]},
        {type: \"gap\", round: 0, host: hostile(\"lost\"), cause: \"silent\"}, finish(\"finished\")" \
        "[aria-label^=\"Each host\"]@0.8,0.6" "svg:has(.cells) .plot@0.3,0.5" &&
    holds names.json ".tags - [\"img\", \"b\"] == .tags" &&
    holds names.json "[.text | scan(\"([a-z]+)</script></title><img src=x>...amp;<b>.x1[bB]\")[0]] |
        [\"command\", \"host\", \"mark\", \"mapping\"] - . == []" &&
    test "$(grep -c "host</script></title><img src=x>" names.tips)" -eq 2
'

test_done
