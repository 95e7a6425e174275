#!/bin/bash
# needs: launcher
test_description="a site's sampler, from Slurm's prolog: what it sees, and that no fault reaches the job"
# Slurm kills for memory, at a poll that comes after even a busy host has filled it.
SITE_SETTINGS='JobAcctGatherParams=UsePss,OverMemoryKill
JobAcctGatherFrequency=task=2
AuthInfo=cred_expire=5'
. "$(dirname "$0")/lib/site.sh"
. "$TEST_SOURCE/lib/gpu.sh"

"${CC:-cc}" -O1 -static -x c -o "$SHARED/hold" - <<'END' || exit 1
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
char *volatile block;
int main(int argc, char **argv)
{
    size_t size = (size_t)atoi(argv[1]) << 20;
    memset(block = malloc(size), 1, size);
    while (access("stop", F_OK) < 0)
        usleep(50000);
}
END

# submit FLAG... SCRIPT: sets $id, and empties the log.
submit() {
    : >"$syslog" && id=$(as-user sbatch --parsable --output=out --error=err "$@")
}

all_is_over() {
    eventually queue_is_empty && eventually site_is_idle
}

# part_holds HOST FILTER: of the lines of that host's part of job $id, as an array.
part_holds() {
    cat "$spool"/tester."$id".part-"$1".* >"$1.jsonl" && holds "$1.jsonl" --slurp "$2"
}

# has_ranks_of HOST MIB...: so large are the peaks of its ranks, leaving out those under 30 MiB.
has_ranks_of() {
    part_holds "$1" "[.[].tracks[]? | select(.kind == \"rank\")] | group_by(.step, .rank) |
        map(last.statistics.pss[0] // 0 | . / 1048576 | select(. >= 30)) | sort as \$seen |
        [$(IFS=, && echo "${*:2}")] | [., \$seen] | transpose | all(.[0] and .[1] and .[1] - .[0] >= 0 and .[1] - .[0] < 20)"
}

# job_is_unharmed: job $id said only "hello" and exited with 3, and no node was drained.
job_is_unharmed() {
    all_is_over && scontrol show job "$id" >state && contains state ExitCode=3:0 &&
        test_cmp <(echo hello) out && test_must_be_empty err &&
        test "$(sinfo --noheader --format=%T)" = idle
}

# logs REGEX: the log has one line, which is of job $id.
logs() {
    eventually contains "$syslog" "memprofile: job $id: .*$1" && has_lines "$syslog" 1
}

# costs_a_line REGEX: a job on one node is unharmed, and that is logged.
costs_a_line() {
    submit --wrap 'echo hello; exit 3' && job_is_unharmed && logs "$1"
}

slurm_case 'it sees the script, static ranks and a process that left its parent, and records the end' '
    script job "$SHARED/hold 40 &" "(setsid $SHARED/hold 100 &)" "/usr/bin/srun $SHARED/hold 70" "exit 3" &&
    submit -N2 --mem=300 --export=NONE --job-name=named job &&
    eventually has_ranks_of n1 40 70 100 && eventually has_ranks_of n2 70 && touch stop && all_is_over &&
    has_ranks_of n1 40 70 100 && has_ranks_of n2 70 && test_must_be_empty "$syslog" &&
    part_holds n1 "(first | .hosts == \"n[1-2]\" and .restart == 0 and .user == \"tester\") and
        (last | .type == \"end\" and .outcome == \"failed\" and .exit_status == 3) and
        (map(select(.type == \"scheduler\")) | (map(.reservations[].bytes) == [314572800, 314572800]) and
            (last | [.state, .job_name, .partition, .cpus] == [\"FAILED\", \"named\", \"all\", 2]))" &&
    part_holds n2 "last.type == \"end\" and all(.type != \"scheduler\" or .reservations == [])" &&
    test "$(stat -c "%U %a" "$spool"/tester.$id.* | uniq -c | xargs)" = "2 tester 600"
'

slurm_case 'it sees at once a fork that leaves its parent and its session, and never calls exec' '
    cat >worker.pl <<-\EOF &&
	use POSIX;
	fork and exit; setsid; fork and exit;
	vec($block, 80 << 20, 8) = 1;
	open READY, ">ready";
	select undef, undef, undef, 0.05 until -e "stop";
	EOF
    script job "perl worker.pl" "until test -e ready; do sleep 0.1; done" "sleep 1.2" "touch stop" &&
    submit --mem=300 job && all_is_over && has_ranks_of n1 80
'

slurm_case 'it sees the ranks of mpirun, whose daemon is not one, and a container' '
    script job "unshare --map-root-user --pid --fork $SHARED/hold 40 &" \
        "$(type -P mpirun) --bind-to none --map-by node -n 2 $SHARED/hold 70" &&
    submit -N2 job && eventually has_ranks_of n1 40 70 && eventually has_ranks_of n2 70 &&
    touch stop && all_is_over && has_ranks_of n1 40 70 && has_ranks_of n2 70 &&
    memprofile report --job $id --spool "$spool" --format json >report.json &&
    holds report.json ".complete and .ending == \"finished\"" &&
    part_holds n2 "[.[].tracks[]? | select(.kind == \"rank\").step] | unique | length == 2 and last == \"command\"" &&
    memprofile report --job $id --spool "$spool" >report && contains report ": 2 ranks, 2 hosts" &&
    contains report " in hold .2 ranks.$" && lacks report orted
'

slurm_case 'an array element is named, and each attempt of a requeued job keeps its part' '
    submit --array=7 --requeue --wrap "$SHARED/hold \$((40 + 30 * \${SLURM_RESTART_COUNT-0}))" &&
    eventually has_ranks_of n1 40 && scontrol requeue $id && eventually site_is_idle &&
    part_holds n1 "map(select(.type == \"scheduler\")) | last | .state == \"REQUEUED\" and .exit_status == null" &&
    first=$(echo "$spool"/tester.$id.part-n1.${id}_7.*) && cp "$first" first &&
    eventually grep -qr "\"restart\": *1,.*started_unix_ms" "$spool" &&
    touch stop && all_is_over && test_cmp first "$first" && test_must_be_empty "$syslog" &&
    test "$(ls "$spool"/tester.$id.part-n?.${id}_7.* | wc -l)" = 2
'

slurm_case 'a sampler that is killed loses nothing that it wrote, and the job goes on' '
    submit -N2 --wrap "srun $SHARED/hold 40; echo hello; exit 3" && eventually has_ranks_of n2 40 &&
    on n2 sh -c "kill -KILL \$(pgrep -x memprofile-site)" && touch stop && job_is_unharmed &&
    has_ranks_of n2 40 && part_holds n2 "all(.type != \"end\")" && part_holds n1 "last.exit_status == 3"
'

slurm_case 'a job has the same environment, processes, descriptors and output without it' '
    test_when_finished site_flags &&
    script job "env | grep -v -e _ID= -e JOBID= -e _PID= -e _TIME= | sort" "ls /proc/self/fd" \
        "ps -o comm= --ppid \$PPID,\$\$" "grep -e ^Sig[BI] -e ^Gid /proc/self/status" &&
    submit --export=PATH job && all_is_over && mv out with && part_holds n1 "last.exit_status == 0" &&
    script "$SHARED/prolog" true && submit --export=PATH job && all_is_over && test_cmp out with && lacks with MEMPROFILE
'

slurm_case 'a spool that is missing, unsafe or full costs a line in the log' '
    test_when_finished "site_flags; on n1 umount $SHARED/full" &&
    site_script prolog start --spool "$SHARED/nowhere" && costs_a_line "No such file" &&
    mkdir -m 777 "$SHARED/unsafe" && site_script prolog start --spool "$SHARED/unsafe" &&
    costs_a_line "sticky bit" && test -z "$(ls "$SHARED/unsafe")" &&
    mkdir "$SHARED/full" && on n1 mount -t tmpfs -o size=4k,mode=1777 none "$SHARED/full" &&
    on n1 fallocate -l 4k "$SHARED/full/filler" &&
    site_script prolog start --spool "$SHARED/full" && costs_a_line "No space left"
'

slurm_case 'so do a bad flag, a bad setting and a missing scontrol, with the status of the command itself' '
    test_when_finished site_flags &&
    script "$SHARED/prolog" "exec $FULL_PATH site start --spol $spool" && costs_a_line "--spol" &&
    script "$SHARED/prolog" "MEMPROFILE_INTERVAL=often exec $FULL_PATH site start --spool $spool" &&
    costs_a_line MEMPROFILE_INTERVAL &&
    script "$SHARED/prolog" "PATH=/nowhere exec $FULL_PATH site start --spool $spool" &&
    costs_a_line "scontrol.* gave no answer" && part_holds n1 "last.type == \"end\"" &&
    memprofile site start --spool "$spool" 2>said && contains said "SLURM_JOB_ID is not set"
'

slurm_case 'a spool that stops answering holds up neither the job nor its end' '
    test_when_finished site_flags &&
    script "$SHARED/prolog" "MEMPROFILE_TIMEOUT=3 exec $FULL_PATH site start --spool $spool" &&
    submit --wrap "$SHARED/hold 40; echo hello; exit 3" && eventually has_ranks_of n1 40 &&
    kill -STOP "$(pgrep -x memprofile-disk)" && touch stop && job_is_unharmed && logs "in the spool"
'

slurm_case 'without an epilog the samplers leave, and the record is whole' '
    test_when_finished site_flags && script "$SHARED/epilog" true &&
    submit -N2 --wrap "echo hello; exit 3" && job_is_unharmed && has_lines "$syslog" 2 &&
    contains "$syslog" "job $id: .*no epilog" &&
    part_holds n1 "last.exit_status == 3" && part_holds n2 "last.type == \"end\""
'

slurm_case "no other user reads a part or adds to it, and its own user cannot enter or end the sampler" '
    submit --wrap "$SHARED/hold 40" && eventually has_ranks_of n1 40 &&
    test_must_fail as-other cat "$spool"/tester.$id.* &&
    sampler=$(pgrep -x memprofile-site) && test "$(ps -o user= -p $sampler)" = tester &&
    test_must_fail as-user cat /proc/$sampler/environ && as-user kill -USR1 $sampler &&
    { SLURM_JOB_ID=$id on n1 as-other bash -c "exec -a \"slurmstepd: [$id.0]\" sh -c \"$SHARED/hold 70; :\"" & } &&
    { as-user srun --jobid=$id --overlap $SHARED/hold 100 & } &&
    eventually has_ranks_of n1 40 100 && touch stop && wait && all_is_over && has_ranks_of n1 40 100
'

# The sampler's helpers take no LD_LIBRARY_PATH, so the stand-in is put in the host's cache.
[[ -e /dev/nvidiactl || -e /dev/kfd || -e /dev/dri/renderD128 ]] || test_set_prereq NO_GPU
NEEDS=NO_GPU slurm_case 'it reads every GPU, through a helper that the user cannot enter' '
    test_when_finished "site_flags; on n1 umount /etc/ld.so.cache" &&
    "${CC:-cc}" -shared -fPIC -DDRIVER=550 -Wl,-soname,libnvidia-ml.so.1 -o libnvidia-ml.so.1 \
        "$TEST_SOURCE/programs/nvml_standin.c" &&
    /sbin/ldconfig -X -i -C "$PWD/cache" "$PWD" && on n1 mount --bind cache /etc/ld.so.cache &&
    NVML_STANDIN=$PWD/nvml && scenario &&
    script "$SHARED/prolog" "MEMPROFILE_GPU=yes NVML_STANDIN=$PWD/nvml exec $FULL_PATH site start --spool $spool" &&
    submit --wrap "echo \$\$ >pid; exec $SHARED/hold 40" && eventually test -s pid &&
    add_to_scenario "compute a $(<pid) 100" "compute b $(<pid) 200" &&
    eventually part_holds n1 "[.[].series[]? | select(.name == \"gpu\").points[][1]] | max == 300 * 1048576" &&
    test_must_fail as-user cat "/proc/$(pgrep -x memprofile-gpu)/environ" && touch stop && all_is_over
'

slurm_case 'only with --explain-kills does a job that is killed for memory get three lines' '
    script job "srun -w n2 -N1 $SHARED/hold 150" &&
    submit -N2 --mem=100 job && all_is_over && contains err "xceeded.* memory limit" && lacks err memprofile &&
    site_flags --explain-kills &&
    submit -N2 --mem=100 job && all_is_over && tail -n 3 err >lines &&
    test "$(grep -c ^memprofile: err)" = 3 && contains lines "Job $id ran out of memory" && contains lines "15[0-9.]+ MiB of PSS on n2, where 100.0 MiB" &&
    as-user $(sed -n "3s/.*: //p" lines) >report && contains report "OUT OF MEMORY" &&
    submit --wrap "echo hello; exit 3" && job_is_unharmed
'

test_done
