#include "collector/scheduler_query.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/timer.h"
#include "collector/side_process.h"
#include "launchers/launcher.h"

enum {
    ANSWER_MS = 20000,
    LAST_WAIT_MS = 1000
};

static void record_answer(struct scheduler_query *query, const char *enforces, bool ended)
{
    record_output_add(
        query->output,
        &(struct entry){ENTRY_SCHEDULER,
                        .scheduler = {record_output_text(query->output, query->scheduler->name),
                                      record_output_text(query->output, enforces), ended}});
    record_output_flush(query->output);
}

static void stop(struct scheduler_query *query, bool has_closed)
{
    int fd = event_get_fd(query->readable);

    event_free(query->readable);
    query->readable = NULL;
    close(fd);
    side_process_stop(query->pid, has_closed);
    buffer_release(&query->answer);
}

static void on_readable(evutil_socket_t fd, short what, void *context)
{
    struct scheduler_query *query = context;
    char chunk[16384];
    ssize_t length = read(fd, chunk, sizeof chunk);

    (void)what;
    if (length > 0)
        buffer_add(&query->answer, chunk, (size_t)length);
    if (length == 0) {
        const char *enforces = query->scheduler->enforcement(buffer_text(&query->answer));

        if (enforces)
            record_answer(query, enforces, false);
        stop(query, true);
    } else if (now_ms() >= query->deadline_ms || query->answer.length > MIB) {
        stop(query, false);
    } else {
        timer_start(query->readable, query->deadline_ms - now_ms());
    }
}

void scheduler_query_start(struct scheduler_query *query)
{
    int ends[2];

    if (query->scheduler || !(query->scheduler = launcher_scheduler()))
        return;
    record_answer(query, NULL, false);
    if (pipe2(ends, O_CLOEXEC) < 0)
        return;
    query->pid = side_process_start(query->scheduler->settings_command, ends[1]);
    close(ends[1]);
    if (!query->pid) {
        close(ends[0]);
        return;
    }
    fcntl(ends[0], F_SETFL, O_NONBLOCK);
    query->deadline_ms = now_ms() + ANSWER_MS;
    query->readable = must(event_new(query->base, ends[0], EV_READ, on_readable, query));
    timer_start(query->readable, ANSWER_MS);
}

void scheduler_query_finish(struct scheduler_query *query, const struct end *end)
{
    query->deadline_ms = min64(query->deadline_ms, now_ms() + LAST_WAIT_MS);
    while (query->readable) {
        int fd = event_get_fd(query->readable);

        poll(&(struct pollfd){fd, POLLIN, 0}, 1, ms_until(query->deadline_ms));
        on_readable(fd, EV_READ, query);
    }
    (void)end;
}

void scheduler_query_release(struct scheduler_query *query)
{
    if (query->readable)
        stop(query, false);
}
