#!/bin/bash
# needs: launcher
test_description='attach --pid: a plain process, and the launchers of Open MPI and Hydra'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/attach.sh"

rank=$HOME/rank
write_rank "$rank"

plain_case() {
    # shellcheck disable=SC2154 # sharness counts the cases
    mkdir "$HOME/case$((test_count + 1))" && cd "$_" && mkdir ready || exit 1
    test_expect_success "$1" "$2"
    { eventually kill_strays && wait; } 2>/dev/null
    cd "$HOME" || exit 1
}

# job_is_untouched STATUS RANKS
job_is_untouched() {
    touch stop && job_ends_with "$1" && test ! -e signals && has_lines err 0 &&
        test_cmp <(yes "done" | head -n "$2") out && nothing_left
}

process_agrees() {
    attach --pid "$job_pid" --format json &&
        holds shown "[.snapshots[0].nodes[].ranks[]] | length == 1 and .[0].pid == $job_pid and
            (.[0].pss_bytes / $(kernel_pss head "$job_pid") - 1 | fabs <= 0.01)"
}

plain_case 'bad input gets one line' '
    refuses "give either --job or --pid" memprofile attach &&
    refuses "give either --job or --pid" memprofile attach --job 1 --pid 1 &&
    refuses "needs --job or --pid" memprofile attach 12 &&
    refuses "--hosts goes with --pid" memprofile attach --job 1 --hosts n1 &&
    refuses "--pid" memprofile attach --pid x &&
    refuses "there is no process 4194304 on head" memprofile attach --pid 4194304 &&
    refuses "is not a job.s number" memprofile attach --job "1;2" &&
    refuses "--for: " memprofile attach --pid $$ --for soon &&
    refuses "--format: " memprofile attach --pid $$ --format pdf &&
    refuses "--hosts is for a launcher" memprofile attach --pid $$ --hosts n1 &&
    refuses "nowhere/record" memprofile attach --pid $$ -o nowhere/record
'

plain_case 'a snapshot of a process agrees with the kernel, and leaves it alone' '
    start_job "$rank" 7 &&
    eventually has_files ready 1 &&
    eventually process_agrees &&
    attach --pid $job_pid --detail --timeout 2m -o record &&
    has_lines said 0 &&
    shows "Memory \(PSS\) on attaching: 1 rank, 1 host" &&
    shows "anonymous|heap" &&
    lacks shown "ended|finished" &&
    memprofile report record >again && test_cmp shown again &&
    attach --pid $job_pid --format none && has_lines shown 0 &&
    job_is_untouched 7 1
'

plain_case 'a watch ends by its time, Ctrl-C, SIGKILL, a closed pipe or the end of the job' '
    start_job "$rank" 7 &&
    eventually has_files ready 1 &&
    attach --pid $job_pid --for 200ms &&
    shows "the job was not followed to its end" &&
    start_watch first 1 --pid $job_pid && first=$watch_pid &&
    start_watch second 1 --pid $job_pid &&
    kill -INT $first && watch_ends_with 0 first $first &&
    shows "the job was not followed to its end" &&
    report first &&
    holds report.json ".run.attached and .outcome == \"detached\" and
        (.peak.ranks[0].pss_bytes / 1048576 | 64 < . and . < 72)" &&
    kill -KILL $watch_pid && watch_ends_with 137 second &&
    eventually no_probes &&
    memprofile attach --pid $job_pid --watch --format none -o /dev/stdout | grep -qm1 tracks &&
    eventually no_probes &&
    start_watch last 1 --pid $job_pid &&
    job_is_untouched 7 1 &&
    watch_ends_with 0 last &&
    shows "; the job ended" && lacks shown finished
'

# attach_to_ranks LAUNCHER...: it starts ranks 0 and 1 on n1, and rank 2 on n2.
attach_to_ranks() {
    mkdir -p ready && start_job "$@" "$rank" 0 &&
        eventually has_files ready 3 &&
        eventually attach_agrees "n1:0 n1:1 n2:2" --pid "$job_pid" &&
        start_watch record 3 --pid "$job_pid" &&
        job_is_untouched 0 3 &&
        watch_ends_with 0 record &&
        shows "3 ranks, 2 hosts; the job ended"
}

openmpi_case 'the hosts are found, and the ranks agree with the kernel' '
    printf "n1 slots=2\nn2 slots=1\n" >hosts &&
    attach_to_ranks mpirun --hostfile hosts -n 3
'

hydra_case 'Hydra: the hosts are found, and the ranks agree with the kernel' '
    attach_to_ranks mpiexec.hydra -hosts n1:2,n2:1 -n 3
'

hydra_case 'a host out of reach, left out or lost is named, and the rest is shown' '
    script shell "case \" \$* \" in *\" n2 \"*) [ -e down ] && echo No route to host >&2 && exit 255; esac" \
        "case \" \$* \" in *\" n2 \"*) [ -e hung ] && exec sleep 600; esac" \
        "exec $RSH \"\$@\"" &&
    start_job mpiexec.hydra -hosts n1,n2 -launcher-exec ./shell -n 2 "$rank" 0 &&
    eventually has_files ready 2 &&
    touch down &&
    test_expect_code 3 attach --pid $job_pid &&
    shows "1 rank, 1 host \(incomplete\)" &&
    shows "Missing n2.*cannot be reached: No route to host" &&
    lacks shown "--mem" &&
    rm down && touch hung &&
    test_expect_code 3 attach --pid $job_pid --timeout 5s &&
    shows "Missing n2.*did not answer in time .--timeout" &&
    lacks shown "--mem" &&
    rm hung &&
    test_expect_code 3 attach --pid $job_pid --hosts n1 &&
    shows "--hosts names them" &&
    lacks shown "--mem" &&
    start_watch record 2 --pid $job_pid --hosts "n[1-2]" &&
    on n2 kill -KILL $(on n2 pgrep -x memprofile-agen) &&
    eventually contains record.said "n2 is missing: the connection was lost" &&
    kill -KILL $watch_pid && watch_ends_with 137 record &&
    eventually no_probes &&
    job_is_untouched 0 2
'

openmpi_case 4 'a job under run can be attached to' '
    mkdir ready &&
    start_job memprofile run --format none -o record -- mpirun --host n1,n2 -n 2 "$rank" 0 &&
    eventually has_files ready 2 &&
    eventually attach_agrees "n1:0 n2:1" --pid $job_pid &&
    job_is_untouched 0 2 &&
    report record &&
    holds report.json ".complete and .outcome == \"finished\" and (.peak.ranks | length == 2)"
'

test_done
