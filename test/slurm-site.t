#!/bin/bash
# needs: launcher
test_description="a site's sampler, from Slurm's prolog: what it sees, and that no fault reaches the job"
. "$(dirname "$0")/lib/site.sh"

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
        map(last.statistics.pss[0] / 1048576 | select(. >= 30)) | sort as \$seen |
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

test_done
