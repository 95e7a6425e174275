/* libmemprofile-preload.so: loaded into the processes under `memprofile run`. It acts as a process
 * starts, changes its root folder and exits. The process may have musl, or an older glibc than
 * ours, so the hook calls only what both musl and glibc 2.17 have. */
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/install.h"
#include "base/text.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "rank/hook.h"
#include "rank/inheritance.h"

enum {
    FINISH_WAIT_MS = 250,
    STACKS_WAIT_MS = 2000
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

/* The path of a file that lies beside the hook, by LD_PRELOAD; false if the hook is not there. */
static bool find_beside_hook(const char *file, char path[static PATH_MAX])
{
    const char *list = hook_getenv("LD_PRELOAD");
    const char *end = list ? strstr(list, "/" PRELOAD_FILE) : NULL;
    const char *start = end;

    if (!end)
        return false;
    while (start > list && !strchr(": ", start[-1]))
        start--;
    snprintf(path, PATH_MAX, "%.*s/%s", (int)(end - start), start, file);
    return true;
}

static bool has_credentials(void)
{
    return hook_getenv(CREDENTIALS_VARIABLE) || hook_getenv(CREDENTIALS_FILE_VARIABLE);
}

__attribute__((noinline)) static void join(const struct rank_identity *rank, char *const *command)
{
    char agent[PATH_MAX];

    hook_leave_outer_rank();
    /* Its launcher was not known by name. */
    if (!has_credentials())
        hook_ask(hook_getenv(HEAD_VARIABLE), "", NULL);
    if (has_credentials() && find_beside_hook(AGENT_FILE, agent))
        hook_join(agent, rank, command);
}

/* The dynamic linker complains, in each program, of a preloaded library that it cannot find. */
__attribute__((visibility("default"))) int chroot(const char *path)
{
    char hook[PATH_MAX];
    int result = (int)syscall(SYS_chroot, path);
    int saved = errno;

    if (result == 0 && find_beside_hook(PRELOAD_FILE, hook) && access(hook, R_OK) < 0)
        inheritance_drop_library(OUR_LIBRARIES);
    errno = saved;
    return result;
}

static const char *executed_file(void)
{
    return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

/* The launcher's command that this process is, or NULL. A script goes by its interpreter's name.
 * `argument` is its first, or NULL for any. */
static const char *launcher_command(const char *argument, enum command_role *role)
{
    const char *file = executed_file();

    if (launcher_of_command(program_invocation_short_name, false, NULL, argument, role))
        return program_invocation_short_name;
    file = file ? text_basename(file) : "";
    return launcher_of_command(file, true, NULL, argument, role) ? file : NULL;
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

/* Whether this process is a launcher's rank or part of one, and not just the command of `run`. */
static bool is_in_rank(void)
{
    return hook_getenv(JOINED_VARIABLE) &&
           !text_equal(hook_getenv(SOCKET_VARIABLE), hook_getenv(HEAD_VARIABLE));
}

/* `run` opens its port only when a launcher appears, and tells it here how agents can reach it. On
 * another host, the rank's agent does. */
static void announce_launcher(const char *command, enum command_role role, char *const *words)
{
    /* A launcher may start a remote shell for each of thousands of hosts. What a rank submits is
     * no part of the job. */
    if (!role_holds_job(role) && hook_getenv(LAUNCH_VARIABLE))
        return;
    if (!hook_ask(hook_getenv(HEAD_VARIABLE), command, words) && role_holds_job(role) &&
        is_in_rank())
        hook_ask(hook_getenv(SOCKET_VARIABLE), command, NULL);
    /* It runs a command on this host, whose launchers will ask for themselves. */
    if (launcher_of_command(command, false, NULL, NULL, &role) && role == ROLE_ALLOCATE)
        inheritance_drop_key();
}

/* Within a rank the hook is needed only by the first process, whatever it becomes by exec, and on
 * the way to an inner launcher's ranks. Whoever has the key is already on that way. The
 * library for stacks goes further, and needs the hook to keep it out of containers. */
static bool children_need_hook(void)
{
    const char *joined = hook_getenv(JOINED_VARIABLE);

    return !is_in_rank() || text_take_number(&joined) == getpid() ||
           hook_getenv(CREDENTIALS_VARIABLE " " STACKS_VARIABLE) ||
           program_may_launch(program_invocation_short_name);
}

/* Hydra gives its remote shell no variables, and its proxy's path in quotes. If this process is
 * such a shell, start it anew with the library for stacks in that command. */
__attribute__((noinline)) static void sample_remote_daemon(char **words)
{
    const char *library = hook_getenv(STACKS_VARIABLE);
    char text[3 * PATH_MAX];

    for (char **word = words; library && !strchr(library, '\'') && *word; word++) {
        char *path = *word;
        const char *name = text_basename(path);

        snprintf(text, sizeof text, "%.*s", (int)strcspn(name, "\""), name);
        if (*path != '"' || !launcher_of_daemon(text))
            continue;
        snprintf(text, sizeof text, "env LD_PRELOAD='%s':\"`printenv LD_PRELOAD`\" %s", library,
                 path);
        *word = text;
        execv(executed_file(), words);
        *word = path;
    }
}

static void start(int argc, char **argv)
{
    const char *name = program_invocation_short_name;
    struct rank_identity rank;
    enum command_role role;
    bool is_daemon = launcher_of_daemon(name) != NULL;
    bool samples_daemons = hook_getenv(DAEMON_STACKS_VARIABLE) != NULL;
    /* A script is left as it is: it may be a rank too, as torchrun is under srun. */
    bool starts_ranks = is_daemon || launcher_of_command(name, false, NULL, NULL, &role);

    /* It is a prolog or an epilog, or was submitted by a program that did not load the hook. */
    if (launcher_in_side_script() || launcher_runs_batch_script(executed_file())) {
        inheritance_drop_all();
        return;
    }
    /* It has a launcher's name, and is about to become that launcher. */
    if (starts_ranks && runs_stand_in())
        return;
    /* A launcher's memory is measured, so it starts anew without the library for stacks. */
    if (starts_ranks && argc > 0 && hook_getenv(STACKS_VARIABLE) && !samples_daemons &&
        is_running(executed_file()) && inheritance_drop_library(STACKS_FILE))
        execv(executed_file(), argv);
    if (samples_daemons && argc > 0 && executed_file())
        sample_remote_daemon((char **)command_as_started(argc, argv));
    if (!is_daemon && launcher_of_rank(environ, &rank) && !hook_has_joined(&rank))
        join(&rank, command_as_started(argc, argv));
    const char *command = launcher_command(argc > 1 ? argv[1] : NULL, &role);
    if (command)
        announce_launcher(command, role, argc > 0 ? argv : NULL);
    inheritance_add_stacks();
    if (command && role == ROLE_SUBMIT)
        inheritance_drop_all();
    else if (program_starts_container(name))
        inheritance_drop_library(OUR_LIBRARIES);
    else if (!starts_ranks && !children_need_hook())
        inheritance_drop_library(PRELOAD_FILE);
}

/* glibc passes a constructor the arguments of main. musl passes nothing, so these are noise. */
__attribute__((constructor)) static void on_start(int argc, char **argv, char **variables)
{
    bool are_given =
        argc > 0 && (uintptr_t)variables - (uintptr_t)argv == ((size_t)argc + 1) * sizeof *argv;
    int saved = errno;

    inheritance_begin(are_given ? variables : NULL);
    start(are_given ? argc : 0, argv);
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
    if (!is_first && launcher_command(NULL, &role))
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
    /* Its samples die with it too, and take longer to read. */
    int wait_ms = hook_getenv(STACKS_VARIABLE) ? STACKS_WAIT_MS : is_first ? FINISH_WAIT_MS : 0;
    if (is_first || request.max_rss)
        rank_request_send(socket_name, &request, wait_ms, NULL, 0);
}
