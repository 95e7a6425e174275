#!/bin/bash
# needs: launcher
test_description='Jobs through each transport, in a way that also suits a build with sanitizers'
. "$(dirname "$0")/lib/watch.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# Agents and daemons have no terminal, so their reports go to files.
mkdir reports
export ASAN_OPTIONS=log_path=$HOME/reports/address UBSAN_OPTIONS=log_path=$HOME/reports/undefined:print_stacktrace=1

# A sanitized component needs the runtime first in each process that loads it. Open MPI frees little.
sanitizer=()
runtime=$(ldd "$COMPONENT" | awk '/libasan/ { print $3 }')
if [[ $runtime ]]; then
    "${CC:-cc}" -fPIC -shared -o unpreload.so "$TEST_SOURCE/programs/unpreload.c"
    sanitizer=("LD_PRELOAD=$runtime:$HOME/unpreload.so" "ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0"
        "UBSAN_OPTIONS=$UBSAN_OPTIONS")
fi

# through_TRANSPORT VARIABLE=VALUE... -- COMMAND...: start a rank on each of n1 and n2.
through_pmix() {
    local settings=()
    while [[ $1 != -- ]]; do settings+=("$1") && shift; done
    script agent "exec env ${sanitizer[*]} $(type -P "$daemon") \"\$@\"" &&
        start_watched_job env "${settings[@]}" "${sanitizer[@]}" OMPI_MCA_orte_launch_agent="$PWD/agent" \
            PRTE_MCA_prte_launch_agent="$PWD/agent" mpirun --host n1:1,n2:1 "${@:2}"
}

through_agent() {
    local settings=()
    while [[ $1 != -- ]]; do settings+=("$1") && shift; done
    start_watched_job env "${settings[@]}" memprofile run -- mpiexec.hydra -hosts n1,n2 -n 2 "${@:2}"
}

ends_clean() {
    job_ends_with "$1" && nothing_left &&
        { [[ -z $(ls "$HOME/reports") ]] || complain "a sanitizer said:" <(cat "$HOME"/reports/*); } &&
        record_holds "entries(\"run\")[0].transport == \"$transport\""
}

steps_run() {
    record_holds "entries(\"step\") | map(.command) == [\"$1\"]"
}

script solver 'until test -e stop; do sleep 0.05; done'

for transport in pmix agent; do
    [[ $transport == pmix ]] && a_case=openmpi_case || a_case=hydra_case

    $a_case "$transport: a watched script, which names its step" '
        through_$transport MEMPROFILE_DETAIL=mappings -- "$HOME/solver" &&
        eventually record_holds "pieces(0) != [] and pieces(1) != []" &&
        touch stop &&
        ends_clean 0 &&
        report_holds ".complete and (.peak.ranks | length == 2)" &&
        steps_run solver
    '

    $a_case "$transport: a limit ends the job, whose step is named through memprofile exec" '
        cp "$(type -P perl)" grower &&
        through_$transport MEMPROFILE_LIMIT=job=96M -- "$OURS" exec -- ./grower -e "\$x = q(x) x (64 << 20); sleep 120" &&
        ends_clean 4 &&
        record_holds "incidents | map(.kind) == [\"job_limit\"]" &&
        steps_run grower
    '
done

hydra_case "a plain command is named by its script, and not by the interpreter" '
    touch stop &&
    watched_to 0 memprofile run -- sh -e "$HOME/solver" &&
    steps_run solver
'

test_done
