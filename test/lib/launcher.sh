# shellcheck shell=bash
# In place of test.sh, for a file whose cases start launchers. The whole file runs on the head of
# its own test/lib/cluster, with CLUSTER_HOSTS hosts (default: 2), so nothing outlives it.
# A file that wants another CLUSTER_LOGIN exports it first.

if [[ -z ${CLUSTER-} ]]; then
    cluster=$(dirname "${BASH_SOURCE[0]}")/cluster
    if ! reason=$("$cluster" 1 true 2>&1); then
        echo "1..0 # SKIP cannot make test hosts (see test/lib/cluster for what that needs): ${reason%%$'\n'*}"
        exit 0
    fi
    exec "$cluster" "${CLUSTER_HOSTS:-2}" bash "$0" "$@"
fi

# shellcheck source=test/lib/test.sh
. "$(dirname "${BASH_SOURCE[0]}")/test.sh"
# shellcheck source=test/lib/openmpi.sh
. "$TEST_SOURCE/lib/openmpi.sh"

for version in "${!openmpi_folders[@]}"; do
    [[ -z ${openmpi_folders[$version]} ]] || test_set_prereq "OPEN_MPI_$version"
done

# The head sees every process of the cluster, and no other.
lasting_processes=" $(echo /proc/[0-9]*) "

# Sets $strays to the live processes that came after the cluster was made. It starts none itself.
find_strays() {
    local folder stat
    strays=()
    for folder in /proc/[0-9]*; do
        [[ $lasting_processes != *" $folder "* ]] || continue
        read -r stat 2>/dev/null <"$folder/stat" || continue
        [[ ${stat##*) } == Z* ]] || strays+=("${folder#/proc/}")
    done
}

no_strays() {
    find_strays
    ((${#strays[@]} == 0)) || complain "left behind: $(ps -o pid=,stat=,args= -p "${strays[*]}")"
}

# No process is left on any host.
nothing_left() {
    PATIENCE=20 eventually no_strays
}

kill_strays() {
    find_strays
    ((${#strays[@]} == 0)) && return
    kill -KILL "${strays[@]}"
    return 1
}

# openmpi_case [VERSIONS] NAME BODY: a case for each Open MPI (default: "4 5"; see use_openmpi). It
# runs in an empty folder, and whatever it leaves running is killed. NEEDS names further
# prerequisites.
openmpi_case() {
    local version versions="4 5"
    (($# == 2)) || { versions=$1 && shift; }
    for version in $versions; do
        use_openmpi "$version"
        # shellcheck disable=SC2154 # sharness counts the cases
        mkdir "$HOME/case$((test_count + 1))" && cd "$_" || exit 1
        test_expect_success "OPEN_MPI_$version${NEEDS:+,$NEEDS}" "Open MPI $version: $1" "$2"
        { eventually kill_strays && wait; } 2>/dev/null
        cd "$HOME" || exit 1
    done
}

# Seconds by which a small job has started, at the machine's present load. It is for a timer that
# ends the job; where the job may go on, start_sampled_job needs no such guess.
startup_time() {
    awk -v cores="$(nproc)" '{ time = 3 + int($1 / cores); print time < 16 ? time : 16 }' /proc/loadavg
}

# The end of a rank's own shell: it waits until the file record has the rank.
# shellcheck disable=SC2016 # for the rank
export UNTIL_SEEN='until grep -qs "\"rank\":${PMI_RANK-$SLURM_PROCID},\"pid\":$$," record; do sleep 0.05; done'

# snapshot_runs COMMAND...: run a job to its abort, with status 0. AT_TIME in its words stands for
# the startup_time.
snapshot_runs() {
    local time
    time=$(startup_time)
    rm -f record
    runs_to 0 "${@/AT_TIME/$time}"
}

# report RECORD: write it to report.json. An incomplete record has a report too.
report() {
    memprofile report --format json "$1" >report.json
}

# No size of a process in report.json is 0, which is what an unknown one must never become.
no_zero_sizes() {
    holds report.json '[.snapshots[].nodes[] | (.daemon, .ranks[] | .pss_bytes, .rss_bytes),
        .rank_pss_mean_bytes] | all(. != 0)'
}

# start_sampled_job COMMAND...: start a job with a snapshot every half second, in the file record.
# A case can then wait for the job to settle, however slow the machine, and take the next one.
start_sampled_job() {
    MEMPROFILE=$(seq -s, 0.5 0.5 128) MEMPROFILE_ABORT=no MEMPROFILE_FORMAT=none \
        MEMPROFILE_OUTPUT=$PWD/record start_job "$@"
}

has_rounds() {
    (($(grep -c '"type": *"round"' record) >= $1))
}

# first_answered_round FROM: print its index. All nodes have answered it, and a later one has begun.
first_answered_round() {
    # shellcheck disable=SC2016 # for jq
    jq -es --argjson from "$1" 'def each($type): map(select(.type == $type));
        (each("node") | length) as $nodes | each("round")[-1].index as $latest |
        first(each("reading") | group_by(.round)[] | select(length >= $nodes)[0].round |
            select($from <= . and . < $latest))' record | grep .
}

# Write to snapshot.json the first snapshot of all nodes that begins after this call.
next_snapshot() {
    local index
    eventually test -s record || complain "no record; the job said:" err || return
    index=$(grep -c '"type": *"round"' record)
    index=$(eventually first_answered_round "$index") &&
        report record &&
        jq ".snapshots[$index]" report.json >snapshot.json
}

read_kernel_ranks() {
    local host
    for host in ${HOSTS//,/ }; do
        on "$host" "$TEST_SOURCE/lib/kernel-ranks" || return
    done >kernel.json
}

# The kernel shows the same ranks, of the same size, before and after the next snapshot.
snapshot_of_resting_job() {
    # shellcheck disable=SC2016 # for jq
    read_kernel_ranks && mv kernel.json before.json && next_snapshot && read_kernel_ranks &&
        holds kernel.json --slurp --slurpfile before before.json '. != [] and
            ([., $before] | map(sort_by(.host, .pid)) | transpose | all(.[0].pid == .[1].pid and
                .[0].processes == .[1].processes and (.[0].own_bytes / .[1].own_bytes - 1 | fabs) < 0.002))'
}

# Any process on the machine moves the share of a library's pages, so those are held only to bounds.
# shellcheck disable=SC2016 # for jq
same_pss='def same_pss($kernel; $error): (.pss_anon_bytes + .pss_shmem_bytes) as $own |
    ($own / $kernel - 1 | fabs) <= $error and (.pss_bytes - $own - .pss_file_bytes | fabs) < 16384 and
    .pss_file_bytes > 0 and .pss_bytes <= .rss_bytes;'

# Once the job is at rest, a snapshot has exactly the ranks that the kernel has on n1..nN, within 1%.
agrees_with_kernel() {
    eventually snapshot_of_resting_job || return
    # shellcheck disable=SC2016 # for jq
    holds snapshot.json --slurpfile kernel kernel.json "$same_pss"'
        def identity: {host, rank, pid, processes};
        ([.nodes[] | {host} + .ranks[]] | sort_by(.host, .pid)) as $ours |
        ($kernel | sort_by(.host, .pid)) as $theirs |
        .missing_nodes == [] and ($ours | map(identity)) == ($theirs | map(identity)) and
        ([$ours, $theirs] | transpose | all(.[1].own_bytes as $own | .[0] | same_pss($own; 0.01)))' ||
        complain "the kernel has:" kernel.json
}

kernel_own_pss() {
    # shellcheck disable=SC2016 # for awk
    on "$1" awk '/^Pss_(Anon|Shmem):/ { kb += $2 } END { print kb * 1024 }' "/proc/$2/smaps_rollup"
}

# daemon_agrees_with_kernel HOST PID: a daemon grows a little with each snapshot, so the kernel is
# read before and after one.
daemon_agrees_with_kernel() {
    local before after
    before=$(kernel_own_pss "$1" "$2") && next_snapshot && after=$(kernel_own_pss "$1" "$2") &&
        holds snapshot.json "$same_pss .nodes[] | select(.host == \"$1\").daemon | .pid == $2 and
            same_pss(($before + $after) / 2; 0.05 + ($after / $before - 1 | fabs))"
}

# one_rank_on HOST,HOST...: the last snapshot in the file record has one rank on each, and no other.
one_rank_on() {
    report record &&
        holds report.json ".snapshots[-1] | .missing_nodes == [] and
            ([.nodes[] | .host as \$host | .ranks[] | select(.pss_bytes > 0) | \$host] |
                sort | join(\",\")) == \"$1\""
}
