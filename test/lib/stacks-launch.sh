# shellcheck shell=bash
# For the files that show the sampling library reaching ranks. Source it after launcher.sh.

rank=${SHARED:-$HOME}/preloaded
jemalloc=$("${CC:-cc}" -print-file-name=libjemalloc.so.2)
[[ $jemalloc == /* ]] || skip_file "jemalloc is not installed"
jemalloc=$(realpath "$jemalloc")
"${CC:-cc}" -g -o "$rank" "$TEST_SOURCE/programs/preloaded.c" || exit 1

# both_ranks contains|lacks REGEX: of what the ranks on n1 and n2 have written.
both_ranks() {
    local host
    for host in n1 n2; do
        eventually contains rank.$host '^ready$' || complain "the job said:" err || return
        "$1" rank.$host "$2" || return
    done
}

# shellcheck disable=SC2016 # for jq
has_site_of_both_ranks() {
    grep '"type": *"stacks"' record | tail -n 1 >stacks.json &&
        holds stacks.json '.frames as $frames | .unsampled_count == 0 and
            ([.sites[] | select([$frames[.frames[][0]][0]] == ["hold", "main"]) |
                [.holders[0][1], (.resident_bytes / 1048576 | round)]] == [["0-1", 16]])'
}

# On all hosts. Apart from the ranks, a script named job may have it, and the cluster's remote shell.
only_ranks_have_library() {
    local maps name names=
    while read -r maps; do
        read -r name <"${maps%maps}comm" || continue
        [[ $name == @(job|nsenter|setsid) ]] || names+=" $name"
    done < <(grep -ls libmemprofile-stacks /proc/[0-9]*/maps)
    [[ $names == " preloaded preloaded" ]] || complain "the library is in:$names"
}

# gives_stacks COMMAND...: it starts $rank on n1 and n2.
gives_stacks() {
    rm -f stop record rank.n?
    start_sampled_job "$@" &&
        both_ranks contains 'libmemprofile-stacks' &&
        eventually has_site_of_both_ranks &&
        only_ranks_have_library &&
        touch stop && job_ends_with 0
}

# runs_through COMMAND...: the same, to the end.
runs_through() {
    rm -f rank.n? && touch stop && runs_to 0 "$@"
}

loads_no_library() {
    runs_through "$@" && both_ranks lacks 'libmemprofile-stacks'
}

is_before_jemalloc() {
    both_ranks contains "^LD_PRELOAD=[^:]*libmemprofile-stacks.so:$jemalloc" &&
        both_ranks contains " $jemalloc\$"
}
