#!/bin/bash
# needs: launcher
test_description='Open MPI: bad settings, silent daemons and ranks that cannot be read'
. "$(dirname "$0")/lib/launcher.sh"

test_expect_success 'enable the component' 'memprofile enable'

# refuses_setting REGEX VARIABLE=VALUE...
refuses_setting() {
    refuses "$1" timeout 60 env "${@:2}" mpirun --host head:1,n1:1 touch started && test ! -e started
}

# cause_is HOST REGEX: the record and the message name the host, and why it is missing.
cause_is() {
    holds record --slurp "map(select(.type == \"gap\" and .host)) | . != [] and
        all(.host == \"$1\" and (.cause | test(\"$2\")))" &&
        contains err "$1" && contains err "$2"
}

openmpi_case 'a bad setting or output: one line and status 2, before any rank starts' '
    refuses_setting "MEMPROFILE.*soon" MEMPROFILE=soon &&
    refuses_setting "MEMPROFILE_FORMAT.*xml" MEMPROFILE=1 MEMPROFILE_FORMAT=xml &&
    refuses_setting "MEMPROFILE_TIMEOUT" MEMPROFILE=1 MEMPROFILE_TIMEOUT=-1 &&
    refuses_setting "no/such.*No such file" MEMPROFILE=1 MEMPROFILE_OUTPUT=no/such &&
    nothing_left
'

openmpi_case 'a daemon without the component is named, and the others report' '
    echo "$PWD" >"$CLUSTER/n2.home" &&
    test_when_finished "rm \"$CLUSTER/n2.home\"" &&
    MEMPROFILE=1 MEMPROFILE_TIMEOUT=3 MEMPROFILE_OUTPUT=record \
        PATIENCE=30 runs_to 3 mpirun --host n1:1,n2:1 sleep 120 &&
    cause_is n2 component &&
    contains err "n1 .*MiB" &&
    report record &&
    holds report.json ".snapshots[0] | (.missing_nodes | length == 1) and
        ([.nodes[].host] | sort == [\"head\", \"n1\"])" &&
    nothing_left
'

openmpi_case 'a stopped daemon is named, and mpirun does not hang' '
    MEMPROFILE=5 MEMPROFILE_TIMEOUT=2 MEMPROFILE_OUTPUT=record \
        start_job mpirun --host n1:1,n2:1 sleep 120 &&
    eventually contains record "\"type\": *\"node\".*\"n2\"" &&
    pid=$(daemon_pid n2) &&
    on n2 kill -STOP $pid &&
    PATIENCE=30 job_ends_with 3 &&
    cause_is n2 stopped &&
    report record &&
    holds report.json ".snapshots[-1] | (.missing_nodes | length == 1) and
        ([.nodes[].host] | sort == [\"head\", \"n1\"])" &&
    on n2 kill -CONT $pid &&
    nothing_left
'

openmpi_case 'a collector that dies is named once, and the job keeps its status' '
    MEMPROFILE=watch MEMPROFILE_OUTPUT=record start_job mpirun --host head:1,n1:1 \
        sh -c "until test -e stop; do sleep 0.05; done" &&
    eventually contains record "\"type\": *\"node\".*\"n1\"" &&
    kill -KILL "$(pgrep -P $job_pid -x memprofile)" &&
    eventually contains err "collector has died" &&
    touch stop &&
    job_ends_with 0 &&
    has_lines err 1 &&
    nothing_left
'

openmpi_case 'under a spool, a missing folder or a bad setting costs one line' '
    for setting in MEMPROFILE=watch MEMPROFILE=soon; do
        runs_to 0 env MEMPROFILE_SPOOL=/none $setting mpirun --host head:1,n1:1 echo hello &&
            has_lines out 2 && has_lines err 1 && contains err "the job goes on" || return 1
    done &&
    nothing_left
'

command -v valgrind >/dev/null && test_set_prereq VALGRIND

# Whether the fault in src/transport/pmix/workarounds/prrte3_overflow.h crashes a daemon is chance, but valgrind always sees it.
NEEDS=VALGRIND openmpi_case 5 "a spawn across hosts leaves the daemons' heaps whole, thanks to prrte3-overflow" '
    build_mpi_job &&
    printf "#!/bin/sh\nulimit -n 1024\nexec valgrind %s --log-file=%s %s \"\$@\"\n" --undef-value-errors=no \
        "$PWD/log.\$(hostname).%p" "$(type -P prted)" >agent && chmod +x agent &&
    PRTE_MCA_prte_launch_agent=$PWD/agent MEMPROFILE=1ms MEMPROFILE_ABORT=no PATIENCE=120 \
        runs_to 0 mpirun --host n1:1,n2:1 -n 1 "$mpi_job" --spawn 1 --until . &&
    contains err "^n1 .* MiB" &&
    nothing_left &&
    cat log.n1.* log.n2.* >log &&
    contains log "Command: .*prted" &&
    lacks log "Invalid (write|free)" &&
    rm log.* &&
    PRTE_MCA_prte_launch_agent=$PWD/agent MEMPROFILE=1ms MEMPROFILE_ABORT=no PATIENCE=120 \
        MEMPROFILE_NO_WORKAROUNDS=prrte3-overflow \
        runs_to 0 mpirun --host n1:1,n2:1 -n 1 "$mpi_job" --spawn 1 --until . &&
    nothing_left &&
    contains <(cat log.n1.* log.n2.*) "Invalid write"
'

test_done
