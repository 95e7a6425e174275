#!/bin/bash
# needs: launcher
test_description='--daemon-stacks: the sites of mpirun, orted, prted and Hydra on two hosts'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/stacks-launch.sh"

# daemons_hold COUNT FILTER: of the record's daemon_stacks, which are of that many sampled daemons.
daemons_hold() {
    # shellcheck disable=SC2016 # for jq
    report record && jq .daemon_stacks report.json >daemons.json && holds daemons.json '
        def total: map(.resident_bytes) | add // 0;
        def heap($daemon; $code): [.sites[] | select(.kind == "heap" and any(.steps[]; .step == $daemon) and
            any(.frames[]; .module // "" | test($code)))] | total;
        .rank_count == '"$1"' and .ranks_unsampled == 0 and .problem == null and
        .pss_bytes == (.sites | total) and ('"$2)"
}

# The kernel's PSS of the processes with these names, which is what the last timer's sites add up to.
agrees_with_daemons() {
    local pid sum=0
    for pid in $(pgrep -x "$1"); do
        ((sum += $(awk '$1 == "Pss:" { print $2 * 1024 }' "/proc/$pid/smaps_rollup")))
    done
    daemons_hold 3 ".moment == \"timer\" and (.pss_bytes / $sum - 1 | fabs) < 0.05 and $2"
}

# At one sample in 64 KiB, the error of Open MPI's heap would be twice this limit.
is_finely_sampled() {
    holds daemons.json '[.sites[] | select(.kind == "heap" and
        any(.frames[]; .module // "" | test("libopen-"))).error_bytes | . * .] | add | sqrt < 220000'
}

has_both_ranks() {
    both_ranks contains 'libmemprofile-stacks' && eventually has_site_of_ranks
}

has_site_of_ranks() {
    report record && holds report.json '.stacks.rank_count == 2 and
        any(.stacks.sites[]; .frames[0].function == "hold" and .ranks == "0-1")'
}

openmpi_case 4 'at timers, the sites add up to what the kernel has' '
    start_sampled_job memprofile run --daemon-stacks -- mpirun --host n1,n2 $rank && has_both_ranks &&
    eventually agrees_with_daemons "mpirun|orted" \
        "heap(\"orted\"; \"libopen-rte\") > 0 and heap(\"mpirun\"; \"libopen-rte\") > 0" &&
    holds daemons.json "[.sites[].steps[] | select(.step == \"orted\").ranks] | any(. == \"1-2\")" &&
    is_finely_sampled &&
    holds report.json "any(.snapshots[]; .daemon_stacks.rank_count == 3)" &&
    touch stop && job_ends_with 0
'

openmpi_case 5 'a watched run has each daemon at its largest, and a launcher with ranks only once' '
    start_job memprofile run --daemon-stacks -o record -- mpirun --host head,n2 $rank &&
    eventually has_site_of_ranks && touch stop && job_ends_with 0 &&
    daemons_hold 2 ".moment == \"peak\" and heap(\"prted\"; \"libprrte\") > 0" &&
    contains err "^What holds the daemons. memory at their largest: .* in 2$"
'

# Each proxy keeps the ranks' environment, here with 8 more variables of 100,000 bytes.
hydra_case "Hydra's proxies, with what they are known to hold" '
    ballast=$(for i in $(seq 8); do printf "BALLAST$i=%0100000d " 0; done) &&
    start_sampled_job env $ballast memprofile run --daemon-stacks -- mpiexec.hydra -hosts n1,n2 $rank &&
    has_both_ranks &&
    eventually agrees_with_daemons "mpiexec.hydra|hydra_pmi_proxy" \
        "heap(\"hydra_pmi_proxy\"; \"hydra_pmi_proxy\") > 1000000" &&
    touch stop && job_ends_with 0
'

test_expect_success 'it is refused with the pmix transport, and absent unless asked for' '
    refuses "needs agents" memprofile run --daemon-stacks --transport pmix -- mpirun true &&
    memprofile run --stacks -o record -- sleep 0.2 2>err &&
    report record && holds report.json "has(\"daemon_stacks\") | not"
'

test_done
