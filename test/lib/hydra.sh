# shellcheck shell=bash
# MPICH and its launcher, Hydra. For tests, after launcher.sh, and for benchmarks.

# Debian's MPICH often never exits when it runs across hosts, so this is the one from scripts/setup.
mpich=$MEMPROFILE_TEST_ENVS/mpich
mpich_job=$HOME/mpich_job
mkdir -p "$HOME/hydra"
ln -sf "$mpich/bin/mpiexec.hydra" "$mpich/bin/hydra_pmi_proxy" "$HOME/hydra"
PATH=$PATH:$HOME/hydra

# Hydra can die of SIGPIPE if it has input, or the end of its input, for a rank that has ended. So
# it gets one that is silent and never ends, like a terminal. Open it with <>.
endless_input=$HOME/hydra/input
[[ -p $endless_input ]] || mkfifo "$endless_input"

# These are for the cases: memprofile is not on the PATH of a remote host.
export OURS=$TEST_PREFIX/bin/memprofile

has_mpich() {
    [[ -x $mpich/bin/mpiexec.hydra ]]
}

build_mpich_job() {
    [[ -x $mpich_job ]] || MPICH_CC=${CC:-cc} "$mpich/bin/mpicc" -Wl,-rpath,"$mpich/lib" \
        -o "$mpich_job" "$TEST_SOURCE/programs/mpi_job.c"
}

# hydra_case NAME BODY: it runs in an empty folder, and whatever it leaves running is killed.
# NEEDS names its prerequisites.
hydra_case() {
    # shellcheck disable=SC2034 # for start_job
    local job_input=$endless_input
    has_mpich || skip_file "MPICH is not installed; see scripts/setup"
    # shellcheck disable=SC2154 # sharness counts the cases
    mkdir "$HOME/case$((test_count + 1))" && cd "$_" && mkdir ready || exit 1
    test_expect_success ${NEEDS:+"$NEEDS"} "$1" "$2"
    { eventually kill_strays && wait; } 2>/dev/null
    cd "$HOME" || exit 1
}

# A rank without MPI, for `sh -c`: it makes ready/RANK, and ends well once the file stop exists.
# shellcheck disable=SC2016 # for the rank
export WAITER=': >ready/$PMI_RANK; until [ -e stop ]; do sleep 0.05; done; echo done $PMI_RANK'

# agent_pid HOST: its pid on that host. The kernel keeps 15 bytes of a name.
agent_pid() {
    on "$1" pgrep -x memprofile-agen
}

# has_reported HOST...: the file record knows these hosts.
has_reported() {
    local host
    for host; do
        contains record "\"type\": *\"node\".*\"$host\"" || return
    done
}

# until_reported HOSTS ARGUMENT...: run mpiexec, and let it end once those hosts have reported.
until_reported() {
    rm -f stop record
    start_job memprofile run -o record -- mpiexec.hydra "${@:2}"
    # shellcheck disable=SC2086 # a list
    eventually has_reported $1 && touch stop && job_ends_with 0
}

# ranks_are 'n1:0 n2:1': the ranks that have a peak in the file record.
ranks_are() {
    report record &&
        holds report.json "[.peak.ranks | sort_by(.rank)[] | \"\(.host):\(.rank)\"] | join(\" \") == \"$1\""
}

# is_missing REGEX: the record is incomplete, and the summary says why.
is_missing() {
    report record && holds report.json '.complete == false' && said "Missing $1"
}

# said REGEX: of the file err, however its lines were folded.
said() {
    contains <(tr -s ' \n' ' ' <err) "$1"
}
