# shellcheck shell=bash
# Bash completion for memprofile. Commands, flags and the flags' choices are read from --help.

# _memprofile_offer WORDS: those of them that start with the word being typed.
_memprofile_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$typed")
}

# _memprofile_value LINE: offer the values of the flag that has this line of help. A file's name is
# left to bash, which completes one when there is no other reply.
_memprofile_value() {
    local value choices
    read -r _ value choices <<<"--${1#*--}"
    case $value in
    FILE | FOLDER) return ;;
    FORMAT | KIND | METRIC | SCOPE | UNIT)
        _memprofile_offer "$(sed -E 's/ \([^)]*\)//g; s/, as for .*//; s/ or /,/; s/^[^,]* //; s/,/ /g' \
            <<<"$choices")"
        ;;
    esac
    compopt +o default 2>/dev/null
}

_memprofile() {
    local program=${1/#\~\//$HOME/} typed=$2 flag=$3 flags line index
    COMPREPLY=()

    if ((COMP_CWORD == 1)); then
        compopt +o default 2>/dev/null
        _memprofile_offer "$("$program" --help 2>/dev/null |
            sed -nE 's/^  (-., )?([a-z-]+)  .*/\2/p')"
        return
    fi

    # What follows -- is another command, which may have a completion of its own.
    for ((index = 2; index < COMP_CWORD; index++)); do
        [[ ${COMP_WORDS[index]} == -- ]] || continue
        if declare -F _command_offset >/dev/null; then
            _command_offset $((index + 1))
        elif ((index + 1 == COMP_CWORD)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$typed")
        fi
        return
    done

    # Bash splits --flag=value into three words.
    [[ $flag != = ]] || flag=${COMP_WORDS[COMP_CWORD - 2]}
    [[ $typed != = ]] || typed=
    flags=$("$program" "${COMP_WORDS[1]}" --help 2>/dev/null | grep -E '^  (-., |    )--')
    while IFS= read -r line; do
        if [[ $line =~ ^\ +((-.),\ )?(--[a-z-]+)\ [A-Z] &&
            $flag == @("${BASH_REMATCH[2]}"|"${BASH_REMATCH[3]}") ]]; then
            _memprofile_value "$line"
            return
        fi
    done <<<"$flags"
    [[ $typed != -* ]] || _memprofile_offer "$(sed -E 's/^.{6}([a-z-]+).*/\1/' <<<"$flags")"
}

complete -o default -F _memprofile memprofile
