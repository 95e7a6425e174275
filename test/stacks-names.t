#!/bin/bash
# needs: launcher
test_description='The names of functions, lines and variables in C, C++ and Fortran, and their owner'
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"

source=$TEST_SOURCE/programs/named
programs=(plain cpp fortran symbols stripped split stale served rebuilt no-id no-id-rebuilt garbage)
for compiler in g++ gfortran objcopy; do
    type -P $compiler >/dev/null || skip_file "$compiler is not installed"
done

# link NAME FLAG...: with a build id of its own.
link() {
    "${CC:-cc}" -o "$1" named.o -Wl,--build-id=0x"$(md5sum <<<"$1" | cut -c -32)" "${@:2}"
}

build() {
    "${CC:-cc}" -g -O2 -c "$source.c" && "${CC:-cc}" -Dinlined=wrong -Douter=wrong2 -g -O2 -o other "$source.c" &&
        g++ -g -O2 -o cpp "$source.cpp" && gfortran -g -o fortran "$source.f90" &&
        link plain && link symbols -Wl,--strip-debug && link stripped -s -rdynamic &&
        link rebuilt && link garbage && link no-id -Wl,--build-id=none && cp no-id no-id-rebuilt &&
        objcopy --remove-section=.note.gnu.build-id other other-no-id || return
    for name in split stale served; do
        link $name && objcopy --only-keep-debug $name $name.debug &&
            objcopy --strip-all --add-gnu-debuglink=$name.debug $name || return
    done
    served=server/buildid/$(md5sum <<<served | cut -c -32)
    mkdir -p "$served" && mv served.debug "$served/debuginfo" && objcopy --only-keep-debug other stale.debug
}

# Write the latest sites of at least 3 MiB to the file sites, as "MODULE KIND FRAME < FRAME...".
list_sites() {
    grep '"type": *"stacks"' record | tail -n 1 >stacks.json && jq -r '
        def base: sub(".*/"; "") | rtrimstr(" (deleted)");
        def shown: if .[0] then .[0] + (if .[1] then " \(.[1] | base):\(.[2])" else "" end) else "+\(.[4])" end;
        .frames as $frames | .sites[] | select(.resident_bytes >= 3145728 and (.frames | length > 0)) |
        [$frames[.frames[][0]]] as $stack |
        "\($stack[-1][3] // "" | base) \(.kind) \($stack | map(shown) | join(" < "))"' stacks.json >sites
}

all_hold_memory() {
    local name
    list_sites || return
    for name in "${programs[@]}"; do
        contains sites "^$name heap" || return
    done
    contains sites "^plain static" && contains sites "^fortran static.*pressure"
}

have_started() {
    (($(pgrep -cx "rebuilt|no-id-rebuilt|garbage") == 3))
}

# at EXTENSION FUNCTION: the frame for the line that is marked with the end of that name.
at() {
    echo "$2 named.$1:$(grep -nE "(/[*/]|!) ${2##*::}( [*]/)?\$" "$source.$1" | cut -d: -f1)"
}

has_site() {
    grep -qxF "$1" sites || complain "no site '$1' among:" sites
}

in_full="$(at c inlined) < $(at c outer) < $(at c main)"
unnamed='heap \+[0-9]+ < \+[0-9]+$'

test_expect_success 'programs run, and three are replaced meanwhile' '
    build &&
    DEBUGINFOD_URLS=file://$PWD/server start_sampled_job memprofile run --stacks -- \
        sh -c "for name; do ./\$name & done; wait" sh "${programs[@]}" &&
    eventually have_started &&
    mv other rebuilt && mv other-no-id no-id-rebuilt && head -c 3000 plain >cut && mv cut garbage &&
    touch go &&
    eventually all_hold_memory &&
    touch stop && job_ends_with 0 && nothing_left
'

test_expect_success 'C: function, file and line, with inlined calls, from the caller of malloc to main' '
    has_site "plain heap $in_full" &&
    has_site "plain static table"
'

test_expect_success 'C++: demangled, without operator new' '
    contains sites "^cpp heap std::_Vector_base<double.* < $(at cpp "mesh::Grid<double>::refine") < $(at cpp main)$"
'

test_expect_success 'Fortran: modules, the main program and COMMON blocks' '
    contains sites "^fortran heap $(at f90 fields::setup) < $(at f90 solver) < main " &&
    has_site "fortran static fields::pressure" &&
    has_site "fortran static COMMON /legacy/"
'

test_expect_success 'without debug information there are functions' '
    has_site "symbols heap outer < main"
'

test_expect_success 'a stripped function has its offset, and not the name of its neighbour' '
    contains sites "^stripped heap \+[0-9]+ < main$" &&
    offset=$(sed -En "s/^stripped heap \+([0-9]+).*/\1/p" sites) &&
    link unstripped -rdynamic &&
    addr2line -f -e unstripped "$(printf %x "$offset")" >found &&
    contains found "^inlined$"
'

test_expect_success "a separate debug file is read, but not another build's, nor a server's" '
    has_site "split heap $in_full" &&
    contains sites "^stale $unnamed" &&
    contains sites "^served $unnamed"
'

test_expect_success 'a program that was replaced gets no names, and the record says why' '
    contains sites "^rebuilt $unnamed" &&
    contains sites "^garbage $unnamed" &&
    contains sites "^no-id-rebuilt $unnamed" &&
    lacks record wrong &&
    holds stacks.json ".problem | test(\"there are no names from .*(rebuilt|garbage).*: \")"
'

test_expect_success 'a program without a build id is named if it is older than the job' '
    has_site "no-id heap $in_full"
'

owners_are_known() {
    grep '"moment": *"round"' record | tail -n 1 >stacks.json && holds stacks.json '.frames as $frames |
        def mib(filter): [.sites[] | select(filter).resident_bytes] | add // 0 | . / 1048576;
        def through($name): [$frames[.frames[][0]][0]] | index($name);
        (mib((.of_mpi | not) and through("remember") and through("main")) | round == 16) and
        mib(.of_mpi and .kind == "heap") > 8 and
        mib(.of_mpi and .kind == "shared") > 0 and
        mib(.of_mpi and .kind == "file") > 0.5 and
        mib((.of_mpi | not) and .kind == "heap") < 18'
}

openmpi_case "unreceived messages are MPI's, and what a callback keeps is not" '
    OMPI_CC=${CC:-cc} mpicc -g -o owners "$TEST_SOURCE/programs/owners.c" \
        -I"$TEST_PREFIX/include" -L"$TEST_LIBDIR" -Wl,-rpath,"$TEST_LIBDIR" -lmemprofile &&
    runs_to 0 memprofile run --stacks -o record -- mpirun --oversubscribe -n 2 ./owners &&
    owners_are_known
'

test_expect_success 'nothing of ours but the helper loads libdw' '
    find "$TEST_PREFIX/bin" "$TEST_LIBDIR" -type f \( -name "*.so*" -o -perm -u+x \) \
        -exec sh -c "ldd \"\$0\" | grep -q libdw" {} \; -printf "%f\n" >users &&
    test "$(cat users)" = memprofile-names
'

test_done
