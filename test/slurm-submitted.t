#!/bin/bash
# needs: launcher
test_description='a job that a profiled job submits is left alone'
. "$(dirname "$0")/lib/slurm.sh"

script "$SHARED/bin/other" 'printenv | grep -v ^MEMPROFILE_TEST | grep -E "^MEMPROFILE|libmemprofile|^ASAN" >inherited' 'touch started' \
    'until [ -e go ]; do sleep 0.05; done' 'srun -n 1 memprofile load 60 0.5 && touch survived'
script "$SHARED/bin/submits" '${SBATCH:-sbatch} -Q -w n2 "$(command -v other)"' \
    'until [ -e started ]; do sleep 0.05; done' '[ -z "$1" ] || exec memprofile load "$1" 60'
cp "$(type -P sbatch)" "$SHARED/bin/site-submit"

# The limit ends the profiled job once the other one has started.
other_survives() {
    runs_to 4 as-user "$@" submits 200 && report record &&
        holds report.json '[.peak.ranks[].rank] == [0]' &&
        touch go && eventually queue_is_empty && test -e survived
}

slurm_case 'it is no rank, and is not ended with the job' '
    other_survives memprofile run --limit rank=100M -o record -- srun -w n1 -n 1 &&
    has_lines inherited 0
'

slurm_case 'the same when a program that we do not know submits it' '
    other_survives env SBATCH=site-submit memprofile run --limit rank=100M -o record -- srun -w n1 -n 1 &&
    lacks inherited "libmemprofile|ASAN"
'

slurm_case 'under Open MPI it inherits no request for a profile, and no library' '
    other_survives env MEMPROFILE=watch memprofile run --stacks --limit rank=100M -o record -- mpirun -n 1 &&
    has_lines inherited 0
'

test_done
