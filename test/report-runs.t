#!/bin/bash
test_description='report and efficiency on a folder, or on several records'
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

# record FILE PROGRAM MIB [SETTINGS]: one rank, watched for 10 s on a host with 1000 MiB reserved.
# SETTINGS are members of a jq object, which replace those below.
record() {
    mkdir -p "$(dirname "$1")" && jq -nc --arg program "$2" --argjson mib "$3" "{${4-}} as \$set"'
        | {user: "ida", job: null, host: "n1", start: 0, ms: 10000, outcome: "finished", more: []} + $set
        | .ms as $ms | ($mib * 1048576) as $bytes
        | {points: [[0, $bytes, $bytes, null, "measured"]],
           statistics: {samples: 9, pss: [$bytes, null, null]}} as $track
        | {type: "run", format_version: 1, command: "srun \($program)", user,
           scheduler_job: (if .inside or .element then .job else null end), array_element: .element,
           started_unix_s: (1742000000 + .start), sampling: {watch: true, interval_ms: 100}},
          {type: "node", id: 0, host, reserved_bytes: (1000 * 1048576)},
          {type: "step", name: "s\(.start)", size: 1, scheduler_job: .job, command: $program},
          {type: "update", node: 0, time_ms: $ms, final: true,
           tracks: [$track + ({kind: "rank", step: "s\(.start)", rank: 0}, {kind: "node"})]},
          .more[], (select(.outcome) | {type: "end", outcome, time_ms: $ms})' >"$1"
}

# show ARGUMENTS...: the table goes to out, and on one line to prose; the JSON to out.json.
show() {
    memprofile report "$@" >out && tr -s ' \n' ' ' <out >prose &&
        memprofile report --format json "$@" >out.json 2>err
}

# jobs_are ARGUMENTS... -- JOB...: each is "ID RESERVED_MIB USED_MIB BOUND SECONDS".
jobs_are() {
    local arguments=()
    while [[ $1 != -- ]]; do arguments+=("$1") && shift; done
    printf '%s\n' "${@:2}" >expected &&
        memprofile efficiency --format json "${arguments[@]}" >out.json &&
        jq -r '.jobs[] | "\(.job) \(.reserved_bytes / 1048576) \(.used_bytes / 1048576) \(.used_is) \(.elapsed_s)"' \
            out.json >actual && test_cmp expected actual
}

test_expect_success 'a row for each run, outliers on both sides, and the request of the largest' '
    record runs/1.jsonl solver 100 && record runs/2.jsonl solver 101 && record runs/3.jsonl solver 20 &&
    record runs/10.jsonl solver 102 && record runs/deep/er/4.jsonl solver 500 && show runs &&
    contains out "^5 runs of solver: 5 seen whole, 2 outliers" &&
    contains out "^ +1 +10.0 s +500.0 MiB +600M +whole +runs/deep/er/4.jsonl" &&
    contains out "^solver +high +500.0 MiB +101.0 MiB +runs/deep/er/4.jsonl" &&
    contains prose "Request --mem=600M per node covers every run " &&
    holds out.json "[.runs[] | [(.record | ltrimstr(\"runs/\")), .outlier]] == [[\"1.jsonl\", null],
        [\"2.jsonl\", null], [\"3.jsonl\", \"low\"], [\"10.jsonl\", null], [\"deep/er/4.jsonl\", \"high\"]]" &&
    formats_agree report runs
'

test_expect_success 'a real run has the peak and request of its own report' '
    memprofile run -o real.jsonl -- memprofile load 30 0.5 2>err &&
    memprofile report --format json real.jsonl >own.json && show real.jsonl runs/3.jsonl &&
    holds out.json --slurpfile own own.json "\$own[0] as \$own | .all.flag == \$own.advice.flag and
        (.runs[0] | .peak_bytes == \$own.peak.job_pss_bytes and .request_bytes == \$own.advice.request_bytes)"
'

test_expect_success 'each program of each user has its own request and its own outliers' '
    record other/a.jsonl mesher 900 && record other/b.jsonl solver 5 "user: \"max\"" && show runs other &&
    contains out "^7 runs of 2 programs: 7 seen whole, 2 outliers" &&
    contains out "^solver +ida +5 +5 +101.0 MiB +500.0 MiB +600M" && contains prose "--mem=1100M per node" &&
    holds out.json "[.programs[].flag] == [\"--mem=1100M\", \"--mem=600M\", \"--mem=10M\"]" &&
    formats_agree report runs other
'

test_expect_success 'a run that was not seen whole is named, and no request claims to cover it' '
    record odd/killed.jsonl solver 700 "outcome: \"limit\"" &&
    record odd/unseen.jsonl solver 50 "more: [{type: \"gap\", time_ms: 0, host: \"n2\", cause: \"x\"}]" &&
    record odd/unmeasured.jsonl solver 1 "ms: 5" && record odd/unfinished.jsonl solver 50 "outcome: null" &&
    record odd/damaged.jsonl solver 50 "more: [7]" && cp "$TEST_SOURCE/records/v1-timer.jsonl" odd/snapshot.jsonl &&
    for state in killed unseen unmeasured unfinished damaged snapshot; do
        show runs odd/$state.jsonl && lacks out "--mem" && contains prose "none is known to cover every run: 1 of 6" &&
        contains prose "(No request|May need more) 1 run [^:]*: odd/$state.jsonl" &&
        holds out.json ".runs[5].state == \"$state\" and .all.request_bytes == null and .all.flag == null" || return
    done &&
    show runs odd && contains prose "what was seen takes 840M per node" &&
    holds out.json "[.runs[5:][] | select(.request_bytes == null).state] == [\"killed\", \"unmeasured\", \"unseen\"]" &&
    holds out.json "[.runs[] | select(.outlier == \"low\").record] == [\"runs/3.jsonl\"]" &&
    memprofile report --format csv runs odd other >out.csv &&
    contains out.csv "^runs/1.jsonl,ida,,solver,.*,whole,104857600,104857600,125829120,,,.srun solver" &&
    contains out.csv "^other/a.jsonl,.*,1153433600,,1153433600,"
'

test_expect_success 'a job that is running has no request' '
    mkdir live && mkfifo gate && { memprofile run -o live/a.jsonl -- cat gate 2>run.err & } &&
    test_when_finished "echo >gate; wait $!" &&
    eventually grep -q "\"step\"" live/a.jsonl && show runs live &&
    contains prose "No request 1 run still running: live/a.jsonl" && lacks out "--mem"
'

test_expect_success 'what cannot be read is counted and named, and the rest is shown' '
    cp -r runs mess && : >mess/empty.jsonl && echo "{\"a\": 1}" >mess/foreign.jsonl && mkfifo mess/pipe.jsonl &&
    ln -s ../other/a.jsonl mess/link.jsonl && ln -s ../other mess/linked && cp other/a.jsonl mess/a.txt &&
    mkdir mess/closed && cp other/a.jsonl mess/closed.jsonl && chmod 0 mess/closed* &&
    test_when_finished "chmod 700 mess/closed" &&
    record "mess/$(printf "d/%.0s" {1..32})last.jsonl" solver 101 &&
    record "mess/$(printf "d/%.0s" {1..33})lost.jsonl" solver 900 &&
    plain=$(((EUID)) || echo setpriv --bounding-set=-all) &&
    $plain memprofile report --format json mess >out.json 2>err && contains err "7 files or folders could not be read" &&
    holds out.json "(.runs | length) == 6 and .other_files == 2 and [.unreadable[] | split(\": \")[1][:10]] ==
        [\"Permission\", \"Permission\", \"deeper tha\", \"the file i\", \"not a memp\", \"a symlink,\", \"not a regu\"]" &&
    $plain memprofile report mess >out && contains out "7 more could not be read" &&
    contains out "^Not read +and 2 more" && contains out "covers every run that was read" &&
    $plain memprofile efficiency mess >out && contains out "could not be read: 7"
'

test_expect_success 'a long list is cut to the runs that need most, but not in CSV' '
    mkdir long && for i in {1..40}; do cp runs/1.jsonl long/$i.jsonl || return; done &&
    cp other/a.jsonl long/z.jsonl && show long && contains out "^The 30 of 41 runs that need most" &&
    contains out "long/z.jsonl" && lacks out "long/30.jsonl" &&
    memprofile report --format csv long >out.csv && has_lines out.csv 42
'

# A pipe that is filled a second after it is opened makes the read long enough.
script late "{ sleep 1; cat runs/1.jsonl; } >slow &" 'exec memprofile report -o out slow runs'
type -P script >/dev/null && test_set_prereq SCRIPT
test_expect_success SCRIPT 'progress is shown on a terminal only' '
    mkfifo slow && env script -qec ./late /dev/null >screen </dev/null && contains screen "reading records: 1 of 2" &&
    lacks out reading && ./late 2>err && has_lines err 0
'

test_expect_success 'names stay text' '
    name=$(printf "=<script>\033[2J|\n*b*") && record "text/$name.jsonl" "$name" 9 "user: \$program, job: \$program" &&
    : >"text/$name-empty.jsonl" &&
    for format in table markdown html json csv; do
        memprofile report --format $format text runs >out.$format 2>>err.all &&
        memprofile efficiency --format $format --by name text >>out.$format 2>>err.all &&
        lacks out.$format "$(printf "\033")" || return
    done &&
    lacks err.all "$(printf "\033")" && lacks out.html "=<script>" && lacks out.markdown "[^\\\\]<script" &&
    lacks out.csv "(^|,)\"?="
'

test_expect_success 'bad requests are refused, and no record is written over' '
    mkdir none && refuses "no record below none" memprofile report none &&
    refuses "take only -o" memprofile report --ranks runs &&
    refuses "take only -o" memprofile report --format legacy runs/1.jsonl runs/2.jsonl &&
    refuses "over the input" memprofile report -o runs/1.jsonl runs &&
    refuses "over the input" memprofile efficiency -o runs/1.jsonl runs &&
    test_expect_code 2 memprofile efficiency none 2>err && contains err "no record below none" &&
    test_expect_code 2 memprofile report runs absent >out && contains out "^Not read .*absent: No such"
'

test_expect_success 'efficiency: launches in turn count once, as do copies' '
    record spool/a.jsonl solver 100 "job: \"7\", ms: 10900" &&
    record spool/b.jsonl solver 300 "job: \"7\", start: 10" && cp spool/b.jsonl spool/copy.jsonl &&
    record spool/c.jsonl hostname 1 "job: \"7\", start: 20, ms: 5" &&
    record spool/d.jsonl solver 200 "job: \"8\"" &&
    jobs_are spool -- "7 1000 300 exact 21" "8 1000 200 exact 10" &&
    show spool && lacks out "Side by side" &&
    memprofile efficiency --by month spool >out && contains out "^2025-03 +2 "
'

test_expect_success 'efficiency: an element of an array is a job, under either name that sacct has' '
    record array/a.jsonl solver 100 "job: \"21\", element: \"20_1\"" &&
    record array/b.jsonl solver 200 "job: \"20\", element: \"20_2\"" &&
    jobs_are array -- "20_2 1000 200 lower bound 10" "20_1 1000 100 lower bound 10" &&
    printf "%s\n" "JobID|User|State|ReqMem|NNodes|MaxRSS" "20_1|ida|COMPLETED|1000M|1|" \
        "20_1.0||COMPLETED||1|50M" >sacct && sed "s/JobID/JobIDRaw/; s/20_1/21/" sacct >raw &&
    jobs_are sacct array -- "20_1 1000 100 exact 10" "20_2 1000 200 lower bound 10" &&
    jobs_are raw array -- "21 1000 100 exact 10" "20_2 1000 200 lower bound 10"
'

test_expect_success 'efficiency: launches side by side are added, on each host' '
    record both/a.jsonl solver 100 "job: \"7\"" && record both/b.jsonl solver 300 "job: \"7\", start: 5" &&
    record both/c.jsonl solver 350 "job: \"7\", start: 6, host: \"n2\"" &&
    jobs_are both -- "7 2000 750 upper bound 16" && holds out.json ".users[0].suggested_request == \"--mem=480M\"" &&
    jobs_are both/*.jsonl -- "7 2000 750 upper bound 16" &&
    show both && contains prose "Side by side .* job 7 take 480M per node"
'

test_expect_success 'efficiency: a folder joins an accounting file as one record does' '
    printf "%s\n" "JobID|User|State|ReqMem|NNodes|MaxRSS" "8|ida|COMPLETED|1000M|1|" "8.0||COMPLETED||1|150M" \
        "9|ida|COMPLETED|1000M|1|" "9.0||COMPLETED||1|10M" >sacct && mkdir one && cp spool/d.jsonl one &&
    for order in "sacct one" "one sacct"; do
        memprofile efficiency --format json $order >folder.json &&
        memprofile efficiency --format json ${order/one/one/d.jsonl} >file.json &&
        test_cmp file.json folder.json && holds folder.json "[.jobs[].job] == [\"8\", \"9\"]" || return
    done &&
    memprofile efficiency --format json sacct one >out.json && holds out.json ".jobs[0].used_bytes == 200 * 1048576"
'

test_expect_success "efficiency: a true peak replaces sacct's bound, and jobs without a record are named" '
    printf "%s\n" "JobID|User|Cluster|State|ElapsedRaw|ReqMem|NNodes|NTasks|MaxRSS" \
        "8|ida|c|COMPLETED|12|1000M|1||" "8.0||c|COMPLETED|12||1|4|150M" "9|ida|c|FAILED|3|1000M|1||" \
        "10|ida|c|CANCELLED|0|1000M|1||" >sacct &&
    for order in "sacct one" "one sacct"; do
        jobs_are $order -- "8 1000 200 exact 12" &&
        holds out.json "[.jobs[], .skipped[] | select(.no_record).job] == [\"9\"]" || return
    done &&
    memprofile efficiency sacct one >out && contains out "^No record +1 job that the scheduler ran: 9" &&
    memprofile efficiency sacct >out && lacks out "No record"
'

((EUID == 0)) && test_set_prereq ROOT
test_expect_success ROOT "a record belongs to its file's owner, whatever it says" '
    record owned/a.jsonl solver 100 "job: \"7\"" && record owned/b.jsonl solver 900 "job: \"7\"" &&
    cp owned/b.jsonl owned/c.jsonl && chown nobody owned/b.jsonl && chown 54321 owned/c.jsonl &&
    for names in owned "owned/*"; do
        memprofile efficiency --format json $names >out.json &&
        holds out.json "[.jobs[] | [.user, .used_bytes / 1048576]] | sort ==
            [[\"54321\", 900], [\"ida\", 100], [\"nobody\", 900]]" && contains out.json "name another user" &&
        show $names && holds out.json "[.runs[].user] == [\"ida\", \"nobody\", \"54321\"]" || return
    done
'

# In a mount namespace, so that the million names go at once.
script flood "mount -t tmpfs -o nr_inodes=0 none flooded && cp runs/1.jsonl flooded && cd flooded &&" \
    "touch x && chown nobody x && perl -e 'link \"x\", \"\$_.x.jsonl\" or die for 0 .. 1e6' &&" \
    "memprofile report --format json ."
test_expect_success ROOT "one user's million files do not stop the report of the others" '
    mkdir flooded && unshare -m ./flood >out.json 2>err && contains err "owner has more than the limit" &&
    holds out.json "[.runs[].record] == [\"./1.jsonl\"] and (.unreadable | length) == 1"
'

test_expect_success 'a launch in a batch job has no request for that job, until sacct shows the script' '
    record batch/a.jsonl solver 50 "job: \"7\", inside: true" && jobs_are batch -- "7 1000 50 lower bound 10" &&
    holds out.json ".users[0] | .suggested_bytes == null and (.no_request_because | test(\"batch script\"))" &&
    show batch && lacks out "--mem" && contains out " >=60M +whole " && contains prose "1 run inside a batch job" &&
    holds out.json ".runs[0].part_of_job and .all.request_bytes == null and .all.least_request_bytes == 60 * 1048576" &&
    show batch/a.jsonl && contains prose "--mem=60M per node [^;]* covers only this command" &&
    holds out.json .advice.part_of_job && show runs/1.jsonl && lacks prose "only this command" &&
    printf "%s\n" "JobID|User|State|ReqMem|NNodes|MaxRSS" "7|ida|COMPLETED|1000M|1|" \
        "7.batch||COMPLETED||1|700M" >sacct && jobs_are sacct batch -- "7 1000 700 exact 10" &&
    holds out.json ".users[0].suggested_request == \"--mem=840M\"" &&
    record batch/b.jsonl solver 10 "job: \"8\"" && record batch/c.jsonl solver 10 "job: \"9\"" &&
    memprofile efficiency batch >out && contains out "--mem=60M \*" && contains out "leaves out 1 job of unknown need"
'

test_done
