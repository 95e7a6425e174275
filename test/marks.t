#!/bin/bash
# needs: launcher
test_description='memprofile_mark and PMIx_Query_info: readings at exact points'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# build COMPILER ARGUMENTS...: as a user would, against the staged tree.
build() {
    local flags
    read -ra flags < <(PKG_CONFIG_PATH=$TEST_LIBDIR/pkgconfig pkg-config --cflags --libs memprofile)
    "$@" "${flags[@]}"
}

command -v g++ >/dev/null && test_set_prereq CXX
command -v gfortran >/dev/null && test_set_prereq FORTRAN

test_expect_success 'build from C' 'build "${CC:-cc}" -o marks-c "$TEST_SOURCE/programs/marks.c"'
test_expect_success CXX 'build from C++' 'build g++ -o marks-c++ -x c++ "$TEST_SOURCE/programs/marks.c"'
test_expect_success FORTRAN 'build from Fortran' 'build gfortran -o marks-f "$TEST_SOURCE/programs/marks.f90"'

# marks_are JSON: for each mark, its name, its occurrence, and each rank's PSS rounded down to 16 MiB.
marks_are() {
    report record && holds report.json --argjson expected "$1" '[.snapshots[] | [.mark, .occurrence,
        ([.nodes[].ranks[]] | sort_by(.rank) | map(.pss_bytes / 16777216 | floor * 16))]] == $expected'
}

# exact_marks LAUNCHER...: three ranks. Rank 0 marks alone while the others wait, once their hosts
# can be asked. Then each has its turn to grow, mark and shrink, so no two hold their memory at one
# time.
exact_marks() {
    start_job memprofile run -o record -- "$@" "$HOME/marks-c" 1:+16 make=up \
        0:wait=up.1 0:wait=up.2 0:wait=go 0:mark=alone 0:make=turn 1:wait=turn.0 2:wait=turn.0 - \
        1:wait=done.0 2:wait=done.1 0:+32 1:+48 2:+64 mark=step - make=done wait=done.2 \
        +16 mark=step make=end wait=end.0 wait=end.1 wait=end.2 &&
        eventually has_reported n1 n2 && touch go && job_ends_with 0 &&
        marks_are '[["alone", 1, [0, 16, 0]], ["step", 1, [32, 48, 64]], ["step", 2, [16, 16, 16]]]' &&
        contains err '^step #2 .* 3 .* -9[56]\.[0-9] MiB '
}

# other_languages LAUNCHER...: a C++ rank, and then a Fortran one. Each starts once its node is heard.
other_languages() {
    # shellcheck disable=SC2016 # for the rank
    set -- "$@" sh -c 'until grep -qs "\"type\":\"step\"" record; do sleep 0.05; done; exec "$@"' sh
    runs_to 0 memprofile run -o record -- "$@" "$HOME/marks-c++" mark=before +32 mark=after &&
        marks_are '[["before", 1, [0]], ["after", 1, [32]]]' && rm record &&
        runs_to 0 memprofile run -o record -- "$@" "$HOME/marks-f" &&
        marks_are '[["before", 1, [0]], ["after", 1, [32]]]'
}

openmpi_case 'each rank has the figures of its own call, and one may call alone' '
    exact_marks mpirun --host n1:2,n2:1 && nothing_left
'
hydra_case 'Hydra: each rank has the figures of its own call, and one may call alone' '
    exact_marks mpiexec.hydra -hosts n1:2,n2:1 -n 3 && nothing_left
'
NEEDS=CXX,FORTRAN openmpi_case 'C++ and Fortran' 'other_languages mpirun --host n1'
if test_have_prereq CXX,FORTRAN; then
    hydra_case 'Hydra: C++ and Fortran' 'other_languages mpiexec.hydra -hosts n1 -n 1'
fi
test_expect_success CXX,FORTRAN 'a plain command: C++ and Fortran' 'other_languages && rm record'

# loop_is_cut NAME LAUNCHER...: all 256 marks of ranks of this size would take seconds. A caller
# that is never released would take 10.
loop_is_cut() {
    runs_to 0 memprofile run -o record -- "${@:2}" "$HOME/marks-c" +256 loop="$1" mark=end &&
        holds out --slurp 'length == 3 and max < 10000' &&
        report record && rm record && holds report.json '(.snapshots | length > 2 and length < 250 and
            last.mark == "end") and any(.notes[].text; test("marks in a loop"))'
}

openmpi_case 'marks in a loop are cut short, and a new name is still taken' '
    loop_is_cut step mpirun --host n1:2,n2:1
'
hydra_case 'Hydra: so are numbered ones' 'loop_is_cut "step #" mpiexec.hydra -hosts n1:2,n2:1 -n 3'

test_expect_success 'a run that ends before its timer shows its marks, and says so' '
    runs_to 0 memprofile run --at 1h -o record -- ./marks-c +16 mark=only &&
    marks_are "[[\"only\", 1, [16]]]" &&
    contains err "^only " && said "before the snapshot at 1h" && rm record
'

test_expect_success 'names stay text in every format' '
    runs_to 0 memprofile run -o record -- ./marks-c "mark=$(printf "a\033[2J\nb\377")" "mark==1+1,\"x\"" \
        "mark=%s%n" mark= "mark=$(printf "é%.0s" {1..150})" "mark=(near peak)" &&
    report record &&
    holds report.json "[.snapshots[].mark] ==
        [\"a\\u001b[2J\\nb\\ufffd\", \"=1+1,\\\"x\\\"\", \"%s%n\", \"\", \"é\" * 100, \"near peak\"]" &&
    for format in table legacy csv; do
        memprofile report --format $format record >$format &&
        contains $format "a.x1b\[2J.x0ab" && lacks $format "$(printf "\033")" || return 1
    done &&
    contains csv ",mark,\".=1\+1,\"\"x\"\"\",1," &&
    contains table "^(é){10}\.\.\. " &&
    grep -A 6 "^MARK " table >rows && holds rows -Rs "split(\"\\n\")[:7] | map(length) | unique | length == 1" &&
    memprofile report --mark "%s%n" record >one && contains one "^Mark .%s%n.$"
'

test_expect_success 'with profiling off a mark does nothing' '
    runs_to 0 ./marks-c mark=a mark=a && test_must_be_empty out && test_must_be_empty err
'
openmpi_case 'with profiling off a mark does nothing' '
    runs_to 0 mpirun --host n1,n2 "$HOME/marks-c" mark=a mark=a &&
    test_must_be_empty out && test_must_be_empty err
'

# Against the PMIx that this Open MPI's ranks use.
build_query() {
    local flags prefix=${openmpi_folders[$openmpi]%/bin}
    read -ra flags < <(PKG_CONFIG_PATH=$prefix/lib/pkgconfig pkg-config --cflags --libs pmix)
    "${CC:-cc}" -o query "$TEST_SOURCE/programs/memory_query.c" "${flags[@]}" -Wl,-rpath,"$prefix/lib"
}

openmpi_case 'PMIx_Query_info agrees with the kernel each time, with or without a refresh' '
    build_query && runs_to 0 memprofile run --format none -- mpirun --host n1 "$PWD/query" &&
    holds out --slurp "def within(\$bounds): . > \$bounds[0] and . < \$bounds[1];
        map(.query) == [\"first\", \"again\", \"refreshed\"] and all(. as \$it | .status == 0 and
            (.rank | within(\$it.kernel_rank)) and (.daemon | within(\$it.kernel_daemon)))"
'

test_done
