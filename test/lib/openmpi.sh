# shellcheck shell=bash
# Choosing between Open MPI versions, and running a job in the background. For tests and benchmarks
# inside test/lib/cluster.

# openmpi_folder VERSION: the folder of its mpirun and mpicc. VERSION is 4, 5, or 4-bundled: Open
# MPI 4.1 with the PMIx 3.2 that comes in its tarball.
openmpi_folder() {
    local mpirun
    if [[ $1 == 4-bundled ]]; then
        [[ -x $MEMPROFILE_TEST_ENVS/ompi4-bundled/bin/mpirun ]] &&
            echo "$MEMPROFILE_TEST_ENVS/ompi4-bundled/bin"
        return
    fi
    for mpirun in "$MEMPROFILE_TEST_ENVS/ompi$1/bin/mpirun" $(type -aP mpirun); do
        if [[ $("$mpirun" --version 2>/dev/null) == *"(Open "@(MPI|RTE)") $1."* ]]; then
            dirname "$mpirun"
            return
        fi
    done
    return 1
}

declare -A openmpi_folders=([4]=$(openmpi_folder 4) [5]=$(openmpi_folder 5)
    ["4-bundled"]=$(openmpi_folder 4-bundled))

# use_openmpi VERSION: put it on PATH. Sets $openmpi to 4 or 5, $daemon to its daemon's name,
# and $mpi_job to where build_mpi_job puts test/programs/mpi_job.c.
use_openmpi() {
    [[ ${openmpi_folders[$1]} ]] || return
    openmpi=${1%-*} mpi_job=$HOME/mpi_job$1
    # Only the last choice is taken out, so that what others have added stays.
    PATH=${PATH/"${openmpi_path-}"/}
    openmpi_path=$TEST_PREFIX/bin:${openmpi_folders[$1]}:
    PATH=$openmpi_path$PATH
    # That build does not tell the hosts where its daemon is, so their logins must.
    if [[ ${CLUSTER-} ]]; then
        { [[ $1 != 4-bundled ]] || echo "${openmpi_folders[$1]}"; } >"$CLUSTER/path"
    fi
    # shellcheck disable=SC2034 # for the caller
    if ((openmpi == 4)); then daemon=orted; else daemon=prted; fi
}

build_mpi_job() {
    [[ -x $mpi_job ]] || OMPI_CC=${CC:-cc} mpicc -o "$mpi_job" "$TEST_SOURCE/programs/mpi_job.c"
}

# The test hosts share the machine's cores, so binding would put every host's rank 0 on one.
export OMPI_MCA_hwloc_base_binding_policy=none PRTE_MCA_hwloc_default_binding_policy=none

# Open MPI 5 forks from a pool of threads and, with or without us, can hang on a busy machine if a
# rank exits before its pid is noted. Files whose ranks all live a while unset this.
export PRTE_MCA_odls_base_max_threads=0

# start_job COMMAND...: run it in the background, with its output in the files out and err. It has
# no input, unless $job_input names a file.
start_job() {
    "$@" <>"${job_input:-/dev/null}" >out 2>err &
    job_pid=$!
}

job_has_ended() {
    ! kill -0 "$job_pid" 2>/dev/null
}

# job_ends_with STATUS: wait for the job, for at most PATIENCE seconds.
job_ends_with() {
    local status=0
    eventually job_has_ended || complain "the job did not end; it said:" err || return
    wait "$job_pid" || status=$?
    # Open MPI prints this, with or without us, when it loses a harmless race with its own child.
    sed -i '/plm:[rs]sh: Warning: setpgid(.*) failed in parent/d' err
    # And this, when the end of its standard input comes before rank 0 has a host.
    sed -i '/PRTE ERROR: .*contact information is unknown in file .*iof_hnp[.]c/d' err
    [[ $status -eq $1 ]] || complain "the job's status is $status, not $1; it said:" err
}

# runs_to STATUS COMMAND...
runs_to() {
    start_job "${@:2}" && job_ends_with "$1"
}

# has_files FOLDER COUNT
has_files() {
    [[ $(find "$1" -type f | wc -l) -eq $2 ]] || complain "$1 should have $2 files; the job said:" err
}

# daemon_pid HOST: its pid on that host. Open MPI 5's daemon has an idle parent of the same name.
daemon_pid() {
    on "$1" pgrep -nx "$daemon"
}

# kernel_pss HOST PID: in bytes.
kernel_pss() {
    # shellcheck disable=SC2016 # for awk
    on "$1" awk '$1 == "Pss:" { kb += $2 } END { printf "%.0f\n", kb * 1024 }' "/proc/$2/smaps"
}
