#!/bin/bash
# needs: launcher
test_description='--stacks: the lines of Python that hold small and large objects, in each kind of interpreter'
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"

script=$TEST_SOURCE/programs/objects.py
debian=/usr/bin/python3
newest=$MEMPROFILE_TEST_ENVS/python314/bin/python3.14
free_threaded=$MEMPROFILE_TEST_ENVS/python314t/bin/python3.14t
[[ -x $debian ]] || skip_file "python3 is not installed"
[[ -x $newest && -x $free_threaded ]] && test_set_prereq PYTHON314

marked() {
    rm -f record && runs_to 0 memprofile run --stacks -o record -- "$@" "$script" "$TEST_LIBDIR/libmemprofile.so" &&
        report record && jq '.snapshots[-1].stacks' report.json >stacks.json
}

line_of() {
    grep -n "# $1\$" "$script" | cut -d: -f1
}

# The small objects take 240 bytes each, or 256 without a GIL: 37 or 39 MiB, and 1 more for the list.
# They have over 100 samples, so the bounds are 5 errors away or more.
has_both_lines() {
    marked "$@" && holds stacks.json '
        def sites(filter): [.sites[] | select(any(.frames[]; .file == "objects.py" and filter))];
        def mib: map(.resident_bytes) | add // 0 | . / 1048576;
        .problem == null and
        (sites(.function == "größe" and .line == '"$(line_of large)"') | mib | . > 15.9 and . < 17) and
        (sites(.function == "keep" and .line == '"$(line_of small)"') | mib | . > 20 and . < 60) and
        (sites(.function == "passing") | mib < 2)'
}

# in_library PYTHON: the same, when a program opens its library.
in_library() {
    local library
    library=$("$1" -c 'import sysconfig; print("{LIBDIR}/libpython{LDVERSION}.so.1.0".format(**sysconfig.get_config_vars()))') &&
        PYTHONHOME=${1%/bin/*} has_both_lines ./embed "$library"
}

test_expect_success 'small objects are charged to the line that keeps them, not to one that needed an arena' '
    has_both_lines $debian
'

test_expect_success 'so they are with the other allocators that Python can be given' '
    PYTHONMALLOC=malloc has_both_lines $debian && has_both_lines $debian -X dev
'

test_expect_success 'an interpreter that is loaded later' '
    "${CC:-cc}" -o embed "$TEST_SOURCE/programs/embed.c" -ldl && in_library $debian
'

test_expect_success PYTHON314 'Python 3.14' '
    has_both_lines "$newest"
'

test_expect_success PYTHON314 'without a GIL, also when it is loaded later' '
    has_both_lines "$free_threaded" && in_library "$free_threaded"
'

test_expect_success 'of a version that is not known, the report says so, and blames no code for its arenas' '
    "${CC:-cc}" -shared -fPIC -DVERSION=\"3.99.1\" -o libpython3.99.so "$TEST_SOURCE/programs/embed.c" \
        -I"$TEST_PREFIX/include" -L"$TEST_LIBDIR" -Wl,-rpath,"$TEST_LIBDIR" -lmemprofile &&
    marked ./embed ./libpython3.99.so && contains err "Python 3.99.1" &&
    holds stacks.json ".sites[0] | .kind == \"unknown\" and .resident_bytes >= 33554432"
'

test_done
