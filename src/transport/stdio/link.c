#include "transport/stdio/link.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/subprocess.h"
#include "base/timer.h"

enum {
    STREAMS = 3,
    MAX_UNSENT = 1024 * 1024,
    GRACE_MS = 500
};

struct link {
    struct link_setup setup;
    pid_t parent;
    struct subprocess process;
    struct event *streams[STREAMS]; /* by the command's descriptor; NULL once closed */
    struct buffer unsent;
    struct line_reader output;
    struct line_reader errors;
    char *complaint;
};

static void close_stream(struct link *link, int stream)
{
    if (!link->streams[stream])
        return;
    event_free(link->streams[stream]);
    link->streams[stream] = NULL;
    close(link->process.fds[stream]);
    link->process.fds[stream] = -1;
}

static void on_writable(evutil_socket_t fd, short what, void *context)
{
    struct link *link = context;
    ssize_t written = write(fd, link->unsent.data, link->unsent.length);

    (void)what;
    if (written > 0)
        buffer_drop(&link->unsent, (size_t)written);
    if (written < 0 && errno != EAGAIN && errno != EINTR)
        link_hang_up(link);
    else if (link->unsent.length > 0)
        event_add(link->streams[STDIN_FILENO], NULL);
}

static bool read_stream(struct link *link, int stream)
{
    char chunk[65536];

    if (!link->streams[stream])
        return false;
    struct line_reader *reader = stream == STDOUT_FILENO ? &link->output : &link->errors;
    ssize_t length = read(event_get_fd(link->streams[stream]), chunk, sizeof chunk);

    if (length > 0)
        line_reader_feed(reader, chunk, (size_t)length);
    else if (length == 0 || (errno != EAGAIN && errno != EINTR))
        close_stream(link, stream);
    return length > 0;
}

/* The end of its errors is not waited for: ssh's master connection may keep them open. */
static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct link *link = context;

    (void)fd, (void)what;
    read_stream(link, STDOUT_FILENO);
    read_stream(link, STDERR_FILENO);
    if (link->streams[STDOUT_FILENO])
        return;
    line_reader_feed(&link->errors, "\n", 1);
    close_stream(link, STDERR_FILENO);
    link->setup.closed(link->setup.context);
}

/* A login's banner comes before the reason why it failed, and srun's reason before its results. */
static void note_complaint(void *context, const char *line)
{
    struct link *link = context;

    if (strcasestr(line, "warning") || (link->complaint && strstr(link->complaint, "error: ")))
        return;
    free(link->complaint);
    link->complaint = xasprintf("%.*s", (int)min64((int64_t)strcspn(line, "\r"), 300), line);
}

static void become_command(const void *context)
{
    const struct link *link = context;
    char *const *command = link->setup.command;

    if (link->setup.dies_with_us &&
        (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != link->parent))
        return;
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    setenv("SSH_ASKPASS_REQUIRE", "never", 1);
    unsetenv("DISPLAY");
    execvp(command[0], command);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", command[0], strerror(errno));
}

struct link *link_create(const struct link_setup *setup, struct error *error)
{
    static const struct line_handlers error_handlers = {.noise = note_complaint};
    struct link *link = xcalloc(1, sizeof *link);
    const struct subprocess_setup start = {.call = become_command,
                                           .context = link,
                                           .fds = {FD_PIPE, FD_PIPE, FD_PIPE},
                                           .has_own_group = true};

    *link = (struct link){.setup = *setup,
                          .parent = getpid(),
                          .output = {.handlers = setup->handlers, .context = setup->context},
                          .errors = {.handlers = &error_handlers, .context = link}};
    if (subprocess_start(&link->process, &start, error) < 0) {
        free(link);
        return NULL;
    }
    for (int stream = 0; stream < STREAMS; stream++) {
        bool is_input = stream == STDIN_FILENO;
        int fd = link->process.fds[stream];

        fcntl(fd, F_SETFL, O_NONBLOCK);
        link->streams[stream] =
            must(is_input ? event_new(setup->base, fd, EV_WRITE, on_writable, link)
                          : event_new(setup->base, fd, EV_READ | EV_PERSIST, on_readable, link));
        if (!is_input)
            event_add(link->streams[stream], NULL);
    }
    return link;
}

void link_send(struct link *link, const void *message, size_t length)
{
    if (!link->streams[STDIN_FILENO] || link->unsent.length > MAX_UNSENT)
        return;
    lines_add_message(&link->unsent, SENDER_ATTACH, message, length);
    event_add(link->streams[STDIN_FILENO], NULL);
}

void link_hang_up(struct link *link)
{
    close_stream(link, STDIN_FILENO);
}

const char *link_complaint(const struct link *link)
{
    return link->complaint;
}

void link_destroy(struct link *link, int64_t deadline_ms)
{
    if (!link)
        return;
    link_hang_up(link);
    timer_free(link->streams[STDOUT_FILENO]);
    timer_free(link->streams[STDERR_FILENO]);
    subprocess_stop(&link->process, deadline_ms, GRACE_MS);
    buffer_release(&link->unsent);
    line_reader_release(&link->output);
    line_reader_release(&link->errors);
    free(link->complaint);
    free(link);
}
