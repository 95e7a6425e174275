#!/bin/bash
test_description='pages, as a browser shows them'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/pages.sh"

command -v chromium >/dev/null || skip_file "chromium is not installed"

# show NAME FILTER [PLACE]...: make NAME.html, and NAME.json of what the browser finds in it.
show() {
    record "$2" >"$1.jsonl" && memprofile report --format html -o "$1.html" "$1.jsonl" &&
        "$TEST_SOURCE/lib/browser" "$1.html" "${@:3}" >"$1.json" &&
        holds "$1.json" '.errors == [] and .requests == []' &&
        between 1 "$(wc -c <"$1.html")" $((5 * 1024 * 1024 - 1)) &&
        jq -r .text "$1.json" >"$1.text" && jq -r '.tips[] | gsub("\n"; " / ")' "$1.json" >"$1.tips" &&
        lacks "$1.html" '[ "ML|]-?(nan|inf)\b'
}

test_expect_success 'a watched run: the verdict comes first, and pointing gives values' '
    show watch "(start(true) | .sampling.limits.job_bytes = (1024 | mib)), pair,
        round(0) + {mark: \"setup\", occurrence: 1}, reading(0; 0; [usage(0; 100)]), finish(\"finished\")" \
        "[aria-label^=The]@0.35,0.6" "[aria-label^=\"Each host\"]@0.8,0.6" \
        "[aria-label^=\"Each rank\"] > g:last-of-type@0.305,0.01" ".bar@0.5,0.5" &&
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

test_expect_success 'pointing marks an estimate, and only that' '
    show guess "start(true), (pair | if .node == 0 then .tracks[:2][].points[1][4] = \"estimated\" else . end),
        finish(\"finished\")" "[aria-label^=The]@0.35,0.6" "[aria-label^=\"Each host\"]@0.35,0.6" \
        "[aria-label^=\"Each rank\"] > g:last-of-type@0.305,0.01" ".bar@0.5,0.5" &&
    cat >expected <<-EOF &&
	PSS: ~900.0 MiB (from 2.0 s)
	n0: ~800.0 MiB (from 2.0 s) / n1: 100.0 MiB (from 0 ms)
	rank 0 on n0 / 3.0 s to 3.1 s / ~800.0 MiB
	n0 / ~800.0 MiB
	EOF
    test_cmp expected guess.tips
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
        "[aria-label^=\"Each host\"]@0.8,0.6" "[aria-label^=\"Each rank\"] > g:last-of-type@0.3,0.5" &&
    holds names.json ".tags - [\"img\", \"b\"] == .tags" &&
    holds names.json "[.text | scan(\"([a-z]+)</script></title><img src=x>...amp;<b>.x1[bB]\")[0]] |
        [\"command\", \"host\", \"mark\", \"mapping\"] - . == []" &&
    test "$(grep -c "host</script></title><img src=x>" names.tips)" -eq 2
'

test_expect_success '100,000 ranks in snapshots: under 5 MiB, with neighbouring outliers both shown' '
    show many "start(false), round(0), (range(1000) as \$n | node(\$n; \"n\(\$n)\"),
        reading(\$n; 0; [range(100 * \$n; 100 * \$n + 100) | usage(.; usual(.))])), finish(\"aborted\")" \
        "[aria-label^=\"Each rank\"] > g:last-of-type@0.5,0.318" &&
    contains many.text "among the ranks: 2 high, 1 low" &&
    contains many.text "^rank 31337 on n313high.*900.0 MiB" &&
    contains many.text "^rank 31338 on n313low.*5.0 MiB" && contains many.text "^rank 99999 on n999high" &&
    contains many.tips "highest 900.0 MiB \(rank 31337\) / lowest 5.0 MiB \(rank 31338\)"
'

test_expect_success '100,000 watched ranks on 10,000 hosts: under 5 MiB, and 10,000 outliers named' '
    show huge "start(true), (range(10000) as \$n | node(\$n; \"n\(\$n)\"),
        [range(10 * \$n; 10 * \$n + 10) | if . % 10 == 0 then 300 else usual(.) end] as \$sizes |
        update(\$n; [range(10) | rank(10 * \$n + .; [[0, 2], [\$n % 5000 + 1, \$sizes[.]]])];
            [[0, 20], [\$n % 5000 + 1, (\$sizes | add)]])), finish(\"finished\")" &&
    contains huge.text "among the ranks: 10002 high, 1 low" && contains huge.text "^rank 31338 on n3133low" &&
    contains huge.text ", 99980, 99990, 99999$" && contains huge.text "^n3133high"
'

test_done
