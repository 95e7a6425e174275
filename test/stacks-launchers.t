#!/bin/bash
# needs: launcher
test_description='Stacks from two hosts under Open MPI, prun and Hydra; no library without --stacks'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/stacks-launch.sh"

export PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1
on_both="--host n1:1,n2:1"

openmpi_case '4 5 4-bundled' "before the job's own -x LD_PRELOAD" '
    gives_stacks memprofile run --stacks --transport pmix -- \
        mpirun $on_both -x LD_PRELOAD=$jemalloc -x ASAN_OPTIONS=mine=1 $rank &&
    is_before_jemalloc &&
    both_ranks contains "^ASAN_OPTIONS=mine=1:"
'

openmpi_case 5 'with agents, from a script' '
    script job "mpirun $on_both $rank" &&
    gives_stacks memprofile run --stacks -- ./job
'

openmpi_case 4 'with agents, where no component loads' '
    gives_stacks env PMIX_MCA_psensor=^memprofile memprofile run --stacks -- mpirun $on_both $rank
'

openmpi_case 5 'prun' '
    export TMPDIR=$CLUSTER/prte && mkdir "$TMPDIR" && test_when_finished "unset TMPDIR" &&
    { prte $on_both >prte.out 2>&1 </dev/null & } &&
    prun="prun --pid $! --map-by node -n 2" &&
    eventually contains prte.out "DVM ready" &&
    gives_stacks memprofile run --stacks -- $prun $rank &&
    loads_no_library memprofile run -- $prun $rank
'

hydra_case 'Hydra, before an inherited LD_PRELOAD' '
    gives_stacks env LD_PRELOAD=$jemalloc memprofile run --stacks -- mpiexec.hydra -hosts n1,n2 $rank &&
    is_before_jemalloc &&
    loads_no_library memprofile run -- mpiexec.hydra -hosts n1,n2 $rank
'

hydra_case 'Hydra, before the LD_PRELOAD of -genv' '
    gives_stacks memprofile run --stacks -- mpiexec.hydra -genv LD_PRELOAD $jemalloc -hosts n1,n2 $rank &&
    is_before_jemalloc
'

hydra_case 'Hydra without an environment, through memprofile exec' '
    gives_stacks memprofile run --stacks -- mpiexec.hydra -genvnone -hosts n1,n2 "$OURS" exec -- $rank
'

test_expect_success 'enable the component' 'memprofile enable'

openmpi_case 'a stock mpirun with MEMPROFILE_DETAIL=stacks' '
    gives_stacks env MEMPROFILE_DETAIL=stacks mpirun $on_both $rank &&
    loads_no_library env MEMPROFILE=watch MEMPROFILE_DETAIL=mappings mpirun $on_both $rank
'

openmpi_case 4 'a program with AddressSanitizer and a static one run as they do alone' '
    "${CC:-cc}" -fsanitize=address -o sanitized "$TEST_SOURCE/programs/preloaded.c" &&
    "${CC:-cc}" -static -o static "$TEST_SOURCE/programs/preloaded.c" &&
    runs_through memprofile run --stacks --format none -- mpirun -x ASAN_OPTIONS=detect_leaks=0 \
        --host n1 -n 1 ./sanitized : --host n2 -n 1 ./static &&
    both_ranks contains "^LD_PRELOAD=.*libmemprofile-stacks" &&
    test_must_be_empty err
'

openmpi_case 4 'so does a job on hosts that lack the library' '
    cp -R "$TEST_PREFIX" prefix && find prefix -name libmemprofile-stacks.so -delete &&
    memprofile disable &&
    loads_no_library prefix/bin/memprofile run --stacks --format none -- mpirun $on_both $rank &&
    test_must_be_empty err
'

test_done
