#!/bin/bash
# needs: launcher
test_description='--stacks: the sites of a peak that is over, and memory that is not to be called freed'
. "$(dirname "$0")/lib/watch.sh"
. "$TEST_SOURCE/lib/hydra.sh"

lifetimes=$HOME/lifetimes
[[ -f $("${CC:-cc}" -print-file-name=libtbbmalloc.so.2) ]] && test_set_prereq TBB

test_expect_success 'build the job' '
    "${CC:-cc}" -g -o "$lifetimes" "$TEST_SOURCE/programs/lifetimes.c" -ldl &&
    "${CC:-cc}" -g -DPLUGIN -shared -fPIC -o plugin.so "$TEST_SOURCE/programs/lifetimes.c"
'

# peak_holds FILTER: of the peak's stacks. Sizes are MiB. A job is not read again for one more MiB.
peak_holds() {
    # shellcheck disable=SC2016 # for jq
    report_holds '
        def total(test): [.sites[] | select(test).resident_bytes] | add // 0 | . / 1048576;
        def held($name): total(any(.frames[]; .function == $name));
        def of($kind): total(.kind == $kind);
        def about($mib): between($mib * 0.97; $mib * 1.03);
        .peak.job_pss_bytes as $peak | .stacks | .pss_bytes > 0.97 * $peak - 1048576 and ('"$1"')'
}

profile() {
    rm -f record && runs_to 0 memprofile run --stacks -o record "$@"
}

# The list's 500 samples have an error of 1.4 MiB.
brief_sites='(held("scratch") | about(48)) and (held("mapping") | about(16)) and
    (held("list_of") | between(24; 40)) and held("filled_later") < 2.1 and .problem == null and
    (total(true) | between(96; 102))'

test_expect_success 'a peak that is over at once has its sites, and not a block that was filled later' '
    start_job memprofile run --stacks -o record -- "$lifetimes" brief end &&
    eventually peak_holds "$brief_sites" && touch end && job_ends_with 0 && peak_holds "$brief_sites"
'

test_expect_success 'also if no sample falls between the peak and the exit' '
    profile --interval 30 -- "$lifetimes" brief && peak_holds "$brief_sites"
'

test_expect_success 'a rank that is killed afterwards leaves them' '
    rm record && start_job memprofile run --stacks -o record -- "$lifetimes" brief never &&
    eventually peak_holds "$brief_sites" &&
    kill -KILL "$(jq -s "map(select(.type == \"reading\").ranks[0][2])[0]" record)" &&
    job_ends_with 137 && peak_holds "$brief_sites"
'

openmpi_case 5 'the same on another host' '
    start_job memprofile run --stacks -o record -- mpirun --host n1:1 "$lifetimes" brief end &&
    eventually peak_holds "$brief_sites" && touch end && job_ends_with 0
'

hydra_case 'Hydra: the same, as the rank exits' '
    profile -- mpiexec.hydra -hosts n1 -n 1 "$lifetimes" brief && peak_holds "$brief_sites"
'

test_expect_success 'after 100,000 deaths the table is still small, and still tells a peak' '
    profile -- "$lifetimes" churn brief &&
    peak_holds "(held(\"scratch\") | about(48)) and .problem == null and
        (held(\"[memprofile'\''s samples]\") | between(0.1; 0.6))"
'

test_expect_success 'shared memory that is gone still has its line' '
    profile --interval 30 -- "$lifetimes" window &&
    report_holds "[.stacks.sites[] | select(any(.frames[]; .function == \"brief_window\")).resident_bytes] |
        add / 1048576 | between(61; 66)"
'

test_expect_success 'the headers and padding of blocks are theirs' '
    profile -- "$lifetimes" tiny &&
    peak_holds "(held(\"list_of\") | between(50; 65)) and of(\"allocator\") < 0.5"
'

test_expect_success 'blocks of a plug-in that goes past us are unknown, and we say why' '
    profile -- "$lifetimes" deepbind &&
    peak_holds "(of(\"unknown\") | between(30; 34)) and of(\"allocator\") < 0.5 and
        (.problem | test(\"RTLD_DEEPBIND\"))"
'

test_expect_success 'what was seen freed is the allocator'\''s' '
    profile -- "$lifetimes" freed guarded &&
    peak_holds "of(\"allocator\") > 50 and .problem == null"
'

test_expect_success 'if all is kept after a peak, the peak is still when it was in use' '
    profile -- "$lifetimes" freed && peak_holds "held(\"list_of\") > 50"
'

test_expect_success TBB 'a pool is named, and not the caller that made it grow' '
    profile -- "$lifetimes" pool && peak_holds "held(\"[pool] libtbbmalloc\") > 30 and held(\"main\") < 1"
'

test_expect_success 'buffers with guard pages are not thread stacks' '
    rm record && start_job memprofile run --detail -o record -- "$lifetimes" guarded read &&
    eventually report_holds ".breakdown.ranks.pss_bytes > (31 | MiB)" && touch read && job_ends_with 0 &&
    record_holds "map(select(.type == \"reading\"))[-1].rank_mappings | all(.[1] != \"[thread stacks]\")"
'

test_done
