#!/bin/bash
# needs: launcher
test_description='memprofile scale: laws that are known, in hand-made records and in real jobs'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/formats.sh"

# run_of HOSTS PER_HOST [FILTER]: print a record, passed through the filter. In KiB:
#   daemon    4096 + 16 hosts + 2 ranks + 64 per host
#   launcher  20480 + 128 hosts + 8 ranks
#   rank      10240 + 32768 / per host + 1 rank
# NOISE is the most KiB that are added or taken, seeded by the shape. WATCH=true makes these peaks.
run_of() {
    jq -nc --argjson hosts "$1" --argjson each "$2" --argjson noise "${NOISE:-0}" \
        --argjson watch "${WATCH:-false}" '
        ($hosts * $each) as $ranks |
        def noise($salt): reduce range(4) as $i ($hosts * 131 + $each * 17 + $salt;
            (. * . + 12345) % 65521) | (. / 32760 - 1) * $noise;
        def bytes($salt): (. + noise($salt)) * 1024 | round;
        def daemon($id): if $id == 0 then 20480 + 128 * $hosts + 8 * $ranks | bytes(1)
            else 4096 + 16 * $hosts + 2 * $ranks + 64 * $each | bytes(2) end;
        (10240 + 32768 / $each + $ranks | bytes(3)) as $rank |
        def ranks($id): if $id == 0 then empty else range($each) + ($id - 1) * $each end;
        def usage($step; $number; $pss): [$step, $number, 100, 1, "read", [$pss], null, null, []];
        def track($kind; $pss): {kind: $kind, statistics: {samples: 2, pss: [$pss, 4096, null]},
            points: [[0, 4096, 4096, null, "measured"], [900, $pss, $pss, null, "measured"]]};
        {type: "run", format_version: 1, launcher: "mpirun", started_unix_s: 1000,
            sampling: {watch: $watch}},
        if $watch then empty else {type: "round", index: 0, time_ms: 5000} end,
        (range($hosts + 1) as $id |
            {type: "node", id: $id, host: "n\($id)", daemon_pid: 30, memory_bytes: 274877906944,
                daemon_name: (if $id == 0 then "mpirun" else "prted" end)},
            if $watch then {type: "update", node: $id, time_ms: 5000, final: true,
                tracks: [track("daemon"; daemon($id)), track("node"; [ranks($id)] | length * $rank),
                    (ranks($id) as $n | track("rank"; $rank) + {step: "job", rank: $n})]}
            else {type: "reading", node: $id, round: 0, daemon: usage(null; null; daemon($id)),
                ranks: [usage("job"; ranks($id); $rank)]} end),
        {type: "end", outcome: "finished", exit_status: 0, time_ms: 5100} | '"${3:-.}"
}

# grid NAME [FILTER]: NAME-HOSTS-PER_HOST, in nine shapes.
grid() {
    for hosts in 1 4 16; do
        for each in 1 4 16; do
            run_of $hosts $each "${2-}" >"$1-$hosts-$each" || return
        done
    done
}

# scale ARGS...: make the files json, html and table, and prose, which is the table on one line.
scale() {
    for format in json html table; do
        memprofile scale --format $format -o $format "$@" 2>err || return
    done
    tr -s '\n ' ' ' <table >prose
}

the_law='(.fits | map_values(.terms | map_values(.bytes / 1024))) == {
    daemon: {fixed: 4096, per_host: 16, per_rank: 2, per_local_rank: 64},
    launcher: {fixed: 20480, per_host: 128, per_rank: 8, per_local_rank: 0},
    rank: {fixed: 10240, shared: 32768, per_host: 0, per_rank: 1, per_local_rank: 0}}'

test_expect_success 'an exact law comes back, from snapshots and from peaks' '
    grid exact && scale exact-* && holds json "$the_law" && holds json ".runs_to_add == []" &&
    contains table "^shared on a host +32.0 MiB" && lacks table Warning &&
    WATCH=true grid peak && scale peak-* && holds json "$the_law"
'

test_expect_success 'with noise, the intervals hold the law, and an extrapolation says how far' '
    NOISE=20 grid noisy && scale --predict-ranks 102400 --ranks-per-host 64 noisy-* &&
    holds json ".fits.launcher.terms.per_host | (.bytes - 131072 | fabs) < .margin_bytes and
        .margin_bytes < 8192" &&
    holds json "((4096 + 16 * 1600 + 2 * 102400 + 64 * 64) * 1024) as \$truth |
        .fits.daemon.prediction | .low_bytes < \$truth and \$truth < .high_bytes and
        .high_bytes < 1.3 * \$truth and .extrapolation and .hosts == 1600" &&
    contains prose "extrapolation, to 400 times the ranks and 100 times the hosts" &&
    contains prose "more ranks per host than any run had" && contains html "<svg" &&
    scale --predict-ranks 32 noisy-* && contains prose "within the sizes measured" &&
    lacks prose extrapolat
'

test_expect_success 'one number of ranks per host predicts for that number alone' '
    scale --predict-ranks 4000 exact-*-4 &&
    contains table "^per host .* mixed with per rank$" && contains table "^per rank .* cannot tell$" &&
    holds json ".fits.daemon | .terms.per_rank.bytes == null and
        .terms.per_host.mixed_with == [\"per_rank\"] and .prediction.bytes == 28352 * 1024" &&
    scale --predict-ranks 4000 --ranks-per-host 8 exact-*-4 &&
    holds json "[.fits[].prediction | .status == \"unsupported\" and .bytes == null] | all" &&
    contains prose "Mean rank No prediction: it depends on terms"
'

test_expect_success 'the runs that it asks for tell every term apart' '
    scale exact-4-16 && contains prose "Too few runs for an uncertainty" &&
    contains prose "add runs of 16 ranks on 4 hosts" &&
    jq -r ".runs_to_add[] | \"\(.hosts) \(.ranks_per_host)\"" json >shapes && has_lines shapes 4 &&
    while read -r hosts each; do run_of $hosts $each >added-$hosts-$each || return; done <shapes &&
    scale --predict-ranks 1000 exact-4-16 added-* && holds json "$the_law" &&
    holds json ".fits.rank | .terms.fixed.margin_bytes == null and .r_squared == null and
        .prediction.status == \"no_interval\" and .prediction.low_bytes == null"
'

test_expect_success 'a negative, vague or impossible prediction is withheld' '
    grid falling "if .node == 0 then .daemon[5][0] = 50000000 - \$ranks * 1000 else . end" &&
    scale --predict-ranks 100000 falling-* &&
    holds json ".fits.launcher.prediction | .status == \"negative\" and .bytes == null" &&
    NOISE=3000 grid wild && scale --predict-ranks 100000 wild-* && contains prose "poor fit" &&
    holds json ".fits.daemon.prediction | .status == \"uncertain\" and .bytes == null" &&
    scale --predict-ranks 2000000000 exact-* && contains prose "more than a host holds" &&
    holds json ".fits.rank.prediction | .status == \"too_large\" and .bytes == null"
'

test_expect_success 'incomplete records and copies are skipped, and mixed launchers named' '
    run_of 2 2 "select(.type != \"end\")" >cut && cp exact-1-1 copy &&
    run_of 2 2 "if .node == 1 then .ranks[0][4] = \"exited\" else . end" >ended &&
    run_of 2 4 "if .launcher then .launcher = \"<b>srun\" else . end" >other &&
    scale exact-* cut copy ended other && has_lines err 3 &&
    contains err "skipping cut: it is incomplete" && contains err "same run as exact-1-1" &&
    contains err "1 of its ranks had ended" && holds json "(.runs | length) == 10" &&
    contains prose "mix launchers: mpirun in exact-1-1, <b>srun in other" &&
    contains html "&(lt|#60);b[^<]*srun" && lacks html "<b>srun"
'

test_expect_success 'the answer comes first' '
    scale exact-* &&
    contains prose "^As the job grows, so do a node.s daemon, the launcher and the mean rank\\." &&
    contains table "^Launcher +\\+128.0 KiB per host, \\+8.0 KiB per rank$" &&
    contains html "<h2>As the job grows" &&
    grid flat "if .type == \"reading\" then .daemon[5][0] = 4096 | .ranks[][5][0] = 8192 else . end" &&
    scale flat-* && contains prose "^No growth with the job.s size" &&
    scale exact-4-16 && contains prose "^These runs are too few" &&
    scale --predict-ranks 1024 exact-* && contains prose "^By extrapolation to 1024 ranks, \
expect about 8.0 MiB in a node.s daemon, 36.0 MiB in the launcher and 13.0 MiB in the mean rank\\." &&
    scale --predict-ranks 32 exact-* && contains prose "^With 32 ranks, expect about " &&
    scale --predict-ranks 4000 --ranks-per-host 8 exact-*-4 &&
    contains prose "^These runs give no prediction for 4000 ranks\\."
'

test_expect_success 'the page and Markdown carry all that the terminal shows' '
    formats_agree scale exact-4-16 && formats_agree scale --predict-ranks 102400 noisy-* &&
    formats_agree scale --predict-ranks 100000 wild-* && formats_agree scale exact-*-4 cut other &&
    contains as.markdown "Skipped cut" && contains as.html "Skipped cut"
'

test_expect_success '--mark chooses the readings' '
    grid marked "if .type == \"round\" then . + {mark: \"setup\", occurrence: 1} else . end" &&
    scale --mark setup marked-* peak-1-1 && holds json "$the_law" &&
    contains err "peak-1-1: it has no mark .setup." &&
    test_expect_code 2 memprofile scale marked-1-1 2>err && contains err "with --mark"
'

test_expect_success '--metric anon fits the anonymous part, and names a record without it' '
    grid anon "if .type == \"reading\" then (.daemon, .ranks[])[5] |= [99e6 - \$hosts * 1e6 + .[0], .[0]]
        else . end" &&
    scale --predict-ranks 102400 anon-* && holds json ".fits.daemon.prediction.status == \"negative\"" &&
    scale --metric anon --predict-ranks 102400 anon-* exact-1-1 peak-1-1 && holds json "$the_law" &&
    holds json ".metric == \"anon\" and .fits.daemon.prediction.bytes == 312320 * 1024 and
        .runs[0].daemon_pss_anon_bytes == 4178 * 1024" &&
    contains prose "^By extrapolation.* in the mean rank, of anonymous memory alone" &&
    contains err "exact-1-1: it lacks the anonymous part" &&
    contains err "peak-1-1: its peaks lack the anonymous part" &&
    refuses "metric" memprofile scale --metric rss anon-1-1
'

test_expect_success 'bad input is refused, and no record is written over' '
    refuses "name the records" memprofile scale &&
    refuses "absent" memprofile scale exact-1-1 absent &&
    refuses "predict-ranks" memprofile scale --predict-ranks 0 exact-1-1 &&
    refuses "needs --predict-ranks" memprofile scale --ranks-per-host 2 exact-1-1 &&
    refuses "will not write over" memprofile scale -o exact-1-4 exact-* &&
    refuses "will not write over" memprofile scale -o copy - <copy &&
    test_cmp copy exact-1-1
'

# The last snapshot of the file record has COUNT ranks, which hold MIB together.
settled() {
    report record && holds report.json ".snapshots[-1] | [.nodes[].ranks[].pss_bytes] |
        length == $1 and add >= $2 * 1048576"
}

# real_run HOSTS PER_HOST: 16 MiB for each rank and 32 for each host.
real_run() {
    local ranks=$(($1 * $2))
    snapshot_runs memprofile run --format none -o record --at AT_TIME -- mpirun -n $ranks \
        -H "$(seq -s, -f "n%g:$2" "$1")" "$(command -v memprofile)" load 16 60 --shared 32 &&
        settled $ranks $((16 * ranks + 32 * $1)) && mv record "real-$1-$2"
}

openmpi_case 4 'real loads give their private and shared memory, and no growth' '
    for hosts in 1 2; do
        for each in 1 2 4; do real_run $hosts $each || return; done
    done &&
    scale real-* &&
    holds json ".fits.rank.terms | map_values(.bytes / 1048576) | .fixed > 14 and .fixed < 20 and
        .shared > 29 and .shared < 36 and (.per_rank | fabs) < 0.5" &&
    holds json ".fits.daemon.runs == 6 and .fits.launcher.runs == 6" &&
    scale --metric anon real-* && holds json "[.runs[] | .daemon_pss_anon_bytes > 0 and
        (.rank_pss_anon_bytes / 1048576 | . >= 16 and . < 24)] | length == 6 and all"
'

test_done
