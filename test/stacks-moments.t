#!/bin/bash
# needs: launcher
test_description='--stacks and --detail read the job at a timer, a mark, its peak, a limit and a kill'

if [[ -z ${MEMORY_CGROUP-}${CLUSTER-} ]]; then
    cgroup=$(dirname "$0")/lib/memory-cgroup
    ! "$cgroup" $((192 << 20)) true 2>/dev/null || exec "$cgroup" $((192 << 20)) bash "$0" "$@"
fi
. "$(dirname "$0")/lib/watch.sh"
. "$TEST_SOURCE/lib/hydra.sh"

[[ -z ${MEMORY_CGROUP-} ]] || test_set_prereq CGROUP
phases=$HOME/phases

test_expect_success 'build the job' '
    "${CC:-cc}" -g -o "$phases" "$TEST_SOURCE/programs/phases.c" \
        $(PKG_CONFIG_PATH=$TEST_LIBDIR/pkgconfig pkg-config --cflags --libs memprofile)
'

# stacks_hold MOMENT FILTER: of the record's last stacks of that moment, or of that mark. $all has
# every entry. Sizes are MiB.
stacks_hold() {
    record_holds '
        def sites_of($name): .frames as $frames |
            [.sites[] | select($frames[.frames[0][0] // empty][0] == $name)];
        def held($name): [sites_of($name)[].resident_bytes] | add // 0 | . / 1048576;
        def about($mib): between($mib * 0.97; $mib * 1.03);
        def holders($name): sites_of($name)[0].holders[0][1];
        . as $all | "'"$1"'" as $moment |
        [.[] | select(.type == "round" and .mark == $moment).index] as [$round] |
        map(select(.type == "stacks" and (.moment == $moment or ($round and .round == $round))))[-1] |
        . != null and ('"$2"')'
}

# split_is LOW HIGH: the mappings that a report shows add up to that many MiB.
split_is() {
    report_holds ".breakdown.ranks.pss_bytes | between($1 | MiB; $2 | MiB)"
}

test_expect_success 'a timer has its stacks in the record before the job is ended' '
    mkdir timer && cd timer && test_when_finished "cd .." &&
    runs_to 0 memprofile run --stacks --at "$(startup_time)" -o record -- "$phases" mesh=24 wait=never &&
    stacks_hold round "(held(\"build_mesh\") | about(24)) and .round == 0 and .problem == null and
        (([.sites[].resident_bytes] | add) / (\$all[] | select(.type == \"reading\").ranks[0][5][0]) |
            between(0.99; 1.01))" &&
    report_holds ".outcome == \"aborted\""
'

# alone_holds MOMENT RANK MIB: only that rank is in solve.
alone_holds() {
    stacks_hold "$1" "(held(\"solve\") | about($3)) and holders(\"solve\") == \"$2\""
}

# Rank 1 reaches the mark after rank 0 has left it. Then each host has a peak of its own, of 72 MiB,
# before both hold 56 MiB, which is the job's peak and neither's. Each phase lasts until it is seen,
# and a host's peak a while longer, as the other host learns its time only roughly.
marks_and_peak() {
    start_job memprofile run --stacks -o record -- "$@" "$phases" mesh=8 make=up wait=go \
        0:solve=16 0:mark=step 0:- 0:make=left 1:wait=left.0 1:solve=32 1:mark=step 1:make=marked \
        wait=first 1:- 1:make=left 0:wait=left.1 0:solve=64 wait=second 0:- 0:make=freed 1:wait=freed.0 \
        1:solve=64 wait=both 1:- 1:make=freed wait=freed.1 solve=48 wait=end - make=low wait=exit &&
        eventually test -e up.0 -a -e up.1 && peak_arrives 0 8 && peak_arrives 1 8 && touch go &&
        eventually test -e marked.1 && eventually alone_holds passing 1 32 && sleep 0.5 && touch first &&
        eventually alone_holds peak 0 64 && touch second &&
        eventually alone_holds passing 1 64 && sleep 0.5 && touch both &&
        eventually stacks_hold peak 'held("solve") > 95' && eventually split_is 111 124 &&
        touch end && eventually test -e low.0 -a -e low.1 && touch exit && job_ends_with 0 &&
        stacks_hold step '(held("solve") | about(48)) and (held("build_mesh") | about(16)) and
            .rank_count == 2 and .problem == null and (.singled | length) == 2 and
            (sites_of("solve")[0] | .largest_rank == 1 and .holders[0][1] == "0-1")' &&
        stacks_hold peak '(held("solve") | about(96)) and holders("solve") == "0-1"' &&
        split_is 111 124
}

openmpi_case 5 "a late rank replaces its part of a mark, and the peak is the job's, not the hosts'" '
    marks_and_peak mpirun --host n1:1,n2:1
'

hydra_case 'Hydra: the same' 'marks_and_peak mpiexec.hydra -hosts n1,n2 -n 2'

# The job was larger before, and rank 1 passes the limit by a leak.
limit_is_read() {
    start_job memprofile run --stacks --limit rank=64M -o record -- "$@" "$phases" mesh=8 solve=44 \
        wait=go - make=freed 1:wait=freed.0 1:leak=64 wait=never &&
        eventually stacks_hold peak 'held("solve") > 87' && touch go && job_ends_with 4 &&
        stacks_hold limit '(held("leak") | between(50; 80)) and held("solve") == 0 and
            holders("leak") == "1" and .rank_count == 2 and
            .time_ms >= ($all[] | select(.kind == "rank_limit").time_ms)' &&
        split_is 66 100 && stacks_hold peak 'held("solve") | about(88)' && nothing_left
}

openmpi_case 4 'at a limit the ranks are read before they are ended' '
    limit_is_read mpirun --host n1:1,n2:1
'

hydra_case 'Hydra: the same' 'limit_is_read mpiexec.hydra -hosts n1,n2 -n 2'

test_expect_success '--detail alone splits the memory at the limit, not at an earlier timer' '
    mkdir limit && cd limit && test_when_finished "cd .." &&
    MEMPROFILE_ABORT=no start_job memprofile run --detail --at 0.2 --limit rank=48M -o record -- \
        "$phases" wait=go solve=64 wait=never &&
    eventually grep -q "\"type\": *\"reading\"" record && touch go && job_ends_with 4 &&
    split_is 48 70 && report_holds ".near_peak.time_s >= .incidents[0].time_s" &&
    memprofile report --all record >table && contains table "^Where the memory .*, at the limit"
'

test_expect_success '--detail alone splits a peak that is only a little above the one before' '
    mkdir peak && cd peak && test_when_finished "cd .." &&
    start_job memprofile run --detail -o record -- "$phases" solve=100 wait=go solve=12 wait=end &&
    eventually split_is 99 106 && touch go && eventually split_is 111 118 &&
    touch end && job_ends_with 0 &&
    report_holds ".breakdown.ranks.pss_bytes / .peak.job_pss_bytes > 0.98"
'

test_expect_success 'readings on the way fold the smallest sites, and the last peak has them all' '
    mkdir brief && cd brief && test_when_finished "cd .." &&
    start_job memprofile run --stacks -o record -- "$phases" mesh=24 wait=end &&
    eventually stacks_hold passing "held(\"build_mesh\") | about(24)" &&
    touch end && job_ends_with 0 &&
    stacks_hold passing "held(\"[smaller sites]\") | . > 0 and . < 0.3" &&
    stacks_hold peak "held(\"[smaller sites]\") == 0 and any(.sites[]; .resident_bytes < 8192)"
'

hydra_case 'a rank that is largest as it exits is read then' '
    runs_to 0 memprofile run --stacks -o record -- mpiexec.hydra -hosts n1 -n 1 "$phases" solve=64 &&
    stacks_hold peak "held(\"solve\") | about(64)"
'

test_expect_success CGROUP 'the last reading before a kill is kept, and a series shows the leak' '
    mkdir kill && cd kill && test_when_finished "cd .." &&
    start_job memprofile run --stacks -o record -- sh -c "echo 0 >$MEMORY_CGROUP/cgroup.procs
        exec $phases mesh=32 leak=1 wait=1 leak=59 wait=60 leak=50 wait=110 leak=1000" &&
    for mib in 1 60 110; do
        eventually stacks_hold passing "held(\"leak\") | about($mib)" && touch $mib || return
    done &&
    job_ends_with 137 &&
    stacks_hold kill "(held(\"leak\") | between(100; 160)) and (held(\"build_mesh\") | about(32)) and
        .time_ms <= (\$all[] | select(.kind == \"oom\").time_ms)" &&
    split_is 132 196 &&
    stacks_hold passing "[\$all[] | select(.moment == \"passing\")] | length >= 3 and
        all(.singled | length == 0) and (map(held(\"leak\")) | . == sort and .[-1] > .[0] + 32)"
'

test_done
