#!/bin/bash
# needs: launcher
# shellcheck disable=SC2016,SC2034 # sharness evaluates the cases
test_description='memprofile doctor under srun, as an ordinary user'
# shellcheck source=test/lib/slurm.sh
. "$(dirname "$0")/lib/slurm.sh"

slurm_case 'all works; the program is not run, and its output file is kept' '
    script app "touch ran" && echo results >kept && chown tester kept &&
    runs_to 0 as-user memprofile doctor -- srun -N2 -n 4 -lo kept ./app &&
    contains out "ok    n\[1-2\]: the agent reaches" && contains out "note  n\[1-2\]: the daemon belongs to root" &&
    contains kept "^results$" && test ! -e ran
'

slurm_case '--export=NONE needs exec' '
    runs_to 3 as-user memprofile doctor -- srun -N2 --export=NONE &&
    contains out "FAIL  n\[1-2\]: the environment" && contains out "exec -- PROGRAM$" &&
    contains out "ok    n\[1-2\]: the agent reaches"
'

slurm_case "the launcher's own error is shown" '
    runs_to 3 as-user memprofile doctor -- srun -p absent && contains out "\| srun: .*partition"
'

test_done
