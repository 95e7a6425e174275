#!/bin/bash
# needs: launcher
test_description="Open MPI under memprofile run: the job's own settings keep working"
. "$(dirname "$0")/lib/launcher.sh"

all="4 4-bundled 5"

# The launch agent sets a variable for its daemon's ranks. $runtime is the parameters' prefix.
write_agent() {
    printf '#!/bin/sh\nexport FROM_AGENT=yes\nexec %s "$@"\n' "$(command -v "$daemon")" >agent &&
        chmod +x agent || return
    if ((openmpi == 4)); then
        runtime=orte variable=OMPI_MCA_orte_launch_agent flag=--mca folder=$HOME/.openmpi
    else
        runtime=prte variable=PRTE_MCA_prte_launch_agent flag=--prtemca folder=$HOME/.prte
    fi
}

write_parameter_file() {
    mkdir -p "$folder" && echo "${runtime}_launch_agent = $PWD/agent" >"$folder/mca-params.conf" &&
        test_when_finished "rm $folder/mca-params.conf"
}

# ranks_have VARIABLE REGEX MPIRUN_FLAG...: both ranks have such a value, and both are profiled.
ranks_have() {
    rm -f record seen.* finish &&
        start_sampled_job memprofile run --transport "$transport" -- mpirun "${@:3}" --host n1:1,n2:1 \
            sh -c "echo \"\$$1\" >seen.\$PMIX_RANK; until test -e finish; do sleep 0.1; done" &&
        eventually one_rank_on n1,n2 &&
        touch finish && job_ends_with 0 &&
        contains seen.0 "$2" && contains seen.1 "$2"
}

for transport in pmix agent; do
    openmpi_case "$all" "$transport: a launch agent in a variable, a flag or a file" '
        write_agent &&
        (export $variable=$PWD/agent && ranks_have FROM_AGENT yes) &&
        ranks_have FROM_AGENT yes $flag ${runtime}_launch_agent "$PWD/agent" &&
        write_parameter_file &&
        ranks_have FROM_AGENT yes
    '

    openmpi_case 4 "$transport: a launch agent in a tune file, or after --launch-agent" '
        write_agent &&
        echo "--mca orte_launch_agent $PWD/agent" >tune &&
        ranks_have FROM_AGENT yes --tune tune &&
        ranks_have FROM_AGENT yes --launch-agent "$PWD/agent"
    '

    openmpi_case "$transport: a launch agent that is a list of shell commands" '
        write_agent &&
        echo "export FROM_AGENT=yes" >settings &&
        (export $variable=". $PWD/settings && $daemon" && ranks_have FROM_AGENT yes)
    '

    openmpi_case "$transport: LD_PRELOAD and ASAN_OPTIONS that a host sets at login" '
        printf "#!/bin/bash\nexec %s \"\$1\" \"export %s; \${*:2}\"\n" \
            "$RSH" "LD_PRELOAD=libm.so.6 ASAN_OPTIONS=detect_leaks=0" >login &&
        chmod +x login &&
        OMPI_MCA_plm_rsh_agent=$PWD/login PRTE_MCA_plm_ssh_agent=$PWD/login \
            ranks_have "LD_PRELOAD \$ASAN_OPTIONS" "^libm.so.6(:[^ ]+)? detect_leaks=0"
    '

    openmpi_case "$transport: LD_PRELOAD and ASAN_OPTIONS that are passed with -x" '
        ranks_have "LD_PRELOAD \$ASAN_OPTIONS" "^libm.so.6(:[^ ]+)? detect_leaks=0" \
            -x LD_PRELOAD=libm.so.6 -x ASAN_OPTIONS=detect_leaks=0
    '
done

openmpi_case 'a launch agent in a file is left alone where no component loads, with a warning' '
    write_agent &&
    write_parameter_file &&
    PMIX_MCA_psensor=^memprofile runs_to 0 memprofile run -- mpirun --host n1:1 printenv FROM_AGENT &&
    contains out "^yes$" &&
    contains err "may have a launch agent of its own"
'

openmpi_case "$all" 'ranks get no search path of ours' '
    runs_to 0 memprofile run -- mpirun --host head:1,n1:1 env &&
    contains out "^PMIX_RANK=1" &&
    lacks out "component_path|MEMPROFILE_LENT"
'

# Each notes its arguments in the file log.
write_lookalikes() {
    printf '#!/bin/sh\n# PRTE_MCA_schizo_proxy orte_submit_init\necho "$*" >>log\n' >script &&
        chmod +x script &&
        ${CC:-cc} -x c -o program - <<-\END
	#include <stdio.h>
	int main(int argc, char **argv) { fprintf(fopen("log", "a"), "%s\n", argv[argc - 1]); }
	END
}

openmpi_case 5 "a script or a program with a launcher's name is run once, and never by doctor" '
    write_lookalikes &&
    for kind in script program; do
        for name in mpirun mpirun_job.sh mpiexec.mine orterun prterun; do
            rm -f log && cp $kind $name &&
                runs_to 0 memprofile run --format none -- ./$name input &&
                test "$(cat log)" = input || return 1
        done
    done &&
    rm log &&
    OMPI_PRTERUN=$PWD/script runs_to 0 memprofile run --format none -- mpirun input &&
    test "$(cat log)" = input &&
    rm log && cp script mpirun_job.sh &&
    test_must_fail memprofile doctor -- ./mpirun_job.sh input &&
    test ! -e log
'

test_done
