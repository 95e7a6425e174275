#!/bin/bash
# needs: launcher
test_description='Slurm: signals, and the time that ranks get to clean up'
. "$(dirname "$0")/lib/slurm.sh"
. "$TEST_SOURCE/lib/ending.sh"

slurm_case 'ranks get one SIGTERM and clean up, and srun has nothing to say' '
    start_job as-user memprofile run --limit job=160M -- srun -N2 "$OVER" "$TIDY" 6 &&
    ends_at_limit n1 n2 && logs_are "TERM clean" n1 n2 && lacks err "^srun:"
'

slurm_case 'so they do under a script, when one is quicker than the other' '
    script job "srun -N2 $OVER sh -c \"exec $TIDY \\\$((1 + 2 * SLURM_PROCID))\"" "touch went-on" &&
    start_job as-user memprofile run --limit job=160M -- ./job &&
    ends_at_limit n1 n2 && logs_are "TERM clean" n1 n2 && test ! -e went-on
'

slurm_case 'a rank that goes on growing is stopped near its limit' '
    PATIENCE=20 runs_to 4 as-user memprofile run --limit rank=128M -- srun -n1 -w n1 "$TIDY" 100 4 &&
    logs_are TERM n1 && stopped_near 128 n1
'

test_expect_success 'build a program that lists its signals' '
    "${CC:-cc}" -o "$SHARED/catcher" "$TEST_SOURCE/programs/signals.c"
'

slurm_case "scancel's signals reach a command once" '
    script job "exec memprofile run -o record -- $SHARED/catcher got" &&
    id=$(as-user sbatch --parsable --output=out --error=err job) &&
    eventually contains got ready && eventually pgrep -x signal-witness &&
    scancel --full --signal=USR1 $id && eventually has_lines got 2 &&
    scancel --batch --signal=USR2 $id && eventually contains got "^$(kill -l USR2)$" &&
    scancel $id && eventually contains got "^15$" &&
    kill -RTMAX "$(pgrep -x memprofile)" && eventually contains got "^$(kill -l RTMAX)$" &&
    touch stop && eventually queue_is_empty &&
    test "$(sed 1d got | sort -n | xargs)" = "$(kill -l USR1 USR2 TERM CONT RTMAX | sort -n | xargs)"
'

test_done
