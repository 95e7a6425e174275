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

hydra_case 'ranks that are bash scripts, under a bash script' '
    printf "%s\n" "#!/bin/bash" "/bin/true" "\$OURS load 30 0.7" "exit 0" >rank &&
    printf "%s\n" "#!/bin/bash" "mpiexec.hydra -hosts head,n1 ./rank" >job &&
    chmod +x rank job &&
    runs_to 0 memprofile run -o record -- ./job &&
    report record &&
    holds report.json ".complete and (.peak.job_pss_bytes / 1048576 | 60 <= . and . < 75)"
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
