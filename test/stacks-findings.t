#!/bin/bash
# needs: launcher
test_description='Findings: each cause on a program that has it, and none without evidence'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/stacks-records.sh"

source=$TEST_SOURCE/programs/causes.c
export OMPI_MCA_mpi_yield_when_idle=1

build() {
    OMPI_CC=${CC:-cc} MPICH_CC=${CC:-cc} "${1:-mpicc}" -g -O0 -o causes "$source" "${@:2}"
}

# place WORD: the line of the program that has it, as a finding gives it.
place() {
    echo "(causes.c:$(grep -n -m 1 "$1" "$source" | cut -d: -f1))"
}

# finding_holds KIND FILTER: it is the only finding in the record, and the filter is true of it.
finding_holds() {
    report record && holds report.json "[.findings[].kind] == [\"$1\"] and
        (.findings[0] | (.bytes / 1048576) as \$mib | $2)"
}

# comes_to_find KIND FILTER COMMAND...
comes_to_find() {
    rm -f stop record && start_job memprofile run --stacks -o record -- "${@:3}" &&
        eventually finding_holds "$1" "$2" && touch stop && job_ends_with 0
}

openmpi_case 4 'a leak has its line, in every format' '
    build && comes_to_find leak ".ranks == \"0\" and (.text | contains(\"$(place LEAK)\"))" ./causes leak &&
    for format in table markdown html; do
        memprofile report --format $format record >out && contains out "allocates kept" || return 1
    done
'

openmpi_case 4 'freed memory that stays is no leak' '
    build && comes_to_find allocator_keeps "\$mib > 70 and \$mib < 100" ./causes free
'

openmpi_case 4 'of an inherited block, only what a fork wrote is a copy' '
    build && comes_to_find copied_after_fork \
        "\$mib > 31 and \$mib < 35 and (.text | contains(\"$(place TABLE)\"))" ./causes fork
'

openmpi_case 4 'an allocation that ends its rank has its size and line, and the job gets no request' '
    build && runs_to 3 memprofile run --stacks -o record -- ./causes fail &&
    finding_holds failed_allocation ".bytes == pow(2; 55) and .ranks == \"0\" and
        (.text | contains(\"$(place REFUSED)\"))" &&
    contains err "^Request  *no advice: an allocation was refused"
'

openmpi_case 'a job that does without the allocation keeps its request' '
    build && comes_to_find failed_allocation ".ranks == \"0-1\"" mpirun --host n1:1,n2:1 ./causes cope &&
    finding_holds failed_allocation ".text | contains(\"finished without\")" &&
    contains err "^Request  *--mem="
'

openmpi_case 'unreceived messages name the receiver' '
    build && comes_to_find unreceived_messages ".ranks == \"0\"" mpirun --host n1:2 ./causes late
'

hydra_case "Hydra: the same, and UCX's segments are MPI's" '
    build "$mpich/bin/mpicc" -Wl,-rpath,"$mpich/lib" &&
    comes_to_find unreceived_messages ".ranks == \"0\"" mpiexec.hydra -n 2 ./causes late &&
    comes_to_find unreceived_messages ".ranks == \"0\"" env MPIR_CVAR_NOLOCAL=1 \
        MPIR_CVAR_CH4_NETMOD=ucx UCX_TLS=sysv,self mpiexec.hydra -n 2 ./causes late &&
    report record && holds report.json ".stacks | .mpi_bytes > 0.7 * .pss_bytes"
'

openmpi_case 4 'a leaked window has its line' '
    build && comes_to_find leak \
        ".ranks == \"0-1\" and (.text | contains(\"$(place MPI_Win_allocate_shared)\"))" \
        mpirun --host n1:2 ./causes windows
'

# finds KINDS SITES: of a run of 20 s whose sites in each second, $s, are these.
finds() {
    stacks_record "watched, (range(1; 21) as \$s |
        stacks(if \$s < 20 then \"passing\" else \"peak\" end; 1000 * \$s; [$2])),
        finish(\"finished\")" >record && report record &&
        holds report.json "[.findings[].kind] == [$1]"
}

test_expect_success 'what is no leak' '
    finds \"leak\" "heap(\"grow\"; 1; [\$s, 1])" &&
    finds "" "heap(\"ramp\"; 1; [([\$s, 14] | min), 1])" &&
    finds "" "heap(\"fill\"; 1; [\$s, 0]) + {asked: (20 / \$s)}" &&
    finds "" "heap(\"comes_and_goes\"; 1; [\$s + (if \$s == 4 then 10 else 0 end), 1])" &&
    finds "" "site(\"file\"; [bare(\"libbig.so\"; \"/lib/libbig.so\")]; [\$s, 1])" &&
    finds "" "range(\$s) as \$step |
        site(\"heap\"; [bare(\"set_up_\(\$step)\"; \"/lib/libbig.so\"), own(\"main\"; 9)]; [9, 9])"
'

test_expect_success 'of the stacks that readings on the way cut short, only a recursion is one leak' '
    finds \"leak\" "site(\"heap\"; [own(\"split\"; 1)] +
        (if \$s < 20 then [] else [own(\"split\"; 2), own(\"main\"; 9)] end); [\$s, 1])" &&
    finds "" "site(\"heap\"; (if \$s < 20 then [] else [bare(\"last_step\"; \"/lib/libbig.so\")] end) +
        [bare(\"set_up\"; \"/lib/libbig.so\"), own(\"main\"; 9)]; [\$s, 1])"
'

test_expect_success 'memory that was not seen freed is not called kept' '
    finds "" "site(\"allocator\"; []; [100, 100])"
'

test_done
