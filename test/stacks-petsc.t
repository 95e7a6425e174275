#!/bin/bash
# needs: launcher
test_description="--stacks on PETSc's multigrid example, whose peak lasts for milliseconds"
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/applications.sh"

has_application petsc || skip_file "PETSc's examples are not installed; see scripts/setup"

# heaptrack finds most of the heap's peak under PCSetUp_GAMG, and nearly all under KSPSolve. Libraries'
# files vary with what else runs on the machine, so shares are of the rest. At one sample in 64 KiB,
# the error of MPI_Init would be twice its limit.
openmpi_case 4 'the peak is the set-up of the multigrid, and is no leak' '
    prepare_application petsc 64 &&
    PATIENCE=120 runs_to 0 memprofile run --stacks -o record -- mpirun --host n1:2 "${application[@]}" &&
    report record && holds report.json "
        def total(filter): [.stacks.sites[] | select(filter).resident_bytes] | add // 0;
        def share(filter): total(filter) / total(.kind != \"file\" and .kind != \"static\");
        def under(\$name): share(any(.frames[]; .function == \$name));
        .stacks.moment == \"peak\" and .stacks.pss_bytes >= 0.97 * .peak.job_pss_bytes and
        under(\"KSPSolve\") > 0.7 and under(\"PCSetUp_GAMG\") > 0.5 and
        ([.stacks.sites[] | select(any(.frames[]; .function // \"\" | test(\"MPI_Init\"))) |
            .error_bytes | . * .] | add | sqrt) < 250000 and
        all(.findings[]; .kind != \"leak\")" &&
    contains err "main \(ex45\.c:[0-9]+\)"
'

test_done
