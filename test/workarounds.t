#!/bin/bash
# needs: launcher
test_description='Open MPI: turning workarounds off'
export CLUSTER_LOGIN=tree
. "$(dirname "$0")/lib/watch.sh"

# n2's daemon is started by n1's, and so is two steps from the variable.
export OMPI_MCA_routed=radix OMPI_MCA_routed_radix=1 PRTE_MCA_rml_base_radix=1

# stderr_ends COUNT: the daemon of rank 1 has so many descriptors of that rank's standard error.
stderr_ends() {
    local rank parent
    read -r rank parent <pids.1 &&
        between "$1" "$(find "/proc/$parent/fd" -lname "pipe:?$(stat -Lc %i "/proc/$rank/fd/2")?" | wc -l)" "$1"
}

start_waiters() {
    rm -f record stop pids.* &&
        start_watched_job "$@" mpirun --host n1:1,n2:1 \
            sh -c 'echo $$ $PPID >pids.$PMIX_RANK; until test -e stop; do sleep 0.05; done'
}

openmpi_case '4 4-bundled 5' 'a remote daemon holds no standard error if it is told not to' '
    start_waiters &&
    eventually stderr_ends 2 &&
    touch stop && job_ends_with 0 &&
    for off in memory-query,hold-stderr $([[ $version == 4-bundled ]] || echo all); do
        start_waiters env MEMPROFILE_NO_WORKAROUNDS=$off MEMPROFILE_MIN_CHANGE=0 &&
            eventually record_holds "pieces(1)[-1].statistics.samples > 2" &&
            stderr_ends 1 &&
            touch stop && job_ends_with 0 || return 1
    done
'

openmpi_case 'without launch-agent, only an enabled component reaches other hosts' '
    memprofile disable && test_when_finished "memprofile enable" &&
    MEMPROFILE_NO_WORKAROUNDS=launch-agent runs_to 0 memprofile run -o record -- \
        mpirun --host head:1,n1:1 sh -c "grep -c psensor_memprofile /proc/\$PPID/maps >loaded.\$PMIX_RANK; true" &&
    contains loaded.0 "^[1-9]" && contains loaded.1 "^0$"
'

openmpi_case 'a name that is not known is refused before any rank starts, if a profile is asked for' '
    export MEMPROFILE_NO_WORKAROUNDS=hold-stderr,hold && test_when_finished "unset MEMPROFILE_NO_WORKAROUNDS" &&
    refuses "MEMPROFILE_NO_WORKAROUNDS: .hold. is no" env MEMPROFILE=1 mpirun -n 1 touch started &&
    refuses "MEMPROFILE_NO_WORKAROUNDS: .hold. is no" memprofile run -- touch started &&
    test ! -e started &&
    runs_to 0 mpirun -n 1 touch started
'

test_expect_success 'memprofile(7) lists the names of the source' '
    sed -n "s/.*\[WORKAROUND_.*\] = \"\(.*\)\",/\1/p" "$TEST_SOURCE/../src/transport/pmix/workarounds/workaround.c" >expected &&
    sed -n "/^.Ss Workarounds/,/^.Ss Set/s/^.It Cm //p" "$TEST_SOURCE/../man/memprofile.7" >actual &&
    test -s actual && test_cmp expected actual
'

test_done
