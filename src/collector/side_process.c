#include "collector/side_process.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/spawn.h"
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
    const struct spawn_setup setup = {(char *const *)command, environment, output, STDOUT_FILENO,
                                      .is_apart = true};
    pid_t pid;

    if (spawn_program(&setup, &pid) != 0)
        pid = 0;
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
