#!/bin/bash
# needs: launcher
test_description='Slurm: stubborn and hidden ranks, and other launchers inside an allocation'
. "$(dirname "$0")/lib/slurm.sh"

# The cluster's KillWait is longer than the wait for a clean cluster, so Slurm does not do it for us.
slurm_case 'ranks that ignore SIGTERM are gone after the abort' '
    PATIENCE=20 snapshot_runs as-user memprofile run --at AT_TIME --kill-after 1 -o record -- \
        srun -N2 sh -c "trap \"\" TERM; sleep 120 & sleep 120" &&
    has_ranks "map(.processes >= 2) == [true, true]"
'

slurm_case 'neither the job nor an agent outlives a killed run' '
    script app "touch started.\$SLURM_PROCID" "until test -e stop; do sleep 0.1; done" &&
    start_job as-user memprofile run -- srun -N2 ./app &&
    eventually test -e started.0 -a -e started.1 &&
    eventually pgrep -f "^[^ ]*/memprofile-agent" &&
    kill -KILL $job_pid &&
    eventually test_must_fail pgrep -f "^[^ ]*/memprofile-agent" &&
    eventually queue_is_empty &&
    runs_to 0 as-user memprofile run -- srun true
'

# The last mpirun misses its stand-in, so only its srun meets one.
slurm_case 'stand-ins: one profile for srun and for mpirun, and none for daemons' '
    script job "eval \"\$(memprofile env)\"" "export MEMPROFILE=watch" \
        "MEMPROFILE_OUTPUT=srun.jsonl srun $FULL_PATH load 30 1" \
        "MEMPROFILE_OUTPUT=mpirun.jsonl mpirun $FULL_PATH load 30 1" \
        "MEMPROFILE_OUTPUT=daemons.jsonl $(command -v mpirun) true" &&
    batch_runs_to 0 -N2 -n2 job &&
    test "$(grep -c Peak err)" = 2 && test ! -e daemons.jsonl &&
    for record in srun.jsonl mpirun.jsonl; do
        report $record &&
        holds report.json ".complete and ([.peak.ranks[].host] | sort) == [\"n1\", \"n2\"]" || return
    done
'

printf '#include <stdlib.h>\n#include <unistd.h>\nint main(int c, char **v) { return c < 2 || sleep(atoi(v[1])); }\n' |
    "${CC:-cc}" -static -x c -o "$SHARED/static-sleep" - && test_set_prereq STATIC

NEEDS=STATIC slurm_case 'a static program is named as missing, and exec mends it' '
    runs_to 3 as-user memprofile run --at 0.5 --timeout 1 -- srun -N2 "$SHARED/static-sleep" 120 &&
    says "static program.*memprofile exec" &&
    snapshot_runs as-user memprofile run --at AT_TIME -o record -- \
        srun -N2 "$FULL_PATH" exec -- "$SHARED/static-sleep" 120 &&
    has_ranks "map(.host) == [\"n1\", \"n2\"]"
'

slurm_case "a launch that fails is put down to the launcher first" '
    runs_to 2 as-user memprofile run -- srun -N2 ./no-such-program &&
    says "failed or was cancelled before any reached an agent; see the launcher"
'

slurm_case '--export=NONE is named as missing, not as a job that ended early, and exec mends it' '
    runs_to 0 as-user memprofile run --at 0.2 -o record -- srun -N2 --export=NONE /bin/sleep 2 &&
    says "exports no environment.*memprofile exec" &&
    lacks err "earlier time" &&
    snapshot_runs as-user memprofile run --at AT_TIME -o record -- \
        srun -N2 --export=NONE "$FULL_PATH" exec -- /bin/sleep 120 &&
    has_ranks "map(.host) == [\"n1\", \"n2\"]"
'

slurm_case 'under sbatch --export=NONE the ranks are found, and get no variable of the script' '
    script app "env >env.\$SLURM_PROCID" "exec /bin/sleep 0.5" &&
    script job "export OF_SCRIPT=1" \
        "$FULL_PATH run -o record -- $(type -P srun) $PWD/app" &&
    batch_runs_to 0 -N2 --export=NONE job && report record &&
    holds report.json ".complete and [.peak.ranks[].host] == [\"n1\", \"n2\"]" &&
    contains env.1 "^SLURM_EXPORT_ENV=NONE$" && lacks env.1 OF_SCRIPT
'

# Agents may still be on their way after so short a job, and the timer comes due in that wait.
slurm_case 'a short job that no agent saw keeps its status' '
    runs_to 0 as-user memprofile run --at 1ms -- srun -N2 --export=NONE /bin/sleep 0.3 &&
    lacks err "ended as asked"
'

# started_by DAEMON: four ranks, numbered by their own launcher and not by Slurm.
started_by() {
    has_ranks 'map([.rank, .host]) == [[0, "n1"], [1, "n1"], [2, "n2"], [3, "n2"]]' &&
        holds report.json "[.snapshots[0].nodes[] | select(.ranks != []).daemon] |
            all(.name == \"$1\" and .pss_bytes > 0)"
}

test -x "$MEMPROFILE_TEST_ENVS/mpich/bin/mpiexec.hydra" && test_set_prereq MPICH

NEEDS=MPICH slurm_case 'Hydra inside an allocation' '
    share "$MEMPROFILE_TEST_ENVS/mpich" mpich &&
    snapshot_runs as-user salloc -N2 --ntasks-per-node=2 \
        memprofile run --at AT_TIME -o record -- "$SHARED/mpich/bin/mpiexec.hydra" -n 4 sleep 120 &&
    started_by hydra_pmi_proxy
'

NEEDS=OPEN_MPI_4 slurm_case 'mpirun inside an allocation' '
    build_mpi_job &&
    snapshot_runs as-user salloc -N2 --ntasks-per-node=2 \
        memprofile run --at AT_TIME -o record -- mpirun -n 4 "$mpi_job" &&
    started_by orted
'

test_done
