#!/bin/bash
# needs: launcher
test_description="torchrun, and the variables of launchers that cannot be installed here"
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

# has_workers COUNT: so many ranks hold 40 MiB, and no other counts them again.
has_workers() {
    report record && holds report.json ".complete and
        ([.peak.ranks[] | select(.step | startswith(\"torchrun\")).pss_bytes / 1048576] |
            length == $1 and all(. >= 40 and . < 50))"
}

/usr/bin/python3 -c "import importlib.util as u; exit(not u.find_spec('torch'))" && test_set_prereq TORCH
# Under Python 3.11, torchrun 1.13 fails with the default values of -r and -t.
workers="-r 1 -t 1 --nproc_per_node 2 --monitor_interval 1 --no_python $OURS load 40"

NEEDS=TORCH hydra_case 'torchrun: its workers are the ranks' '
    runs_to 0 memprofile run -o record -- /usr/bin/torchrun $workers 1 &&
    has_workers 2 && holds report.json ".peak.ranks | length == 2" &&
    nothing_left
'

NEEDS=TORCH hydra_case 'torchrun as a module of Python, with a limit' '
    runs_to 0 memprofile run -o record -- /usr/bin/python3 -m torch.distributed.run $workers 1 &&
    has_workers 2 &&
    runs_to 4 memprofile run --limit rank=30M -- /usr/bin/torchrun $workers 120 &&
    nothing_left
'

NEEDS=TORCH hydra_case 'one torchrun on each host, as a rank of another launcher' '
    runs_to 0 memprofile run -o record -- mpiexec.hydra -hosts n1,n2 sh -c \
        "/usr/bin/torchrun --nnodes 2 --node_rank \$PMI_RANK --master_addr n1 $workers 2" &&
    has_workers 4 &&
    holds report.json "([.peak.nodes[].daemon.pss_bytes] | max) as \$torchrun |
        [.peak.ranks[] | select(.step | startswith(\"mpiexec\")).pss_bytes] |
        length == 2 and max < \$torchrun + 70 * 1048576"
'

# Only the variables are those of the real launcher, as its manual gives them.
for launcher in 'mpiexec PALS_APID=1-a PALS_RANKID' 'aprun ALPS_APP_ID=5 ALPS_APP_PE' \
    'jsrun JSM_NAMESPACE_SIZE=$2 JSM_NAMESPACE_RANK' 'flux FLUX_JOB_SIZE=$2 FLUX_JOB_ID=f1 FLUX_TASK_RANK'; do
    name=${launcher%% *} variables=${launcher#* }
    [[ $name == flux ]] && subcommand=run || subcommand=
    hydra_case "$name: two ranks are seen, and a third that never came is missed" '
        script $name "${subcommand:+shift}" \
            "for rank in 0 1; do $variables=\$rank \$OURS load 30 1 & done; wait" &&
        runs_to 0 memprofile run -o record -- ./$name $subcommand -n 2 &&
        ranks_are "head:0 head:1" &&
        holds report.json ".complete and (.peak.job_pss_bytes / 1048576 | 60 <= . and . < 70)" &&
        runs_to 0 memprofile run -o record -- ./$name $subcommand -n 3 &&
        report record && holds report.json ".advice == null and [.gaps[].ranks] == [\"2\"]"
    '
done

test_done
