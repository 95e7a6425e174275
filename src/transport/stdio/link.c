#include "transport/stdio/link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/words.h"
#include "transport/stdio/lines.h"

enum {
    MAX_ERRORS = 256 * 1024, /* bytes */
    GRACE_MS = 500
};

struct start {
    char *const *command;
    pid_t dies_with; /* or 0 */
};

static void become_command(const void *context)
{
    const struct start *start = context;

    if (start->dies_with && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != start->dies_with))
        return;
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    setenv("SSH_ASKPASS_REQUIRE", "never", 1);
    unsetenv("DISPLAY");
    execvp(start->command[0], start->command);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", start->command[0], strerror(errno));
}

int link_open(struct link *link, char *const *command, bool dies_with_us, struct error *error)
{
    link->errors = memfd_create("errors", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    if (link->errors < 0)
        return fail(error, "cannot start %s: %s", command[0], strerror(errno));
    if (ftruncate(link->errors, MAX_ERRORS) == 0)
        fcntl(link->errors, F_ADD_SEALS, F_SEAL_GROW);
    const struct subprocess_setup setup = {
        .call = become_command,
        .context = &(struct start){command, dies_with_us ? getpid() : 0},
        .fds = {FD_PIPE, FD_PIPE, FD_GIVEN},
        .given_fd = link->errors,
        .has_own_group = true};
    if (subprocess_start(&link->process, &setup, error) < 0) {
        close(link->errors);
        return -1;
    }
    fcntl(link->process.fds[STDIN_FILENO], F_SETFL, O_NONBLOCK);
    return 0;
}

/* An order's lines are short enough for a pipe to take all of them or none. */
void link_send(const struct link *link, const void *message, size_t length)
{
    SCOPED(buffer) lines = {0};

    lines_add_message(&lines, SENDER_ATTACH, message, length);
    if (link->process.pid)
        (void)!write(link->process.fds[STDIN_FILENO], lines.data, lines.length);
}

void link_hang_up(struct link *link)
{
    if (link->process.pid && link->process.fds[STDIN_FILENO] >= 0)
        close(link->process.fds[STDIN_FILENO]);
    link->process.fds[STDIN_FILENO] = -1;
}

/* A login's banner comes before the reason why it failed, and srun's reason before its results. */
const char *link_complaint(const struct link *link)
{
    static char text[MAX_ERRORS + 1];
    const char *best = NULL;

    text[max64(pread(link->errors, text, MAX_ERRORS, 0), 0)] = '\0';
    for (char *rest = text, *line; (line = strsep(&rest, "\r\n"));)
        if (*line && !strcasestr(line, "warning") && !(best && strstr(best, "error: ")))
            best = line;
    return best ? lasting("%.300s", best) : NULL;
}

void link_close(struct link *link, int64_t deadline_ms)
{
    if (!link->process.pid)
        return;
    link_hang_up(link);
    subprocess_stop(&link->process, deadline_ms, GRACE_MS);
    close(link->errors);
}
