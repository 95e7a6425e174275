#!/bin/bash
# needs: launcher
test_description="--stacks: Kokkos's labels"
CLUSTER_HOSTS=0
. "$(dirname "$0")/lib/launcher.sh"

[[ -f /usr/include/trilinos/Kokkos_Core.hpp ]] || skip_file "libtrilinos-kokkos-dev is not installed"

# build OUTPUT FLAG...
build() {
    g++ -g1 -o "$1" "$TEST_SOURCE/programs/views.cpp" "${@:2}" \
        -I"$TEST_PREFIX/include" -L"$TEST_LIBDIR" -Wl,-rpath,"$TEST_LIBDIR" -lmemprofile -ldl
}

marked() {
    rm -f record && runs_to 0 memprofile run --stacks -o record -- "$@" &&
        report record && jq '.snapshots[-1].stacks' report.json >stacks.json
}

# labels_hold FILTER: it is true of an object with each label's resident MiB.
labels_hold() {
    holds stacks.json '[.sites[] | select(.label)] | group_by(.label) |
        map({(.[0].label): (map(.resident_bytes) | add / 1048576 | round)}) | add | '"$1"
}

test_expect_success 'views from one line have their own labels, and Kokkos prints nothing more' '
    build views -I/usr/include/trilinos -ltrilinos_kokkoscore && marked ./views &&
    test_must_be_empty out && lacks err KokkosP &&
    labels_hold ".temperature == 16 and .pressure == 8 and .cells > 20 and .cells < 40" &&
    holds stacks.json "any(.sites[]; has(\"label\") and .label == null)" &&
    memprofile report --stacks --mark full record >text &&
    contains text "\"temperature\".*views.cpp:$(grep -n "// hold" "$TEST_SOURCE/programs/views.cpp" | cut -d: -f1)"
'

test_expect_success 'device memory is apart from PSS' '
    holds stacks.json ".pss_bytes < 200 * 1048576 and all(.sites[]; .label != \"matrix\") and
        (.device_sites | map([.label, .requested_bytes])) == [[\"matrix\", 1073741824]]" &&
    contains text "1.00 GiB .*matrix.*views.cpp"
'

test_expect_success 'a label is cut between characters, and stays text' '
    labels_hold ".[\"é\" * 63] == 4 and .[\"</script><b>\u001b[31m;x\n\"] == 6" &&
    for format in table markdown html folded; do
        memprofile report --stacks --mark full --format $format record >$format &&
            contains $format temperature && lacks $format "$(printf "\033")" || return
    done &&
    lacks html "</script><b>" && lacks markdown "[^\\]<b>" && lacks folded "31m;x" &&
    memprofile report --mark full --format pprof record | gunzip >pprof && grep -qa temperature pprof
'

test_expect_success 'labels without end leave room for the stacks' '
    marked ./views many && labels_hold ".temperature == 16 and .[\"[other labels]\"] == 5" &&
    holds stacks.json ".problem == null"
'

test_expect_success "a user's own tool is left alone, however it is named" '
    build tool.so -DTOOL -shared -fPIC &&
    KOKKOS_PROFILE_LIBRARY=./tool.so marked ./views && contains out "^own tool: temperature" &&
    labels_hold ". == null" &&
    marked ./views --kokkos-tools-library=./tool.so && contains out "^own tool: temperature"
'

test_expect_success 'a static Kokkos loads us as its tool, unless the user has one' '
    build static -DSTATIC && marked ./static && labels_hold ".temperature == 16" &&
    KOKKOS_TOOLS_LIBS=./tool.so runs_to 1 memprofile run --stacks -- ./static &&
    contains out "^own tool: temperature"
'

test_done
