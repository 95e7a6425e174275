#include "transport/stdio/link.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

enum {
    STREAMS = 3,
    MAX_UNSENT = 1024 * 1024,
    GRACE_MS = 500,
    EXIT_POLL_MS = 2
};

struct link {
    struct link_setup setup;
    pid_t pid;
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
    int fd = event_get_fd(link->streams[stream]);

    event_free(link->streams[stream]);
    link->streams[stream] = NULL;
    close(fd);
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

static void ignore_message(void *context, uint64_t sender, const void *bytes, size_t length)
{
    (void)context, (void)sender, (void)bytes, (void)length;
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

static _Noreturn void become_command(const struct link_setup *setup, int (*pipes)[2], pid_t parent)
{
    sigset_t none;

    setsid();
    if (setup->dies_with_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
        _exit(STATUS_CANNOT_EXECUTE);
    for (int stream = 0; stream < STREAMS; stream++)
        dup2(pipes[stream][stream != STDIN_FILENO], stream);
    for (int number = 1; number < SIGRTMIN; number++)
        signal(number, SIG_DFL);
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setenv("SSH_ASKPASS_REQUIRE", "never", 1);
    unsetenv("DISPLAY");
    execvp(setup->command[0], setup->command);
    dprintf(STDERR_FILENO, "cannot run %s: %s\n", setup->command[0], strerror(errno));
    _exit(STATUS_NOT_FOUND);
}

struct link *link_create(const struct link_setup *setup, struct error *error)
{
    static const struct line_handlers error_handlers = {ignore_message, .noise = note_complaint};
    int pipes[STREAMS][2];
    int opened = 0;
    pid_t parent = getpid();

    while (opened < STREAMS && pipe2(pipes[opened], O_CLOEXEC) == 0)
        opened++;
    pid_t pid = opened == STREAMS ? fork() : -1;
    if (pid == 0)
        become_command(setup, pipes, parent);
    if (pid < 0) {
        error_set(error, "cannot start %s: %s", text_basename(setup->command[0]), strerror(errno));
        while (opened-- > 0) {
            close(pipes[opened][0]);
            close(pipes[opened][1]);
        }
        return NULL;
    }
    struct link *link = xcalloc(1, sizeof *link);
    *link = (struct link){.setup = *setup,
                          .pid = pid,
                          .output = {.handlers = setup->handlers, .context = setup->context},
                          .errors = {.handlers = &error_handlers, .context = link}};
    for (int stream = 0; stream < STREAMS; stream++) {
        bool is_input = stream == STDIN_FILENO;
        int fd = pipes[stream][is_input];

        close(pipes[stream][!is_input]);
        fcntl(fd, F_SETFL, O_NONBLOCK);
        link->streams[stream] =
            must(is_input ? event_new(setup->base, fd, EV_WRITE, on_writable, link)
                          : event_new(setup->base, fd, EV_READ | EV_PERSIST, on_readable, link));
        if (!is_input)
            event_add(link->streams[stream], NULL);
    }
    return link;
}

void link_send(struct link *link, const struct buffer *lines)
{
    if (!link->streams[STDIN_FILENO] || link->unsent.length > MAX_UNSENT)
        return;
    buffer_add(&link->unsent, lines->data, lines->length);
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

static bool has_exited_by(pid_t pid, int64_t deadline_ms)
{
    while (waitpid(pid, NULL, WNOHANG) == 0) {
        if (now_ms() >= deadline_ms)
            return false;
        poll(NULL, 0, EXIT_POLL_MS);
    }
    return true;
}

void link_destroy(struct link *link, int64_t deadline_ms)
{
    if (!link)
        return;
    link_hang_up(link);
    if (!has_exited_by(link->pid, deadline_ms)) {
        kill(link->pid, SIGTERM);
        if (!has_exited_by(link->pid, now_ms() + GRACE_MS)) {
            kill(-link->pid, SIGKILL);
            has_exited_by(link->pid, now_ms() + GRACE_MS);
        }
    }
    close_stream(link, STDOUT_FILENO);
    close_stream(link, STDERR_FILENO);
    buffer_release(&link->unsent);
    line_reader_release(&link->output);
    line_reader_release(&link->errors);
    free(link->complaint);
    free(link);
}
