#!/bin/bash
# needs: launcher
test_description='The row of a site has the line of the user, in C++, Rust and Python'
. "$(dirname "$0")/lib/test.sh"

programs=$TEST_SOURCE/programs/lines
for tool in g++ /usr/bin/rustc /usr/bin/python3; do
    type -P $tool >/dev/null || skip_file "$tool is not installed"
done

# at EXTENSION WORD: a pattern for the place of the line whose comment is WORD.
at() {
    echo "\(lines.$1:$(grep -nE "(//|#) $2$" "$programs/lines.$1" | cut -d: -f1)\)"
}

shows() {
    local pattern
    memprofile report --by line record >rows || return
    for pattern; do
        contains rows "$pattern" || return
    done
}

# watch COMMAND...: run it until the end of the case.
watch() {
    rm -f stop record
    memprofile run --stacks -o record -- "$@" >out 2>err &
    test_when_finished "touch stop && wait $!"
}

test_expect_success 'C++: past a header library, a long template name, OpenMP and recursion' '
    cp -r "$programs/library" . &&
    g++ -g -O0 -fopenmp -I"$PWD/library/include" -o cpp "$programs/lines.cpp" && watch ./cpp &&
    eventually shows "^Growing site +divide $(at cpp recursion)$" &&
    shows "^ *8.0 MiB .* main $(at cpp header) via Matrix::Matrix$" \
        "^ *9.0 MiB .* Store::reserve_rows $(at cpp template)$" \
        "^ *10.0 MiB .* main $(at cpp parallel)" &&
    test "$(grep -c "^[ ~0-9].* divide " rows)" = 1
'

test_expect_success 'Rust: past the standard library' '
    /usr/bin/rustc -g -o rust "$programs/lines.rs" && watch ./rust &&
    eventually shows "^ *8.0 MiB .* lines::main $(at rs tile) via [a-z:]*from_elem$"
'

test_expect_success 'Python: a long name gives way to the line' '
    watch /usr/bin/python3 "$programs/lines.py" &&
    eventually shows "MiB .* load_samples.* $(at py samples)$"
'

test_done
