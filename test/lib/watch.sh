# shellcheck shell=bash
# In place of launcher.sh, for a file whose cases watch a whole run.

# shellcheck source=test/lib/launcher.sh
. "$(dirname "${BASH_SOURCE[0]}")/launcher.sh"

# For the cases: neither is on the PATH of a remote host.
export LOAD="$TEST_PREFIX/bin/memprofile load"
export GATED="$TEST_SOURCE/programs/gated $LOAD"

# start_watched_job COMMAND..., watched_to STATUS COMMAND...: the record is the file record.
start_watched_job() {
    MEMPROFILE=watch MEMPROFILE_OUTPUT=$PWD/record start_job "$@"
}

watched_to() {
    start_watched_job "${@:2}" && job_ends_with "$1"
}

# record_holds FILTER: of the record's entries, with the functions of record.jq.
record_holds() {
    local filter="include \"record\"; $1"
    [[ $(jq -L "$TEST_SOURCE/lib" --slurp "$filter" record) == true ]] ||
        complain "not true of the record: $1" <(grep -v '"kind": *"note"' record | tail -n 8 | cut -c -1500)
}

# report_holds FILTER: the same, of the JSON report.
report_holds() {
    report record && holds report.json -L "$TEST_SOURCE/lib" "include \"record\"; $1"
}

# step RANK...: let each of these ranks of programs/gated start its command, or end it.
step() {
    local rank
    for rank; do
        eventually test -p "gate.$rank" && echo | timeout 60 tee "gate.$rank" >/dev/null || return
    done
}

# peak_arrives RANK MIB: wait until the running job's record has that much PSS for the rank.
peak_arrives() {
    eventually record_holds "pieces($1)[-1].statistics.pss[0] >= ($2 | MiB)"
}

# kernel_figure RANK FIELD: in bytes, from the kernel.
kernel_figure() {
    "$TEST_SOURCE/lib/kernel-ranks" | jq "select(.rank == $1).$2"
}

# rank_holds RANK MIB: the kernel has that much PSS for it.
rank_holds() {
    between $(($2 << 20)) "$(kernel_figure "$1" pss_bytes)" $((1 << 40))
}

# stall_sampler HOST RANK: our thread in that host's daemon does not run until 20 ms after the
# daemon has reaped the rank. Left alone, Open MPI 5 is gone by then.
stall_sampler() {
    local thread
    [[ -x $HOME/stall ]] || "${CC:-cc}" -o "$HOME/stall" "$TEST_SOURCE/programs/stall.c" || return
    thread=$(on "$1" ps -L -o tid=,comm= -p "$(daemon_pid "$1")" | awk '$2 == "memprofile" { print $1 }')
    on "$1" "$HOME/stall" "$thread" "$(on "$1" "$TEST_SOURCE/lib/kernel-ranks" | jq "select(.rank == $2).pid")" \
        20 >stalled &
    eventually test -s stalled
}

# use_rsh COMMANDS: for the rest of this case, run these shell commands on the way to each host,
# whose name is in $host. They end by starting "$RSH" "$@".
use_rsh() {
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/bash\nfor host; do [[ $host == -* ]] || break; done\n%s\n' "$1" >rsh &&
        chmod +x rsh &&
        export OMPI_MCA_plm_rsh_agent=$PWD/rsh PRTE_MCA_plm_ssh_agent=$PWD/rsh &&
        test_when_finished "OMPI_MCA_plm_rsh_agent=$RSH PRTE_MCA_plm_ssh_agent=$RSH"
}

test_expect_success 'enable the component' 'memprofile enable'
