/* libmemprofile-preload.so: loaded into every process under `memprofile run`. It replaces no
 * function. It acts only as a process starts and as it exits. */
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "agent/hook.h"
#include "agent/variables.h"
#include "base/text.h"

enum {
    LAUNCHER_WAIT_MS = 10000,
    FINISH_WAIT_MS = 250
};

/* Below this, a child that came and went between two samples is not worth a message. */
#define NOTABLE_RSS (16 * MIB)

/* `run` opens its port only when a launcher appears, and tells it here how agents can reach it. */
__attribute__((noinline)) static void announce_launcher(const char *head, const char *name)
{
    struct knock knock = {.kind = KNOCK_LAUNCHER};
    char reply[16384];

    snprintf(knock.text, sizeof knock.text, "%.64s", name);
    ssize_t length = knock_on(head, &knock, LAUNCHER_WAIT_MS, reply, sizeof reply - 1);
    reply[length > 0 ? length : 0] = '\0';
    for (char *setting = reply, *next; setting < reply + length; setting = next) {
        char *value = strchr(setting, '=');

        next = setting + strlen(setting) + 1;
        if (value) {
            *value++ = '\0';
            setenv(setting, value, 1);
        }
    }
}

__attribute__((noinline)) static void join(void)
{
    static const char inside_this_file;
    char agent[PATH_MAX];
    Dl_info self;

    if (!dladdr(&inside_this_file, &self))
        return;
    snprintf(agent, sizeof agent, "%.*s" AGENT_FILE,
             (int)(text_basename(self.dli_fname) - self.dli_fname), self.dli_fname);
    hook_join(agent);
}

__attribute__((constructor)) static void on_start(void)
{
    const char *name = program_invocation_short_name;
    const char *head = getenv(HEAD_VARIABLE);
    int saved = errno;

    if (hook_is_launcher(name)) {
        if (head)
            announce_launcher(head, name);
    } else if (!hook_is_daemon(name) &&
               (getenv(CONTACT_VARIABLE) || getenv(CONTACT_FILE_VARIABLE))) {
        join();
    }
    errno = saved;
}

/* The kernel's high-water mark dies with the process. The rank's first process also waits a moment
 * for the agent to send its last figures, as Slurm may kill the agent when the step ends. */
__attribute__((destructor)) static void on_exit_of_process(void)
{
    const char *door = getenv(DOOR_VARIABLE);
    char *joined = getenv(JOINED_VARIABLE);
    struct rusage usage = {0};

    if (!door || !joined || hook_is_launcher(program_invocation_short_name))
        return;
    getrusage(RUSAGE_SELF, &usage);
    bool is_first = strtol(joined, &joined, 10) == getpid();
    struct knock knock = {.kind = is_first ? KNOCK_FINISHED : KNOCK_LEAVING,
                          .rank = (int32_t)strtol(joined, &joined, 10)};
    /* A smaller figure may be the daemon's, from before the exec. */
    knock.max_rss = usage.ru_maxrss * KIB >= NOTABLE_RSS ? usage.ru_maxrss * KIB : 0;
    snprintf(knock.step, sizeof knock.step, "%s", joined + (*joined == ' '));
    if (is_first || knock.max_rss)
        knock_on(door, &knock, is_first ? FINISH_WAIT_MS : 0, NULL, 0);
}
