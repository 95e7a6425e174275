#include "base/capture.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"

enum {
    GRACE_MS = 3000
};

int shell_status(int wait_status)
{
    return WIFSIGNALED(wait_status) ? 128 + WTERMSIG(wait_status) : WEXITSTATUS(wait_status);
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
        kill(child, SIGKILL);
    }
    close(ends[0]);
    if (child > 0)
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    return finished ? shell_status(status) : (int)UNKNOWN;
}
