/* libmemprofile-preload.so: loaded into every process under `memprofile run`. It replaces no
 * function. It acts only as a process starts and as it exits. A container may have an older C
 * library than ours, so it calls only what glibc 2.17 has. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/install.h"
#include "base/text.h"
#include "launchers/edits.h"
#include "launchers/variables.h"
#include "rank/hook.h"
#include "rank/stacks_preload.h"

enum {
    HEAD_WAIT_MS = 10000,
    FINISH_WAIT_MS = 250
};

/* Below this, a child that came and went between two samples is not worth a message. */
#define NOTABLE_RSS (16 * MIB)

/* The kernel's mark outlives exec, so it starts as that of the launcher, which can be large. */
static int64_t mark_at_start;

static int64_t high_water_mark(int whose)
{
    struct rusage usage = {0};

    getrusage(whose, &usage);
    return usage.ru_maxrss * KIB;
}

/* For a job that sets ASAN_OPTIONS anew, and so drops what `run` put there. */
__attribute__((visibility("default"))) const char *__asan_default_options(void);
const char *__asan_default_options(void)
{
    return ASAN_ANY_ORDER;
}

/* `run` opens its port only when a launcher appears, and tells it here how agents can reach it. */
__attribute__((noinline)) static void ask_head(const char *head, const char *command,
                                               char *const *words)
{
    struct rank_request request = {.kind = REQUEST_LAUNCHER};
    char reply[16384];

    snprintf(request.text, sizeof request.text, "%.64s", command);
    ssize_t length = rank_request_send(head, &request, HEAD_WAIT_MS, reply, sizeof reply - 1);
    reply[length > 0 ? length : 0] = '\0';
    for (const char *setting = reply; setting < reply + length; setting += strlen(setting) + 1)
        if (!is_edit(setting))
            hook_putenv(setting);
    /* A reply that fills the buffer may have been cut. */
    if (words && length > 0 && length < (ssize_t)sizeof reply - 1)
        edits_apply(words, reply, (size_t)length);
}

static bool has_credentials(void)
{
    return hook_getenv(CREDENTIALS_VARIABLE) || hook_getenv(CREDENTIALS_FILE_VARIABLE);
}

/* The agent lies beside this file. */
__attribute__((noinline)) static void join(const char *head, const struct rank_identity *rank,
                                           char *const *command)
{
    const char *list = hook_getenv("LD_PRELOAD");
    const char *end = list ? strstr(list, "/" PRELOAD_FILE) : NULL;
    const char *start = end;
    char agent[PATH_MAX];

    /* Its launcher was not known by name. */
    if (head && !has_credentials())
        ask_head(head, "", NULL);
    if (!end || !has_credentials())
        return;
    while (start > list && !strchr(": ", start[-1]))
        start--;
    snprintf(agent, sizeof agent, "%.*s/" AGENT_FILE, (int)(end - start), start);
    hook_join(agent, rank, command);
}

static const char *executed_file(void)
{
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

/* The launcher's command that this process is, or NULL. A script goes by its interpreter's name. */
static const char *launcher_command(enum command_role *role)
{
    const char *file = executed_file();

    if (launcher_of_command(program_invocation_short_name, false, NULL, NULL, role))
        return program_invocation_short_name;
    file = file ? text_basename(file) : "";
    return launcher_of_command(file, true, NULL, NULL, role) ? file : NULL;
}

/* For a script, without the interpreter and the flag that the kernel put before it. */
static char *const *command_as_started(int argc, char *const *argv)
{
    for (int i = 0; i < argc && i < 3; i++)
        if (text_equal(argv[i], executed_file()))
            return argv + i;
    return argc > 0 ? argv : NULL;
}

/* False for a script, and for a program that was started through the dynamic linker's command. */
__attribute__((noinline)) static bool is_running(const char *file)
{
    char named[PATH_MAX];
    char running[PATH_MAX];

    return file && realpath(file, named) && realpath("/proc/self/exe", running) &&
           strcmp(named, running) == 0;
}

__attribute__((noinline)) static bool runs_stand_in(void)
{
    char running[PATH_MAX];

    return realpath("/proc/self/exe", running) && text_equal(text_basename(running), STAND_IN_FILE);
}

/* glibc passes a constructor the arguments of main. */
__attribute__((constructor)) static void on_start(int argc, char **argv)
{
    const char *head = hook_getenv(HEAD_VARIABLE);
    struct rank_identity rank;
    enum command_role role;
    int saved = errno;
    bool is_daemon = launcher_of_daemon(program_invocation_short_name) != NULL;
    /* A script is left as it is: it may be a rank too, as torchrun is under srun. */
    bool starts_ranks =
        is_daemon || launcher_of_command(program_invocation_short_name, false, NULL, NULL, &role);

    /* It has a launcher's name, and is about to become that launcher. */
    if (starts_ranks && runs_stand_in()) {
        errno = saved;
        return;
    }
    if (starts_ranks && argc > 0 && is_running(executed_file()))
        stacks_preload_leave(executed_file(), argv);
    if (launcher_of_rank(environ, &rank) && !hook_has_joined(&rank) && !is_daemon &&
        !launcher_in_side_script())
        join(head, &rank, command_as_started(argc, argv));
    const char *command = head ? launcher_command(&role) : NULL;
    /* A launcher may start a remote shell for each of thousands of hosts. */
    if (command && !(role == ROLE_REMOTE_SHELL && hook_getenv(LAUNCH_VARIABLE)))
        ask_head(head, command, argc > 0 ? argv : NULL);
    stacks_preload_pass_on();
    mark_at_start = high_water_mark(RUSAGE_SELF);
    errno = saved;
}

/* The kernel's high-water mark dies with the process. The rank's first process also waits a moment
 * for the agent to send its last figures, as a scheduler may kill the agent when the step ends. */
__attribute__((destructor)) static void on_exit_of_process(void)
{
    const char *socket_name = hook_getenv(SOCKET_VARIABLE);
    const char *joined = hook_getenv(JOINED_VARIABLE);
    enum command_role role;

    if (!socket_name || !joined)
        return;
    bool is_first = text_take_number(&joined) == getpid();
    if (!is_first && launcher_command(&role))
        return;
    int64_t max_rss = high_water_mark(RUSAGE_SELF);
    if (max_rss <= mark_at_start)
        max_rss = 0;
    /* A child may have left by _exit. `run` learns of its command's children by itself. */
    if (!text_equal(socket_name, hook_getenv(HEAD_VARIABLE)))
        max_rss = max64(max_rss, high_water_mark(RUSAGE_CHILDREN));
    joined += *joined == ' ';
    struct rank_request request = {.kind = is_first ? REQUEST_FINISHED : REQUEST_LEAVING,
                                   .rank = text_take_number(&joined)};
    request.max_rss = max_rss >= NOTABLE_RSS ? max_rss : 0;
    snprintf(request.step, sizeof request.step, "%s", joined + (*joined == ' '));
    if (is_first || request.max_rss)
        rank_request_send(socket_name, &request, is_first ? FINISH_WAIT_MS : 0, NULL, 0);
}
