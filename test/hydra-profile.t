#!/bin/bash
# needs: launcher
test_description='Hydra: snapshots, watching and limits across hosts'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

hydra_case "ranks agree with the kernel, and the daemon's row is the proxy" '
    build_mpich_job &&
    start_sampled_job memprofile run -- mpiexec.hydra -hosts n1:2,n2:1 -n 3 \
        "$mpich_job" --private 32 --per-rank 8 --window 16 --ready ready --until stop &&
    eventually has_files ready 3 &&
    agrees_with_kernel &&
    daemon_agrees_with_kernel n2 "$(on n2 pgrep -x hydra_pmi_proxy)" &&
    holds snapshot.json ".nodes[] | select(.host == \"n2\").daemon.name == \"hydra_pmi_proxy\"" &&
    touch stop &&
    job_ends_with 0 &&
    no_zero_sizes &&
    nothing_left
'

hydra_case "watching gives each rank's peak, with -pmi-port too" '
    runs_to 0 memprofile run -o record -- mpiexec.hydra -pmi-port -hosts n1,n2 \
        -n 1 "$OURS" load 32 0.6 : -n 1 "$OURS" load 64 0.6 &&
    ranks_are "n1:0 n2:1" &&
    holds report.json ".outcome == \"finished\" and all(.peak.ranks[];
        .pss_bytes / 1048576 - 32 * (.rank + 1) | 0 <= . and . < 4)" &&
    nothing_left
'

hydra_case 'a rank that passes its limit ends the job' '
    runs_to 4 memprofile run --limit rank=48M -o record -- mpiexec.hydra -hosts n1,n2 \
        -n 1 "$OURS" load 16 120 : -n 1 "$OURS" load 64 120 &&
    said "[Rr]ank 1 on n2" &&
    report record &&
    holds report.json ".outcome == \"limit\"" &&
    nothing_left
'

hydra_case 'ranks that ignore SIGTERM are gone after the abort' '
    snapshot_runs memprofile run --at AT_TIME --kill-after 1 -o record -- mpiexec.hydra -hosts n1,n2 -n 2 \
        sh -c "trap \"\" TERM INT; sleep 120 & $WAITER" &&
    has_files ready 2 &&
    report record &&
    holds report.json ".outcome == \"aborted\" and ([.snapshots[0].nodes[].ranks[]] | length == 2)" &&
    nothing_left
'

# Hydra's own descriptors vary in number from run to run, so only their kinds are compared.
cat >describe <<'END'
my @descriptors = sort map { readlink =~ s/[:\d].*//r } grep { -l } glob "/proc/$$/fd/*";
open my $status, '<', "/proc/$$/status" or die;
open my $out, '>', "$ARGV[0].$ENV{PMI_RANK}" or die;
print $out "size $ENV{PMI_SIZE}\ndescriptors @descriptors\n";
print $out grep /^(Sig(Blk|Ign|Cgt|Pnd)|ShdPnd|Threads)/, <$status>;
printf $out "children %d\n", waitpid -1, 0x40000001; # __WALL | WNOHANG
printf $out "leads its session %d\n", $$ == (split ' ', `cat /proc/$$/stat`)[5];
select undef, undef, undef, 0.05 until -e 'stop';
END

hydra_case "a rank's world, descriptors, signals and children are as without us" '
    touch stop && runs_to 0 mpiexec.hydra -hosts n1:2,n2:1 -n 3 perl ../describe without &&
    until_reported "n1 n2" -hosts n1:2,n2:1 -n 3 perl ../describe with &&
    ranks_are "n1:0 n1:1 n2:2" &&
    contains with.2 "^size 3$" && contains with.2 "^children -1$" &&
    cat without.? >expected && cat with.? >actual &&
    test_cmp expected actual
'

hydra_case "the user's LD_PRELOAD, input, output and status are kept" '
    echo "int theirs;" | ${CC:-cc} -shared -fPIC -x c -o theirs.so - &&
    echo hello >input &&
    test_expect_code 7 timeout 60 env LD_PRELOAD="$PWD/theirs.so" memprofile run -o record -- \
        mpiexec.hydra -hosts n1 -n 1 sh -c "cat /proc/\$\$/maps >maps; cat
            until grep -q kind.:.ran[k] record; do sleep 0.05; done; exit 7" <input >out 2>err &&
    test_cmp input out &&
    contains maps theirs.so &&
    ranks_are n1:0
'

cat >static.c <<'END'
#include <unistd.h>
int main(void)
{
    while (access("stop", F_OK) != 0)
        usleep(50000);
    return 0;
}
END

hydra_case 'a static program is named as missing, and exec mends it' '
    ${CC:-cc} -static -o static ../static.c &&
    until_reported n1 -hosts n1:2 -n 1 sh -c "$WAITER" : -n 1 ./static &&
    is_missing "rank 1: .*static program.*memprofile exec" &&
    until_reported n1 -hosts n1,n2 -n 1 sh -c "$WAITER" : -n 1 ./static &&
    is_missing "n2: .*static program.*memprofile exec" &&
    until_reported "n1 n2" -hosts n1,n2 -n 2 "$OURS" exec -- ./static &&
    ranks_are "n1:0 n2:1" &&
    nothing_left
'

hydra_case 'so is a launch with -genvnone' '
    until_reported "" -genvnone -hosts n1,n2 -n 2 sh -c "$WAITER" &&
    is_missing "all ranks: .*exports no environment.*memprofile exec" &&
    until_reported "n1 n2" -genvnone -hosts n1,n2 -n 2 "$OURS" exec -- sh -c "$WAITER" &&
    ranks_are "n1:0 n2:1" &&
    nothing_left
'

test_done
