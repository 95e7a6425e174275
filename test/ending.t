#!/bin/bash
# needs: launcher
test_description='A job that we end gets one SIGTERM, and its time to clean up'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"
. "$TEST_SOURCE/lib/ending.sh"

plain_case 'a plain command may take longer than a few seconds' '
    start_job memprofile run --limit rank=64M -- "$OVER" "$TIDY" 6 &&
    ends_at_limit head && logs_are "TERM clean" head && nothing_left
'

plain_case 'but not longer than --kill-after' '
    start_job memprofile run --limit rank=64M --kill-after 1 -- "$OVER" "$TIDY" 100 &&
    ends_at_limit head && logs_are TERM head && nothing_left
'

plain_case 'one that goes on growing is stopped near its limit' '
    PATIENCE=20 runs_to 4 memprofile run --limit rank=128M -- "$TIDY" 100 4 &&
    logs_are TERM head && stopped_near 128 head && nothing_left
'

hydra_case 'Hydra: ranks clean up' '
    start_job memprofile run --limit job=160M -- mpiexec.hydra -hosts n1,n2 -n 2 "$OVER" "$TIDY" 6 &&
    ends_at_limit n1 n2 && logs_are "TERM clean" n1 n2 && nothing_left
'

hydra_case "Hydra: so does a process that has left its rank's group" '
    start_job memprofile run --limit rank=64M -- mpiexec.hydra -hosts n1 -n 1 \
        "$OVER" sh -c "trap : TERM; setsid $TIDY 1 & wait; wait" &&
    ends_at_limit n1 && logs_are "TERM clean" n1 && nothing_left
'

hydra_case 'Hydra: a rank that goes on growing is stopped near its limit' '
    PATIENCE=20 runs_to 4 memprofile run --limit rank=128M -- mpiexec.hydra -hosts n1 -n 1 "$TIDY" 100 4 &&
    stopped_near 128 n1 && nothing_left
'

hydra_case 'Hydra: a stopped proxy holds nothing up past the deadline' '
    start_job memprofile run --limit rank=64M --kill-after 1 -- mpiexec.hydra -hosts n1 -n 1 "$OVER" "$TIDY" 100 &&
    eventually contains log.n1 ready &&
    on n1 pkill -STOP -x hydra_pmi_proxy &&
    ends_at_limit n1 &&
    { on n1 pkill -CONT -x hydra_pmi_proxy; nothing_left; }
'

no_session_folder() {
    ! compgen -G "$TMPDIR/ompi.*" || complain "the session folder was left"
}

# A daemon that has ranks passes the launcher's order on only when it has ended them.
openmpi_case 4 "after a snapshot, ranks get the launcher's own time, on every host" '
    snapshot_runs memprofile run --at AT_TIME -- \
        mpirun --mca odls_base_sigkill_timeout 3 --host head:1,n1:1 "$TIDY" 1.5 &&
    contains log.head "^clean" && contains log.n1 "^clean" &&
    no_session_folder && nothing_left
'

# The limit is near the full size, as a rank that grows much further is killed early.
for transport in pmix agent; do
    openmpi_case 4 "so they do after a limit, with $transport" '
        start_job memprofile run --transport $transport --limit job=188M -- \
            mpirun --mca odls_base_sigkill_timeout 4 --host n1:1,n2:1 "$OVER" "$TIDY" 2.5 &&
        ends_at_limit n1 n2 && logs_are "TERM clean" n1 n2 && nothing_left
    '
done

# It has no such setting, and kills a quarter of a second after SIGTERM.
openmpi_case 5 'ranks that were frozen at a limit get their SIGTERM, and time to act on it' '
    start_job memprofile run --limit rank=64M -- mpirun --host n1:1,n2:1 \
        -n 1 "$TIDY" 0.05 : -n 1 "$OVER" "$TIDY" 100 &&
    ends_at_limit n1 n2 && logs_are "TERM clean" n1 && logs_are TERM n2 && nothing_left
'

openmpi_case 4 "--kill-after cuts the launcher's time short" '
    snapshot_runs memprofile run --at AT_TIME --kill-after 1 -- \
        mpirun --mca odls_base_sigkill_timeout 4 --host n1:1 "$TIDY" 3 &&
    contains log.n1 TERM && lacks log.n1 clean && nothing_left
'

openmpi_case 'a rank that goes on growing is stopped near its limit' '
    runs_to 4 memprofile run --limit rank=128M -- \
        mpirun --mca odls_base_sigkill_timeout 3 --host n1:1 "$TIDY" 100 4 &&
    logs_are TERM n1 && stopped_near 128 n1 && nothing_left
'

test_done
