# shellcheck shell=bash
# For cases that signal or end a job, after launcher.sh or slurm.sh.

export TIDY=${SHARED:-$HOME}/tidy
cp "$TEST_SOURCE/programs/tidy" "$TIDY"

# plain_case NAME BODY: it runs in an empty folder, and whatever it leaves running is killed.
plain_case() {
    # shellcheck disable=SC2154 # sharness counts the cases
    mkdir "$HOME/case$((test_count + 1))" && cd "$_" || exit 1
    test_expect_success "$1" "$2"
    { eventually kill_strays && wait; } 2>/dev/null
    cd "$HOME" || exit 1
}

# logs_are 'TERM clean' HOST...: what each host's rank went through.
logs_are() {
    local host
    for host in "${@:2}"; do
        [[ $(xargs <"log.$host") == "ready $1" ]] || complain "on $host, not '$1':" "log.$host" || return
    done
}

# $OVER COMMAND...: become that command, with a child that takes 96 MiB once the file go exists.
export OVER=${SHARED:-$HOME}/over
cat >"$OVER" <<END
#!/bin/sh
(until test -e go; do sleep 0.05; done; exec $(type -P memprofile) load 96 120 >/dev/null) &
exec "\$@"
END
chmod +x "$OVER"

# ends_at_limit HOST...: once these hosts' ranks of $OVER are ready, let them pass the limit.
ends_at_limit() {
    local host
    for host; do
        eventually contains "log.$host" ready || return
    done
    touch go && PATIENCE=20 job_ends_with 4
}

# stopped_near MIB HOST: by its own count, the rank grew to the limit and at most 96 MiB further.
stopped_near() {
    between $(($1 - 16)) "$(tail -n 1 "size.$2")" $(($1 + 96))
}
