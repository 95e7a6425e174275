#!/bin/bash
# needs: launcher
test_description='Slurm: watching, limits, steps, reservations and the queue'
. "$(dirname "$0")/lib/slurm.sh"

script "$SHARED/bin/until-seen" "$UNTIL_SEEN"

# reserved MIB...: on n1, n2 and so on.
reserved() {
    report record && holds report.json "[.peak.hosts[] | select(.host != \"head\") |
        [.host, .reserved_bytes / 1048576]] | unique | map(.[1] | tostring) | join(\" \") == \"$*\""
}

slurm_case 'a watched job: peaks, used against --mem, and what to ask for next time' '
    runs_to 0 as-user memprofile run -o record -- \
        srun -N 2 --ntasks-per-node=2 --mem 1G memprofile load 100 1 &&
    report record &&
    holds report.json ".outcome == \"finished\" and (.peak.ranks | length == 4 and
        all(.pss_bytes / 1048576 | . >= 100 and . < 110))" &&
    reserved 1024 1024 &&
    says "Reserved 1.00 GiB on n[12], of which ~?2[01][0-9.]+ MiB \(2[01]%\) was used" &&
    says "Request --mem=2[4-6][0-9]M per node"
'

slurm_case "--mem-per-cpu counts each host's CPUs, alone and in an allocation" '
    runs_to 0 as-user memprofile run -o record -- srun -N2 -n5 --mem-per-cpu=300 until-seen &&
    reserved 1200 300 &&
    runs_to 0 as-user salloc -N2 -n6 --mem-per-cpu=200M \
        memprofile run -o record -- srun -N2 -n2 until-seen &&
    reserved 800 400
'

slurm_case "neither a step's --mem nor the program's is taken for the reservation" '
    runs_to 0 as-user salloc -N2 --mem=700M memprofile run -o record -- srun --mem=100M until-seen &&
    reserved 700 700 &&
    runs_to 0 as-user memprofile run -o record -- srun -N2 --label until-seen --mem=3G &&
    reserved 500 500
'

slurm_case 'a job that another submitted has its own reservation, and Slurm describes it' '
    script job "memprofile run -o record -- sleep 0.3" &&
    SLURM_MEM_PER_NODE=3500 batch_runs_to 0 -J "my job" -n2 --mem-per-cpu=400M job && reserved 800 &&
    holds record --slurp "map(select(.type == \"scheduler\"))[-1] |
        [.state, .job_name, .partition, .cpus] == [\"RUNNING\", \"my job\", \"all\", 2]"
'

# asks_in SCHEDULER_VARIABLE FLAG
asks_in() {
    rm -f record && runs_to 0 env "$1=7" memprofile run -o record -- memprofile load 20 0.5 &&
        report record && holds report.json ".advice.flag | test(\"^$2$\")"
}

slurm_case "a request is in the words of the job's own scheduler" '
    asks_in PBS_JOBID "-l select=[.]{3}:mem=[0-9]+mb" &&
    asks_in LSB_JOBID "-R .rusage.mem=[0-9]+MB/host.." && asks_in FLUX_JOB_ID "[0-9]+M"
'

slurm_case 'each job of a script has its own reservation' '
    script jobs "srun -w n1 --mem=300 until-seen" "srun -w n2 --mem=600 until-seen" &&
    runs_to 0 as-user memprofile run -o record -- ./jobs && reserved 300 600
'

slurm_case 'a limit ends the job, and names the rank' '
    script app "exec memprofile load \$((8 + 92 * SLURM_PROCID)) 120" &&
    runs_to 4 as-user memprofile run --limit rank=50M -- srun -N2 ./app &&
    says "limit of 50.0 MiB was passed .* rank 1 on n2"
'

slurm_case "a batch script's steps are told apart" '
    script steps "srun -n2 memprofile load 32 0.5" "srun -n4 memprofile load 64 0.5" "exit 5" &&
    script batch "memprofile run -o record -- ./steps" &&
    batch_runs_to 5 -N2 -n4 --mem=500M batch &&
    report record &&
    holds report.json "[.peak.ranks[] | select(.step != \"command\")] | group_by(.step) |
        map([(.[0].step | sub(\"^[0-9]+\"; \"\")), map(.pss_bytes / 33554432 | floor)]) ==
        [[\".0\", [1, 1]], [\".1\", [2, 2, 2, 2]]]" &&
    says "rank [0-3] of [^,]+ on n[12]" && ! says "[0-9]\.1 on n[12]" &&
    says "Reserved 500.0 MiB"
'

has_queued_for() {
    local submitted
    submitted=$(SLURM_TIME_FORMAT=%s squeue --noheader --states=pending --format=%V) &&
        [[ $submitted ]] && ((EPOCHSECONDS - submitted > $1))
}

slurm_case 'time in the queue does not count' '
    start_job as-user memprofile run --at 1 -o record -- srun --hold -N2 sleep 120 &&
    eventually has_queued_for 2 &&
    scontrol release "$(squeue --noheader --format=%i)" &&
    job_ends_with 0 &&
    has_ranks "length == 2" &&
    holds report.json ".snapshots[0].time_s | . >= 1 and . < 2.9"
'

slurm_case 'input, output and the exit status are passed on' '
    seq 1000 >input &&
    test_expect_code 7 as-user timeout 60 memprofile run -- srun -n1 sh -c "cat; exit 7" \
        <input >out 2>err &&
    test_cmp input out
'

slurm_case 'an abort ends a batch script, and no later step starts' '
    script steps "srun sleep 120" "srun touch later" &&
    script batch "memprofile run --at 1 -o record -- ./steps" &&
    batch_runs_to 0 -N2 batch &&
    has_ranks "map(select(.step != \"command\").host) == [\"n1\", \"n2\"]" &&
    test ! -e later
'

test_done
