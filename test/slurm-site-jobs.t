#!/bin/bash
# needs: launcher
test_description='with only the set-up of docs/site.md, unlike jobs each leave a record, and run under its request'
# Slurm kills a job whose RSS passes its --mem, and runs many side by side.
export CLUSTER_SETTINGS='JobAcctGatherParams=OverMemoryKill
JobAcctGatherFrequency=task=1
PartitionName=DEFAULT OverSubscribe=FORCE:16
PartitionName=long Nodes=ALL'
. "$(dirname "$0")/lib/slurm.sh"

spool=$SHARED/spool work=$SHARED/work
load="$FULL_PATH load"
mkdir -m 1777 "$work"
"${CC:-cc}" -static -o "$work/static_job" "$TEST_SOURCE/programs/request_job.c" || exit 1

# from_manual HEADING: the commands under that heading of docs/site.md, with this cluster's paths.
from_manual() {
    sed -n "/^## $1/,/^## /s/^    //p" "$TEST_SOURCE/../docs/site.md" |
        sed "s|/shared/memprofile|$spool|g; s|/opt/memprofile|$SHARED/prefix|g; s|/etc/slurm|$SHARED|g"
}

declare -A submit_with peak_mib

# job NAME MIB COMMAND LINE...: MIB is what the script's programs hold at once, on all nodes.
job() {
    peak_mib[$1]=$2 submit_with[$1]=$3
    script "$work/$1" "${@:4}"
}

job serial 60 "as-user sbatch -A geo" "exec perl -e '\$x = 1; \$x x= 60 << 20; sleep 2'"
job steps 100 "as-user sbatch -A geo -N2" "srun $load 20 1 && srun $load 50 2"
job overlap 70 "as-user sbatch -A geo -n2 -N1" "srun --overlap -n1 $load 30 4 &" "srun --overlap -n1 $load 40 4 && wait \$!"
job mpirun 80 "as-user sbatch -A geo -N2 -n2" "$(type -P mpirun) $load 40 2"
job no-export 70 "as-user sbatch -A geo -N2 --export=NONE" "$(type -P srun) $load 35 2"
job no-script 50 "as-user srun -A geo -N2" "exec $load 25 2"
job static 200 "as-other sbatch -A bio" "srun $work/static_job plain"
job forks 180 "as-other sbatch -A bio -p long --mem=700M" "$work/static_job fork"
job container 45 "as-other sbatch -A bio" "srun unshare -Urpmniuf env -i $load 45 2"
job array 0 "as-other sbatch -A bio --array=30,90" "$load \$SLURM_ARRAY_TASK_ID 2"
job requeued 55 "as-other sbatch -A bio --requeue -w n1" "[ \"\$SLURM_RESTART_COUNT\" ] && exec $load 55 2" \
    "$load 30 1 && scontrol requeuehold \$SLURM_JOB_ID && sleep 60"
# The kill may come at any point past the limit, so only the 85 MiB that it holds before are sure to be seen.
job killed 85 "as-other sbatch -A bio --mem=100M" "seconds=\$((SLURM_MEM_PER_NODE == 100 ? 60 : 2))" \
    "$load 85 \$((seconds + 2)) &" "sleep 2 && $load 22 \$seconds && wait \$!"

# submit NAME FLAGS...: a later flag overrides an earlier one.
submit() {
    local words
    read -ra words <<<"${submit_with[$1]}"
    "${words[@]::2}" -Q -D "$work" -J "$1" --mem=300M "${words[@]:2}" "${@:2}" "$work/$1" >>submitted &
}

# Slurm runs no prolog for a job that comes back to a node within two minutes, so it goes to the other.
all_have_ended() {
    local id
    for id in $(squeue --noheader --states=pending --name=requeued --format='%i %r' | awk '/[Hh]eld/ { print $1 }'); do
        scontrol update "JobId=$id" ReqNodeList=n2 StartTime=now && scontrol release "$id"
    done
    queue_is_empty
}

# end_jobs AFTER: wait, and list those with a higher id as "ID NAME USER STATE ARRAY_INDEX".
end_jobs() {
    wait && PATIENCE=120 eventually all_have_ended && nothing_left &&
        squeue --noheader --states=all --format='%A %i %j %u %T %K' | sort -n |
        awk -v after="$1" '$1 > after { $1 = ""; print }'
}

last_job() {
    squeue --noheader --states=all --format=%A | sort -n | tail -n 1
}

# has_record ID NAME USER STATE ARRAY_INDEX: its user gets the report, which is kept as work/ID.json.
has_record() {
    local mib=${peak_mib[$2]} file=$work/$1.json
    local ending='.complete and .ending == "finished" and .advice.part_of_job == false and .advice.basis == "rss"'
    [[ $2 != killed ]] || ending='.scheduler.ended_for_memory and .advice == null'
    [[ $5 == N/A ]] || mib=$5
    "as-${3/tester/user}" memprofile report --job "$1" --format json >"$file" &&
        holds "$file" "(.peak.job_pss_bytes / 1048576 | . >= $mib and . < $mib + 30) and $ending" && return
    complain "in job $*"
}

# each_job COMMAND: with the words of each line of work/jobs.
each_job() {
    local words status=0
    while read -ra words; do
        "$1" "${words[@]}" </dev/null || status=1
    done <"$work/jobs"
    return $status
}

submit_under_request() {
    local flags
    flags=("$(jq -r '(.advice // .next_try).flag' "$work/$1.json")")
    [[ $5 == N/A ]] || flags+=("--array=$5")
    submit "$2" "${flags[@]}"
}

# What a job can see of itself, and of all else below its slurmstepd.
script "$work/look" 'env | sed -E "s/^([A-Z_]*(JOB_?ID|_PID|_PORT))=.*/\1/; s/case[0-9]+|job[0-9]+//g" | sort' \
    'grep -E "^(Sig[BIC]|Cap|Cpus_allowed:|Umask)" /proc/self/status' 'cat /proc/self/limits /proc/self/cgroup' \
    'ls /proc/self/fd' 'pid=$$' 'until [ $(ps -o comm= -p $pid) = slurmstepd ]; do pid=$(($(ps -o ppid= -p $pid))); done' \
    'below() { for child in $(cat /proc/$1/task/*/children); do cat /proc/$child/comm 2>/dev/null && below $child; done; }' \
    'below $pid'
script "$work/probe" "$work/look" "srun -N1 -n1 -w n2 $work/look" 'echo to errors >&2' 'exit 7'

slurm_case "a job's environment, processes, output and status are the same as with no memprofile" '
    batch_runs_to 7 -N2 $work/probe && mv out alone.out && mv err alone.err &&
    contains alone.out "^SLURM_STEP_ID=0" && contains alone.out "^look$" && contains alone.err "to errors" &&
    from_manual "Set-up" | sh -e && eventually sh -c "scontrol show config | grep -q memprofile-prolog" &&
    batch_runs_to 7 -N2 $work/probe && test_cmp alone.out out && test_cmp alone.err err && nothing_left &&
    as-user memprofile report --job $(last_job) --format json >report.json && holds report.json ".run.exit_status == 7" &&
    rm $spool/*
'

slurm_case "twelve unlike jobs of two users, one an array of two, each leave one whole record" '
    before=$(last_job) && for name in "${!submit_with[@]}"; do submit $name; done &&
    end_jobs $before >$work/jobs && has_lines $work/jobs 13 && each_job has_record
'

# rows_are FLAGS WANT: the name and count of jobs of each row.
rows_are() {
    # shellcheck disable=SC2016,SC2086 # for jq; the flags are words
    memprofile efficiency --format json --minjobs 0 --minrsv 0 $1 "$spool" >out.json &&
        holds out.json --arg want "$2" '(.by // "user") as $by |
            [(.groups // .users)[] | "\(.[$by]) \(.jobs)"] | sort | join(", ") == $want'
}

slurm_case "efficiency sums the spool by user, account, partition and name" '
    rows_are "" "other 7, tester 6" && holds out.json ".total.killed_jobs == 1 and .skipped == [] and
        all(.jobs[]; .cpus > 0 and (.used_is == \"exact\") != .killed_for_memory)" &&
    rows_are "--by account" "bio 7, geo 6" && rows_are "--by partition" "all 12, long 1" &&
    rows_are "--by name --user other --since $(date -d yesterday +%F)" \
        "array 2, container 1, forks 1, killed 1, requeued 1, static 1" &&
    { echo "JobID|User|State|ElapsedRaw|ReqMem|MaxRSS" && echo "999|other|COMPLETED|5|1G|1M" &&
        awk "{ print \$1 \"|\" \$3 \"|COMPLETED|5|1G|1M\" }" $work/jobs; } >sacct &&
    rows_are "--by account sacct" "bio 7, geo 6, null 1" &&
    holds out.json "[.jobs[] | select(.no_record).job] == [\"999\"]" &&
    memprofile report --format json $spool >runs.json && holds runs.json ".programs | length == 12"
'

type -P chromium >/dev/null && test_set_prereq BROWSER
NEEDS=BROWSER slurm_case "the page names and marks the killed job, whose row leads to its plot" '
    id=$(awk "\$2 == \"killed\" { print \$1 }" $work/jobs) &&
    memprofile efficiency --format html --minjobs 0 --minrsv 0 -o page.html $spool &&
    "$TEST_SOURCE/lib/browser" page.html "click:tr:has([data-label=Share] .bad) a" \
        "value:[...document.querySelectorAll(\":target + figure :is(figcaption, .wide .c6 .halo)\")].map((e) => e.textContent)" \
        "value:document.querySelector(\":target + figure\").getBoundingClientRect().bottom <= innerHeight" >page.json &&
    holds page.json ".errors == [] and (.text | contains(\"1 job ran out of memory: $id (other)\")) and
        .values == [[\"other: 7 jobs\", \"Job $id, killed for memory\"], true]"
'

slurm_case "each then runs under its request" '
    before=$(last_job) && each_job submit_under_request &&
    end_jobs $before >again && has_lines again 13 && test "$(grep -c " COMPLETED " again)" -eq 13 ||
        complain "they ended so:" again
'

slurm_case "old records are removed" '
    old=$(ls $spool/other.* | wc -l) && all=$(ls $spool | wc -l) && touch -d "100 days ago" $spool/other.* &&
    from_manual "Keeping" | sh -e && has_files $spool $((all - old))
'

test_done
