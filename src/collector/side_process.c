#include "collector/side_process.h"

#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

/* Without our hook and our variables, the command is no part of the job. The caller frees it. */
static char **plain_environment(void)
{
    char **kept = NULL;
    size_t count = 0;

    for (char **entry = environ; *entry; entry++)
        if (!text_starts_with(*entry, "LD_PRELOAD=") && !text_starts_with(*entry, "MEMPROFILE"))
            *XAPPEND(kept, count) = *entry;
    XAPPEND(kept, count);
    return kept;
}

pid_t side_process_start(const char *const *command, int output)
{
    char **environment = plain_environment();
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t signals;
    pid_t pid;

    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    posix_spawn_file_actions_addopen(&files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawnattr_init(&attributes);
    sigemptyset(&signals);
    posix_spawnattr_setsigmask(&attributes, &signals);
    sigfillset(&signals);
    posix_spawnattr_setsigdefault(&attributes, &signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGMASK |
                                              POSIX_SPAWN_SETSIGDEF);
    if (posix_spawnp(&pid, command[0], &files, &attributes, (char *const *)command, environment))
        pid = 0;
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    free(environment);
    return pid;
}

void side_process_stop(pid_t pid, bool has_closed)
{
    if (waitpid(pid, NULL, WNOHANG) == 0) {
        kill(-pid, SIGKILL);
        waitpid(pid, NULL, has_closed ? 0 : WNOHANG);
    }
}
