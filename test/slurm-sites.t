#!/bin/bash
# needs: launcher
test_description='Slurm as sites set it up: task prologs and epilogs, and heterogeneous jobs'
. "$(dirname "$0")/lib/slurm.sh"

# peaks_are COUNT MIB: the file record is complete, and has so many ranks of that size.
peaks_are() {
    report record && holds report.json ".complete and (.peak.ranks | length == $1 and
        all(.pss_bytes / 1048576 | . >= $2 and . < $2 + 10))"
}

# site_sets LINE...: add to slurm.conf, until the end of the case.
site_sets() {
    cp "$SLURM_CONF" "$HOME/slurm.conf" && printf '%s\n' "$@" >>"$SLURM_CONF" && scontrol reconfigure &&
        test_when_finished "cp '$HOME/slurm.conf' '$SLURM_CONF' && scontrol reconfigure"
}

prolog_runs() {
    [[ $(as-user srun -N2 printenv FROM_PROLOG) == $'yes\nyes' ]]
}

slurm_case "a user's prologs and epilogs are not ranks" '
    script around "sleep 0.3" &&
    runs_to 0 as-user memprofile run -o record -- srun --task-prolog=$PWD/around \
        --task-epilog=$PWD/around --mpi=pmix -N2 -n4 memprofile load 40 1 &&
    peaks_are 4 40 &&
    script job "memprofile run -o record -- srun --prolog=$PWD/around --epilog=$PWD/around memprofile load 30 1" &&
    rm out err && batch_runs_to 0 -N2 job &&
    peaks_are 2 30
'

slurm_case "nor are a site's: peaks, limits and doctor are right" '
    script prolog "sleep 0.1" "echo export FROM_PROLOG=yes" &&
    site_sets TaskProlog=$PWD/prolog TaskEpilog=/bin/true &&
    eventually prolog_runs &&
    runs_to 0 as-user memprofile run -o record -- srun -N2 -n4 memprofile load 40 1 &&
    peaks_are 4 40 &&
    runs_to 4 as-user memprofile run --limit rank=30M -- srun -N2 memprofile load 40 120 &&
    runs_to 0 as-user memprofile doctor -- srun -N2 -n3 &&
    contains out "ok    n\[1-2\]: the ranks. memory shows"
'

slurm_case 'a prolog that drops the hook: run and doctor both say so' '
    script prolog "echo unset LD_PRELOAD" &&
    runs_to 0 as-user memprofile run -o record -- srun --task-prolog=$PWD/prolog -N2 memprofile load 40 1 &&
    report record && holds report.json ".complete == false and .advice == null" &&
    runs_to 3 as-user memprofile doctor -- srun --task-prolog=$PWD/prolog -N2 &&
    contains out "FAIL  n\[1-2\]" && contains out "exec -- PROGRAM$"
'

# A static shell has no hook, which would take itself out of a prolog.
slurm_case 'doctor notices an agent that follows something other than the rank' '
    printf "%s\n" "#!$(type -P busybox) sh" "unset SLURM_SCRIPT_CONTEXT" "/bin/sleep 0.5" >prolog &&
    chmod +x prolog &&
    runs_to 3 as-user memprofile doctor -- srun --task-prolog=$PWD/prolog -N2 &&
    contains out "FAIL  n\[1-2\]: the ranks. memory does not show"
'

# reserves MIB...: host by host.
reserves() {
    holds report.json "[.peak.hosts[] | select(.host != \"head\") | [.host, .reserved_bytes / 1048576]] |
        unique | map(.[1] | tostring) | join(\" \") == \"$*\""
}

slurm_case 'the reservation is what Slurm gave, after it raised the CPUs for MaxMemPerCPU' '
    site_sets MaxMemPerCPU=500 &&
    runs_to 0 as-user memprofile run -o record -- srun -n1 --mem-per-cpu=2000M sh -c "$UNTIL_SEEN" &&
    report record && reserves 2000
'

slurm_case 'each component of a heterogeneous job has its own reservation' '
    load="memprofile load 20 1" &&
    runs_to 0 as-user memprofile run -o record -- srun -n1 --mem-per-cpu=300M $load : -n2 --mem-per-cpu=400M $load &&
    peaks_are 3 20 && reserves 300 800 &&
    script job "memprofile run -o record -- srun $load : $load" &&
    rm out err && batch_runs_to 0 -n2 --mem=200M : -n1 --mem=900M job &&
    peaks_are 3 20 && reserves 200 900
'

slurm_case 'mpirun inside sbatch, with a task prolog' '
    script prolog "echo export FROM_PROLOG=yes" &&
    site_sets TaskProlog=$PWD/prolog &&
    eventually prolog_runs &&
    script job "memprofile run --transport \$1 -o record -- mpirun memprofile load 30 1" &&
    batch_runs_to 0 -N2 -n2 job pmix && peaks_are 2 30 &&
    batch_runs_to 0 -N2 -n2 job agent && peaks_are 2 30
'

test_done
