#include "transport/pmix/collector_process.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "record/settings.h"
#include "record/stream.h"
#include "record/wire.h"

/* Long enough for a slow file system, and for the report of a very large job. */
enum {
    PATIENCE_MS = 60000,
    COLLECTOR_FD = 3
};

static struct subprocess collector;

pid_t collector_process_pid(void)
{
    return collector.pid;
}

/* The status in its next ENTRY_STATUS, passing over orders that are now too late; or UNKNOWN. */
static int await_status(void)
{
    SCOPED(buffer) message = {0};
    SCOPED(arena) arena = {0};
    struct entry entry;

    while (stream_receive(collector.fds[COLLECTOR_FD], &message) == 0 &&
           wire_decode(message.data, message.length, &arena, &entry, NULL) == 0)
        if (entry.kind == ENTRY_STATUS)
            return entry.status.code;
    return UNKNOWN;
}

/* The job's LD_PRELOAD may name a file that only the compute hosts have. The dynamic linker would
 * complain of that once more. */
static bool is_loadable(const char *setting)
{
    if (!text_starts_with(setting, "LD_PRELOAD="))
        return true;
    for (const char *at = strchr(setting, '=') + 1; *(at += strspn(at, ": "));) {
        int length = (int)strcspn(at, ": ");
        char file[PATH_MAX];

        snprintf(file, sizeof file, "%.*s", length, at);
        if (!dlopen(file, RTLD_LAZY | RTLD_NOLOAD))
            return false;
        at += length;
    }
    return true;
}

int collector_process_start(const char *when, bool legacy, struct error *error)
{
    char path[PATH_MAX];
    char *argv[] = {path, "collect", (char *)when, legacy ? "legacy" : NULL, NULL};

    if (install_find_private(COMMAND_FILE, path, error) < 0)
        return -1;
    const struct subprocess_setup setup = {
        argv, .passes = is_loadable, .fds = {FD_NONE, FD_INHERITED, FD_INHERITED, FD_SOCKET},
        .socket_timeout_ms = PATIENCE_MS, .blocks_signals = true};
    if (subprocess_start(&collector, &setup, error) < 0)
        return -1;
    int status = await_status();
    if (status == STATUS_OK)
        return collector.fds[COLLECTOR_FD];
    /* It has said why. */
    if (status != UNKNOWN && !settings_are_quiet())
        _exit(status);
    subprocess_stop(&collector, status == UNKNOWN ? 0 : now_ms() + PATIENCE_MS, 0);
    return status == UNKNOWN ? fail(error, "cannot start %s: it did not answer", path)
                             : fail(error, "%s", "");
}

int collector_process_finish(int job_status)
{
    struct entry end = {ENTRY_STATUS, .status = {job_status}};
    int status =
        stream_send_entry(collector.fds[COLLECTOR_FD], &end) < 0 ? (int)UNKNOWN : await_status();
    char nothing;

    /* Its socket closes as it exits, so nothing of ours outlasts the launcher. */
    if (status != UNKNOWN)
        recv(collector.fds[COLLECTOR_FD], &nothing, 1, 0);
    return status == UNKNOWN ? job_status : status;
}
