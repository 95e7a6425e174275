#!/bin/bash
# needs: launcher
test_description='--stacks: programs whose sites are known, and real applications'
. "$(dirname "$0")/lib/launcher.sh"

# build COMPILER ARGUMENTS...
build() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$TEST_LIBDIR/pkgconfig pkg-config --cflags --libs memprofile)
    "$1" -g -O0 -pthread "${@:2}" "${flags[@]}"
}

# marked COMMAND...: profile it, and write the stacks of its last mark to stacks.json.
marked() {
    rm -f record && runs_to 0 memprofile run --stacks -o record -- "$@" && report record &&
        jq '.snapshots[-1].stacks' report.json >stacks.json
}

# sites_hold FILTER: it is true of stacks.json, whose sites add up.
#
# A site of small blocks here has over 100 samples, and then misses by 7 of its stated errors less
# than once in ten million runs.
sites_hold() {
    # shellcheck disable=SC2016 # for jq
    [[ $(jq '
        def mib: . * 1048576;
        def of($kind): [.sites[] | select(.kind == $kind)];
        def at($kind; $name): of($kind) | map(select(any(.frames[].function; . // "" | test($name))));
        def total(figure): map(figure) | add // 0;
        def near($bytes): (. - $bytes | fabs) <= 0.03 * $bytes;
        def resident($size): total(.resident_bytes) | near($size | mib);
        def requested($size): total(.requested_bytes) | near($size | mib);
        def estimates($bytes): (total(.error_bytes * .error_bytes) | sqrt) as $error |
            (total(.resident_bytes) - $bytes | fabs) <= 7 * $error and $error < 0.2 * $bytes;
        def named: 1 - (of("unknown") | total(.resident_bytes)) / .pss_bytes;
        .pss_bytes == (.sites | total(.resident_bytes)) and ('"$1)" stacks.json) == true ]] ||
        complain "not true of these sites: $1" <(jq -c '[.pss_bytes, .problem], (.sites[:25][] |
            [.kind, .owner, .resident_bytes, .requested_bytes, .error_bytes,
                (.frames[:4][] | .function // .module)])' stacks.json)
}

# The stacks of the last mark have the PSS that its snapshot has, from a walk of its own.
agrees_with_snapshot() {
    holds report.json '.snapshots[-1] | .stacks.pss_bytes / .totals.rank_pss_total_bytes - 1 | fabs < 0.01'
}

# stacks_grow_to RANKS MIB: write to stacks.json the running job's stacks, once they hold that much.
stacks_grow_to() {
    eventually eval "report record && holds report.json '.stacks | .rank_count == $1 and .pss_bytes > $2 * 1048576'" &&
        jq .stacks report.json >stacks.json
}

command -v g++ >/dev/null && test_set_prereq CXX
command -v gfortran >/dev/null && test_set_prereq FORTRAN
command -v hpcc >/dev/null && test_set_prereq HPCC
command -v lmp >/dev/null && test_set_prereq LAMMPS
/usr/bin/python3 -c 'import numpy' 2>/dev/null && test_set_prereq NUMPY
jemalloc=$("${CC:-cc}" -print-file-name=libjemalloc.so.2)
[[ -f $jemalloc ]] && test_set_prereq JEMALLOC

large_sites='(at("heap"; "^large_blocks$") | resident(32) and requested(32)) and
    (at("heap"; "^tenth_touched$") | resident(20) and requested(200)) and
    (at("mmap"; "^vast_mapping$") | resident(12) and requested(1048576)) and
    (at("mmap"; "^half_unmapped$") | resident(8) and requested(8))'
unsampled_sites='(at("static"; "^grid$") | resident(10) and requested(40)) and
    (at("shared"; "halo") | resident(6)) and
    (at("stack"; "thread") | resident(4)) and
    (at("file"; "^libc[.]so") | length == 1)'

test_expect_success 'C: large blocks and mappings have the bytes that were written, and their line' '
    build "${CC:-cc}" -o sites-c "$TEST_SOURCE/programs/sites.c" && marked ./sites-c &&
    agrees_with_snapshot && sites_hold "$large_sites" &&
    line=$(grep -n "malloc(200" "$TEST_SOURCE/programs/sites.c" | cut -d: -f1) &&
    sites_hold "at(\"heap\"; \"^tenth_touched$\")[0] | .error_bytes == 0 and .owner == \"application\" and
        (.frames[0] | .file == \"sites.c\" and .line == $line and .module == \"sites-c\")"
'

test_expect_success 'C: small blocks are within their error, and freed ones are the allocator'\''s' '
    sites_hold "at(\"heap\"; \"^small_blocks$\") | estimates(64 | mib)" &&
    sites_hold "of(\"allocator\") | estimates(48 | mib)" &&
    sites_hold "at(\"heap\"; \"^small_blocks$\") + of(\"allocator\") | resident(113)"
'

test_expect_success 'C: nothing for memory that was returned, or only read' '
    sites_hold "at(\"heap\"; \"^(returned|freed_but_kept)$\") == []" &&
    sites_hold "at(\"heap\"; \"^only_read$\") | total(.resident_bytes) <= 65536 and requested(64)"
'

test_expect_success 'C: variables, segments, stacks and files are named, and little is unknown' '
    sites_hold "$unsampled_sites and named > 0.99 and .problem == null and .ranks_unsampled == 0"
'

test_expect_success 'at a fixed address, behind a shell, and with a fork that shares every page' '
    build "${CC:-cc}" -no-pie -o sites-fixed "$TEST_SOURCE/programs/sites.c" &&
    marked env -u LD_PRELOAD sh -c "LD_PRELOAD=\$0 ./sites-fixed fork; :" \
        "$TEST_LIBDIR/memprofile/libmemprofile-stacks.so" && agrees_with_snapshot &&
    sites_hold "(at(\"heap\"; \"^large_blocks$\") | resident(32)) and
        (at(\"heap\"; \"^tenth_touched$\") | resident(20)) and (at(\"static\"; \"^grid$\") | resident(10)) and
        named > 0.99 and .problem == null"
'

test_expect_success JEMALLOC 'jemalloc: the same sites, and what it keeps is its own' '
    marked sh -c "MALLOC_CONF=dirty_decay_ms:-1 LD_PRELOAD=\$LD_PRELOAD:\$0 exec ./sites-c" "$jemalloc" &&
    sites_hold "$large_sites and named > 0.99 and (at(\"heap\"; \"^small_blocks$\") | estimates(64 | mib))" &&
    sites_hold "at(\"heap\"; \"^small_blocks$\") + of(\"allocator\") | total(.resident_bytes) > (112 | mib)"
'

test_expect_success 'without the library, we say so, name the rest, and call nothing freed' '
    marked env -u LD_PRELOAD ./sites-c && agrees_with_snapshot &&
    sites_hold "$unsampled_sites and of(\"heap\") + of(\"allocator\") == [] and
        .ranks_unsampled == 1 and (.problem | test(\"did not load libmemprofile-stacks.so\"))"
'

test_expect_success 'a full table is reported, and what it does hold is still named' '
    marked ./sites-c crowd && sites_hold "$large_sites and of(\"allocator\") == [] and
        .ranks_unsampled == 1 and (.problem | test(\"was full\"))"
'

test_expect_success 'a library that is unloaded keeps its names, and one that is deleted lends its blocks to no other' '
    for name in first second; do
        "${CC:-cc}" -g -shared -fPIC -Wl,--build-id -DNAME=$name -o $name.so "$TEST_SOURCE/programs/plugins.c" || return 1
    done &&
    build "${CC:-cc}" -o plugins "$TEST_SOURCE/programs/plugins.c" -ldl &&
    marked ./plugins && sites_hold "(at(\"heap\"; \"^second$\") | resident(8)) and
        (at(\"heap\"; \"^first$\") | resident(16) and .[0].frames[0].line == 12 and .[0].frames[-1].function == \"main\")" &&
    id=$(readelf -n second.so | sed -n "s/.*Build ID: //p") &&
    marked ./plugins replace && sites_hold "at(\"heap\"; \"^second$\") == [] and
        (of(\"heap\") | map(select(.frames[0] | .module == \"second.so\" and .build_id == \"$id\")) | resident(8))"
'

test_expect_success 'a static program has its variables, and we say why it has no more' '
    echo "void memprofile_mark(const char *name) { for (;;) pause(); }" >wait.c &&
    "${CC:-cc}" -static -pthread -include unistd.h -D_GNU_SOURCE= -I"$TEST_SOURCE/../include" -o sites-static \
        wait.c "$TEST_SOURCE/programs/sites.c" &&
    rm record && start_job memprofile run --stacks -o record -- ./sites-static &&
    test_when_finished "kill $job_pid; eventually job_has_ended" && stacks_grow_to 1 150 &&
    sites_hold "(at(\"static\"; \"^grid$\") | resident(10)) and of(\"heap\") == [] and
        .ranks_unsampled == 1 and (.problem | test(\"statically linked\"))"
'

test_expect_success CXX 'C++: a vector and a list' '
    build g++ -o sites-c++ "$TEST_SOURCE/programs/sites.cpp" && marked ./sites-c++ &&
    sites_hold "(at(\"heap\"; \"^solver::Mesh::refine\") | resident(24)) and
        (at(\"heap\"; \"^solver::Mesh::connect\") | estimates(30000000))"
'

test_expect_success FORTRAN 'Fortran: a module'\''s array, a COMMON block and an allocated array' '
    build gfortran -o sites-f "$TEST_SOURCE/programs/sites.f90" && marked ./sites-f &&
    sites_hold "(at(\"static\"; \"^fields.*pressure$\") | resident(16)) and
        (at(\"static\"; \"workspace\") | resident(12)) and
        (at(\"heap\"; \"^fields.*make_velocity$\") | resident(24) and requested(240))"
'

test_expect_success NUMPY 'Python: NumPy'\''s arrays, under the functions that made them' '
    marked /usr/bin/python3 "$TEST_SOURCE/programs/sites.py" "$TEST_LIBDIR/libmemprofile.so" &&
    sites_hold "(at(\"heap\"; \"^make_field$\")[:1] | resident(32)) and
        (at(\"heap\"; \"^make_sparse$\")[:1] | resident(40) and requested(400)) and
        any(.sites[].frames[]; .function == \"make_field\" and .file == \"sites.py\" and .line == 9)"
'

openmpi_case 'messages that pile up unreceived are charged to MPI, in the rank that has them' '
    OMPI_CC=${CC:-cc} build mpicc -o unreceived "$TEST_SOURCE/programs/unreceived.c" &&
    marked mpirun --host n1:1,n2:1 "$PWD/unreceived" &&
    sites_hold "at(\"heap\"; \"^own_data$\") | resident(32) and .[0].owner == \"application\" and .[0].ranks == \"0-1\"" &&
    sites_hold "of(\"heap\") + of(\"mmap\") | (map(select(.owner == \"application\")) | total(.resident_bytes) < (36 | mib)) and
        (map(select(.owner == \"mpi\" and .largest_rank.rank == 1)) | total(.resident_bytes) > 20000000)"
'

mostly_named() {
    sites_hold 'named >= 0.95 and .problem == null and
        (of("heap") | total(.resident_bytes)) > 0.5 * .pss_bytes'
}

NEEDS=HPCC openmpi_case 4 '95% of hpcc is named' '
    echo Process=128 >hpccmemf.txt &&
    start_job memprofile run --stacks -o record -- mpirun --host n1:2 hpcc &&
    stacks_grow_to 2 100 && mostly_named
'

NEEDS=LAMMPS openmpi_case 4 '95% of LAMMPS is named' '
    printf "%s\n" "lattice fcc 0.8442" "region box block 0 40 0 40 0 40" "create_box 1 box" \
        "create_atoms 1 box" "mass 1 1" "velocity all create 3 1" "pair_style lj/cut 2.5" \
        "pair_coeff 1 1 1 1" "fix 1 all nve" "run 100000" >melt &&
    start_job memprofile run --stacks -o record -- mpirun --host n1:2 lmp -in melt &&
    stacks_grow_to 2 100 && mostly_named && sites_hold "at(\"heap\"; \"^LAMMPS_NS::\") != []"
'

test_done
