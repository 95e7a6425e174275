#!/bin/bash
# needs: launcher
test_description='the library that samples allocations sees them, and leaves the job as it is'
CLUSTER_HOSTS=1
. "$(dirname "$0")/lib/launcher.sh"

library=$TEST_LIBDIR/memprofile/libmemprofile-stacks.so
sources=$TEST_SOURCE/programs/allocations
flags=(-w -g -fno-builtin -D_GNU_SOURCE -I"$TEST_SOURCE/../src" -rdynamic -pthread "-Wl,-z,now")
with_table=(-L"$PWD" -lown_table "-Wl,-rpath,$PWD")
python=/usr/bin/python3
old=$(echo "$MEMPROFILE_TEST_ENVS"/glibc217/*/sysroot)

has_library() {
    [[ -z $(LD_PRELOAD=$1 env true 2>&1) ]]
}

test -d "$old" && test_set_prereq OLD_GLIBC
has_library libjemalloc.so.2 && test_set_prereq JEMALLOC
has_library libucs.so.0 && test_set_prereq UCX
command -v "${CXX:-c++}" >/dev/null && test_set_prereq CXX
command -v musl-gcc >/dev/null && test_set_prereq MUSL
command -v gfortran >/dev/null && test_set_prereq FORTRAN
"$python" -c 'import numpy' 2>/dev/null && test_set_prereq NUMPY

# [BEFORE=LIBRARY] [AFTER=LIBRARY] sampled COMMAND...
sampled() {
    timeout -s KILL 120 env LD_PRELOAD="${BEFORE-} $library ${AFTER-}" "$@"
}

test_expect_success 'blocks and mappings are seen until they are returned' '
    "${CC:-cc}" "${flags[@]}" -shared -fPIC -o libown_table.so "$sources/own_table.c" -ldl &&
    "${CC:-cc}" "${flags[@]}" -o cases "$sources/cases.c" "${with_table[@]}" -ldl -lm &&
    sampled ./cases early large_blocks mappings small_blocks
'

for name in unnoticed children commotion small_stacks full_table; do
    test_expect_success "the job is unharmed: ${name/_/ }" "sampled ./cases $name"
done

# adds_under MOST: each number in the file `with` is less than that much above its like in `alone`.
adds_under() {
    paste alone with | awk -v most="$1" '{ print } NF != 2 || $2 - $1 >= most { bad = 1 } END { exit bad || !NR }'
}

test_expect_success 'it takes under 768 bytes of the stack of a coroutine or a signal handler' '
    ./cases stack_depths >alone && sampled ./cases stack_depths >with && adds_under 768
'

# As an ordinary user has it: in a user namespace, nobody may lock more than the limit.
limited() {
    prlimit --memlock=$((8 << 20)) unshare --user "$@"
}

test_expect_success 'mlockall succeeds under the usual limit, and leaves the table out' '
    limited ./cases lock_memory >alone &&
    limited env LD_PRELOAD="$library" ./cases locked >with && adds_under 1024
'

test_expect_success MUSL 'a program that is linked to musl runs as it does alone, and the report says why it has no stacks' '
    cat >musl.c <<-\EOF &&
	#include <stdlib.h>
	#include <string.h>
	#include <sys/mman.h>
	#include <sys/wait.h>
	#include <unistd.h>
	int main(int argc, char **argv)
	{
	    char *block = memset(realloc(calloc(1, 1 << 20), 2 << 20), 1, 2 << 20);
	    int status = 0;
	    free(memset(aligned_alloc(64, 4096), 1, 4096));
	    if (fork() > 0 && wait(&status) > 0 && argc > 1)
	        pause();
	    free(block);
	    return status || mlockall(MCL_CURRENT);
	}
	EOF
    musl-gcc -fno-builtin -o musl musl.c && sampled ./musl 2>err && test_must_be_empty err &&
    runs_to 0 memprofile run --stacks --at 1s -o record -- ./musl wait && contains record "is not glibc"
'

test_expect_success 'a killed process leaves no segment' '
    sampled sh -c "grep /SYSV6d70 /proc/\$\$/maps >segment; kill -KILL \$\$" ||
    has_lines segment 1 && read -r _ _ _ _ id _ <segment &&
    lacks /proc/sysvipc/shm "^ *[-0-9]+ +$id "
'

test_expect_success 'the last half of the segments that a machine allows is left to the job' '
    unshare --ipc sh -ec "echo 2 >/proc/sys/kernel/shmmni; ipcmk -M 1
        LD_PRELOAD=$library sh -ec \"cat /proc/self/maps >maps; ipcmk -M 1\"" &&
    contains maps libmemprofile-stacks && lacks maps /SYSV
'

test_expect_success JEMALLOC 'with jemalloc, nothing is counted twice' '
    AFTER=libjemalloc.so.2 sampled ./cases state large_blocks mappings small_blocks children \
        commotion >out &&
    contains out "^sampling, 64 MiB"
'

test_expect_success JEMALLOC 'an allocator that comes before ours is reported' '
    BEFORE=libjemalloc.so.2 sampled ./cases state mappings >out &&
    contains out "^other malloc, 0 MiB"
'

test_expect_success CXX,JEMALLOC,NUMPY 'new: the runtime'\''s, jemalloc'\''s, and in a private library' '
    "${CXX:-c++}" -std=c++17 "${flags[@]}" -fPIC -c "$sources/new.cc" &&
    "${CXX:-c++}" -rdynamic -o new new.o "${with_table[@]}" &&
    "${CXX:-c++}" -shared -o new.so new.o "${with_table[@]}" &&
    sampled ./new && AFTER=libjemalloc.so.2 sampled ./new &&
    sampled "$python" -c "import ctypes; exit(ctypes.CDLL(\"./new.so\").main())"
'

test_expect_success FORTRAN 'allocate in Fortran' '
    cat >field.f90 <<-\EOF &&
	subroutine make_field() bind(c)
	    use iso_c_binding
	    interface
	        integer(c_long) function held_by(frame) bind(c)
	            import
	            character(kind=c_char) :: frame(*)
	        end function
	    end interface
	    real(8), allocatable :: field(:, :)
	    allocate(field(1024, 1024))
	    if (held_by("make_field" // c_null_char) / 2**20 /= 8) error stop 1
	    deallocate(field)
	    if (held_by("make_field" // c_null_char) / 2**20 /= 0) error stop 2
	end subroutine
	EOF
    echo "int main(void) { void make_field(void); make_field(); }" >field.c &&
    gfortran -rdynamic -o field field.c field.f90 "${with_table[@]}" && sampled ./field
'

# MEMPROFILE_TEST_PYTHONS may list more interpreters.
test_expect_success NUMPY 'Python frames, also in a thread that does not have the GIL' '
    for interpreter in "$python" ${MEMPROFILE_TEST_PYTHONS-}; do
        sampled "$interpreter" "$sources/frames.py" || return
    done &&
    sampled "$python" -c "import ctypes, numpy
def grid(): return numpy.ones(1 << 20)
kept = grid()
exit(ctypes.CDLL(\"./libown_table.so\").held_by(b\"grid:2\") >> 20 != 8)"
'

test_expect_success 'under AddressSanitizer it stands aside, and errors are still found' '
    "${CC:-cc}" "${flags[@]}" -fsanitize=address -o checked "$sources/cases.c" "${with_table[@]}" -ldl -lm &&
    ASAN_OPTIONS=detect_leaks=0 sampled ./checked state >out && contains out "^sanitizer, 0 MiB" &&
    echo "#include <stdlib.h>
        int main(void) { char *p = malloc(1); free(p); return *p; }" |
        "${CC:-cc}" -w -fsanitize=address -x c -o faulty - &&
    ! ASAN_OPTIONS= sampled ./faulty 2>err && contains err heap-use-after-free
'

test_expect_success OLD_GLIBC 'it samples on glibc 2.17' '
    mkdir old && old_flags=("${flags[@]}" --sysroot="$old" -B"$old/usr/lib64" -L"$old/usr/lib64"
        -L"$old/lib64" -Wl,--disable-new-dtags,-rpath,"$old/lib64:$PWD/old") &&
    "${CC:-cc}" "${old_flags[@]}" -shared -fPIC -o old/libown_table.so "$sources/own_table.c" -ldl &&
    "${CC:-cc}" "${old_flags[@]}" -Wl,--dynamic-linker="$old/lib64/ld-2.17.so" -o old/cases \
        "$sources/cases.c" -Lold -lown_table -ldl -lm &&
    sampled old/cases early large_blocks mappings children small_stacks commotion
'

openmpi_case 'its memory hooks still hear of what is unmapped' '
    OMPI_CC=${CC:-cc} mpicc "${flags[@]}" -o hooks "$sources/hooks.c" "${with_table[@]}" -ldl &&
    runs_to 0 mpirun -n 1 -x LD_PRELOAD="$library" ./hooks
'

test_expect_success UCX 'so do those of UCX' '
    OMPI_CC=${CC:-cc} "${openmpi_folders[4]}/mpicc" "${flags[@]}" -o hooks "$sources/hooks.c" \
        "${with_table[@]}" -ldl &&
    sampled ./hooks ucx
'

test_done
