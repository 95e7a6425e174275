#!/bin/bash
# needs: launcher
test_description='memprofile scale: one law over size and ranks, a law for each site, and the plan'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/formats.sh"

# run_of NAME SIZE HOSTS PER_HOST: write a watched run. SITES is a jq object of each function's MiB
# in a rank, by $n, $r and $l (size, ranks, ranks per host). A name that ends in 1 or 2 lives only in
# that phase, "window" is a shared segment, "kept" is the allocator's, and "root" is in rank 0 alone.
# STACKS=false leaves the sites out. SPIKE is the MiB that each rank has for a moment, at a time of its own.
run_of() {
    jq -nc --argjson n "$2" --argjson hosts "$3" --argjson l "$4" --argjson stacks "${STACKS:-true}" \
        --argjson spike "${SPIKE:-0}" '
        ($hosts * $l) as $r | ('"$SITES"' | map_values(. * 1048576 | round)) as $sites |
        def phase($p): $sites | with_entries(select(.key | test("[^12]$|\($p)$")));
        def pss($rank): [phase(1, 2) | del(select($rank > 0).root) | add] | max;
        def track($kind; $pss): {kind: $kind, statistics: {samples: 2, pss: [$pss, 4096, null]},
            points: [[0, 4096, 4096, null, "measured"], [900, $pss, $pss, null, "measured"]]};
        ($spike * 1048576) as $extra |
        {type: "run", format_version: 1, size: $n, launcher: "mpirun", sampling: {watch: true},
            command: "mpirun -n \($r) ./app -n \($n)"},
        {type: "step", name: "job", size: $r, command: "app"},
        (range($hosts) as $id | [range($l) + $id * $l] as $own |
            {type: "node", id: $id, host: "n\($id)", memory_bytes: 68719476736},
            {type: "update", node: $id, time_ms: 5000, final: true,
                tracks: [track("node"; ([pss($own[])] | add) + $extra),
                    ($own[] as $rank | track("rank"; pss($rank) + $extra) + {step: "job", rank: $rank})]}),
        (select($stacks) | (1, 2) as $p | phase($p) | to_entries |
            {type: "stacks", moment: "passing", time_ms: (1000 * $p), rank_count: $r,
                frames: map([.key, "/home/app.c", (.key | explode | add), "/home/app", 1]),
                sites: [keys[] as $i | .[$i] | (if .key == "root" then 1 else $r end) as $holders |
                    {kind: ({window: "shared", kept: "allocator"}[.key] // "heap"), frames: [[$i]],
                        resident_bytes: (.value * $holders), error_bytes: 0,
                        holders: [["job", if $holders == 1 then "0" else "0-\($r - 1)" end]]}]}),
        {type: "end", outcome: "finished", exit_status: 0, time_ms: 5100}' >"$1-$2-$3x$4"
}

# runs NAME SHAPE...: sizes 100, 200 and 400 on each HOSTSxPER_HOST.
runs() {
    local n shape
    for n in 100 200 400; do
        for shape in "${@:2}"; do run_of "$1" $n "${shape%x*}" "${shape#*x}" || return; done
    done
}

plan() {
    memprofile scale --format=json "$@" >json && memprofile scale "$@" >table &&
        tr -s '\n ' ' ' <table >prose
}

# needs MIB: the plan has a node's need within 5%, in its range, and asks for under 1.5 times that.
needs() {
    holds json ".size as \$n | .plan | .ranks as \$r | .ranks_per_node as \$l | (($1) * 1048576) as \$need |
        (.need_bytes / \$need - 1 | fabs) < 0.05 and .low_bytes <= \$need and \$need <= .high_bytes and
        .request_bytes >= 1.2 * .high_bytes and .request_bytes < 1.5 * \$need"
}

# site FUNCTION CONDITION
site() {
    holds json "[.sites[] | select(.frames[0].function == \"$1\")] | length == 1 and (.[0] | $2)"
}

# add_next_runs NAME: make the runs that were asked for.
add_next_runs() {
    local n hosts each
    jq -r '.next_runs[] | "\(.size) \(.hosts) \(.ranks_per_host)"' json >wanted && test -s wanted &&
        while read -r n hosts each; do run_of "$1" "$n" "$hosts" "$each" || return; done <wanted
}

usual='{mesh: (8 * $n / $r), table: ($n / 10), peers: (($r - 1) / 4), runtime: 20}'
usual_need='$l * (8 * $n / $r + $n / 10 + ($r - 1) / 4 + 20)'

test_expect_success 'size and ranks change together, with stacks and without' '
    SITES=$usual runs app 1x2 1x4 1x8 && SITES=$usual STACKS=false runs bare 2x1 2x2 4x4 &&
    for name in bare app; do
        plan --predict-size 6400 --predict-ranks 256 --ranks-per-host 32 $name-* && needs "$usual_need" &&
        holds json ".plan | .nodes == 8 and (.sbatch | test(\"^--nodes=8 --ntasks-per-node=32 --mem=[0-9]+G$\"))" ||
        return
    done &&
    site mesh ".scaling == \"distributed\" and .bytes_per_rank == 200 * 1048576 and .power == 1" &&
    site table ".scaling == \"replicated\" and .window_saving_bytes == 31 * 640 * 1048576" &&
    site peers ".scaling == \"per_peer\"" && site runtime ".scaling == \"replicated\" and .power == 0" &&
    holds json "[.sites[].frames[0].function] == [\"table\", \"mesh\", \"peers\", \"runtime\"]" &&
    plan --predict-ranks 10 --ranks-per-host 4 app-* &&
    holds json ".size == 400 and (.plan.sbatch | test(\"^--nodes=3 --ntasks-per-node=4 .* --ntasks=10$\"))"
'

test_expect_success 'one size on several numbers of ranks shows what they divide' '
    for each in 1 2 3 4; do
        SITES="{all: (13 + 390 / \$r)}" STACKS=false run_of strong 1 1 $each || return
    done &&
    plan --predict-ranks 8 --ranks-per-host 8 strong-* && needs "8 * 13 + 390" &&
    holds json ".fits.rank.terms | .divided.bytes / 1048576 | round == 390"
'

test_expect_success 'the plan has the fewest nodes that fit, as full as they can be' '
    SITES="{mesh: (8 * \$n / \$r), runtime: 20}" runs even 1x2 1x4 1x8 &&
    plan --predict-size 100k --node-memory 256G --cores-per-node 64 even-* &&
    needs "\$l * (8 * \$n / \$r + 20)" &&
    holds json ".plan | .nodes == 5 and .ranks == 320 and .request_bytes <= 256 * pow(2; 30)" &&
    plan --predict-size 100k --predict-ranks 256 --ranks-per-host 64 even-* &&
    holds json ".plan.request_bytes > 256 * pow(2; 30)" &&
    plan --predict-size 100k --predict-ranks 512 --node-memory 128G --cores-per-node 64 even-* &&
    holds json ".plan | .ranks == 512 and .nodes == 9 and .ranks_per_node == 57" &&
    plan --predict-size 100k --predict-ranks 512 --ranks-per-host 64 even-* &&
    holds json ".plan.request_bytes > 128 * pow(2; 30)"
'

test_expect_success 'a replicated table leaves cores empty, and at last fits no node' '
    plan --predict-size 20k --node-memory 64G --cores-per-node 64 app-* && needs "$usual_need" &&
    holds json ".plan.nodes as \$nodes | .plan.ranks_per_node < 16 and (.other_plans | length > 0 and
        all(.request_bytes <= 64 * pow(2; 30) and .nodes * 1.1 >= \$nodes))" &&
    plan --predict-size 20k --node-memory 64G --ranks-per-host 64 app-* &&
    holds json ".status == \"nothing_fits\" and .plan == null" &&
    plan --predict-size 1M --node-memory 64G --cores-per-node 64 app-* &&
    holds json ".status == \"nothing_fits\" and .plan == null and .advice == null and
        (.sites[0] | .frames[0].function == \"table\" and .scaling == \"replicated\")"
'

test_expect_success 'a small square, and a phase that is not yet the peak, are seen before they take over' '
    SITES="{mesh: (8 * \$n / \$r), pairs: (\$n * \$n / 40000 / \$r)}" runs square 1x2 1x4 &&
    plan --predict-size 1M square-* && needs "8 * \$n + \$n * \$n / 40000" &&
    site pairs ".power == 2 and .takes_over" && site mesh ".takes_over == false" &&
    SITES="{mesh: (\$n / \$r), setup1: (\$n * \$n / 400 / \$r), solve2: (4 * \$n / \$r)}" runs phase 1x2 1x4 &&
    plan --predict-size 800 phase-* && needs "5 * \$n" &&
    plan --predict-size 6400 phase-* && needs "\$n + \$n * \$n / 400" && site setup1 .takes_over
'

test_expect_success 'the range lets what the allocator keeps grow as the steepest site does' '
    SITES="{grid: (\$n / \$r), pairs: (\$n * \$n / 4000 / \$r), kept: (\$n / 40 / \$r)}" runs kept 1x2 1x3 1x4 &&
    plan --predict-size 1600 --predict-ranks 8 --ranks-per-host 8 kept-* &&
    holds json ".plan | (.need_bytes / 1048576 - 2280 | fabs) < 20 and .high_bytes / 1048576 > 2280 + 120 + 50"
'

test_expect_success 'a reading that caught a site in only some ranks does not hide its law' '
    SITES="{mesh: (\$n / \$r), setup1: (\$n * \$n / 800 / \$r), solve2: (4 * \$n / \$r)}" run_of phase 200 1 4 &&
    plan --predict-size 6400 phase-* && needs "\$n + \$n * \$n / 400"
'

test_expect_success 'what a host or one rank holds once is not divided among the nodes' '
    SITES="{mesh: (\$n / \$r), root: (2 * \$n), window: (3 * \$n / \$l)}" &&
    runs once 1x2 1x4 && plan --predict-size 1600 --predict-ranks 64 once-* &&
    site root ".held_once" && holds json ".status == \"uncertain\" or .plan.high_bytes > 8100 * 1048576" &&
    add_next_runs once && plan --predict-size 1600 --predict-ranks 64 once-* &&
    needs "\$l * \$n / \$r + 5 * \$n" && site window ".held_once"
'

test_expect_success 'a library is not taken to grow with the size' '
    SITES="{mesh: (8 * \$n / \$r), \"libz.so\": (\$n / 100 / \$l)}" runs code 1x2 1x4 &&
    sed -i "s/\"heap\",\"frames\":\[\[1\]\]/\"file\",\"frames\":[[1]]/" code-* &&
    plan --predict-size 400k code-* && site libz.so ".kind == \"file\" and .bytes_per_rank < 2 * 1048576"
'

test_expect_success 'the top of the range is for spikes that meet' '
    SITES="{mesh: (\$n / \$r)}" SPIKE=20 STACKS=false runs spiky 1x2 1x4 &&
    plan --predict-size 400 spiky-* &&
    holds json ".plan | .low_bytes <= 420 * 1048576 and .high_bytes >= 480 * 1048576"
'

test_expect_success 'the range widens with distance, and the largest run tests the law' '
    for size in 400 1600 25600; do
        plan --predict-size $size even-* && jq ".plan | .high_bytes / .need_bytes" json || return
    done >widths && jq -s . widths >list && holds list ".[0] < 1.02 and .[1] > 1.025 and .[2] > 1.08" &&
    holds json ".prediction.check_percent | fabs < 0.1" &&
    SITES="{mesh: (8 * \$n / \$r * 1.4), runtime: 20}" run_of jump 400 1 8 &&
    plan --predict-size 1600 even-[12]00-* even-400-1x[24] jump-* &&
    holds json ".plan == null and (.next_runs | length) > 0"
'

test_expect_success 'where the runs cannot tell there is no plan, until those that it asks for are made' '
    SITES=$usual && run_of few 400 1 4 &&
    plan --predict-size 1600 few-* && holds json ".status == \"too_few_sizes\" and .plan == null" &&
    holds json ".next_runs[0].command ==
        \"memprofile run --stacks --size 200 -o run-200-1x4.jsonl -- mpirun -n 4 ./app -n 200\"" &&
    add_next_runs few && plan --predict-size 1600 few-* && needs "$usual_need" &&
    site mesh ".scaling == \"unclear\"" &&
    plan --predict-size 1600 --predict-ranks 64 few-* &&
    holds json ".status == \"too_few_shapes\" and .plan == null" &&
    add_next_runs few && plan --predict-size 1600 --predict-ranks 64 few-* && needs "$usual_need" &&
    for each in 1 2 4; do SITES="{mesh: (\$n / \$r)}" STACKS=false run_of weak ${each}00 1 $each || return; done &&
    plan --predict-size 6400 --predict-ranks 4 weak-* && holds json ".status == \"uncertain\" and .plan == null"
'

test_expect_success 'the text leads with the plan, and says which lines more ranks will not shrink' '
    plan --predict-size 6400 --predict-ranks 256 --ranks-per-host 32 app-* &&
    contains prose "^For size 6400, ask for 8 nodes with 32 ranks on each, and --mem=[0-9]+G\\. \
#SBATCH $(jq -r .plan.sbatch json) " &&
    contains prose "table \\(app.c:[0-9]+\\) is 640.0 MiB on every rank; in a shared window it would free 19.38 GiB" &&
    contains prose "peers [^ ]+ is 63.8 MiB on every rank, and grows with the number of ranks" &&
    contains table "^ *200.0 MiB +6.25 GiB +distributed +size +mesh " && lacks prose "(mesh|runtime) [^ ]+ is " &&
    plan --predict-size 20k --node-memory 64G --cores-per-node 64 app-* &&
    contains table "^ +[0-9]+ .* $(jq -r ".other_plans[0].sbatch" json)$" &&
    plan --predict-size 1M --node-memory 64G --cores-per-node 64 app-* && lacks table SBATCH &&
    contains prose "^No plan for size 1000000: it fits on no number of nodes of 64.00 GiB\\. .* table [^ ]+ is 97.66 GiB on every rank" &&
    plan --predict-size 1M square-* && contains prose "pairs [^ ]+ grows as the square of the size" &&
    plan --predict-size 1600 --predict-ranks 64 once-* && contains prose "root [^ ]+ is 3.1[23] GiB in one rank" &&
    plan --predict-ranks 64 app-* && contains prose "^For size 400, ask for 8 nodes.* footprint of each" &&
    plan strong-* && contains prose "^The ranks divide the problem.* \\+390.0 MiB divided among the ranks"
'

test_expect_success 'the page and Markdown carry it all, and a command can be pasted from each' '
    formats_agree scale --predict-size 20k --node-memory 64G --cores-per-node 64 app-* &&
    formats_agree scale --predict-ranks 64 app-* &&
    sed "s/app -n 400/& a:b_c \\\\u001b<b>$(printf " word%.0s" {1..20})/" few-400-1x4 >odd &&
    formats_agree scale --predict-size 1600 odd &&
    command="memprofile run --stacks --size 200 .* ./app -n 200 a:b_c .x1[bB]<b>( word){20}$" &&
    contains as.table "^    $command" && contains as.markdown "^$command" && lacks as.html "<b>"
'

test_expect_success 'a node that cannot be is refused' '
    refuses "give a unit" memprofile scale --node-memory 256 app-* &&
    refuses "--node-memory" memprofile scale --node-memory lots app-* &&
    refuses "cores-per-node" memprofile scale --cores-per-node 0 app-* &&
    refuses "more than --cores-per-node" memprofile scale --cores-per-node 4 --ranks-per-host 8 app-* &&
    refuses "must cover all" memprofile scale --node-memory 1G --metric gpu app-*
'

# laws_run NAME SIZE RANKS
laws_run() {
    runs_to 0 memprofile run --stacks --format none --size "$2" -o "$1-$2-$3" -- \
        mpirun --host "n1:$3" -n "$3" "$PWD/laws" "$2"
}

openmpi_case 4 'a real program gives each site its law, and the need within 5%' '
    OMPI_CC=${CC:-cc} mpicc -g -O0 -o laws "$TEST_SOURCE/programs/laws.c" \
        -I"$TEST_PREFIX/include" -L"$TEST_LIBDIR" -Wl,-rpath,"$TEST_LIBDIR" -lmemprofile &&
    for run in "24 2" "32 3" "48 2" "24 4" "48 4" "48 3"; do laws_run small $run || return; done &&
    laws_run large 192 8 && report large-192-8 &&
    plan --predict-size 192 --predict-ranks 8 --ranks-per-host 8 small-* &&
    site make_mesh ".scaling == \"distributed\" and .power == 1" &&
    site read_table ".scaling == \"replicated\" and .power == 1" &&
    site open_peers ".scaling == \"per_peer\"" && site factor ".power == 2" &&
    needs "$(jq ".advice.used_bytes / 1048576" report.json)"
'

test_done
