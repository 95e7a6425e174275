/* The sampler of one job on one node, which writes that node's part of the record. Only the job's
 * first host asks the scheduler about the job, unless a node is idle for long. */
#include "config.h"

#include <errno.h>
#include <event2/event.h>
#include <fcntl.h>
#include <pwd.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/event_loop.h"
#include "analysis/runs/spool_job.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/hostlist.h"
#include "base/shell.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/cli.h"
#include "cli/site/site.h"
#include "collector/peers.h"
#include "collector/scheduler_query.h"
#include "record/spool.h"
#include "record/wire.h"
#include "view/report/report.h"

enum {
    FIRST_IDLE_MS = 5000,
    IDLE_MS_PER_HOST = 1000,  /* so that a job's nodes do not all ask at once */
    LONGEST_IDLE_MS = 240000, /* Slurm forgets a job after five minutes */
    MOST_UNANSWERED = 8,
    FIRST_PAUSE_MS = 200,
    LAST_PAUSE_MS = 40000,
    LONGEST_EXPLAINING_S = 60,
    STUCK_S = 600 /* in one call, after which SIGALRM ends us */
};

static struct {
    const struct site_job *job;
    struct event_base *base;
    struct event_loop loop;
    struct target target;
    struct rank_search search;
    struct record_output output;
    struct scheduler_query query;
    struct peer clock;
    int64_t position; /* among the job's hosts */
    int64_t idle_since_ms, idle_patience_ms;
    bool has_ended; /* the job has */
} part;

static void write_entry(struct entry *entry)
{
    record_output_add(&part.output, entry);
    record_output_flush(&part.output);
}

static void take_message(void *context, const void *message, size_t length)
{
    SCOPED(arena) arena = {.string_home = &part.output.record.arena};
    struct entry entry;

    (void)context;
    if (wire_decode(message, length, &arena, &entry, NULL) == 0) {
        if (entry.kind == ENTRY_NODE) {
            entry.node.scheduler = launcher_scheduler()->name;
            entry.node.scheduler_job = part.job->id;
            entry.node.scheduler_host = part.job->host;
        }
        peer_align(&part.clock, &entry, record_output_now(&part.output));
        write_entry(&entry);
    }
}

static bool was_requeued(void)
{
    const struct record *record = &part.output.record;

    return record->run.restart != UNKNOWN && record->scheduler.restart > record->run.restart;
}

static bool scheduler_says_ended(void)
{
    const struct scheduler_verdict *verdict = &part.output.record.scheduler;

    return verdict->state && (verdict->exit_status != UNKNOWN || was_requeued());
}

/* A job's node may be idle between steps, so without an epilog only the scheduler can tell. */
static bool after_run(void *context)
{
    (void)context;
    alarm(STUCK_S);
    if (!part.output.files[FILE_SPOOL].stream) {
        event_base_loopbreak(part.base);
    } else if (rank_search_has_running(&part.search)) {
        part.idle_since_ms = now_ms();
    } else if ((part.has_ended = scheduler_says_ended())) {
        say("it has ended, and no epilog has called 'memprofile site stop'");
        event_base_loopbreak(part.base);
    } else if (now_ms() - part.idle_since_ms <
               part.idle_patience_ms + part.position * IDLE_MS_PER_HOST) {
        return true;
    } else if (part.query.unanswered >= MOST_UNANSWERED) {
        say("nothing of it runs here, and the scheduler does not answer; its record stops here");
        event_base_loopbreak(part.base);
    } else {
        part.idle_since_ms = now_ms();
        part.idle_patience_ms = min64(2 * part.idle_patience_ms, LONGEST_IDLE_MS);
        scheduler_query_ask(&part.query);
    }
    return true;
}

static void on_stop_signal(evutil_socket_t fd, short what, void *context)
{
    struct signalfd_siginfo signal;

    (void)what, (void)context;
    if (read(fd, &signal, sizeof signal) == sizeof signal && signal.ssi_uid == 0) {
        part.has_ended = true;
        event_base_loopbreak(part.base);
    }
}

static bool count_hosts_before(void *context, const char *host)
{
    bool is_ours = text_equal(host, part.job->host);

    (void)context;
    part.position += !is_ours;
    return !is_ours;
}

static void open_part(struct settings *settings)
{
    const struct launcher *scheduler = launcher_scheduler();
    const struct passwd *account = getpwuid(getuid());
    struct error error;

    if (settings_load(settings, "watch", &error) < 0)
        cli_die("%s", error.text);
    *settings = (struct settings){.format = LIVE_NONE,
                                  .sampling = settings->sampling,
                                  .spool = part.job->spool,
                                  .quiet = true};
    settings->sampling.limits = (struct limits){0};
    settings->sampling.mappings = settings->sampling.stacks = false;
    int64_t unix_ms = clock_us(CLOCK_REALTIME) / 1000, start_ms = now_ms();
    const struct run run = {.format_version = RECORD_FORMAT_VERSION,
                            .version = PACKAGE_VERSION,
                            .command = "",
                            .transport = "site",
                            .user = account ? account->pw_name : NULL,
                            .started_unix_s = unix_ms / 1000,
                            .first_timer_ms = UNKNOWN,
                            .sampling = settings->sampling,
                            .size = UNKNOWN,
                            .scheduler_job = part.job->id,
                            .hosts = getenv(scheduler->hosts_variable),
                            .restart = environment_number(environ, scheduler->restart_variable),
                            .started_unix_ms = unix_ms};

    hostlist_each(run.hosts, count_hosts_before, NULL);
    part.output.part = xasprintf(SPOOL_PART "%s", part.job->host);
    if (record_output_open(&part.output, settings, &run, &error) < 0)
        cli_die("%s", error.text);
    part.output.launch_ms = start_ms;
}

static void sample(const struct sampling *sampling)
{
    const struct local_node_setup setup = {
        .policy = SITE_POLICY, .sampling = *sampling, .send = take_message};
    sigset_t stop;

    sigprocmask(SIG_BLOCK, NULL, &stop);
    int signals = signalfd(-1, &stop, SFD_CLOEXEC | SFD_NONBLOCK);
    if (signals < 0 || event_loop_start(&part.loop, part.base, &setup, after_run) < 0)
        cli_die("cannot start the sampler: %s", strerror(errno));
    struct event *stopped =
        must(event_new(part.base, signals, EV_READ | EV_PERSIST, on_stop_signal, NULL));
    event_add(stopped, NULL);
    struct local_node *local = sampler_node(part.loop.sampler);
    local->unmapped.job_unix_ms = unmapped_stamp_at_age(record_output_now(&part.output));
    part.target = (struct target){TARGET_IS_JOB, part.job->id, .fs = &local->fs,
                                  .host = part.job->host, .is_from_outside = true};
    part.search = (struct rank_search){&part.target, local, part.loop.sampler, .knows_start = true};
    rank_search_begin(&part.search);
    part.loop.search = &part.search;
    if (part.position == 0)
        scheduler_query_start(&part.query, must((void *)record_node(&part.output.record, 0)));
    else
        scheduler_query_prepare(&part.query, launcher_scheduler(), part.job->id);
    part.idle_since_ms = now_ms();
    part.idle_patience_ms = FIRST_IDLE_MS;
    event_base_dispatch(part.base);
    if (local->rank_list.count > 0)
        sampler_flush(part.loop.sampler);
    event_free(stopped);
    event_loop_release(&part.loop);
}

/* A job has no final state until the epilogs of all its nodes are over. */
static void write_last_word(struct end end)
{
    const struct scheduler_verdict *verdict = &part.output.record.scheduler;

    for (int64_t ms = FIRST_PAUSE_MS; ms < LAST_PAUSE_MS; ms += ms / 2) {
        if (scheduler_says_ended() ? part.query.open_count == 0
                                   : part.query.unanswered >= MOST_UNANSWERED)
            break;
        scheduler_query_ask(&part.query);
        event_base_loopexit(part.base, &(struct timeval){ms / 1000, ms % 1000 * 1000});
        event_base_dispatch(part.base);
    }
    if (!verdict->state) {
        say("'%s' gave no answer, so the record lacks the job's reservation and end",
            launcher_scheduler()->job_command);
    } else if (was_requeued()) {
        struct entry entry = {ENTRY_SCHEDULER, .scheduler = *verdict};

        entry.scheduler.state = "REQUEUED";
        entry.scheduler.exit_status = UNKNOWN;
        entry.scheduler.reservation_count = 0;
        write_entry(&entry);
    } else if (verdict->exit_status != UNKNOWN) {
        end.outcome = verdict->exit_status ? OUTCOME_FAILED : OUTCOME_FINISHED;
        end.exit_status = verdict->exit_status;
        write_entry(&(struct entry){ENTRY_END, .end = end});
    }
}

/* The job names the file, so it is opened only as its user, and must be a plain file of theirs. */
static void explain_kill(const char *path)
{
    SCOPED(record) record = {0};
    SCOPED(buffer) cause = {0};
    SCOPED(buffer) command = {0};
    struct error error;
    struct stat status;
    char clean[1024];

    alarm(LONGEST_EXPLAINING_S);
    if (spool_job_load(&record, &(struct job_choice){.spool = part.job->spool, .id = part.job->id},
                       &error) < 0) {
        say("%s", error.text);
    } else if (report_memory_kill(&cause, &record)) {
        const char *id = record.run.array_element ? record.run.array_element : part.job->id;
        int fd = open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

        shell_join(&command, (char *[]){"memprofile", "report", "--job", (char *)id, "--spool",
                                        (char *)part.job->spool, NULL});
        if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_uid == getuid())
            dprintf(fd,
                    "memprofile: Job %s ran out of memory.\nmemprofile: %s\n"
                    "memprofile: For its peak and timeline: %s\n",
                    id, text_clean(buffer_text(&cause), clean, sizeof clean),
                    buffer_text(&command));
        close(fd);
    }
}

void site_watch(const struct site_job *job)
{
    struct settings settings;

    alarm(STUCK_S);
    prctl(PR_SET_NAME, "memprofile-site");
    descriptors_raise_limit();
    setenv("HWLOC_PLUGINS_PATH", "", 1);
    part.job = job;
    open_part(&settings);
    part.base = must(event_base_new());
    part.query = (struct scheduler_query){.base = part.base, .output = &part.output};
    sample(&settings.sampling);

    struct end end = {OUTCOME_UNKNOWN, UNKNOWN, record_output_now(&part.output), UNKNOWN};
    if (part.has_ended)
        write_entry(&(struct entry){ENTRY_END, .end = end});
    if (part.has_ended && part.position == 0 && part.output.files[FILE_SPOOL].stream) {
        close(job->lock);
        write_last_word(end);
    }
    scheduler_query_release(&part.query);
    const struct record *record = &part.output.record;
    char *error_file = job->explains_kills && record->scheduler.error_file &&
                               record->end.exit_status != UNKNOWN &&
                               !text_equal(record->scheduler.state, "COMPLETED")
                           ? xstrdup(record->scheduler.error_file)
                           : NULL;

    record_output_close(&part.output);
    if (error_file)
        explain_kill(error_file);
    free(error_file);
}
