#!/bin/bash
# needs: launcher
test_description='ranks that cannot be seen are named, and a job that hides nothing is not blamed'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# lacks_ranks RANKS CAUSE: of the file record.
lacks_ranks() {
    report record &&
        holds report.json ".complete == false and .advice == null and
            (.gaps | map(.ranks) == [\"$1\"] and (.[0].cause | test(\"$2\")))" &&
        lacks err '--mem='
}

hydra_case 'a script that replaces LD_PRELOAD' '
    script job "export LD_PRELOAD=libm.so.6" "mpiexec.hydra -hosts n1,n2 -n 2 \$OURS load 30 1.5" &&
    runs_to 0 memprofile run -o record -- ./job &&
    lacks_ranks all "mpiexec.hydra.*keep what was there"
'

hydra_case 'the same for only the second of two launches' '
    script job "mpiexec.hydra -hosts n1 \$OURS load 30 0.5" \
        "LD_PRELOAD= exec mpiexec.hydra -hosts n2 \$OURS load 30 1.5" &&
    runs_to 0 memprofile run -o record -- ./job &&
    lacks_ranks "all of mpiexec.hydra" "keep what was there"
'

hydra_case "a script that adds to LD_PRELOAD keeps its library and its profile" '
    script job "export LD_PRELOAD=libanl.so.1:\$LD_PRELOAD" \
        "mpiexec.hydra -hosts n1,n2 -n 2 sh -c \"grep -c libanl /proc/self/maps; sleep 0.5\"" &&
    runs_to 0 memprofile run -o record -- ./job &&
    has_lines out 2 && lacks out "^0" && ranks_are "head:0 n1:0 n2:1" && holds report.json .complete
'

hydra_case 'a script that uses a remote shell, however briefly' '
    script job "\$RSH n1 true" &&
    runs_to 0 memprofile run -o record -- ./job &&
    lacks_ranks all "rsh.*other hosts" &&
    runs_to 0 memprofile run -o record -- "$RSH" n1 true &&
    lacks_ranks all "rsh.*other hosts"
'

hydra_case 'a launcher whose ranks get no environment' '
    script aprun "\$RSH n1 \"\$@\"" &&
    runs_to 0 memprofile run -o record -- ./aprun "$OURS" load 30 0.5 &&
    lacks_ranks all "never reached an agent"
'

hydra_case 'a snapshot says so too' '
    script job "\$RSH n1 \"touch $PWD/up; sleep 120\"" &&
    start_sampled_job memprofile run -- ./job &&
    eventually test -e up && next_snapshot &&
    report record && holds report.json "(.complete | not) and .advice == null" &&
    contains record "\"ranks\": *\"all\".*other hosts"
'

hydra_case 'copying files, or asking for a version, hides nothing' '
    cp "$(command -v timeout)" rsync &&
    script job "mpiexec.hydra --version" "./rsync 60 \$RSH n1 true" "\$OURS load 30 0.5" &&
    runs_to 0 memprofile run -o record -- ./job &&
    report record && holds report.json ".complete and .advice != null"
'

hydra_case 'a script with a name like a launcher is part of the job' '
    script mpirun.sh "\$OURS load 30 0.5" &&
    runs_to 0 memprofile run -o record -- ./mpirun.sh &&
    report record && holds report.json ".complete and .peak.job_pss_bytes >= 30 * 1048576"
'

# n1 is stopped, which holds a round open while n2 joins.
hydra_case 'a host that joins during a round is asked too' '
    script late "case \" \$* \" in *\" n2 \"*) until test -e $PWD/go; do sleep 0.05; done; esac" \
        "exec \$RSH \"\$@\"" &&
    HYDRA_LAUNCHER_EXEC=$PWD/late MEMPROFILE_TIMEOUT=200 start_sampled_job memprofile run -- \
        mpiexec.hydra -hosts n1,n2 -n 2 sh -c "$WAITER" &&
    eventually has_reported n1 &&
    eventually has_rounds 1 &&
    on n1 kill -STOP $(agent_pid n1) &&
    round=$(($(grep -c "\"type\": *\"round\"" record) + 1)) &&
    eventually has_rounds $((round + 2)) &&
    touch go &&
    eventually has_reported n2 &&
    on n1 kill -CONT $(agent_pid n1) &&
    eventually eval "report record && holds report.json \".snapshots[$round] |
        .missing_nodes == [] and ([.nodes[].ranks[]] | length == 2)\"" &&
    touch stop && job_ends_with 0
'

test_done
