#!/bin/bash
# needs: launcher
test_description='memprofile.mark, from Python'
CLUSTER_HOSTS=1
. "$(dirname "$0")/lib/launcher.sh"

# Without site-packages, and without writing to the staged tree.
script app "exec /usr/bin/python3 -BS '$TEST_SOURCE/programs/marks.py' \"\$@\""
export PYTHONPATH=$TEST_LIBDIR/memprofile/python

# Each rank held 32 MiB more at the first "step" than before and after.
has_sizes() {
    report record && holds report.json --argjson ranks "$1" '
        [.snapshots[] | [.mark, .occurrence]] == [["before", 1], ["step", 1], ["step", 2]] and
        ([.snapshots[] | [.nodes[].ranks[]] | sort_by(.rank) | map(.pss_bytes / 1048576)] | transpose |
            length == $ranks and all(.[] | .[1] - .[0], .[1] - .[2]; . > 26 and . < 38))'
}

test_expect_success 'under run, a mark returns when it has been taken' '
    runs_to 0 memprofile run -o record -- ./app sizes && has_sizes 1 && rm record
'

openmpi_case 'with the bare variable, the ranks find the daemon' '
    memprofile enable &&
    runs_to 0 env MEMPROFILE=watch MEMPROFILE_OUTPUT="$PWD/record" mpirun --host n1:2 -x PYTHONPATH "$HOME/app" sizes &&
    has_sizes 2 && holds report.json ".run.transport == \"pmix\""
'

test_expect_success 'any name will do, and is cut as in C' '
    runs_to 0 memprofile run -o record -- ./app names && report record && rm record &&
    holds report.json "[.snapshots[].mark] ==
        [\"a\\u001b[2J\\n\", \"x\" + \"é\" * 99, \"near peak\", \"cut\", \"?\", \"b\\ufffd\", \"7\", \"\", \"\"]"
'

test_expect_success 'threads and a fork each get their mark' '
    runs_to 0 memprofile run -o record -- ./app company && report record && rm record &&
    holds report.json "[.snapshots[] | [.mark, .occurrence]] | sort ==
        [[\"a\", 1], [\"a\", 2], [\"b\", 1], [\"c\", 1], [\"fork\", 1]]"
'

test_expect_success 'the user is told of marks past the limit' '
    runs_to 0 memprofile run -o record -- ./app many && report record && rm record &&
    holds report.json "(.snapshots | length) == 256 and any(.notes[].text; test(\"256\"))"
'

test_expect_success 'marks in a loop are cut short, and a new name is still taken' '
    runs_to 0 memprofile run -o record -- ./app loop && report record && rm record &&
    holds report.json "(.snapshots | length < 250 and last.mark == \"end\") and
        any(.notes[].text; test(\"marks in a loop\"))"
'

test_expect_success 'outside a profile, or after it, a mark does nothing' '
    for setting in A=1 MEMPROFILE_DOOR= MEMPROFILE_DOOR=memprofile-gone "MEMPROFILE_DOOR=$(printf "%0200d" 0)"; do
        runs_to 0 env "$setting" ./app sizes names company &&
        test_must_be_empty out && test_must_be_empty err || return 1
    done
'

openmpi_case 5 'with profiling off a mark does nothing' '
    runs_to 0 mpirun --host n1 -x PYTHONPATH "$HOME/app" sizes && test_must_be_empty out && test_must_be_empty err
'

test_expect_success 'env and the modulefile put the module on PYTHONPATH, once' '
    ours=$(realpath "$PYTHONPATH") &&
    (PYTHONPATH=/mine && eval "$(memprofile env)" && eval "$(memprofile env)" && test "$PYTHONPATH" = "$ours:/mine") &&
    (unset PYTHONPATH && eval "$(memprofile env)" && test "$PYTHONPATH" = "$ours") &&
    (unset PYTHONPATH && export MODULEPATH=$TEST_PREFIX/share/modulefiles &&
        eval "$(PATH=$PATH:/usr/share/Modules/bin modulecmd bash load memprofile)" && test "$PYTHONPATH" -ef "$ours")
'

test_expect_success 'the Python package has the version of the release' '
    contains "$TEST_SOURCE/../python/pyproject.toml" "^version = \"$(memprofile --version | cut -d " " -f 2)\"$"
'

test_done
