#!/bin/bash
# needs: launcher
test_description='the component does nothing where it was not asked to'
. "$(dirname "$0")/lib/launcher.sh"

# count_threads FILE [VARIABLE=VALUE]: the threads of mpirun and of n1's daemon while a job runs.
count_threads() {
    rm -f started stop &&
        start_job env "${@:2}" mpirun --host n1:1 \
            sh -c 'touch started; until test -e stop; do sleep 0.05; done' &&
        eventually test -e started &&
        grep Threads "/proc/$job_pid/status" >"$1" &&
        on n1 grep Threads "/proc/$(daemon_pid n1)/status" >>"$1" &&
        touch stop &&
        job_ends_with 0
}

openmpi_case '4 4-bundled 5' 'with MEMPROFILE unset or off it starts no thread and says nothing' '
    memprofile disable &&
    count_threads without &&
    memprofile enable &&
    count_threads unset && test_cmp without unset && test_must_be_empty err &&
    count_threads off MEMPROFILE=off && test_cmp without off && test_must_be_empty err &&
    count_threads on MEMPROFILE=1h && ! test_cmp without on
'

openmpi_case '4 4-bundled 5' 'enabled, and injected as well, it loads once, and no process complains' '
    memprofile enable &&
    build_mpi_job &&
    for how in "env MEMPROFILE=watch MEMPROFILE_FORMAT=none" "memprofile run --format none --"; do
        PMIX_MCA_mca_base_component_show_load_errors=1 runs_to 0 $how mpirun --host n1:1 sh -c \
            "cat /proc/\$PPID/task/*/comm /proc/\$PPID/maps; env; exec $mpi_job --until ." &&
            test_must_be_empty err &&
            test "$(grep -cx memprofile out)" = 1 &&
            test "$(grep -c "r-xp.*psensor_memprofile" out)" = 1 &&
            lacks out "component_path" || return 1
    done
'

# Open MPI refuses to start inside a rank until its own variables are cleared, as users learn to do.
openmpi_case 'an mpirun inside a rank does not start a second profile' '
    memprofile enable &&
    cat >nested <<-\END &&
	#!/bin/bash
	unset "${!OMPI_@}" "${!PMIX_@}" "${!PRTE_@}"
	mkdir inner && TMPDIR=/dev/shm "$1" --allow-run-as-root -n 1 sleep 2 2>inner/err
	echo $? >inner/status
	END
    chmod +x nested &&
    MEMPROFILE=0.5 MEMPROFILE_ABORT=no MEMPROFILE_FORMAT=legacy MEMPROFILE_OUTPUT=record \
        runs_to 0 mpirun --host head:1 ./nested "$(command -v mpirun)" &&
    contains inner/status "^0$" &&
    test_must_be_empty inner/err &&
    test "$(grep -c "^Memory profile" err)" = 1 &&
    test "$(echo record*)" = record
'

test_expect_success 'build a PMIx server that is no launcher' '
    ${CC:-cc} -o pmix_host "$TEST_SOURCE/programs/pmix_host.c" $(pkg-config --cflags --libs pmix)
'

# is_inert_in MAJOR_VERSION [LIBRARY_FOLDER]
is_inert_in() {
    memprofile disable &&
        LD_LIBRARY_PATH=${2-} ./pmix_host >without &&
        contains without "^version: .*PMIx $1\." &&
        memprofile enable &&
        LD_LIBRARY_PATH=${2-} MEMPROFILE=1ms MEMPROFILE_OUTPUT=record ./pmix_host >with 2>err &&
        sed "s/^loaded: no/loaded: yes/" without | test_cmp - with &&
        test_must_be_empty err &&
        test ! -e record
}

test -e "$MEMPROFILE_TEST_ENVS/ompi5/lib/libpmix.so" && test_set_prereq PMIX_5
test -e "$MEMPROFILE_TEST_ENVS/pmix6/lib/libpmix.so" && test_set_prereq PMIX_6

test_expect_success "it loads, and stays inert, in an unknown server of the system's PMIx" '
    is_inert_in "$(pkg-config --modversion pmix | cut -d. -f1)"
'

test_expect_success PMIX_5 'the same binary does so in PMIx 5' '
    is_inert_in 5 "$MEMPROFILE_TEST_ENVS/ompi5/lib"
'

test_expect_success PMIX_6 'the same binary does so in PMIx 6' '
    is_inert_in 6 "$MEMPROFILE_TEST_ENVS/pmix6/lib"
'

test_done
