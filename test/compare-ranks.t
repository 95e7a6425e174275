#!/bin/bash
# shellcheck disable=SC2016 # jq's variables
test_description='memprofile compare: the sites of runs that differ in ranks'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"
. "$TEST_SOURCE/lib/stacks-records.sh"

# on_ranks N: the filter for a run with a site of each way of scaling, and six small ones.
on_ranks() {
    echo "$1"' as $n | def each($size): [range($n) | $size];
        (start(false) | .sampling.stacks = true), node(0; "n0"), round(0), reading(0; 0; [range($n) | usage(.; 9)]),
        (stacks("round"; 5000; [heap("mesh"; 10; each(400 / $n)), heap("table"; 20; each(100)),
            heap("peers"; 30; each(5 * $n)), heap("root"; 40; [64, 0]),
            (range(1; 7) as $i | heap("small"; 50 + $i; each($i)))]) + {round: 0, rank_count: $n})'
}

test_expect_success 'sites are for each rank if the runs differ in ranks' '
    stacks_record "$(on_ranks 2)" >two.jsonl && stacks_record "$(on_ranks 8)" >eight.jsonl &&
    formats_agree compare two.jsonl eight.jsonl && LC_ALL=C.UTF-8 lacks as.table "^.{81}" &&
    sed -n "/ SITE/,/^$/p" as.table | tr -s " " | sed "s/^ //; s/ $//" >actual &&
    cat >expected <<-EOF &&
	OLD/RANK NEW/RANK CHANGE RANKS SITE
	200.0 MiB 50.0 MiB -150.0 MiB 0-7 mesh (app.c:10)
	100.0 MiB 100.0 MiB 0 B 0-7 table (app.c:20)
	10.0 MiB 40.0 MiB +30.0 MiB 0-7 peers (app.c:30)
	32.0 MiB 8.0 MiB -24.0 MiB 0 root (app.c:40)
	$(for i in 6 5 4 3; do echo "$i.0 MiB $i.0 MiB 0 B 0-7 small (app.c:5$i)"; done)
	3.0 MiB 3.0 MiB 0 B (2 other sites)

	EOF
    test_cmp expected actual && lacks as.table "No site grew" &&
    memprofile compare --format json two.jsonl eight.jsonl >out &&
    holds out ".points[0].sites[0] | [.old_bytes, .new_bytes, .old_bytes_per_rank, .new_bytes_per_rank] |
        map(. / 1048576) == [200, 800, 100, 100]"
'

test_done
