#!/bin/bash
# needs: launcher
test_description='Open MPI: memprofile run, with nothing enabled'
. "$(dirname "$0")/lib/launcher.sh"

openmpi_case '4 4-bundled 5' 'a moved tree profiles every host, and enables nothing' '
    cp -a "$TEST_PREFIX" moved &&
    snapshot_runs moved/bin/memprofile run --at AT_TIME -o record -- mpirun --host n1:1,n2:1 \
        sh -c "cat /proc/\$PPID/maps >maps.\$PMIX_RANK; exec sleep 120" &&
    one_rank_on n1,n2 &&
    contains maps.1 "$PWD/moved/.*/${COMPONENT##*/}" &&
    test ! -e "$HOME/.pmix" &&
    nothing_left
'

openmpi_case 'flags override variables' '
    MEMPROFILE=1h MEMPROFILE_FORMAT=table MEMPROFILE_OUTPUT=other \
        snapshot_runs memprofile run --at AT_TIME --format legacy -o record -- \
        mpirun --host n1:1 sleep 120 &&
    contains err "^Memory profile from host: n1$" &&
    one_rank_on n1 &&
    test ! -e other
'

# The agent notes its host, and the component path that the daemon will have.
write_agent() {
    printf '#!/bin/sh\necho "$PMIX_MCA_mca_base_component_path" >%s/agent.$(hostname)\nexec %s "$@"\n' \
        "$PWD" "$(command -v "$daemon")" >agent && chmod +x agent
    if [[ $openmpi == 4 ]]; then
        agent_variable=OMPI_MCA_orte_launch_agent
    else
        agent_variable=PRTE_MCA_prte_launch_agent
    fi
}

openmpi_case "the user's launch agent and component path are kept" '
    write_agent &&
    mkdir components &&
    own=$PWD/components &&
    { test $openmpi = 5 || own=$own:$(pkg-config --variable=libdir pmix)/pmix; } &&
    snapshot_runs env $agent_variable="$PWD/agent" PMIX_MCA_mca_base_component_path="$own" \
        memprofile run --at AT_TIME -o record -- mpirun --host n1:1,n2:1 sleep 120 &&
    one_rank_on n1,n2 &&
    contains agent.n1 "$PWD/components" &&
    contains agent.n2 "$PWD/components"
'

openmpi_case 'a job that ends first keeps its input, output and status' '
    seq 1000 >input &&
    test_expect_code 7 timeout 60 memprofile run --at 1h -- \
        mpirun --host n1:1 sh -c "cat; exit 7" <input >out 2>err &&
    test_cmp input out &&
    nothing_left
'

openmpi_case 'a bad flag or output: one line and status 2, before any rank starts' '
    refuses "--at.*soon" memprofile run --at soon -- mpirun --host n1:1 touch started &&
    refuses "no/such" memprofile run --at 1 -o no/such -- mpirun --host n1:1 touch started &&
    test ! -e started
'

openmpi_case 'a wrapper named mpirun runs once, and gets the component if asked' '
    script mpirun "echo ran >>log" "exec $(command -v mpirun) \"\$@\"" &&
    runs_to 0 memprofile run --transport pmix -o record -- ./mpirun --host n1:1 sleep 0.5 &&
    has_lines log 1 && report record &&
    holds report.json ".complete and .run.transport == \"pmix\" and (.peak.ranks | length == 1)"
'

openmpi_case 'it also works when the component is enabled' '
    memprofile enable &&
    test_when_finished "memprofile disable" &&
    snapshot_runs memprofile run --at AT_TIME --format legacy -- \
        mpirun --host n1:1,n2:1 sleep 120 &&
    test "$(grep -c "^Memory profile from host: n1$" err)" = 1
'

test_done
