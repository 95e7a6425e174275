#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/descriptors.h"
#include "base/process_limit.h"

enum {
    GRACE_MS = 3000,
    KILL_PATIENCE_MS = 200
};

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
}

void kill_and_reap(pid_t child)
{
    kill(child, SIGKILL);
    for (int waited = 0; waited < KILL_PATIENCE_MS && waitpid(child, NULL, WNOHANG) == 0; waited++)
        poll(NULL, 0, 1);
}

/* True if the output ended before the deadline. */
static bool drain(int fd, int64_t deadline_ms, struct buffer *out)
{
    while (now_ms() < deadline_ms) {
        char chunk[4096];

        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms_until(deadline_ms)) <= 0)
            continue;
        ssize_t got = read(fd, chunk, sizeof chunk);
        if (got <= 0)
            return true;
        if (out->length < 16 * MIB)
            buffer_add(out, chunk, (size_t)got);
    }
    return false;
}

int capture(char *const *argv, char *const *settings, int64_t timeout_ms, struct buffer *out)
{
    int ends[2];
    int status = 0;

    if (pipe2(ends, O_CLOEXEC) < 0)
        return UNKNOWN;
    pid_t child = fork();
    if (child == 0) {
        dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
        dup2(ends[1], STDOUT_FILENO);
        dup2(ends[1], STDERR_FILENO);
        unsetenv("LD_PRELOAD");
        for (; settings && *settings; settings++)
            putenv(*settings);
        execvp(argv[0], argv);
        _exit(STATUS_NOT_FOUND);
    }
    close(ends[1]);
    bool finished = child > 0 && drain(ends[0], now_ms() + timeout_ms, out);
    if (child > 0 && !finished) {
        kill(child, SIGTERM);
        drain(ends[0], now_ms() + GRACE_MS, out);
        kill_and_reap(child);
    }
    close(ends[0]);
    if (finished)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return finished ? shell_status(status) : (int)UNKNOWN;
}

char *capture_call(char *(*call)(const void *context, struct error *error), const void *context,
                   int64_t timeout_ms, struct error *error)
{
    struct buffer out = {0};
    int ends[2];

    errno = 0;
    if (process_limit_check(error) < 0)
        return NULL;
    if (pipe2(ends, O_CLOEXEC) < 0) {
        error_set(error, "cannot make a pipe: %s", strerror(errno));
        return NULL;
    }
    pid_t child = fork();
    if (child == 0) {
        struct error failure = {""};

        /* If it hangs, it must not keep the job's output open. */
        descriptors_close_from(0, ends[1]);
        const char *text = call(context, &failure);
        _exit(dprintf(ends[1], "%c%s", text ? '+' : '-', text ? text : failure.text) < 0);
    }
    if (child < 0)
        error_set(error, "cannot start a process: %s", strerror(errno));
    close(ends[1]);
    bool timed_out = child > 0 && !drain(ends[0], now_ms() + timeout_ms, &out);
    close(ends[0]);
    if (child > 0)
        kill_and_reap(child);
    char *text = *buffer_text(&out) == '+' ? strdup(buffer_text(&out) + 1) : NULL;
    if (child > 0 && !text)
        error_set(error, "%s", out.length ? out.data + 1 : "the file system does not answer");
    buffer_release(&out);
    errno = timed_out ? ETIMEDOUT : 0;
    return text;
}
