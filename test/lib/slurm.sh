# shellcheck shell=bash
# In place of test.sh, for a file whose cases use Slurm. The whole file runs on the head of its own
# test/lib/slurm-cluster, as root; jobs are started through as-user.

if [[ -z ${CLUSTER-} ]]; then
    skip() {
        echo "1..0 # SKIP $1"
        exit 0
    }
    for program in slurmctld slurmd srun munged; do
        PATH=$PATH:/usr/sbin type -P $program >/dev/null || skip "$program is not installed"
    done
    ((EUID == 0)) || skip "a test Slurm needs root"
    lib=$(dirname "${BASH_SOURCE[0]}")
    reason=$("$lib/cluster" 1 setpriv --reuid=61234 true 2>&1) ||
        skip "cannot make test hosts with a second user: ${reason%%$'\n'*}"
    exec "$lib/slurm-cluster" 2 bash "$0" "$@"
fi

# shellcheck source=test/lib/launcher.sh
. "$(dirname "${BASH_SOURCE[0]}")/launcher.sh"

# The user may be unable to enter the checkout or the build folder, so it gets a copy.
umask 022
cp -R "$TEST_PREFIX" "$SHARED/prefix" && chmod -R a+rX "$SHARED/prefix" || exit 1
use_openmpi 4
PATH=$SHARED/prefix/bin:$PATH mpi_job=$SHARED/mpi_job
export FULL_PATH=$SHARED/prefix/bin/memprofile

# share FOLDER NAME: show it to the user as SHARED/NAME, on every host.
share() {
    local host
    mkdir "$SHARED/$2" || return
    for host in head ${HOSTS//,/ }; do
        on "$host" mount --bind "$1" "$SHARED/$2" || return
    done
}

queue_is_empty() {
    [[ -z $(squeue --noheader) ]] || complain "still in the queue: $(squeue --noheader)"
}

# No job, no process on any host, and no file of ours.
slurm_is_clean() {
    PATIENCE=20 eventually queue_is_empty && nothing_left || return
    ! compgen -G "$USER_HOME/.cache/memprofile/*" || complain "a contact file was left"
}

# slurm_case NAME BODY: it runs in an empty folder of the user's, and must leave nothing behind.
# NEEDS names its prerequisites.
slurm_case() {
    # shellcheck disable=SC2154 # sharness counts the cases
    install -d -o tester "$USER_HOME/case$((test_count + 1))" && cd "$_" || exit 1
    test_expect_success ${NEEDS:+"$NEEDS"} "$1" "{ $2
        } && slurm_is_clean"
    scancel --user=tester --signal=KILL --full --quiet
    scancel --user=tester --quiet
    { PATIENCE=20 eventually queue_is_empty && eventually kill_strays; } 2>/dev/null
    cd "$HOME" || exit 1
}

# batch_runs_to STATUS FLAGS... SCRIPT: the job's output is in the files out and err. Unlike
# `sbatch --wait`, this does not sleep for seconds between looks.
batch_runs_to() {
    local id
    id=$(as-user sbatch --parsable --output=out --error=err "${@:2}") &&
        eventually queue_is_empty &&
        scontrol show job "$id" >state || return
    contains state "ExitCode=$1:0" || complain "the job said:" err
}

# says REGEX: of the file err, wherever its lines are wrapped.
says() {
    contains <(tr -s ' \n' ' ' <err) "$1" || complain "the job said:" err
}

# has_ranks FILTER: the last snapshot in the file record is complete, and this is true of its ranks.
has_ranks() {
    report record && holds report.json "(.snapshots[-1] | .missing_nodes == []) and
        ([.snapshots[-1].nodes[] | {host} + .ranks[]] | sort_by(.rank) | $1)"
}
