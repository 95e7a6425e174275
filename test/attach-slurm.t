#!/bin/bash
# needs: launcher
test_description='attach --job: the steps, launchers and script of a Slurm job'
# Enough ports for two steps, and one GRES on each node.
export CLUSTER_SETTINGS=$'MpiParams=ports=12000-12003\nGresTypes=card\nNodeName=DEFAULT Gres=card:1'
. "$(dirname "$0")/lib/slurm.sh"
. "$TEST_SOURCE/lib/attach.sh"

attacher=(as-user)
rank=$SHARED/rank
write_rank "$rank"

# submit LINE: a batch job on both hosts, which starts a rank on each. Sets $id.
submit() {
    as-user mkdir ready && script job "$1" "exit 7" &&
        id=$(as-user sbatch --parsable --nodes=2 --ntasks=2 --output=out --error=err job) &&
        eventually has_files ready 2
}

job_is_untouched() {
    touch stop && eventually queue_is_empty && scontrol show job "$id" >state &&
        contains state ExitCode=7:0 && test ! -e signals && has_lines err 0 &&
        test_cmp <(printf 'done\ndone\n') out
}

# launcher_agrees NAME: by its pid, on the host of the script.
launcher_agrees() {
    local attacher=(on n1 as-user)
    eventually attach_agrees "n1:0 n2:1" --pid "$(on n1 pgrep -ox "$1")"
}

slurm_case 'the script and a step are read, and every way of leaving leaves nothing' '
    submit "srun --mpi=pmi2 $rank 0" &&
    eventually attach_agrees "n1:0 n2:1" --job $id &&
    holds shown "[.snapshots[0].nodes[].ranks[] | select(.step == \"command\")] | length == 1" &&
    as-user memprofile top --job $id >view && contains view "^The job is running: 2 ranks, 2 hosts" &&
    contains view "^1 .* n2 +~?[67][0-9.]+ MiB" && eventually no_probes &&
    start_watch first 3 --job $id && first=$watch_pid &&
    start_watch second 3 --job $id &&
    kill -INT $first && watch_ends_with 0 first $first &&
    shows "the job was not followed to its end" &&
    kill -KILL $watch_pid && watch_ends_with 137 second &&
    eventually no_probes &&
    refuses "job $id belongs to tester" memprofile attach --job $id &&
    start_watch last 3 --job $id &&
    job_is_untouched &&
    watch_ends_with 0 last &&
    shows "; the job (ended|failed)" &&
    refuses "job $id has ended .FAILED" as-user memprofile attach --job $id
'

NEEDS=OPEN_MPI_4 slurm_case 'the ranks of mpirun in a batch script' '
    submit "mpirun $rank 0" &&
    eventually attach_agrees "n1:0 n2:1" --job $id &&
    launcher_agrees mpirun &&
    job_is_untouched
'

# The user may be unable to enter the folder of MPICH.
cp "$MEMPROFILE_TEST_ENVS"/mpich/bin/{mpiexec.hydra,hydra_pmi_proxy} "$SHARED" && test_set_prereq HYDRA

NEEDS=HYDRA slurm_case 'the ranks of Hydra in a batch script' '
    submit "$SHARED/mpiexec.hydra $rank 0" &&
    eventually attach_agrees "n1:0 n2:1" --job $id &&
    launcher_agrees mpiexec.hydra &&
    job_is_untouched
'

slurm_case 'a host whose slurmd does not answer is named, and the other is shown' '
    submit "srun --mpi=pmi2 $rank 0" &&
    slurmd=$(on n2 pgrep -ox slurmd) &&
    test_when_finished "on n2 kill -CONT $slurmd" && on n2 kill -STOP $slurmd &&
    test_expect_code 3 attach --job $id --timeout 5s &&
    on n2 kill -CONT $slurmd &&
    shows "1 rank, 1 host \(incomplete\)" && shows "rank 0 of rank on n1" &&
    shows "Missing n2.*did not answer in time" &&
    lacks shown "--mem" &&
    eventually no_probes &&
    job_is_untouched
'

slurm_case 'while it watches, a step of the job gets all its CPUs, memory, GRES and ports' '
    script job "touch started; until [ -e go ]; do sleep 0.1; done" \
        "srun --immediate=5 -n 2 -c 4 --mem=4000 --gres=card:1 --resv-ports=4 true" &&
    id=$(as-user sbatch --parsable -N 2 -n 2 -c 4 --mem=4000 --gres=card:1 --output=out --error=err job) &&
    eventually test -e started &&
    start_watch watch 1 --job $id &&
    scontrol show step $id.0 >step && contains step "Name=memprofile Network=no_vni" &&
    contains step "ResvPorts=.null" && lacks step card &&
    touch go && eventually queue_is_empty && scontrol show job $id >state &&
    has_lines err 0 && contains state ExitCode=0:0 && watch_ends_with 0 watch
'

slurm_case 'a pending or unknown job gets one line' '
    id=$(as-user sbatch --parsable --hold --wrap true) &&
    refuses "job $id is pending" as-user memprofile attach --job $id &&
    refuses "job $id is pending" as-user memprofile top --job $id &&
    refuses "Slurm knows no job 9999" as-user memprofile attach --job 9999 &&
    scancel $id
'

test_done
