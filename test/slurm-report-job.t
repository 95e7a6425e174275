#!/bin/bash
test_description="report --job, on what a site's prolog recorded"
. "$(dirname "$0")/lib/site.sh"

export MEMPROFILE_SPOOL=$spool

# show ID: as the job's user. The table goes to out, and on one line to prose; the JSON to out.json.
show() {
    as-user memprofile report --job "$1" >out && tr -s ' \n' ' ' <out >prose &&
        as-user memprofile report --job "$1" --format json >out.json
}

shows() {
    show "$1" && holds out.json "$2"
}

# Two ranks of 60 MiB, until the file "stop" is there.
submit_waiting_job() {
    script job.sh "srun --ntasks-per-node=1 $FULL_PATH load 60 1h &" "until [ -e stop ]; do sleep 0.2; done" &&
        id=$(as-user sbatch --parsable --nodes=2 --mem=300M --job-name=ocean job.sh) &&
        eventually shows "$id" "[.peak.hosts[] | select(.pss_bytes > 60 * 1048576)] | length == 2"
}

slurm_case 'a job is shown while it runs and after it has ended, to its user and to root alone' '
    submit_waiting_job && holds out.json ".running and .gaps == []" &&
    contains prose "the job is running Job $id of tester, named ocean " &&
    touch stop && eventually queue_is_empty && eventually site_is_idle &&
    shows $id ".complete and .ending == \"finished\" and .advice.covers_whole_run and
        (.peak_steps[0] | .step == \"$id.0\" and .ranks == 2 and .pss_bytes > 120 * 1048576)" &&
    memprofile report --job $id >as-root && test_cmp out as-root &&
    refuses "it belongs to tester, not to other" as-other memprofile report --job $id &&
    refuses "Permission denied" as-other memprofile report --job $id --user tester &&
    refuses "has ended .*memprofile report --job $id" as-user memprofile attach --job $id &&
    refuses "has ended .*memprofile report --job $id" as-user memprofile top --once --job $id
'

slurm_case "the process that made a script's peak is named" '
    script job.sh "perl -e \"\\\$x = q(x) x (40 << 20); sleep 3\"" "sleep 1" &&
    id=$(as-user sbatch --parsable --mem=300M job.sh) &&
    eventually queue_is_empty && eventually site_is_idle && show $id &&
    contains prose "Peak made by [^ ]+ MiB in the batch script whose largest process, perl on n[12], reached"
'

slurm_case 'a node whose sampler was killed is named, and what it wrote still counts' '
    submit_waiting_job &&
    on n2 kill -KILL $(on n2 pgrep -x memprofile-site) &&
    touch stop && eventually queue_is_empty && eventually site_is_idle &&
    shows $id ".advice == null and [.gaps[].host] == [\"n2\"] and .peak.job_pss_bytes > 120 * 1048576" &&
    contains prose "Missing n2: its part of the record has no end"
'

test_done
