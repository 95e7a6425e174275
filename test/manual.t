#!/bin/bash
test_description='the man pages, the bash completion and the module file agree with the program'
. "$(dirname "$0")/lib/test.sh"

share=$TEST_PREFIX/share
source_tree=$TEST_SOURCE/..

# same FILE FILE: they have the same lines, and at least one.
same() {
    test -s "$1" && test_cmp "$1" "$2"
}

commands() {
    memprofile --help | sed -nE 's/^  ([a-z]+)  .*/\1/p'
}

# help_flags [COMMAND]: lines like "-o, --output", in order.
help_flags() {
    memprofile "$@" --help | sed -nE 's/^  (    |(-., ))(--[a-z-]+).*/\2\3/p'
}

# page_flags HEADING: the same, from under that heading of memprofile(1).
page_flags() {
    sed -nE "/^\.S[hs] $1\$/,/^\.S[hs] /s/^\.It Fl ((.) , )?(-[a-z-]+).*/-\2, -\3/p" \
        "$share/man/man1/memprofile.1" | sed 's/^-, //'
}

test_expect_success 'memprofile(1) has the commands of --help' '
    commands >expected &&
    sed -n "s/^\.Ss //p" "$share/man/man1/memprofile.1" >actual &&
    same expected actual &&
    help_flags >expected && page_flags DESCRIPTION >actual && same expected actual
'

for command in $(commands); do
    test_expect_success "memprofile(1) has the flags of $command --help" '
        help_flags $command | grep -v -- --help >expected &&
        page_flags $command >actual &&
        same expected actual
    '
done

test_expect_success 'memprofile(7) has the variables of the source' '
    grep -rhoE --include="*.[ch]" "\"(OMPI_)?MEMPROFILE(_[A-Z_]+)?[\"=]" "$source_tree/src" |
        tr -d "\"=" | sort -u >expected &&
    grep "^\.It Ev " "$share/man/man7/memprofile.7" | grep -oE "[A-Z_]{3,}" | sort >actual &&
    same expected actual
'

# Both print "SECTION STRUCT POSITION FIELD" for each field, and "STRUCT FIELD = VALUE" for each of
# its choices. The schema's are those that a recorded kind of entry can reach.
schema_fields() {
    perl -0777 -ne '
        s{/\*.*?\*/}{}gs;
        my %body = /^DECLARE_\w+\((\w+),(.*?)^\)/gms;
        my %is_row = map { $_ => 1 } /^DECLARE_ROW\((\w+)/gm;
        my %line = (/FOR_EACH_ENTRY\(X\)(.*?)X\(ENTRY_SAMPLING/s)[0] =~ /(\w+), (\w+)\)/g;
        my @structs = keys %line;
        my %section = map { $_ => "LINES" } @structs;
        while (my $tag = shift @structs) {
            my ($struct, $position) = ($line{$tag} // $tag, 0);
            for (grep !/^MEMBER_UNSENT/, $body{$tag} =~ /(MEMBER\w*\(.*?)\)/g) {
                my ($macro, @rest) = split /[(,] */;
                my ($type, $name) = @rest > 1 ? @rest : ("", @rest);
                $name .= "_bytes" if $macro eq "MEMBER_BYTES";
                print "$section{$tag} $struct ", ++$position, " $name\n";
                print map "$struct $name = $_\n", $body{$type} =~ /"(\w+)"/g if $macro eq "MEMBER_ENUM";
                next if $macro !~ /STRUCT|ARRAY/ || $section{$type};
                $section{$type} = $is_row{$type} ? "ROWS" : "OBJECTS";
                push @structs, $type;
            }
        }' <(cat "$source_tree"/src/record/entry{,_types}.h)
}

page_fields() {
    tr -d , <"$share/man/man5/memprofile-record.5" | awk '
        $1 == ".Sh" { section = $2 }
        $1 == ".Ss" { struct = $2; position = 0 }
        $1 == ".It" { for (i = 3; i <= NF; i++) print section, struct, ++position, name = $i }
        $1 == ".Cm" { for (i = 2; i <= NF; i++) if ($i != ".") print struct, name, "=", $i }'
}

test_expect_success 'memprofile-record(5) has the fields, positions and choices of the schema' '
    schema_fields | sort >expected && page_fields | sort >actual && same expected actual
'

test_expect_success 'memprofile_mark(3) has the functions of the header' '
    grep -E "^[a-z].*\);" "$TEST_PREFIX/include/memprofile.h" >expected &&
    sed -nE "/^\.Ft /{N; s/^\.Ft (.*)\n\.Fn (\w+) \"(.*)\"/\1 \2(\3);/p}" \
        "$share/man/man3/memprofile_mark.3" >actual &&
    same expected actual
'

# completions WORD...: what Tab offers for the last of these words after "memprofile".
completions() (
    # shellcheck source=etc/memprofile.bash
    . "$share/bash-completion/completions/memprofile"
    COMP_WORDS=(memprofile "$@") COMP_CWORD=$#
    _memprofile memprofile "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
    echo "${COMPREPLY[*]}"
)

# offers EXPECTED WORD...
offers() {
    [[ $(completions "${@:2}") == "$1" ]] || complain "${*:2}: not '$1' but '$(completions "${@:2}")'"
}

offers_every_flag() {
    for command in $(commands); do
        offers "$(help_flags "$command" | sed 's/.* //' | xargs)" "$command" - || return
    done
}

test_expect_success 'Tab offers commands and flags' '
    offers "$(commands | xargs) --help --version" "" &&
    offers "run report" r &&
    offers "--mappings --marks --mark" report --ma &&
    offers_every_flag &&
    offers "" nonsense --
'

test_expect_success 'Tab offers the choices of a flag' '
    offers "table legacy json none" run --format "" &&
    offers "table markdown html json csv legacy prometheus trace folded pprof" report --format "" &&
    offers "table markdown html json" compare --format = &&
    offers "html" scale --format = h &&
    offers "pss anon gpu" scale --metric "" && offers "--node-memory" scale --n &&
    offers "auto pmix agent local" run --transport "" &&
    offers "auto pmix agent" doctor --transport "" &&
    offers "host task job" efficiency --lsf-scope "" &&
    offers "KB MB GB TB" efficiency --lsf-unit ""
'

test_expect_success 'Tab leaves files and the flags of the job alone' '
    offers "" report "" && offers "" run -o - && offers "" run -- mpirun --f &&
    completions run -- memprofil | grep -w memprofile
'

modulecmd=$(PATH=$PATH:/usr/share/Modules/bin type -P modulecmd) && test_set_prereq MODULES

test_expect_success MODULES 'the module file follows a moved tree, and a link to it' '
    cp -a "$TEST_PREFIX" moved &&
    mkdir -p site/memprofile && ln -s "$PWD"/moved/share/modulefiles/memprofile/* site/memprofile &&
    (
        unset MANPATH XDG_DATA_DIRS LOADEDMODULES _LMFILES_ &&
        path_before=$PATH &&
        for folder in moved/share/modulefiles site; do
            export MODULEPATH=$PWD/$folder &&
            eval "$("$modulecmd" bash load memprofile)" &&
            test "$(command -v memprofile)" = "$PWD/moved/bin/memprofile" &&
            [[ $(command -v mpirun) == *"/..$PWD"/moved/lib*/memprofile/stand-ins/mpirun/mpirun ]] &&
            test "$(eval "$(memprofile env)" && command -v mpirun)" = "$(command -v mpirun)" &&
            [[ $MEMPROFILE_STAND_INS == *"$(dirname "$(command -v mpirun)")"* ]] &&
            ! command -v jsrun &&
            test "$MANPATH" = "$PWD/moved/share/man:" &&
            test "$XDG_DATA_DIRS" = "$PWD/moved/share:/usr/local/share:/usr/share" &&
            test "$(pkg-config --variable=includedir memprofile)" -ef moved/include &&
            eval "$("$modulecmd" bash unload memprofile)" &&
            test "$PATH" = "$path_before" || exit 1
        done
    )
'

test_done
