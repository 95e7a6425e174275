#!/bin/bash
# needs: launcher
# shellcheck disable=SC2016,SC2034 # sharness evaluates the cases
test_description='memprofile doctor finds what is wrong, and its commands mend it'
CLUSTER_HOSTS=3
# shellcheck source=test/lib/launcher.sh
. "$(dirname "$0")/lib/launcher.sh"

hydra=$MEMPROFILE_TEST_ENVS/mpich/bin/mpiexec.hydra
[[ -x $hydra ]] || hydra=$(type -P mpiexec.hydra)
[[ ! -x $hydra ]] || test_set_prereq HYDRA

# doctor STATUS ARGUMENTS...
doctor() {
    runs_to "$1" memprofile doctor "${@:2}" || complain "it printed:" out
}

# Run the command under the first failure.
mend() {
    bash -c "$(grep -m1 -A1 '^  FAIL' out | tail -n 1)"
}

printf '#!/bin/sh\ntouch "%s/ran"\n' "$HOME" >app && chmod +x app

test_expect_success 'bad usage is refused' '
    refuses "not a launcher" memprofile doctor -- ./app &&
    refuses "command not found" memprofile doctor -- /nowhere/mpirun &&
    refuses "inside it" memprofile doctor -- salloc -N2 &&
    refuses "above zero" memprofile doctor --timeout 0 &&
    ln -s app mpirun &&
    refuses "lacks its value" memprofile doctor -- ./mpirun -n &&
    refuses "would start your programs" memprofile doctor -- ./mpirun --app file &&
    refuses "cannot tell whether .remote." memprofile doctor -- ./mpirun --new-flag remote &&
    test ! -e ran
'

openmpi_case 'this host: not enabled, a dangling link, and enabled' '
    doctor 0 && contains out "Open (MPI|RTE)\) $openmpi" && contains out "PMIx [0-9]" &&
    contains out "pmix transport" && contains out "note  not enabled" &&
    mkdir -p ~/.pmix/components && ln -s "/gone/${COMPONENT##*/}" ~/.pmix/components &&
    doctor 3 && contains out "FAIL .*dangling link" && mend &&
    doctor 0 && contains out "ok    enabled" && memprofile disable
'

openmpi_case 'a home that is not shared; the program is not run' '
    memprofile enable && mkdir other && echo "$PWD/other" >"$CLUSTER/n3.home" &&
    doctor 3 -- mpirun --host "$HOSTS" ~/app -n 1 &&
    contains out "ok    n\[1-3\]: under .run., the daemon loads" &&
    contains out "ok    n\[1-2\]: without .run." && contains out "FAIL  n3: not enabled" &&
    mend && doctor 0 -- mpirun --host "$HOSTS" && test ! -e ~/ran && nothing_left
'
rm -rf "$CLUSTER/n3.home" ~/.pmix

openmpi_case 'agents, when asked for' '
    doctor 0 --transport agent -- mpirun --host "$HOSTS" &&
    contains out "ok    n\[1-3\]: the agent reaches"
'

test_expect_success HYDRA 'Hydra: a static program needs exec' '
    echo "int main(void) { return 0; }" | ${CC:-cc} -static -x c -o "my static" - &&
    doctor 3 -- "$hydra" -hosts "$HOSTS" -n 6 "./my static" && contains out "Hydra [0-9]" &&
    contains out "ok    n\[1-3\]: the agent reaches" && contains out "FAIL .*is static" &&
    contains out "^1 check failed" && mend
'

test_expect_success HYDRA 'Hydra: no environment, with and without exec' '
    doctor 3 -- "$hydra" -genvnone -hosts "$HOSTS" ./app &&
    contains out "FAIL  n\[1-3\]: the environment does not" && contains out "exec -- ./app$" &&
    doctor 0 -- "$hydra" -genvnone -hosts "$HOSTS" memprofile exec -- ./app &&
    contains out "ok    n\[1-3\]: the agent reaches" && test ! -e ran
'

test_expect_success HYDRA 'Hydra: a host without our files, and a head out of reach' '
    on n2 mount -t tmpfs none "$TEST_PREFIX" && test_when_finished on n2 umount "$TEST_PREFIX" &&
    doctor 3 --address 127.0.0.1 -- "$hydra" -hosts "$HOSTS" &&
    contains out "FAIL  n2: this installation is missing" && contains out "for host in n2; do" &&
    contains out "FAIL  n1,n3: the agent does not reach"
'

test_expect_success 'a launcher that hangs is ended' '
    printf "#!/bin/sh\n[ \$1 = --version ] || exec sleep 600\n" >srun && chmod +x srun &&
    doctor 3 --timeout 1 -- ./srun -N2 && contains out "did not end within" && nothing_left
'

openmpi_case 'a damaged component is not blamed on the launcher' '
    cp -R "$TEST_PREFIX" copy && echo damaged >"$(find copy -name "${COMPONENT##*/}")" &&
    runs_to 3 copy/bin/memprofile doctor && contains out "FAIL  PMIx component" &&
    contains out "until the installation is mended" && lacks out "PMIx 4.2 or later"
'

test_done
