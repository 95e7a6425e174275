# shellcheck shell=bash
# Checks that say what they saw when they fail.

# complain MESSAGE [FILE]
complain() {
    echo "$1" >&2
    [[ $# -lt 2 ]] || head -n 40 "$2" >&2
    return 1
}

# contains FILE REGEX, lacks FILE REGEX: some line matches, or none does.
contains() {
    grep -Eq -- "$2" "$1" || complain "$1 has no line like '$2':" "$1"
}

lacks() {
    [[ -f $1 ]] || complain "$1 does not exist" || return
    ! grep -Eq -- "$2" "$1" || complain "$1 has a line like '$2':" "$1"
}

# has_lines FILE COUNT
has_lines() {
    [[ $(wc -l <"$1") -eq $2 ]] || complain "$1 should have $2 lines:" "$1"
}

# between LOW VALUE HIGH: whole numbers.
between() {
    [[ $2 =~ ^-?[0-9]+$ && $1 -le $2 && $2 -le $3 ]] || complain "'$2' is not from $1 to $3"
}

# holds FILE [JQ_FLAGS] FILTER: the filter gives true, and nothing else, for this JSON.
holds() {
    [[ $(jq "${@:2}" "$1") == true ]] || complain "not true of $1: ${*: -1}" <(jq -c . "$1" | cut -c -3000)
}

# refuses REGEX COMMAND...: status 2, one line on standard error that matches, and no output.
refuses() {
    local status=0
    "${@:2}" >refused.out 2>refused.err || status=$?
    [[ $status -eq 2 ]] || complain "status $status, not 2, from ${*:2}:" refused.err || return
    has_lines refused.err 1 && contains refused.err "^memprofile: .*$1" && has_lines refused.out 0
}

# eventually COMMAND...: poll until it succeeds, for at most PATIENCE seconds.
eventually() {
    local deadline=$((SECONDS + ${PATIENCE:-60}))
    until "$@" 2>/dev/null; do
        if ((SECONDS >= deadline)); then
            "$@" || complain "gave up waiting for: $*"
            return
        fi
        sleep 0.05
    done
}
