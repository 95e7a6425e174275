#!/bin/bash
test_description="the sample records give every JSON field, CSV cell and legacy line that each release gave"
. "$(dirname "$0")/lib/test.sh"

# records/VERSION holds what a release printed, with JSON made compact; never change it. To add a
# case, add its line below and run this file with RELEASE set to that release's memprofile, which
# writes the files that are missing.
expected=$TEST_SOURCE/records/0.1.0
cp "$TEST_SOURCE"/records/*.jsonl .

# What no healthy run gives, made from the samples.
jq -c 'if .type == "update" and .node == 2 then .final = false else . end' v1-marks.jsonl >cut-off.jsonl
jq -c '(.tracks[]? | select(.kind == "rank" and .rank == 1)) |=
    (.problem = "not ours" | .points[][1] = null | .statistics.pss[] = null)' v1-marks.jsonl >unread.jsonl
jq -c '(.tracks[]? | select(.kind == "rank" and .rank == 1 and .ended_ms != null)) |=
    (.problem = "not ours" | .points += [[.ended_ms, null, 4096, 4096, "measured"]])' \
    v1-marks.jsonl >unread-late.jsonl
jq -c '(select(.type == "reading" and .node == 1) | .daemon, .ranks[0]) |=
    (.[4] = "unreadable" | .[7] = "not ours")' v1-timers.jsonl >unread-timers.jsonl
jq -c '(select(.type == "end") | {type: "gap", time_ms: 600, host: "n3", cause: "lost"}), .' \
    v1-marks.jsonl >lost.jsonl
jq -c '(select(.type == "end") | {type: "gap", time_ms: 0, ranks: "all", cause: "no agent"}),
    select(.type | . == "run" or . == "end"), select((.node // .id) == 0 and .type != "reading")' \
    v1-steps.jsonl >script.jsonl

# The results that were wrong, each as a filter that puts the release's JSON right.
declare -A corrections=(
    ["a profile with a host that was cut off is not complete"]='.complete = false'
    ["a watched run with a rank that could not be read is not complete"]='.complete = false'
    ["the peak of a rank that became unreadable is a lower bound"]='
        .complete = false | .peak.ranks[1].is_lower_bound = true'
    ["no request is given when a host is missing"]='.advice = null'
    ["one launch of a batch job gives no request for the job"]='
        .programs[1] |= (.flag = null | .request_bytes = null)'
    ["a script whose ranks never reported is not the job"]='
        .advice = null | .peak.job_pss_bytes = null'
    ["our own memory is not the application's"]='
        def ours: .frames[0].module // .frames[0].function // "" | test("^(\\[|lib)memprofile");
        (.. | objects | select(has("sites"))) |= (
            (.sites[] | select(ours)).owner = "memprofile" |
            (select(has("application_bytes")) | .application_bytes) -=
                ([.sites[] | select(ours).resident_bytes] | add))'
)

# has_fields OLD NEW: NEW has each of OLD's values at the same path, and no longer array.
has_fields() {
    jq -nr --slurpfile old "$1" --slurpfile new "$2" '
        def changes($path; $a; $b):
            if ($a | type) != ($b | type) or ($a | type) == "array" and ($a | length) != ($b | length)
            then "\($path) was \($a), and is \($b)"
            elif $a | type | . == "object" or . == "array" then ($a | keys[]) as $key |
                if $b | has($key) then changes("\($path)/\($key)"; $a[$key]; $b[$key])
                else "\($path)/\($key) is gone" end
            else select($a != $b) | "\($path) was \($a), and is \($b)" end;
        changes(""; $old[0] // error("nothing is expected"); $new[0])' >changes && has_lines changes 0
}

# has_cells OLD NEW: the same rows, which may have more cells at their end.
has_cells() {
    has_lines "$2" "$(wc -l <"$1")" &&
        awk 'NR == FNR { old[FNR] = $0 ","; next } index($0 ",", old[FNR]) != 1' "$1" "$2" >changes &&
        has_lines changes 0
}

# has_legacy_lines OLD NEW: the same lines, and those that scripts parse in the same order.
has_legacy_lines() {
    local parsed=$'^(Mark: |Memory profile |\t)'
    diff -u <(sort "$1") <(sort "$2") && diff -u <(grep -E "$parsed" "$1") <(grep -E "$parsed" "$2")
}

# gives FILE ARGUMENTS...: memprofile prints what the release did, after CORRECTION, and ends with
# STATUS. KEEP is a filter that leaves out what another case has. ORDER is one for both sides, which
# sorts what may come in any order.
gives() {
    local old=$expected/$1 new=$1
    shift
    if [[ -n ${RELEASE-} && ! -e $old ]]; then
        "$RELEASE" "$@" | if [[ $old == *.json ]]; then jq -c "${KEEP:-.}"; else cat; fi >"$old"
    fi
    test -s "$old" && test_expect_code "${STATUS:-0}" memprofile "$@" >"$new" || return
    case $old in
    *.json)
        jq "${corrections[${CORRECTION:-none}]:-.} | ${ORDER:-.}" "$old" >corrected.json &&
            jq "${ORDER:-.}" "$new" >ordered.json && has_fields corrected.json ordered.json
        ;;
    *.csv) has_cells "$old" "$new" ;;
    *) has_legacy_lines "$old" "$new" ;;
    esac
}

for name in v1-snapshot v1-marks v1-limit v1-steps v1-timers unread-timers; do
    for format in json csv legacy; do
        test_expect_success "$name as $format" "gives $name.$format report --format $format $name.jsonl"
    done
done

test_expect_success 'a host that was cut off, as legacy' '
    gives cut-off.legacy report --format legacy cut-off.jsonl
'

test_expect_success 'a comparison of peaks, marks and steps' '
    gives compare-watched.json compare --format json v1-marks.jsonl v1-steps.jsonl
'

test_expect_success 'a comparison of timers' '
    gives compare-timers.json compare --format json v1-timer.jsonl v1-timers.jsonl
'

test_expect_success 'a comparison of a snapshot with a peak, and their mappings' '
    gives compare-kinds.json compare --format json v1-snapshot.jsonl v1-steps.jsonl
'

test_expect_success 'a gate on a record that is incomplete' '
    STATUS=1 gives compare-gate.json compare --format json --fail-above 5% v1-marks.jsonl v1-limit.jsonl
'

test_expect_success 'a scaling study, with records that it must skip' '
    gives scale.json scale --format json --predict-ranks 64 v1-{timer,timers,snapshot,marks,steps,limit}.jsonl
'

# corrected NAME KEEP FILE ARGUMENTS...
corrected() {
    test_expect_success "corrected: $1" "CORRECTION=${1@Q} KEEP=${2@Q} gives ${*:3}"
}

corrected 'a profile with a host that was cut off is not complete' \
    'del(.snapshots)' cut-off.json report --format json cut-off.jsonl
corrected 'a watched run with a rank that could not be read is not complete' \
    'del(.snapshots)' unread.json report --format json unread.jsonl
corrected 'the peak of a rank that became unreadable is a lower bound' \
    'del(.snapshots)' unread-late.json report --format json unread-late.jsonl
corrected 'no request is given when a host is missing' \
    'del(.snapshots)' lost.json report --format json lost.jsonl
corrected 'a script whose ranks never reported is not the job' \
    '{complete, gaps, advice, peak: .peak | {job_pss_bytes, ranks}}' \
    script.json report --format json script.jsonl

test_expect_success 'the checks notice a changed value, a lost field and a changed cell' '
    old=$expected/v1-marks && jq ".peak.ranks[1].pss_bytes += 1" "$old.json" >changed.json &&
    ! has_fields "$old.json" changed.json && contains changes "^/peak/ranks/1/pss_bytes was" &&
    jq "del(.reserved)" "$old.json" >changed.json &&
    ! has_fields "$old.json" changed.json && contains changes "^/reserved is gone" &&
    sed "3s/\$/1/" "$old.csv" >changed.csv && ! has_cells "$old.csv" changed.csv
'

test_expect_success 'steps that were recorded without a command are labelled in the order of their start' '
    holds v1-steps.json "[.peak.ranks[] | [.step, .step_label]] | unique ==
        [[\"command\", \"the script\"], [\"mpiexec.0\", \"step 1\"], [\"mpiexec.1\", \"step 2\"]]" &&
    contains v1-steps.csv ",rank,n1,mpiexec.1,0,.*,\"step 2\"$"
'

expected=$TEST_SOURCE/records/0.2.0
CORRECTION="our own memory is not the application's"
for name in v1-slurm v1-attached v1-gpu v1-stacks; do
    for format in json csv legacy; do
        test_expect_success "0.2.0: $name as $format" "gives $name.$format report --format $format $name.jsonl"
    done
done

test_expect_success '0.2.0: a comparison of sites' '
    ORDER=".points[].sites |= sort_by(.change_bytes, .new_bytes, .kind, [.frames[] | .module, .function, .line])" \
        gives compare-sites.json compare --format json v1-stacks.jsonl v1-slurm.jsonl
'

corrected 'one launch of a batch job gives no request for the job' . \
    runs.json report --format json v1-slurm.jsonl v1-attached.jsonl v1-gpu.jsonl

test_done
