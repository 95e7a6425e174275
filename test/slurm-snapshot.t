#!/bin/bash
# needs: launcher
test_description='Slurm: snapshots of an MPI program, against the kernel and sstat'
. "$(dirname "$0")/lib/slurm.sh"

PROFILE="memprofile run --at 2 -o record -- srun --mpi=pmix -N2 --ntasks-per-node=2 $mpi_job --private 32"
export PROFILE

was_profiled() {
    has_ranks 'map([.rank, .host]) == [[0, "n1"], [1, "n1"], [2, "n2"], [3, "n2"]] and
        all(.pss_bytes > 0)' &&
        holds report.json '.outcome == "aborted"' &&
        says "n1 .* n2 slurmstepd .*ended as asked"
}

NEEDS=OPEN_MPI_4 slurm_case "srun alone; slurmstepd's row has a labelled RSS, and the reason" '
    build_mpi_job &&
    runs_to 0 as-user $PROFILE &&
    was_profiled &&
    test_must_be_empty out &&
    holds report.json "[.snapshots[0].nodes[] | select(.host != \"head\").daemon] | length == 2 and
        all(.name == \"slurmstepd\" and .pss_bytes == null and .rss_bytes > 0)" &&
    contains err "^n1 +slurmstepd +RSS [0-9.]+ MiB" &&
    says "slurmstepd belongs to root" && lacks err "permission denied"
'

NEEDS=OPEN_MPI_4 slurm_case 'inside salloc' '
    runs_to 0 as-user salloc -N2 --ntasks-per-node=2 $PROFILE &&
    was_profiled
'

NEEDS=OPEN_MPI_4 slurm_case 'inside sbatch' '
    script batch "$PROFILE" &&
    batch_runs_to 0 -N2 --ntasks-per-node=2 batch &&
    was_profiled
'

# sstat gives the total of the step's tasks, as "mem=123K", from its latest poll. This sets $bytes.
sstat_has_caught_up() {
    sstat --noheader --parsable2 --noconvert --format=TRESUsageInTot \
        --jobs="$(squeue --noheader --format=%i).0" >usage &&
        bytes=$(grep -Eo '(^|,)mem=[0-9]+[KMG]?' usage | cut -d= -f2 | numfmt --from=iec) &&
        holds kernel.json --slurp "map(.own_bytes) | add <= $bytes"
}

NEEDS=OPEN_MPI_4 slurm_case 'ranks are within 1% of the kernel, and their total is that of sstat' '
    as-user mkdir ready &&
    start_sampled_job as-user memprofile run -- srun --mpi=pmix -N2 --ntasks-per-node=2 \
        "$mpi_job" --private 48 --per-rank 16 --window 128 --ready ready --until stop &&
    eventually has_files ready 4 &&
    agrees_with_kernel &&
    eventually sstat_has_caught_up &&
    holds snapshot.json "[.nodes[].ranks[].pss_bytes] | add / $bytes - 1 | fabs <= 0.04" &&
    touch stop &&
    job_ends_with 0
'

# slurmd's HOME is the folder root, so slurmstepd finds the component as it would a system-wide one.
NEEDS=OPEN_MPI_4 slurm_case 'the enabled component is inert in slurmstepd' '
    mkdir "$SHARED/root" &&
    HOME=$SHARED/root memprofile enable &&
    as-user memprofile enable &&
    as-user mkdir ready &&
    MEMPROFILE=1ms MEMPROFILE_OUTPUT=record start_job as-user \
        srun --mpi=pmix -N2 "$mpi_job" --ready ready --until stop &&
    eventually has_files ready 2 &&
    on n1 cat "/proc/$(on n1 pgrep -n slurmstepd)/maps" >maps &&
    contains maps "${COMPONENT##*/}" &&
    touch stop &&
    job_ends_with 0 &&
    test_must_be_empty err &&
    test ! -e record
'

test_done
