#!/bin/bash
# needs: launcher
test_description='Requests on a Slurm that kills on RSS'
. "$(dirname "$0")/lib/slurm.sh"

"${CC:-cc}" -o "$SHARED/request_job" "$TEST_SOURCE/programs/request_job.c" || exit 1

site_kills_on_rss() {
    sed -i 's/^JobAcctGatherParams=.*/JobAcctGatherParams=OverMemoryKill/' "$SLURM_CONF" &&
        echo JobAcctGatherFrequency=task=1 >>"$SLURM_CONF" && scontrol reconfigure &&
        eventually contains_setting OverMemoryKill
}

contains_setting() {
    [[ $(scontrol show config) == *"$1"* ]]
}

slurm_case 'Slurm is asked once for its settings and once for each job, outside the job, and a silent one holds nothing up' '
    script scontrol "env >>asked" "exec sleep 100" &&
    script job "srun memprofile load 20 0.3" "srun memprofile load 20 0.3" &&
    PATH=$PWD:$PATH runs_to 0 as-user memprofile run -o record -- ./job &&
    test "$(grep -c ^PATH= asked)" -eq 3 && lacks asked "^(LD_PRELOAD|MEMPROFILE)" &&
    report record && holds report.json ".complete and .advice.basis == \"pss\" and
        .scheduler == {name: \"Slurm\", enforces: null, ended_for_memory: false}"
'

slurm_case 'workers that share memory run under our request, and a kill is blamed on Slurm' '
    site_kills_on_rss &&
    runs_to 0 as-user memprofile run -o record -- srun --mem=1G $SHARED/request_job fork &&
    report record && holds report.json ".scheduler.enforces == \"rss\" and
        .advice.basis == \"rss\" and (.advice.used_bytes / 1048576 | . > 540 and . < 580)" &&
    script job "srun $SHARED/request_job fork" &&
    rm out err && batch_runs_to 0 $(jq -r .advice.flag report.json) job && rm out err &&
    runs_to 137 as-user memprofile run -o record -- srun --mem=250M $SHARED/request_job fork &&
    says "OUT OF MEMORY Slurm ended the job for its memory. It held [0-9.]+ MiB of RSS on n[12], where 250.0 MiB" &&
    report record && holds report.json ".scheduler.ended_for_memory and
        .advice == null and .headroom.against == \"reservation\""
'

slurm_case 'the collector of an mpirun in a batch job asks too' '
    script job "memprofile run --transport pmix -o record -- mpirun memprofile load 30 0.5" &&
    batch_runs_to 0 -N1 -n2 job &&
    report record && holds report.json ".scheduler.enforces == \"rss\" and .advice.basis == \"rss\""
'

test_done
