#!/bin/bash
# needs: launcher
# shellcheck disable=SC2016 # for the scripts
test_description='memprofile env, and the stand-ins that it puts on PATH'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

stand_ins=$(realpath "$TEST_LIBDIR/memprofile/stand-ins")
export stand_ins

# Under each name, real/ has a compiled program that runs its arguments, and echo/ a script that
# prints them, and whether it is under `run`.
mkdir real echo wrapper
for name in "$stand_ins"/*; do
    cp "$(type -P bash)" "real/${name##*/}"
    script "echo/${name##*/}" 'echo "${MEMPROFILE_HEAD:+profiled }${0##*/} $*"'
done

# behind FOLDERS COMMAND...: run it with these folders first on PATH, and then the stand-ins.
behind() (
    PATH=$1:$PATH && eval "$(memprofile env)" && "${@:2}"
)

# prints TEXT COMMAND...
prints() {
    "${@:2}" >out 2>err || complain "${*:2} failed:" err || return
    [[ $(<out) == "$1" ]] || complain "${*:2}: not '$1' but:" out
}

one_profile() {
    [[ $(grep -c "Peak" err) -eq 1 ]] || complain "not one report:" err
}

test_expect_success 'env adds only the launchers that are there, once, and before them' '
    env PATH=/none "$OURS" env >sh && prints "export PATH=/none;" head -n 1 sh &&
    (
        PATH=$PWD/real && eval "$("$OURS" env)" && once=$PATH &&
        for folder in "$stand_ins"/*; do
            [[ $(command -v "${folder##*/}") == "$PWD"/real/../*"/..$folder/${folder##*/}" ]] || exit
        done &&
        eval "$("$OURS" env)" && test "$PATH" = "$once" &&
        PATH=$PWD/echo:$PATH && eval "$("$OURS" env)" &&
        test "$PATH" = "$MEMPROFILE_STAND_INS:$PWD/echo:$PWD/real" && [[ $PATH != */real/* && ${#PATH} -eq $((${#once} + ${#PWD} + 6)) ]]
    ) &&
    refuses "--shell" memprofile env --shell cmd &&
    refuses "not a flag" memprofile env bash
'

odd=$'it\'s $(a) "b" `c` !d\\e*'
test_expect_success 'a moved tree, whatever its name' '
    mkdir "$odd" && cp -a "$TEST_PREFIX/." "$odd" &&
    (
        PATH=$PWD/echo:$PATH && eval "$("$odd/bin/memprofile" env)" &&
        [[ $(command -v srun) == *"/..$PWD/$odd"/* ]] && prints "srun a" srun a
    ) &&
    env PATH="/a !\$b" "$OURS" env --shell csh >csh && contains csh "^setenv PYTHONPATH /.*;$" &&
    prints "setenv PATH /a\\ \\!\\\$b;" head -n 1 csh &&
    env PATH="/a !\$b" "$OURS" env --shell fish >fish &&
    prints "set -gx PATH /a\\ \\!\\\$b;" head -n 1 fish &&
    refuses "control character" env PATH="$(printf "a\\nb")" "$OURS" env --shell csh
'

export state='tr "\0" "|" </proc/$$/cmdline; tr "\0" "\n" </proc/$$/environ; ls /proc/$$/fd
    grep -E "^Sig(Blk|Ign)" /proc/self/status; exit 7'
test_expect_success 'when off, the launcher gets the arguments, environment, signals and descriptors' '
    for value in "" 0 OFF; do
        for folder in "$PWD/real" "$stand_ins/srun"; do
            test_expect_code 7 env -i --ignore-signal=USR1 --block-signal=USR2 MEMPROFILE=$value \
                PATH="$folder:$PWD/real:/usr/bin:/bin" srun -c "$state" "" "a b" \
                <&- 9</dev/null >state || return
            grep -v ^PATH= state >"state.${folder##*/}"
        done &&
        contains state.real "^srun[|]" && test_cmp state.real state.srun || return
    done
'

test_expect_success 'it passes over itself and other installations, and says when that is all' '
    ln -s "$stand_ins/srun" link &&
    twice=$stand_ins/srun:$PWD/link:$(echo "$PWD/$odd"/lib*/memprofile/stand-ins/srun):$stand_ins/srun &&
    prints "srun a" env PATH="$twice:$PWD/echo" srun a &&
    prints "profiled srun a" env PATH="$twice:$PWD/echo" MEMPROFILE=watch srun a &&
    for value in "" watch; do
        test_expect_code 127 env PATH="$twice" MEMPROFILE=$value srun a 2>err &&
        has_lines err 1 && contains err "srun: command not found" || return
    done
'

test_expect_success 'a wrapper that looks for the launcher on PATH runs once, before or behind it' '
    for call in "exec" ""; do
        script wrapper/srun "for folder in \$(IFS=:; echo \$PATH); do" \
            "[ \$folder/srun = \$0 ] || { $call \$folder/srun wrapped \"\$@\"; exit; }; done" &&
        for first in "$stand_ins/srun:$PWD/wrapper" "$PWD/wrapper:$stand_ins/srun"; do
            prints "srun wrapped a" timeout 60 env PATH="$first:$PWD/echo" srun a &&
            prints "profiled srun wrapped a" \
                timeout 60 env PATH="$first:$PWD/echo" MEMPROFILE=watch srun a || return
        done || return
    done
'

# found FOLDER: what a build system would note down as mpirun, with this MPI loaded.
found() {
    behind "$PWD/$1" command -v mpirun
}

mkdir four five && ln -s five current
script four/mpirun 'echo "${MEMPROFILE_HEAD:+profiled }four"'
script five/mpirun 'echo "${MEMPROFILE_HEAD:+profiled }five"'

test_expect_success 'by its path it runs the launcher that it was put in front of, under any PATH' '
    four=$(found four) && five=$(found current) &&
    prints four env -i "$four" app && prints five env -i "$five" app &&
    prints five env PATH="$PWD/four:$PATH" "$five" app &&
    prints five behind "$PWD/four" "$five" app && prints four behind "$PWD/five" "$four" app &&
    MEMPROFILE=watch prints "profiled five" behind "$PWD/four" "$five" app &&
    prints five behind "$PWD/four" bash -c "exec -a mpirun \"\$0\" app" "$five" &&
    mv five gone && test_when_finished "mv gone five" && mkdir five && test_when_finished "rmdir five" &&
    test_expect_code 127 behind "$PWD/four" "$five" app >out 2>err && has_lines out 0 &&
    contains err "cannot run .*/five/mpirun"
'

test_expect_success 'so does its resolved path, which refuses to guess' '
    for path in "$(realpath "$five")" "$(realpath --no-symlinks "$five")"; do
        prints five behind "$PWD/five" "$path" app &&
        MEMPROFILE=watch prints "profiled five" behind "$PWD/five" "$path" app &&
        prints five behind "$PWD/five" env PATH="$PWD/four:$PATH" "$path" app &&
        test_expect_code 127 env PATH="$PWD/four:$PATH" "$path" app >out 2>err && has_lines out 0 &&
        has_lines err 1 && contains err "does not say which mpirun" || return
    done
'

test_expect_success 'by its name it runs what PATH has now, as after conda activate' '
    prints four env PATH="${five%/*}:$PWD/four" mpirun app
'

test_expect_success 'its path holds on a host where the folder of the launcher is a link' '
    mkdir -p net/server && mv five net/server && ln -s net/server/five five &&
    prints five env -i "$five" app
'

test_expect_success 'only a launch is profiled' '
    for words in "srun --help" "srun -V" "srun -N1 --pty bash" "mpirun --version" "flux jobs" \
        "flux batch job" "flux submit app" "flux run --help" "srun -N2 env A=b orted -mca a b" \
        "srun -N2 /opt/bin/hydra_pmi_proxy --control-port a"; do
        MEMPROFILE=watch prints "$words" behind "$PWD/echo" $words && has_lines err 0 || return
    done &&
    for words in "srun app --help" "flux run app" "mpiexec app" "aprun app" "jsrun app"; do
        MEMPROFILE=watch prints "profiled $words" behind "$PWD/echo" $words || return
    done
'

test_expect_success 'the job runs if memprofile does not start on this host' '
    moved=$(PATH=$PWD/echo && eval "$("$odd/bin/memprofile" env)" && command -v srun) &&
    script "$odd/bin/memprofile" "echo libevent.so: cannot open >&2; exit 127" &&
    for problem in "does not start: libevent" "cannot find"; do
        prints "srun a" env MEMPROFILE=5 "$moved" a &&
        has_lines err 1 && contains err "$problem.*goes on without a profile" &&
        rm -f "$odd/bin/memprofile" || return
    done
'

test_expect_success 'a launch inside a profile is not another' '
    prints "profiled srun a" behind "$PWD/echo" memprofile run -- env MEMPROFILE=watch srun a &&
    test "$(grep -c Missing err)" = 1 &&
    OMPI_MCA_memprofile_sampling=1 MEMPROFILE=watch prints "srun a" behind "$PWD/echo" srun a
'

hydra_case 'flux run' '
    script flux "for rank in 0 1; do" \
        "FLUX_JOB_SIZE=2 FLUX_JOB_ID=f1 FLUX_TASK_RANK=\$rank \$OURS load 30 1 & done; wait" &&
    MEMPROFILE=watch MEMPROFILE_OUTPUT=record runs_to 0 behind "$PWD" flux run -n 2 &&
    ranks_are "head:0 head:1" && holds report.json .complete
'

hydra_case 'Hydra finds its proxy, and gives one profile, also under run' '
    runs_to 5 behind "$mpich/bin" mpiexec -hosts n1,n2 -n 2 sh -c "exit 5" && has_lines err 0 &&
    for outer in "" "memprofile run --"; do
        MEMPROFILE=watch MEMPROFILE_OUTPUT=record \
            runs_to 0 behind "$mpich/bin" $outer mpiexec -hosts n1,n2 -n 2 "$OURS" load 30 1 &&
        ranks_are "n1:0 n2:1" && holds report.json .complete && one_profile || return
    done
'

openmpi_case 'the ranks keep their PATH, and there is one profile, enabled or not' '
    mpirun -n 1 printenv PATH >bare && behind /none mpirun -n 1 printenv PATH >through &&
    sed "s|[^:]*$stand_ins/[^:]*:||g; s|/none:||" through | test_cmp bare - &&
    for step in enable disable; do
        memprofile $step &&
        MEMPROFILE=watch MEMPROFILE_OUTPUT=record \
            runs_to 0 behind /none mpirun --host n1,n2 "$OURS" load 30 1 &&
        contains record "\"transport\": *\"pmix\"" && ranks_are "n1:0 n2:1" && one_profile || return
    done
'

openmpi_case 5 'its path gives this Open MPI on another host, whose PATH has Open MPI 4' '
    mpirun --version >bare && "$RSH" n1 "$(behind /none command -v mpirun) --version" >through &&
    test_cmp bare through
'

openmpi_case 4 'a rank that has cleared the variables of Open MPI starts no second profile' '
    cp "$HOME/echo/srun" . && MEMPROFILE=watch runs_to 0 behind "$PWD" mpirun --host head:1 \
        bash -c "unset \${!OMPI_@} \${!PMIX_@}; srun a" &&
    contains out "^srun a$"
'

openmpi_case 4 'doctor sees through a stand-in, and notices a launcher before it' '
    MEMPROFILE=5 behind /none memprofile doctor -- mpirun --host n1 >out &&
    contains out "will use the pmix transport" && contains out "stand-in: .MEMPROFILE=5 mpirun" &&
    lacks out "stand-ins/|memprofile-stand-in|does nothing" &&
    PATH=$PATH:$stand_ins/mpirun memprofile doctor >out &&
    contains out "before its stand-in" && contains out "eval .*memprofile env"
'

test_done
