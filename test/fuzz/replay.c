/* replay TARGET FILE...: run a fuzz target on each file, without libFuzzer. */
#include "fuzz.h"
#include "proc/procfs.h"

int main(int argc, char **argv)
{
    fuzz_target *target = fuzz_find(argv[1]);
    struct procfs files = {0};

    for (int i = 2; i < argc; i++) {
        puts(argv[i]);
        fflush(stdout);
        REQUIRE(procfs_read(&files, "%s", argv[i]));
        fuzz_run(target, files.text.data, files.text.length);
    }
    procfs_release(&files);
    return 0;
}
