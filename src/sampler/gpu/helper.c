#include "sampler/gpu/helper.h"

#include <errno.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/install.h"
#include "base/spawn.h"
#include "base/text.h"
#include "proc/process_words.h"

enum {
    MAX_VARIABLES = 32
};

/* The rest would preload our hook into it, or make it look like a rank. */
static bool is_passed_on(const char *variable)
{
    return text_starts_with(variable, "LD_LIBRARY_PATH=") || text_starts_with(variable, "NVML_") ||
           text_starts_with(variable, "__NVML_") || text_starts_with(variable, "ASAN_OPTIONS=") ||
           text_starts_with(variable, "UBSAN_OPTIONS=");
}

int gpu_helper_start(struct procfs *fs, bool is_required, pid_t *pid, struct error *error)
{
    char path[PATH_MAX];
    char *argv[] = {path, is_required ? GPU_REQUIRED_WORD : NULL, NULL};
    char *environment[MAX_VARIABLES + 1] = {0};
    struct process_words words = {0};
    size_t count = 0;
    int ends[2];

    if (install_find_for_sampler(GPU_HELPER_FILE, path, error) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(error, "cannot make a socket: %s", strerror(errno));
    /* A daemon's own thread may be changing `environ`. */
    char *const *own = process_words_read(&words, fs, getpid(), "environ");
    for (; own && *own && count < MAX_VARIABLES; own++)
        if (is_passed_on(*own))
            environment[count++] = *own;
    int problem = spawn_program(&(struct spawn_setup){argv, environment, ends[1], STDIN_FILENO,
                                                      .is_apart = true, .blocks_signals = true},
                                pid);
    process_words_release(&words);
    close(ends[1]);
    if (!problem)
        return ends[0];
    close(ends[0]);
    return fail(error, "cannot start %s: %s", path, strerror(problem));
}
