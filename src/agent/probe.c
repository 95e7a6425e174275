/* The probe: the agent that `memprofile attach` starts on each host of a running job. It takes no
 * socket, writes no file, and sends no signal. TARGET is as in launchers/routes.h, and SAMPLING is
 * from sampling_format; its limits and stacks are ignored.
 *
 * It uses its standard input and output as transport/stdio/lines.h says, under a random name. It
 * sends its ENTRY_NODE and its steps at once, even if it has no ranks, and then obeys each order
 * but those that would stop or freeze the job.
 *
 * It ends when its output breaks, or its input ends; a watch then sends its last update first. It
 * also ends if no input comes within SAMPLING's timeout, or then for PROBE_SILENCE_MS, so none is
 * left behind a broken network. When the job ends it sends its last update, ENTRY_FINISHED and a
 * farewell. On any other failure it sends a farewell with the cause. */
#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/random.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "agent/modes.h"
#include "base/clock.h"
#include "base/text.h"
#include "base/timer.h"
#include "record/wire.h"
#include "transport/stdio/lines.h"

enum {
    FIRST_INPUT_GRACE_MS = 3000,
    /* A scheduler that ends a job signals us with the ranks, and waits for all. */
    LONGEST_ENDING_MS = 1000
};

static struct {
    uint64_t name;
    struct event_base *base;
    struct event_loop loop;
    struct target target;
    struct rank_search search;
    struct event *readable;
    struct line_reader input;
    int64_t ending_ms; /* when it must leave; NEVER until SIGTERM has come */
} probe = {.ending_ms = NEVER};

/* Line by line, so that a full pipe never hides the end of the input. If writing fails, nobody
 * is left to tell and there is nothing to tidy. */
static void write_lines(struct buffer *lines)
{
    for (size_t done = 0; done < lines->length;) {
        struct pollfd ends[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDIN_FILENO, POLLRDHUP, 0}};
        int64_t deadline = min64(probe.ending_ms, now_ms() + PROBE_SILENCE_MS);

        if (TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), ms_until(deadline))) <= 0 ||
            !ends[0].revents)
            _exit(STATUS_OK);
        ssize_t written =
            write(STDOUT_FILENO, lines->data + done, strcspn(lines->data + done, "\n") + 1);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            _exit(STATUS_OK);
        done += (size_t)max64(written, 0);
    }
    buffer_release(lines);
}

static void send_message(void *context, const void *message, size_t length)
{
    struct buffer lines = {0};

    (void)context;
    lines_add_message(&lines, probe.name, message, length);
    write_lines(&lines);
}

static void say_farewell(const char *cause)
{
    struct buffer lines = {0};

    lines_add_farewell(&lines, probe.name, cause);
    write_lines(&lines);
}

static void on_message(void *context, uint64_t sender, const void *bytes, size_t length)
{
    SCOPED(arena) arena = {0};
    struct entry entry;

    (void)context, (void)sender;
    if (wire_decode(bytes, length, &arena, &entry, NULL) == 0 && entry.kind == ENTRY_ORDER)
        event_loop_obey(&probe.loop, &entry.order);
}

static void find_ranks(void *context)
{
    (void)context;
    rank_search_continue(&probe.search, true);
}

static void leave(bool has_finished)
{
    probe.ending_ms = now_ms() + LONGEST_ENDING_MS;
    sampler_flush(probe.loop.sampler);
    if (has_finished)
        sampler_report_finished(probe.loop.sampler);
    event_base_loopbreak(probe.base);
}

static bool after_run(void *context)
{
    bool has_ended = probe.ending_ms != NEVER ? !rank_search_has_running(&probe.search)
                                              : rank_search_is_over(&probe.search);

    (void)context;
    if (has_ended || now_ms() >= probe.ending_ms) {
        leave(has_ended);
        say_farewell(has_ended ? "" : "it was sent SIGTERM while the job still ran");
    } else if (poll(&(struct pollfd){STDOUT_FILENO, 0, 0}, 1, 0) > 0) {
        event_base_loopbreak(probe.base);
    }
    return true;
}

static void on_input(evutil_socket_t fd, short what, void *context)
{
    char bytes[LINE_MAX_READ];
    ssize_t got = what & EV_READ ? read(fd, bytes, sizeof bytes) : 0;

    (void)context;
    if (got > 0 || (got < 0 && (errno == EINTR || errno == EAGAIN))) {
        line_reader_feed(&probe.input, bytes, (size_t)max64(got, 0));
        timer_start(probe.readable, PROBE_SILENCE_MS);
    } else if (what & EV_READ && probe.search.local->setup.sampling.watch) {
        /* attach is leaving a job that goes on, and may still be listening. */
        leave(true);
    } else {
        event_base_loopbreak(probe.base);
    }
}

static void on_sigterm(evutil_socket_t number, short what, void *context)
{
    (void)number, (void)what, (void)context;
    probe.ending_ms = min64(probe.ending_ms, now_ms() + LONGEST_ENDING_MS);
    probe.loop.stopping = true;
}

static void serve(const struct sampling *sampling)
{
    static const struct line_handlers handlers = {.message = on_message};

    event_add(must(evsignal_new(probe.base, SIGTERM, on_sigterm, NULL)), NULL);
    probe.input.handlers = &handlers;
    probe.search = (struct rank_search){&probe.target, sampler_node(probe.loop.sampler),
                                        .sampler = probe.loop.sampler};
    rank_search_begin(&probe.search);
    probe.loop.search = sampling->watch ? &probe.search : NULL;
    probe.readable = must(event_new(probe.base, STDIN_FILENO, EV_READ, on_input, NULL));
    /* A stalled host may start us after attach has given it up. Slurm then never ends our input. */
    timer_start(probe.readable, sum_known(FIRST_INPUT_GRACE_MS, sampling->timeout_ms));
    event_base_dispatch(probe.base);
}

int serve_probe(struct event_base *base, struct local_node_setup *setup, const char *target_word,
                const char *sampling)
{
    static struct utsname system;
    struct error error = {"it ran out of memory or file descriptors"};
    bool is_understood = sampling_parse(sampling, &setup->sampling) == 0;

    uname(&system);
    if (getrandom(&probe.name, sizeof probe.name, GRND_NONBLOCK) != sizeof probe.name)
        probe.name = text_hash((uint64_t)clock_us(CLOCK_REALTIME) ^ ((uint64_t)getpid() << 32),
                               system.nodename, strlen(system.nodename));
    probe.name |= 1;
    probe.base = base;
    setup->sampling.limits = (struct limits){0};
    setup->sampling.stacks = false;
    setup->policy.is_visitor = true;
    setup->send = send_message;
    setup->find_ranks = find_ranks;
    if (is_understood && event_loop_start(&probe.loop, base, setup, after_run) == 0 &&
        target_open(&probe.target, target_word, &sampler_node(probe.loop.sampler)->fs,
                    system.nodename, &error) == 0)
        serve(&setup->sampling);
    else
        say_farewell(is_understood ? error.text : "it has another version of memprofile");
    /* With any other status, srun may end the probes of the other hosts. */
    return STATUS_OK;
}
