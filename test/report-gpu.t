#!/bin/bash
test_description='GPU memory in report, top, compare and scale, from records made by hand'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

# Each rank has 1 GiB of PSS. On n1, ranks 0 and 1 share GPU 0, with peaks of 10 and 6 GiB at
# different times, and GPU 1 is empty. On n2, rank 2 holds 2 GiB and rank 3 grows from 2 to 6.5.
# The driver keeps 0.5 GiB of each device's 40.
cp "$TEST_SOURCE/records/v1-gpu.jsonl" job
cp "$TEST_SOURCE/records/v1-marks.jsonl" no-gpu
GIB='def GiB: . * 1073741824;'

# variant NAME FILTER: the job, changed entry by entry, with its report as NAME.txt and NAME.json.
variant() {
    jq -c "$GIB $2" job >"$1" && memprofile report --all "$1" >"$1.txt" &&
        memprofile report --format json "$1" >"$1.json"
}

test_expect_success 'JSON has each rank and device, in snapshots and at the peak, apart from PSS' '
    variant same . &&
    holds same.json "$GIB [.peak.ranks[].gpu_bytes] == ([10, 6, 2, 6.5] | map(GiB)) and
        [.snapshots[1].nodes[].ranks[].gpu_bytes] == ([10, 2, 2, 4] | map(GiB)) and
        .snapshots[1].gpu.job_bytes == (18 | GiB) and .peak.job_pss_bytes == (4 | GiB) and
        (.peak.gpu | .job_bytes == (18.5 | GiB) and .time_s == 11 and (.is_lower_bound | not)) and
        [.peak.gpu.devices[].free_bytes] == ([27.5, 39.5, 37.5, 33] | map(GiB)) and
        (.peak.nodes[0].gpus[0] | [.id, .name, .memory_bytes, .job_bytes] ==
            [\"0\", \"NVIDIA A100-SXM4-40GB\", (40, 12 | GiB)])"
'

test_expect_success 'the report gives the peak, growth, headroom, crowding and marks, in every format' '
    contains same.txt "^GPU peak +18.50 GiB at 11.0 s" &&
    contains same.txt "^GPU growing +rank 3 on n2, by 256.0 MiB a second" &&
    contains same.txt "^GPU headroom +27.50 GiB of 40.00 GiB on GPU 0 of n1$" &&
    contains same.txt "^GPU crowded +2 ranks share GPU 0 of n1, while 1 other is empty$" &&
    contains same.txt "^solve .* 18.00 GiB$" &&
    variant unmarked "select(.type != \"round\" and .type != \"reading\")" &&
    formats_agree report --ranks unmarked && contains as.table "^n1 +0 .* 10.00 GiB$" &&
    contains as.html "GPU memory: all ranks together"
'

test_expect_success 'CSV gives GPU memory rows and columns of its own' '
    memprofile report --format csv job >out &&
    contains out ",step_label,gpu_bytes,gpu_id,gpu_memory_bytes,gpu_used_bytes$" &&
    contains out "^11.000,job_gpu,,,,,,.*,timeline,.*,19864223744,,,$" &&
    contains out "^8.000,rank_gpu,n1,7,0,100,,.*,timeline,.*,10737418240,,,$" &&
    contains out "^9.000,gpu,n1,.*,solve,.*,12884901888,0,42949672960,13421772800$" &&
    awk -F, "NF != 25" out >uneven && has_lines uneven 0
'

test_expect_success 'without a GPU there is only null and an empty list' '
    { memprofile report --ranks no-gpu && memprofile report --format csv no-gpu &&
        memprofile top --once no-gpu && memprofile compare --format json no-gpu no-gpu; } >out &&
    grep -v no-gpu out >rest && lacks rest "GPU|gpu" && memprofile report --format json no-gpu >out &&
    holds out "[.peak.ranks[], .snapshots[].nodes[].ranks[] | has(\"gpu_bytes\") and .gpu_bytes == null] +
        [.peak.nodes[], .snapshots[].nodes[] | .gpus == []] | all"
'

test_expect_success 'a job that leaves its GPUs alone gets one line, and 0 for each rank' '
    variant idle "del(.series) | (.gpu // empty) |= (.shares = [] | .devices[].job_bytes = 0)" &&
    grep GPU idle.txt >out && has_lines out 1 && contains out "no rank was seen to use a GPU" &&
    holds idle.json "[.peak.ranks[].gpu_bytes] == [0, 0, 0, 0]"
'

test_expect_success 'a long id is cut, so that the lines fit a terminal' '
    variant uuid "(.gpu.devices[]?.id, .gpu.shares[]?[2]) |= \"GPU-\(.)a2b3c4d-0000-1111-2222-333344445555\"" &&
    contains uuid.txt "^GPU crowded +2 ranks share GPU-0a2b3c4d[.]{3} of n1, while 1 other is empty$" &&
    grep -v "|" uuid.txt >out && lacks out ".{81}"
'

test_expect_success 'a context of every rank on one GPU is named, and real use of two is not' '
    shares() {
        echo "if .node == 1 and .gpu.shares then .gpu.shares = [[\"7\", 0, \"0\", (10 | GiB)],
            [\"7\", 1, \"0\", ($1 | GiB)], [\"7\", 1, \"1\", (6 | GiB)]] else . end"
    } &&
    variant stray "$(shares 0.5)" &&
    contains <(tr -s " \n" " " <stray.txt) "GPU contexts every rank has one on GPU 0 of n1, which costs 512.0 MiB for the 1 that" &&
    holds stray.json "$GIB [.peak.gpu.devices[].stray_context_bytes] == [(0.5 | GiB), 0, 0, 0]" &&
    variant both "$(shares 4)" && lacks both.txt contexts && lacks same.txt contexts
'

test_expect_success 'a GPU that somebody else uses is not empty' '
    variant busy "(.gpu.devices[1].used_bytes // empty) = (30 | GiB)" && lacks busy.txt crowded
'

test_expect_success 'a driver that fails leaves all unknown, and its reason is said once' '
    variant failed "del(.series) | (.gpu // empty) = {problem: \"no permission\"}" &&
    grep "no permission" failed.txt >out && has_lines out 1 && contains out "2 hosts \(n1, n2\)" &&
    contains failed.txt "^GPU peak +unknown$" &&
    holds failed.json "[.peak.ranks[], .snapshots[].nodes[].ranks[] | .gpu_bytes] | unique == [null]"
'

test_expect_success 'one that stops answering leaves lower bounds' '
    variant hung "if .type == \"update\" and .node == 1 then .gpu.problem = \"no answer\" |
        .series[].points += [[15000, null, null, null, \"measured\"]] else . end" &&
    contains hung.txt "^GPU peak +at least 18.50 GiB" && contains hung.txt "n1: no answer" &&
    holds hung.json "[.peak.ranks[].gpu_is_lower_bound] == [true, true, false, false]"
'

test_expect_success 'two nodes of one host share its devices, and their peaks are not added' '
    variant merged "(select(.type == \"node\").host) = \"n1\"" &&
    holds merged.json "$GIB [.snapshots[1].gpu.devices[] | [.job_bytes, .memory_bytes]] ==
            [[14, 40 | GiB], [4, 40 | GiB]] and
        [.peak.gpu.devices[] | [.job_bytes, .is_lower_bound]] ==
            [[(12 | GiB), true], [(6.5 | GiB), false]]" && lacks merged.txt crowded
'

test_expect_success 'a later reading at a mark amends only the shares of its ranks' '
    later() {
        echo "., (select(.type == \"reading\" and .node == 1 and .round == 0) | .ranks |= .[1:] | $1)"
    } &&
    variant later "$(later ".gpu.shares = [[\"7\", 0, \"0\", 1], [\"7\", 1, \"0\", (3 | GiB)],
        [\"7\", 1, \"1\", (1 | GiB)]]")" &&
    holds later.json "$GIB .snapshots[0].nodes[0] | [.ranks[].gpu_bytes, .gpus[].job_bytes] ==
        [2, 4, 5, 1 | GiB]" &&
    variant later "$(later ".gpu = {problem: \"no answer\"}")" &&
    holds later.json "$GIB .snapshots[0].nodes[0] | [.ranks[].gpu_bytes, .gpus[0].job_bytes] ==
        [(2 | GiB), null, null]"
'

test_expect_success 'a limit on GPU memory is named as one' '
    variant limit "if .type == \"end\" then {type: \"incident\", kind: \"rank_limit\", node: 1, time_ms: 8000,
        step: \"7\", rank: 0, limit_bytes: (8 | GiB), gpu_bytes: (10 | GiB)}, .outcome = \"limit\" else . end" &&
    tr -s " \n" " " <limit.txt >out &&
    contains out "GPU limit of 8.00 GiB was passed at 8.0 s: rank 0 on n1 held 10.00 GiB of GPU memory, 2.00 GiB \(25.0%\) over" &&
    holds limit.json "$GIB .incidents[0].gpu_bytes == (10 | GiB)"
'

test_expect_success 'many devices make a short table, and their texts stay text' '
    variant many "(.gpu.devices // empty) += [range(2; 100) |
        {id: tostring, name: \"\\u001b[2J<blink>\", problem: \"\\u001b[2J<blink>\", memory_bytes: 9, used_bytes: 1}]" &&
    grep -E "^n[12] +[0-9]+ " many.txt >out && has_lines out 8 && contains many.txt "8 of 200 GPUs" &&
    lacks many.txt "$(printf "\033")" && memprofile report --format html many >out && lacks out "<blink>"
'

test_expect_success 'a device without an id, or listed twice, is damage' '
    for case in "has no id:.[0].id = null" "twice:. + ." "more than 1024:[range(1025) | {id: tostring}]"; do
        jq -c "(select(.type == \"update\" and .node == 1).gpu.devices) |= (${case#*:})" job >bad &&
            { memprofile report bad >out 2>&1; contains out "${case%%:*}"; } || return
    done
'

test_expect_success 'top has GPU memory now and at its peak, from timelines or from snapshots' '
    jq -c "select(.type != \"end\") | (.final // empty) = false | del(.tracks[]?.ended_ms)" job >open &&
    memprofile top --once open >out && contains out "; GPU 18.50 GiB$" &&
    contains out "^n1 .* 10.00 GiB +12.00 GiB" && contains out "^3 +n2 .* 6.50 GiB +6.50 GiB" &&
    jq -c "select(.type != \"update\") | (.sampling.watch // empty) = false" job >sparse &&
    memprofile top --once sparse >out && contains out "^0 +n1 .* 10.00 GiB +10.00 GiB"
'

test_expect_success 'compare shows GPU memory, and gates it when asked' '
    variant more "(.series[]?.points[][1], .gpu.shares[]?[3]) *= 2" &&
    memprofile compare job more >out && tr -s " \n" " " <out >line &&
    contains line "GPU total at the peak went from 18.50 GiB to 37.00 GiB" &&
    memprofile compare --fail-above 5% job more >out &&
    contains out "^GPU total +18.50 GiB +37.00 GiB +[+]18.50 GiB +[+]100.0%" &&
    test_expect_code 1 memprofile compare --fail-above 5% --gate gpu_rank --format json job more >out &&
    holds out "$GIB .points[0].figures.gpu_rank | .change_bytes == (10 | GiB) and .gate == \"failed\"" &&
    test_expect_code 3 memprofile compare --fail-above 5% --gate gpu job failed >out
'

test_expect_success 'scale fits the mean rank, and skips runs in which that is unknown' '
    memprofile scale --metric gpu --format json job no-gpu hung >out &&
    holds out "$GIB .metric == \"gpu\" and [.runs[].rank_gpu_bytes] == [6.125 | GiB] and
        .fits.daemon == null and [.skipped[].record] == [\"no-gpu\", \"hung\"]"
'

test_done
