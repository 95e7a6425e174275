/* memprofile-names: looks up addresses in one ELF file, for the collector. See lookup.h. */
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include "collector/names/elf_file.h"
#include "collector/names/lookup.h"
#include "record/stream.h"

#define MOST_MEMORY (192 * MIB)

/* This may run in the job's cgroup. Past the limit it dies, and is asked again for symbols alone.
 */
static void yield_to_job(void)
{
    int fd = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);

    if (fd >= 0) {
        ssize_t ignored = write(fd, "1000", 4);

        (void)ignored;
        close(fd);
    }
    prctl(PR_SET_DUMPABLE, 0);
#ifndef __SANITIZE_ADDRESS__
    setrlimit(RLIMIT_DATA, &(struct rlimit){MOST_MEMORY, MOST_MEMORY});
#endif
}

static int answer(struct stacks found)
{
    return stream_send_entry(STDOUT_FILENO, &(struct entry){ENTRY_STACKS, .stacks = found});
}

int main(int argc, char **argv)
{
    struct error error;
    int result = 0;

    if (argc < NAMES_ADDRESSES) {
        say("%s is started by memprofile, and not by hand", NAMES_FILE);
        return STATUS_BAD_INPUT;
    }
    yield_to_job();
    struct elf_file *file = elf_file_open(argv[NAMES_PATH], argv[NAMES_BUILD_ID],
                                          strtoll(argv[NAMES_SINCE_US], NULL, 10),
                                          strcmp(argv[NAMES_DEPTH], NAMES_SYMBOLS) == 0, &error);
    if (!file)
        result = answer((struct stacks){.problem = error.text});
    for (int i = NAMES_ADDRESSES; file && i < argc && result == 0; i++) {
        bool is_variable = argv[i][0] == NAMES_VARIABLE;
        uint64_t address = strtoull(argv[i] + is_variable, NULL, 16);
        struct frame frames[MAX_INLINED];
        struct arena arena = {0};
        size_t count = is_variable ? elf_file_variable(file, address, &arena, frames)
                                   : elf_file_code(file, address, &arena, frames);

        result = answer((struct stacks){.frames = frames, .frame_count = count});
        arena_release(&arena);
    }
    elf_file_close(file);
    return result < 0 ? EXIT_FAILURE : STATUS_OK;
}
