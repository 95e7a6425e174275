#!/bin/bash
# needs: launcher
test_description='Stacks from two hosts under srun; no library without --stacks'
. "$(dirname "$0")/lib/slurm.sh"
. "$TEST_SOURCE/lib/stacks-launch.sh"

slurm_case "srun, before an inherited LD_PRELOAD" '
    gives_stacks as-user env LD_PRELOAD=$jemalloc memprofile run --stacks -- srun -N2 $rank &&
    is_before_jemalloc
'

slurm_case "before the LD_PRELOAD of --export" '
    gives_stacks as-user memprofile run --stacks -- \
        srun -N2 --export=ALL,LD_PRELOAD=$jemalloc,MINE=1 $rank &&
    is_before_jemalloc &&
    both_ranks contains "^MINE=1$" &&
    loads_no_library as-user memprofile run -- srun -N2 --export=ALL,LD_PRELOAD=$jemalloc $rank &&
    both_ranks contains " $jemalloc\$"
'

slurm_case "--export without ALL, through memprofile exec" '
    gives_stacks as-user memprofile run --stacks -- \
        srun -N2 --export=LD_PRELOAD=$jemalloc "$FULL_PATH" exec -- $rank &&
    is_before_jemalloc
'

test_done
