#!/bin/bash
# needs: launcher
test_description='the preload hook, and run inside run, leave a job as it is'
. "$(dirname "$0")/lib/launcher.sh"
. "$TEST_SOURCE/lib/hydra.sh"

hydra_case 'a job with AddressSanitizer sets its own options' '
    echo "#include <stdlib.h>
        #include <unistd.h>
        int main(void) { usleep(500000); return !malloc(1); }" |
        "${CC:-cc}" -w -fsanitize=address -x c -o leaky - &&
    runs_to 0 memprofile run -o record -- \
        mpiexec.hydra -genv ASAN_OPTIONS detect_leaks=0 -hosts n1,n2 ./leaky &&
    ranks_are "n1:0 n2:1"
'

old=$(echo "$MEMPROFILE_TEST_ENVS"/glibc217/*/sysroot)
test -d "$old" && test_set_prereq OLD_GLIBC

# Every symbol is bound at the start, so that none can be missing unnoticed.
NEEDS=OLD_GLIBC hydra_case 'a rank that runs on glibc 2.17 joins' '
    echo "const char *gnu_get_libc_version(void); int puts(const char *), usleep(unsigned);
        int main(void) { puts(gnu_get_libc_version()); return usleep(500000); }" |
        "${CC:-cc}" -x c -o rank - --sysroot="$old" -B"$old/usr/lib64" -L"$old/usr/lib64" -Wl,-z,now \
            -Wl,--dynamic-linker="$old/lib64/ld-2.17.so",--disable-new-dtags,-rpath,"$old/lib64" &&
    runs_to 0 memprofile run -o record -- mpiexec.hydra -genv LD_BIND_NOW 1 -hosts n1,n2 ./rank &&
    test "$(cat out | xargs)" = "2.17 2.17" && ranks_are "n1:0 n2:1"
'

hydra_case 'a rank that is linked to musl joins' '
    echo "int usleep(unsigned); int main(void) { return usleep(300000); }" | musl-gcc -x c -o rank - &&
    runs_to 0 memprofile run --format none -o record -- mpiexec.hydra -hosts n1,n2 ./rank &&
    has_lines err 0 && ranks_are "n1:0 n2:1"
'

# job_reaches MIB: in the file record.
job_reaches() {
    report record && holds report.json ".peak.job_pss_bytes >= $1 * 1048576"
}

hydra_case 'a rank in another root folder prints nothing, and still counts' '
    echo "#include <string.h>
        #include <unistd.h>
        char held[30 << 20];
        int main(void) { memset(held, 1, sizeof held); while (access(\"/stop\", F_OK)) usleep(50000); }" |
        "${CC:-cc}" -x c -o hold - &&
    mkdir root && cp --parents -L hold $(ldd hold | grep -o "/[^ ]*") root &&
    for flag in --watch --stacks; do
        rm -f record root/stop && start_job memprofile run $flag --format none -o record -- \
            mpiexec.hydra -n 1 sh -c "chroot root /hold; true" &&
        eventually job_reaches 30 && touch root/stop && job_ends_with 0 &&
        has_lines err 0 && report record && holds report.json .complete || return
    done
'

hydra_case 'the runtime of a container passes on none of our libraries' '
    cp "$(type -P env)" apptainer &&
    runs_to 0 memprofile run --stacks -- mpiexec.hydra -genv LD_PRELOAD libm.so.6 -n 1 ./apptainer &&
    contains out "^LD_PRELOAD=libm.so.6$"
'

hydra_case 'a rank that waits for all its children does not get the agent as one' '
    echo "#include <sys/prctl.h>
        #include <unistd.h>
        int main(int count, char **words) { prctl(PR_SET_CHILD_SUBREAPER, 1); execv(words[1], words + 1); }" |
        "${CC:-cc}" -static -x c -o subreaper - &&
    echo "#include <sys/wait.h>
        #include <unistd.h>
        int main(void) { while (access(\"stop\", F_OK)) usleep(50000); return wait(0) > 0; }" |
        "${CC:-cc}" -x c -o reaps - &&
    until_reported n1 -hosts n1 ./subreaper ./reaps &&
    ranks_are n1:0 &&
    runs_to 0 memprofile run -o record -- mpiexec.hydra -hosts n1 busybox unshare -pf ./reaps &&
    is_missing ".*memprofile exec"
'

hydra_case 'the key is in no environment that a rank can print' '
    runs_to 0 memprofile run -o record -- mpiexec.hydra -hosts head,n1 \
        sh -c "set; printenv; tr \"\\0\" \"\\n\" </proc/\$\$/environ; $UNTIL_SEEN" &&
    contains out PMI_RANK=1 && lacks out "[0-9a-f]{64}" && ranks_are "head:0 n1:1"
'

# awk is neither the first process of its rank nor a shell.
hydra_case 'the hook stops at a program that a rank starts, and a launcher beyond it is noticed' '
    script rank "awk \"BEGIN { system(ARGV[1]) }\" \"\$1\"" "exit 0" &&
    runs_to 0 memprofile run -- mpiexec.hydra -hosts n1 ./rank "echo [\$LD_PRELOAD]" &&
    contains out "^\[\]$" &&
    runs_to 0 memprofile run -o record -- mpiexec.hydra -hosts n1 ./rank \
        "$mpich/bin/mpiexec.hydra -n 1 sleep 2" &&
    said "started a launcher" && report record && holds report.json ".advice == null"
'

hydra_case 'a launcher that a rank starts on another host gets the key from its agent' '
    script rank "unset MEMPROFILE_CONTACT_FILE" "$mpich/bin/mpiexec.hydra -n 2 $OURS load 30 0.7" "exit 0" &&
    runs_to 0 memprofile run -o record -- mpiexec.hydra -hosts n1 ./rank &&
    report record &&
    holds report.json ".complete and [.run.steps[].size] == [1, 2] and
        [.peak.ranks[] | .pss_bytes / 1048576 / 30 | floor] == [0, 1, 1]"
'

hydra_case 'ranks that are bash scripts, under a bash script' '
    printf "%s\n" "#!/bin/bash" "/bin/true" "\$OURS load 30 120 &" "$WAITER" "kill \$!" >rank &&
    printf "%s\n" "#!/bin/bash" "mpiexec.hydra -hosts head,n1 ./rank" >job &&
    chmod +x rank job &&
    start_job memprofile run -o record -- ./job &&
    eventually job_reaches 60 && touch stop && job_ends_with 0 && report record &&
    holds report.json ".complete and .peak.job_pss_bytes < 75 * 1048576"
'

# outer_is_whole: the file record has both ranks, and nothing has pushed it aside.
outer_is_whole() {
    report record && holds report.json '.complete and (.peak.ranks | length == 2 and
        all(.pss_bytes >= 20 * 1048576))' && test ! -e record.1
}

hydra_case 'a nested run leaves the outer record alone' '
    runs_to 0 memprofile run -o record -- mpiexec.hydra -n 2 "$OURS" run -- "$OURS" load 20 1 &&
    outer_is_whole && test "$(echo record*)" = record && rm record &&
    runs_to 0 memprofile run -o record -- mpiexec.hydra -n 2 "$OURS" run -o record -- "$OURS" load 20 1 &&
    outer_is_whole && test $(ls record.inner-* | wc -l) = 2
'

openmpi_case 'a nested run leaves the outer record alone' '
    runs_to 0 memprofile run -o record -- mpirun --host head:2 "$OURS" run -- "$OURS" load 20 1 &&
    outer_is_whole && test "$(echo record*)" = record
'

test_done
