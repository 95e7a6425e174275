#!/bin/bash
test_description="the parts that a site's nodes wrote, merged, and report --job"
. "$(dirname "$0")/lib/test.sh"
. "$TEST_SOURCE/lib/formats.sh"

me=$(id -un)
((EUID == 0)) && chown nobody . 2>/dev/null && chown root . && test_set_prereq ROOT

# part JOB HOST MIB [SETTINGS]: a rank that holds 10 MiB, and MIB from 4 to 6 s of its part's 10 s. n1
# is the first host, and has a script of 5 MiB too. SETTINGS are members of a jq object.
part() {
    local name
    name=spool/$me.$1.part-$2${ELEMENT:+.$ELEMENT}.$RANDOM$RANDOM.jsonl
    mkdir -p spool && jq -nc --arg job "$1" --arg host "$2" --argjson mib "$3" --arg user "$me" \
        --arg element "${ELEMENT-}" "{${4-}} as \$set"'
        | {user: $user, hosts: "n[1-2]", restart: 0, start: 0, state: "COMPLETED", status: 0,
           enforces: "cgroup", step: "\($job).0", ends: true} + $set
        | def track($low; $high): [$low, $high | . * 1048576] as [$a, $b]
              | {points: [[0, $a], [4000, $b], [6000, $a] | . + [.[1], null, "measured"]],
                 statistics: {samples: 9, pss: [$b, $a, $a], rss: [$b, $a, $a], peak_time_ms: 4000}};
          (if $host == "n1" then 5 else 0 end) as $script
        | {type: "run", format_version: 1, command: "", transport: "site", user, scheduler_job: $job, hosts,
           restart, started_unix_ms: (1742000000000 + .start), sampling: {watch: true, interval_ms: 100}},
          {type: "node", id: 0, host: "\($host).example", scheduler_host: $host, scheduler_job: $job},
          (select($script > 0) | {type: "step", name: "command", size: 1}),
          {type: "step", name: .step, size: 2, command: "solver"},
          {type: "update", node: 0, time_ms: 10000, final: .ends, tracks: [
              track(10; $mib) + {kind: "rank", step, rank: ($host[1:] | tonumber - 1)},
              (select($script > 0) | track(5; 5) + {kind: "rank", step: "command", rank: 0}),
              track(10 + $script; $mib + $script) + {kind: "node"}]},
          (select(.ends) | {type: "end", outcome: "unknown", time_ms: 10000}, (select($script > 0) |
              {type: "scheduler", name: "Slurm", enforces, job: $job, state, job_name: "ocean",
               array_element: (if $element == "" then null else $element end),
               reservations: [{host: ("n1", "n2"), bytes: (1000 * 1048576)}]},
              {type: "end", outcome: (if .status == 0 then "finished" else "failed" end),
               exit_status: .status, time_ms: 10000}))' >"$name"
}

# show ARGUMENTS...: the table goes to out, and on one line to prose; the JSON to out.json.
show() {
    memprofile report --spool spool "$@" >out && tr -s ' \n' ' ' <out >prose &&
        memprofile report --spool spool --format json "$@" >out.json
}

test_expect_success 'the parts make one job, with a request for all of it' '
    part 1 n1 95 && part 1 n2 200 && part 11 n1 900 && show --job 1 &&
    contains prose "over 10.0 s: 2 ranks, 2 hosts; the job finished Job 1 of $me, named ocean " &&
    contains prose "Peak 300.0 MiB at 4.0 s" &&
    contains prose "Peak made by 295.0 MiB in solver .step 1.0, 2 ranks. 5.0 MiB in the batch script " &&
    contains prose "Request --mem=240M per node .200.0 MiB on n2.example, plus 20%. Peak made by" &&
    contains out "^Timeline" &&
    holds out.json ".complete and .advice.covers_whole_run and (.advice.part_of_job | not) and
        [.peak_steps[] | [.step, .ranks, .pss_bytes / 1048576]] == [[\"1.0\", 2, 295], [\"command\", 1, 5]]" &&
    formats_agree report --spool spool --job 1 &&
    for format in csv legacy prometheus trace; do
        memprofile report --spool spool --job 1 --format $format -o report.$format &&
            test -s report.$format || return 1
    done
'

test_expect_success "each part's times are put on the job's clock, and steps in the order of their start" '
    part 2 n1 95 "start: 3000, step: \"2.1\"" && part 2 n2 200 && show --job 2 &&
    contains prose "over 13.0 s: .* Peak 215.0 MiB at 4.0 s" &&
    holds out.json "[.run.steps[] | [.name, .label]] ==
        [[\"2.0\", \"solver\"], [\"command\", \"ocean\"], [\"2.1\", \"solver #2\"]]" &&
    part 3 n1 95 && part 3 n2 200 "start: 3000, step: \"3.1\"" && show --job 3 &&
    holds out.json "[.run.steps[].name] == [\"command\", \"3.0\", \"3.1\"]"
'

test_expect_success "a step goes by its program, and only the scheduler's number is added to that" '
    part 12 n1 95 "step: \"429719553\"" && part 12 n2 200 "step: \"429719553\"" && show --job 12 &&
    contains prose "Peak made by 295.0 MiB in solver .2 ranks. " && lacks prose 429719553
'

test_expect_success "where the ranks' timelines do not add up to the peak, the steps are only named" '
    part 9 n1 95 && part 9 n2 200 && file=$(echo spool/*.9.part-n2.*) &&
    jq -c "(.tracks[]? | select(.kind == \"rank\")).points |= .[:1]" "$file" >thin && mv thin "$file" &&
    show --job 9 && contains prose "Running then solver .step 9.0, 2 ranks. the batch script " &&
    holds out.json "[.peak_steps[].pss_bytes] == [null, null]"
'

test_expect_success 'a node without a part is named, and there is no request' '
    part 4 n1 95 "hosts: \"n[1-3]\"" && part 4 n2 200 "hosts: \"n[1-3]\"" && show --job 4 &&
    contains prose "Missing n3: its part of the record was not found" &&
    holds out.json ".advice == null and (.complete | not) and .ending == \"finished\"" &&
    memprofile report spool/*.1.part-n1.* >out && contains out "^Missing +n2" && lacks out "--mem"
'

test_expect_success 'so is a node that died, whose figures count as far as they go' '
    part 5 n1 95 && part 5 n2 200 "ends: false" && printf "{\"type\":\"upd" >>spool/*.5.part-n2.* &&
    show --job 5 && contains prose "Missing n2.example: its part of the record has no end" &&
    contains prose "Peak at least ~?300.0 MiB" && holds out.json ".advice == null" &&
    part 6 n1 95 "hosts: \"n1\", ends: false" && show --job 6 &&
    contains prose "Missing n1.example" && holds out.json ".advice == null and (.running | not)"
'

test_expect_success "the scheduler's last word says how it ended" '
    job=20 && while read -r ending mib settings; do
        job=$((job + 1)) && part $job n1 95 "$settings" && part $job n2 "$mib" && show --job $job &&
            holds out.json ".ending == \"$ending\"" || return 1
    done <<-EOF
	failed 200 state: "FAILED", status: 3, enforces: "rss"
	failed 200 state: "NODE_FAIL"
	cancelled 200 state: "CANCELLED"
	timed_out 200 state: "TIMEOUT"
	unknown 200 state: "COMPLETING"
	out_of_memory 990 state: "OUT_OF_MEMORY"
	out_of_memory 1100 state: "FAILED", status: 1, enforces: "rss"
	EOF
    contains prose "Slurm ended the job for its memory. It held 1.07 GiB of RSS on n2.example" &&
    contains prose "Next try --mem="
'

test_expect_success 'a requeued job shows its last attempt, and its request covers them all' '
    part 7 n1 495 "state: \"REQUEUED\"" && part 7 n2 200 && show --job 7 &&
    contains prose "no later one has a record yet" &&
    part 7 n1 95 "restart: 1, start: 60000" && part 7 n2 50 "restart: 1, start: 60000" && show --job 7 &&
    contains prose "the job finished Job 7 of $me, named ocean; attempt 2 Peak 150.0 MiB" &&
    contains prose "Request --mem=600M per node .500.0 MiB in an earlier attempt" &&
    contains prose "attempt 1 needed at least 500.0 MiB on a node, as --attempt 1 shows" &&
    show --job 7 --attempt 1 && contains prose "the job was cancelled .* Peak 700.0 MiB" &&
    refuses "no record of that attempt" memprofile report --spool spool --job 7 --attempt 3
'

test_expect_success 'a copy of a part counts once, and an older job of the same number not at all' '
    part 8 n1 495 && part 8 n2 500 && part 8 n1 95 "start: 60000" && part 8 n2 50 "start: 60000" &&
    part 8 n2 50 "start: 60000" && show --job 8 &&
    contains prose "Peak 150.0 MiB" && holds out.json ".advice.flag == \"--mem=120M\" and .notes == []"
'

test_expect_success 'an element of an array is found by either of its names' '
    ELEMENT=30_1 part 31 n1 95 && part 31 n2 200 && ELEMENT=30_11 part 32 n1 95 && part 32 n2 300 &&
    show --job 30_1 && contains prose "Job 30_1 of .* Peak 300.0 MiB" &&
    show --job 32 && contains prose "Job 30_11 of .* Peak 400.0 MiB" &&
    refuses "job 30 is an array of jobs; name one" memprofile report --spool spool --job 30 &&
    ELEMENT=30_12 part 30 n1 95 && part 30 n2 400 &&
    show --job 30 && contains prose "Job 30_12 of .* this is one element of an array"
'

test_expect_success "the spool is --spool, then MEMPROFILE_SPOOL, then the site's setting" '
    mkdir -p moved/bin moved/etc/memprofile && cp "$TEST_PREFIX/bin/memprofile" moved/bin &&
    { test -e /etc/memprofile/spool || refuses "no spool is set" moved/bin/memprofile report --job 1; } &&
    echo "$PWD/spool" >moved/etc/memprofile/spool && moved/bin/memprofile report --job 1 >out &&
    contains out "^Job +1 of" &&
    refuses "cannot list the spool a: No such" env MEMPROFILE_SPOOL=a moved/bin/memprofile report --job 1 &&
    MEMPROFILE_SPOOL=a moved/bin/memprofile report --job 1 --spool spool
'

test_expect_success 'the sample parts, of two real nodes, open whole' '
    cp -R "$TEST_SOURCE/records/site" sample && chmod -R u+w sample && show --job 1_3 --spool sample &&
    holds out.json ".complete and .ending == \"finished\" and .advice.flag == \"--mem=100M\" and
        [.peak.hosts[].host] == [\"n1\", \"n2\"] and [.peak_steps[].step] == [\"2.1\", \"command\"]"
'

test_expect_success 'hosts past the limit are not named, and a bad list of hosts gives no request' '
    part 40 n1 95 "hosts: \"n[1-999999]\"" && show --job 40 && contains prose "Missing 65536 hosts" &&
    part 41 n1 95 "hosts: \"n1,n[2\"" && show --job 41 && contains prose "list of hosts cannot be read" &&
    holds out.json ".advice == null"
'

test_expect_success 'bad requests are refused' '
    refuses "spool has no record of job 99: it has not started" memprofile report --spool spool --job 99 &&
    for id in "" "*" 1_ 1.0 ../1 1_2_3; do
        refuses "is not a job.s number" memprofile report --spool spool --job "$id" || return 1
    done &&
    refuses "name its folder with --spool" memprofile report --job 1 spool &&
    refuses "go with --job" memprofile report --attempt 1 spool &&
    echo nonsense >spool/ida.98.part-n1.0.jsonl &&
    refuses "cannot show job 98: .*not a memprofile record" memprofile report --spool spool --job 98
'

test_expect_success 'report and efficiency on the folder have one run for each job' '
    rm -r spool && part 1 n1 95 && part 1 n2 200 && part 2 n1 95 && part 2 n2 400 &&
    cp "$TEST_SOURCE/records/v1-steps.jsonl" spool/a.part-of-nothing.jsonl &&
    memprofile report --format json spool >out.json &&
    holds out.json "(.runs | length) == 3" && rm spool/a.part-* &&
    memprofile report spool >out && contains out "^2 runs of ocean: 2 seen whole" && contains out "--mem=480M" &&
    memprofile efficiency --format json spool >out.json &&
    holds out.json "[.jobs[] | [.job, .reserved_bytes / 1048576, .used_bytes / 1048576, .used_is]] | sort ==
        [[\"1\", 2000, 300, \"exact\"], [\"2\", 2000, 500, \"exact\"]]"
'

test_expect_success ROOT "another user's file is never a part of the job" '
    rm -r spool && part 1 n1 95 && part 1 n2 900 && chown nobody spool/*.part-n2.* &&
    show --job 1 && contains prose "Missing n2:" && contains prose "Peak at least 100.0 MiB" &&
    memprofile report spool >out && tr -s " \n" " " <out >prose && contains prose "belongs to nobody" &&
    sed -i "s/\"user\":\"root\"/\"user\":\"nobody\"/" spool/*.part-n2.* &&
    refuses "have a record of job 1; choose one with --user" memprofile report --spool spool --job 1 &&
    show --job 1 --user root && contains prose "Peak at least 100.0 MiB" &&
    refuses "not to ida" memprofile report --spool spool --job 1 --user ida
'

test_done
