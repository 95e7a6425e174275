#include "transport/pmix/collector_process.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/install.h"
#include "base/spawn.h"
#include "base/text.h"
#include "record/settings.h"
#include "record/stream.h"
#include "record/wire.h"

/* Long enough for a slow file system, and for the report of a very large job. */
enum {
    PATIENCE_S = 60,
    COLLECTOR_FD = 3,
    ONE_LINE_FD = 4
};

static struct {
    int socket;
    pid_t pid;
} collector = {-1, 0};

pid_t collector_process_pid(void)
{
    return collector.pid;
}

/* The status in its next ENTRY_STATUS, passing over orders that are now too late; or UNKNOWN. */
static int await_status(void)
{
    struct buffer message = {0};
    struct arena arena = {0};
    struct entry entry;
    int status = UNKNOWN;

    while (stream_receive(collector.socket, &message) == 0 &&
           wire_decode(message.data, message.length, &arena, &entry, NULL) == 0) {
        if (entry.kind == ENTRY_STATUS) {
            status = entry.status.code;
            break;
        }
    }
    arena_release(&arena);
    buffer_release(&message);
    return status;
}

/* The job's LD_PRELOAD may name a file that only the compute hosts have. */
static bool is_failed_preload(const char *setting)
{
    if (!text_starts_with(setting, "LD_PRELOAD="))
        return false;
    for (const char *at = strchr(setting, '=') + 1; *(at += strspn(at, ": "));) {
        int length = (int)strcspn(at, ": ");
        char file[PATH_MAX];

        snprintf(file, sizeof file, "%.*s", length, at);
        if (!dlopen(file, RTLD_LAZY | RTLD_NOLOAD))
            return true;
        at += length;
    }
    return false;
}

/* Ours, less what would make the dynamic linker complain once more. To be freed; or NULL. */
static char **collector_environment(void)
{
    size_t count = 0;

    while (environ[count])
        count++;
    char **kept = calloc(count + 1, sizeof *kept);
    for (size_t i = 0, at = 0; kept && i < count; i++)
        if (!is_failed_preload(environ[i]))
            kept[at++] = environ[i];
    return kept;
}

int collector_process_start(const char *when, bool legacy, struct error *error)
{
    const struct timeval patience = {.tv_sec = PATIENCE_S};
    char path[PATH_MAX];
    char *argv[] = {path, "collect", (char *)when, legacy ? "legacy" : NULL, NULL};
    int ends[2];

    if (install_find_command(path, error) < 0)
        return -1;
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) < 0)
        return fail(error, "cannot make a socket: %s", strerror(errno));
    collector.socket = ends[0];
    setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
    setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience);
    int one_line = settings_are_quiet() ? eventfd(1, EFD_CLOEXEC | EFD_NONBLOCK) : -1;
    if (one_line >= 0)
        say_only_once(one_line);
    char **environment = collector_environment();
    const struct spawn_setup setup = {argv,
                                      environment,
                                      ends[1],
                                      COLLECTOR_FD,
                                      .blocks_signals = true,
                                      .second_fd = one_line,
                                      .second_child_fd = one_line >= 0 ? ONE_LINE_FD : 0};
    int problem = !environment || (settings_are_quiet() && one_line < 0)
                      ? errno
                      : spawn_program(&setup, &collector.pid);
    free(environment);
    close(ends[1]);
    int status = problem ? (int)UNKNOWN : await_status();
    if (status == STATUS_OK)
        return collector.socket;
    /* It has said why. */
    if (status != UNKNOWN && !settings_are_quiet())
        _exit(status);
    if (status != UNKNOWN)
        waitpid(collector.pid, NULL, 0);
    close(collector.socket);
    return fail(error, "cannot start %s: %s", path,
                problem ? strerror(problem) : "it did not answer");
}

int collector_process_finish(int job_status)
{
    struct entry end = {ENTRY_STATUS, .status = {job_status}};
    int status = stream_send_entry(collector.socket, &end) < 0 ? (int)UNKNOWN : await_status();
    char nothing;

    /* Its socket closes as it exits, so nothing of ours outlasts the launcher. */
    if (status != UNKNOWN)
        recv(collector.socket, &nothing, 1, 0);
    return status == UNKNOWN ? job_status : status;
}
