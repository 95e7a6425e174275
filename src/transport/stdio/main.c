/* memprofile-probe: a sampler for one host of a job that is already running. See probe.h. It takes
 * no socket, writes no file, and sends no signal. */
#include "transport/stdio/probe.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "base/units.h"
#include "record/wire.h"
#include "transport/stdio/lines.h"
#include "transport/stdio/rank_search.h"

enum {
    IDLE_PERIOD_MS = 200,
    ENDING_PERIOD_MS = 20,
    FIRST_INPUT_GRACE_MS = 3000,
    /* A scheduler that ends a job signals us with the ranks, and waits for all. */
    LONGEST_ENDING_MS = 1000
};

static struct {
    uint64_t name;
    struct sampler *sampler;
    struct rank_search search;
    struct line_reader input;
    int64_t silence_ms; /* when it leaves, unless input comes */
    int64_t ending_ms;  /* when it must leave; NEVER until SIGTERM has come */
} probe = {.ending_ms = NEVER};

/* Nobody is left to tell, and there is nothing to tidy. */
static _Noreturn void abandon(void)
{
    _exit(STATUS_OK);
}

/* Line by line, so that a full pipe never hides the end of the input. */
static void write_lines(struct buffer *lines)
{
    for (size_t done = 0; done < lines->length;) {
        struct pollfd ends[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDIN_FILENO, POLLRDHUP, 0}};
        int64_t deadline = min64(probe.ending_ms, now_ms() + PROBE_SILENCE_MS);

        if (TEMP_FAILURE_RETRY(poll(ends, COUNT_OF(ends), ms_until(deadline))) <= 0 ||
            !ends[0].revents)
            abandon();
        ssize_t written =
            write(STDOUT_FILENO, lines->data + done, strcspn(lines->data + done, "\n") + 1);
        if (written < 0 && errno != EINTR && errno != EAGAIN)
            abandon();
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
    struct arena arena = {0};
    struct entry entry;

    (void)context, (void)sender;
    if (wire_decode(bytes, length, &arena, &entry, NULL) == 0 && entry.kind == ENTRY_ORDER)
        sampler_obey(probe.sampler, &entry.order);
    arena_release(&arena);
}

static void find_ranks(void *context)
{
    (void)context;
    rank_search_continue(&probe.search, true);
}

/* False once the input has ended. */
static bool take_input(void)
{
    char bytes[LINE_MAX_READ];
    ssize_t got = read(STDIN_FILENO, bytes, sizeof bytes);

    if (got <= 0)
        return got < 0 && (errno == EINTR || errno == EAGAIN);
    line_reader_feed(&probe.input, bytes, (size_t)got);
    probe.silence_ms = now_ms() + PROBE_SILENCE_MS;
    return true;
}

/* Slurm sends the job's signals to every process of every step. */
static int watch_for_termination(void)
{
    sigset_t signals;

    signals_ignore_all();
    sigemptyset(&signals);
    sigaddset(&signals, SIGTERM);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    signal(SIGTERM, SIG_DFL);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

static void leave(bool job_has_ended)
{
    probe.ending_ms = now_ms() + LONGEST_ENDING_MS;
    sampler_flush(probe.sampler);
    if (job_has_ended)
        sampler_report_finished(probe.sampler);
    say_farewell(job_has_ended ? "" : "it was sent SIGTERM while the job still ran");
}

/* The head is leaving a job that goes on, and may still be listening. */
static void send_last_report(void)
{
    probe.ending_ms = now_ms() + LONGEST_ENDING_MS;
    sampler_flush(probe.sampler);
    sampler_report_finished(probe.sampler);
}

static void serve(int termination, bool watches)
{
    for (;;) {
        bool is_ending = probe.ending_ms != NEVER;

        /* New ranks come first, or they would pass for a part of the script. */
        if (watches)
            rank_search_continue(&probe.search, false);
        int64_t due = sampler_run(probe.sampler);
        bool has_ended = is_ending ? !rank_search_has_running(&probe.search)
                                   : rank_search_is_over(&probe.search);
        if (has_ended || now_ms() >= probe.ending_ms) {
            leave(has_ended);
            return;
        }
        struct pollfd sources[] = {{STDIN_FILENO, POLLIN, 0},
                                   {STDOUT_FILENO, 0, 0},
                                   {is_ending ? -1 : termination, POLLIN, 0},
                                   {sampler_fd(probe.sampler), POLLIN, 0}};
        due = min64(due, now_ms() + (is_ending ? ENDING_PERIOD_MS : IDLE_PERIOD_MS));
        poll(sources, COUNT_OF(sources), ms_until(due));
        if (sources[1].revents || (!sources[0].revents && now_ms() > probe.silence_ms))
            return;
        if (sources[0].revents && !take_input()) {
            if (watches)
                send_last_report();
            return;
        }
        if (sources[2].revents)
            probe.ending_ms = now_ms() + LONGEST_ENDING_MS;
    }
}

static void prepare_process(const char *host)
{
    struct rlimit files;

    if (getrandom(&probe.name, sizeof probe.name, GRND_NONBLOCK) != sizeof probe.name)
        probe.name = text_hash((uint64_t)clock_us(CLOCK_REALTIME) ^ ((uint64_t)getpid() << 32),
                               host, strlen(host));
    probe.name |= 1;
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

static int read_settings(const char *word, struct local_node_setup *setup, struct error *error)
{
    if (sampling_parse(word, &setup->sampling) < 0)
        return fail(error, "it has another version of memprofile");
    setup->sampling.limits = (struct limits){0};
    setup->sampling.stacks = false;
    return 0;
}

int main(int argc, char **argv)
{
    static const struct line_handlers handlers = {.message = on_message};
    struct local_node_setup setup = {.policy = {.message_allowance = CHEAP_MESSAGE_ALLOWANCE,
                                                .descriptor_divisor = OWN_DESCRIPTOR_DIVISOR,
                                                .reports_own_pss = true,
                                                .is_visitor = true},
                                     .send = send_message,
                                     .find_ranks = find_ranks};
    struct utsname system = {0};
    struct procfs fs = {0};
    struct target target = {0};
    struct error error = {"it ran out of memory or file descriptors"};

    if (argc != 3) {
        say("the probe is started by 'memprofile attach', and not by hand");
        return STATUS_BAD_INPUT;
    }
    int termination = watch_for_termination();
    uname(&system);
    prepare_process(system.nodename);
    bool ready = termination >= 0 && read_settings(argv[2], &setup, &error) == 0 &&
                 target_open(&target, argv[1], &fs, system.nodename, &error) == 0 &&
                 (probe.sampler = sampler_create(&setup));
    if (ready) {
        probe.input.handlers = &handlers;
        probe.search = (struct rank_search){.target = &target, .sampler = probe.sampler};
        rank_search_begin(&probe.search);
        /* A host that comes back may start us for a head that has given it up, and Slurm then
         * never ends our input. */
        probe.silence_ms = sum_known(now_ms() + FIRST_INPUT_GRACE_MS, setup.sampling.timeout_ms);
        serve(termination, setup.sampling.watch);
    } else {
        say_farewell(error.text);
    }
    line_reader_release(&probe.input);
    rank_search_release(&probe.search);
    sampler_destroy(probe.sampler);
    target_release(&target);
    procfs_release(&fs);
    /* With any other status, srun may end the probes of the other hosts. */
    return STATUS_OK;
}
