#include "collector/query.h"

#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"

void query_cancel(struct query *query)
{
    if (query->readable) {
        event_free(query->readable);
        subprocess_stop(&query->process, 0, 0);
    }
    query->readable = NULL;
    buffer_release(&query->output);
}

bool query_wait(struct query *query, int64_t deadline_ms)
{
    ssize_t got =
        subprocess_read(&query->process, min64(deadline_ms, query->deadline_ms), &query->output);

    if (got > 0 && query->more_output && !query->more_output(query->context))
        got = 0;
    /* Output that is waiting is read even past the deadline, as we may be the ones who are late. */
    if (got > 0 ? query->output.length < SUBPROCESS_MAX_OUTPUT
                : got < 0 && now_ms() < query->deadline_ms) {
        timer_start(query->readable, query->deadline_ms - now_ms());
        return now_ms() < deadline_ms;
    }
    SCOPED(buffer) output = query->output;

    query->output = (struct buffer){0};
    query_cancel(query);
    query->ended(query->context, &output, got != 0);
    return true;
}

static void on_readable(evutil_socket_t fd, short what, void *query)
{
    (void)fd, (void)what;
    query_wait(query, 0);
}

static bool is_not_ours(const char *setting)
{
    return !text_starts_with(setting, "LD_PRELOAD=") && !text_starts_with(setting, "MEMPROFILE");
}

int query_start(struct query *query, struct event_base *base, char *const *command,
                enum subprocess_fd output)
{
    const struct subprocess_setup setup = {command, .passes = is_not_ours, .fds = {FD_NONE, output},
                                           .has_own_group = true};

    if (subprocess_start(&query->process, &setup, NULL) < 0)
        return -1;
    query->readable =
        must(event_new(base, query->process.fds[STDOUT_FILENO], EV_READ, on_readable, query));
    timer_start(query->readable, query->deadline_ms - now_ms());
    return 0;
}
