#!/bin/bash
# needs: launcher
test_description='the first profile with a new installation; make installcheck runs this'
. "$(dirname "$0")/lib/launcher.sh"

use_openmpi 4 || use_openmpi 5 || skip_file 'Open MPI is not installed'

test_expect_success 'enable links the component of this installation' '
    memprofile enable &&
    test "$HOME/.pmix/components/${COMPONENT##*/}" -ef "$COMPONENT"
'

test_expect_success 'MEMPROFILE=N mpirun prints each host and ends the job' '
    snapshot_runs env MEMPROFILE=AT_TIME mpirun --host n1,n2 sleep 120 &&
    contains err "n1 .*MiB" && contains err "n2 .*MiB" &&
    nothing_left
'

test_expect_success 'run finds the agent and the preload hook' '
    snapshot_runs memprofile run --transport agent --at AT_TIME -- mpirun --host n1,n2 sleep 120 &&
    contains err "n1 .*iB" && contains err "n2 .*iB" &&
    nothing_left
'

openmpi_case 4-bundled 'an old PMIx finds the component by its old name' '
    snapshot_runs env MEMPROFILE=AT_TIME mpirun --host n1,n2 sleep 120 &&
    contains err "n1 .*MiB" && contains err "n2 .*MiB"
'

test_done
