# shellcheck shell=bash
# For the tests of `memprofile attach`, after launcher.sh.

# What is put before each `memprofile attach`.
attacher=()

# attach FLAGS...: its report is in the file shown, and its complaints in the file said.
attach() {
    "${attacher[@]}" memprofile attach "$@" >shown 2>said
}

# shows REGEX: of the file shown, however its lines were folded.
shows() {
    contains <(tr -s ' \n' ' ' <shown) "$1" || complain "the report is:" shown
}

# kernel_has HOST:RANK...: these are the ranks, and each holds its 64 MiB. Writes kernel.json.
kernel_has() {
    local host
    for host in ${HOSTS//,/ }; do
        on "$host" "$TEST_SOURCE/lib/kernel-ranks" || return
    done >kernel.json
    holds kernel.json --slurp "(map(\"\(.host):\(.rank)\") | sort | join(\" \")) == \"$*\" and
        all(.pss_bytes > 64 * 1048576)"
}

# attach_agrees 'HOST:RANK...' FLAGS...: a complete snapshot has these ranks, each within 1% of the
# kernel. Other processes move their share of library pages, so callers use `eventually`.
attach_agrees() {
    # shellcheck disable=SC2086 # a list
    kernel_has $1 || return
    attach --format json "${@:2}" || complain "status $?:" <(cat said shown) || return
    # shellcheck disable=SC2016 # for jq
    holds shown --slurpfile kernel kernel.json '
        def identity: {host, rank, pid, processes};
        ([.snapshots[0].nodes[] | {host} + .ranks[] | select(.step != "command")] |
            sort_by(.host, .pid)) as $ours |
        ($kernel | sort_by(.host, .pid)) as $theirs |
        .complete and .outcome == "detached" and
        ($ours | map(identity)) == ($theirs | map(identity)) and
        ([$ours, $theirs] | transpose | all(.[0].pss_bytes / .[1].pss_bytes - 1 | fabs <= 0.01))' ||
        complain "the kernel has:" kernel.json
}

has_tracks() {
    holds "$1" --slurp "[.[].tracks[]? | select(.kind == \"rank\") | {step, rank}] | unique |
        length == $2"
}

# start_watch NAME RANKS FLAGS...: return once the record NAME has so many ranks. Sets $watch_pid.
start_watch() {
    env --default-signal=INT "${attacher[@]}" memprofile attach --watch -o "$1" "${@:3}" \
        >"$1.shown" 2>"$1.said" &
    watch_pid=$!
    eventually has_tracks "$1" "$2" || complain "attach said:" "$1.said"
}

has_exited() {
    ! kill -0 "$1" 2>/dev/null
}

# watch_ends_with STATUS NAME [PID]: its report is then in the file shown.
watch_ends_with() {
    local status=0 pid=${3:-$watch_pid}
    eventually has_exited "$pid" || return
    wait "$pid" || status=$?
    cp "$2.shown" shown
    ((status == $1)) || complain "the watch's status is $status, not $1:" <(cat "$2.said" shown)
}

# Nothing on any host runs the probe, or is starting it.
no_probes() {
    ! pgrep -af 'memprofile-agent [p]robe' >&2
}

# write_rank FILE: a rank of 64 MiB that makes ready/RANK and notes each signal in the file signals.
# It prints "done" and exits with its argument once the file stop exists.
write_rank() {
    # shellcheck disable=SC2016 # for Perl
    printf '%s\n' '#!/usr/bin/perl' \
        '$SIG{$_} = sub { open my $log, ">>", "signals"; print $log "@_\n" }' \
        '    for qw(HUP INT QUIT TERM USR1 USR2 CONT TSTP ALRM PIPE);' \
        'vec($memory, 64 * 1048576, 8) = 1; $memory =~ tr/\0/x/;' \
        'open my $ready, ">", "ready/" . ($ENV{PMIX_RANK} // $ENV{PMI_RANK} // $ENV{SLURM_PROCID} // 0);' \
        'select undef, undef, undef, 0.05 until -e "stop";' \
        'print "done\n"; exit shift' >"$1" && chmod +x "$1"
}
