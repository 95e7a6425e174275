#include "config.h"

#include "collector/collector.h"

#include <pwd.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/job.h"
#include "base/alloc.h"
#include "base/clock.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/timer.h"
#include "collector/job_detail.h"
#include "collector/job_limit.h"
#include "collector/rounds.h"
#include "collector/scheduler_query.h"
#include "launchers/launcher.h"
#include "record/wire.h"
#include "view/report/report.h"

/* What the nodes' stacks may take together, so that a large job sends only its larger sites. */
#define JOB_STACKS_ROOM (64 * MIB)
#define LEAST_STACKS_ROOM (128 * KIB)
#define MOST_STACKS_ROOM (2 * MIB)

/* The snapshots' timers, which count from the job's launch and leave out time in a queue. */
struct schedule {
    struct event *timer;
    bool started;
    int64_t held_ms;       /* how long the timers have been held */
    int64_t held_since_ms; /* 0 while they run */
    size_t fired;
};

struct collector {
    const struct settings *settings;
    struct transport transport;
    struct record_output output;
    struct peers peers;
    struct missing missing;
    struct rounds rounds;
    struct job_limit job_limit;
    struct job_stacks job_stacks;
    struct job_detail detail;
    struct schedule schedule;
    struct scheduler_query scheduler;
    struct arena arrays; /* of the latest message; its strings go to the record */
    bool finishing;
    size_t timers_shown;
    size_t next_to_show;  /* the first round that has not been printed or passed over */
    enum outcome verdict; /* why we ordered the job to end; OUTCOME_UNKNOWN if we did not */
    int verdict_status;
};

static void broadcast(void *context, const struct order *order)
{
    struct collector *collector = context;
    struct order sent = *order;

    if (order_reads(order))
        sent.bytes = clamp64(JOB_STACKS_ROOM / max64((int64_t)collector->peers.awaited, 1),
                             LEAST_STACKS_ROOM, MOST_STACKS_ROOM);
    if (!collector->finishing)
        collector->transport.broadcast(collector->transport.context, &sent);
}

/* False if it is too late for a verdict. */
static bool decide(struct collector *collector, enum outcome verdict, int status)
{
    if (collector->verdict != OUTCOME_UNKNOWN || collector->finishing)
        return false;
    collector->verdict = verdict;
    collector->verdict_status = status;
    event_del(collector->schedule.timer);
    record_output_flush(&collector->output);
    return true;
}

static void stop_job(void *context)
{
    struct collector *collector = context;

    broadcast(collector,
              &(struct order){.kind = ORDER_STOP,
                              .status = collector->verdict_status,
                              .kill_after_ms = collector->settings->sampling.kill_after_ms});
}

static void on_limit(void *context)
{
    struct collector *collector = context;

    if (!decide(collector, OUTCOME_LIMIT, STATUS_LIMIT))
        return;
    if (collector->settings->sampling.mappings)
        job_detail_read_limit(&collector->detail);
    else
        stop_job(collector);
}

static int status_of_snapshots(const struct record *record)
{
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark && !snapshot_is_complete(&record->snapshots[i]))
            return STATUS_INCOMPLETE;
    return STATUS_OK;
}

/* Print a snapshot, or with NULL the closing report, in the format that the user chose. */
static void display(const struct collector *collector, const struct snapshot *snapshot)
{
    static char space[64 * KIB];
    const struct record *record = &collector->output.record;
    enum live_format format = collector->settings->format;
    struct report_options options = {.is_live = true, .snapshot = snapshot};

    /* An attached job's table waits for the scheduler's answer, which bears on the request. */
    if (format == LIVE_NONE ||
        (snapshot && (format == LIVE_JSON || (format == LIVE_TABLE && record->run.attached))))
        return;
    /* Through a buffer, so that the job's own output does not land in the middle of our lines. */
    FILE *buffered = record->run.attached ? NULL : fdopen(dup(STDERR_FILENO), "w");
    FILE *out = buffered ? buffered : record->run.attached ? stdout : stderr;
    SCOPED(job) job;

    if (buffered)
        setvbuf(buffered, space, _IOFBF, sizeof space);
    job_build(&job, record);
    if (format == LIVE_TABLE)
        report_write(out, &job, DOCUMENT_TERMINAL, &options);
    else if (format == LIVE_LEGACY)
        report_legacy(out, &job, &options);
    else
        report_json(out, &job, &options);
    (buffered ? fclose : fflush)(out);
}

/* Rounds can close in any order, and are printed in the order of their timers. */
static void show_timers(void *context)
{
    struct collector *collector = context;
    const struct record *record = &collector->output.record;
    const struct settings *settings = collector->settings;
    const struct transport *transport = &collector->transport;

    for (; collector->next_to_show < record->snapshot_count; collector->next_to_show++) {
        const struct snapshot *snapshot = &record->snapshots[collector->next_to_show];

        if (snapshot->round.mark)
            continue;
        if (rounds_is_open(&collector->rounds, snapshot->round.index) ||
            job_stacks_await(&collector->job_stacks, snapshot->round.index))
            return;
        display(collector, snapshot);
        if (++collector->timers_shown == settings->time_count && settings->abort &&
            !(transport->job_is_over && transport->job_is_over(transport->context)) &&
            decide(collector, OUTCOME_ABORTED, status_of_snapshots(record)))
            stop_job(collector);
    }
}

static int64_t time_to_next_timer(const struct collector *collector)
{
    const struct schedule *schedule = &collector->schedule;

    if (schedule->fired == collector->settings->time_count)
        return NEVER;
    return collector->settings->times_ms[schedule->fired] + schedule->held_ms -
           record_output_now(&collector->output);
}

static void arm_timer(const struct collector *collector)
{
    const struct schedule *schedule = &collector->schedule;

    event_del(schedule->timer);
    if (schedule->started && !schedule->held_since_ms && collector->verdict == OUTCOME_UNKNOWN &&
        time_to_next_timer(collector) != NEVER)
        timer_start(schedule->timer, time_to_next_timer(collector));
}

static void on_timer(evutil_socket_t fd, short what, void *context)
{
    struct collector *collector = context;

    (void)fd, (void)what;
    /* libevent's clock is coarser than ours, and a snapshot must not be early. */
    if (time_to_next_timer(collector) <= 0) {
        collector->schedule.fired++;
        broadcast(collector,
                  &(struct order){.kind = ORDER_READ,
                                  .round = rounds_open(&collector->rounds, NULL, UNKNOWN)});
    }
    arm_timer(collector);
}

static int open_output(struct collector *collector, const struct collector_setup *setup,
                       struct error *error)
{
    const struct settings *settings = setup->settings;
    const struct passwd *account = getpwuid(getuid());
    SCOPED(buffer) command = {0};
    char element[64];

    shell_join(&command, setup->command);
    struct run run = {
        .format_version = RECORD_FORMAT_VERSION,
        .version = PACKAGE_VERSION,
        .command = buffer_text(&command),
        .launcher = setup->launcher,
        .transport = setup->transport.name,
        .user = account ? account->pw_name : getenv("USER"),
        .started_unix_s = time(NULL),
        .first_timer_ms =
            settings->time_count && !setup->attached ? settings->times_ms[0] : UNKNOWN,
        .size = settings->size,
        .sampling = settings->sampling,
        .attached = setup->attached,
    };
    if (!setup->attached) {
        run.scheduler_job = launcher_scheduler_job(environ);
        run.array_element = launcher_array_element(environ, element, sizeof element);
    }
    return record_output_open(&collector->output, settings, &run, error);
}

static void start_detail(struct collector *collector, struct event_base *base)
{
    collector->job_stacks = (struct job_stacks){
        .output = &collector->output, .recorded = show_timers, .context = collector};
    if (collector->settings->sampling.stacks) {
        job_stacks_start(&collector->job_stacks, base);
        collector->rounds.job_stacks = &collector->job_stacks;
    }
    collector->detail = (struct job_detail){.settings = collector->settings,
                                            .peers = &collector->peers,
                                            .job_stacks = &collector->job_stacks,
                                            .messages_cost = collector->transport.messages_cost,
                                            .limit_was_read = stop_job,
                                            .context = collector};
    job_detail_start(&collector->detail);
}

struct collector *collector_create(const struct collector_setup *setup, struct error *error)
{
    struct collector *collector = xcalloc(1, sizeof *collector);

    collector->settings = setup->settings;
    collector->transport = setup->transport;
    collector->arrays.string_home = &collector->output.record.arena;
    collector->missing = (struct missing){.output = &collector->output,
                                          .peers = &collector->peers,
                                          .causes = setup->transport.causes,
                                          .find_unseen = setup->transport.find_unseen,
                                          .context = setup->transport.context};
    collector->peers = (struct peers){.base = setup->base, broadcast, collector};
    collector->rounds = (struct rounds){.peers = &collector->peers,
                                        .missing = &collector->missing,
                                        .timer_closed = show_timers,
                                        .context = collector};
    collector->job_limit = (struct job_limit){.output = &collector->output,
                                              .peers = &collector->peers,
                                              .limit = setup->settings->sampling.limits.job,
                                              .exceeded = on_limit,
                                              .context = collector};
    start_detail(collector, setup->base);
    collector->schedule.timer = timer_new(setup->base, on_timer, collector);
    collector->scheduler =
        (struct scheduler_query){.base = setup->base, .output = &collector->output};
    if (open_output(collector, setup, error) < 0) {
        collector_destroy(collector);
        return NULL;
    }
    return collector;
}

void collector_destroy(struct collector *collector)
{
    if (!collector)
        return;
    scheduler_query_release(&collector->scheduler);
    timer_free(collector->schedule.timer);
    timer_free(collector->job_limit.timer);
    job_detail_release(&collector->detail);
    job_stacks_release(&collector->job_stacks);
    rounds_release(&collector->rounds);
    free(collector->missing.finished);
    peers_release(&collector->peers);
    arena_release(&collector->arrays);
    record_output_close(&collector->output);
    free(collector);
}

void collector_start(struct collector *collector)
{
    if (collector->schedule.started)
        return;
    collector->schedule.started = true;
    collector->schedule.held_since_ms = 0;
    collector->output.launch_ms = now_ms();
    arm_timer(collector);
}

void collector_hold_timers(struct collector *collector, bool hold)
{
    struct schedule *schedule = &collector->schedule;

    if (schedule->held_since_ms)
        schedule->held_ms += now_ms() - schedule->held_since_ms;
    schedule->held_since_ms = hold ? now_ms() : 0;
    arm_timer(collector);
}

void collector_backdate(struct collector *collector, int64_t elapsed_ms)
{
    int64_t released_ms = min64(elapsed_ms, collector->schedule.held_ms);

    collector->schedule.held_ms -= released_ms;
    collector->output.launch_ms -= elapsed_ms - released_ms;
    arm_timer(collector);
}

void collector_expect_ranks(struct collector *collector)
{
    collector->missing.expects_ranks = true;
}

size_t collector_launched_steps(const struct collector *collector)
{
    return record_launched_steps(&collector->output.record);
}

void collector_node_left(struct collector *collector, int32_t node, const char *cause)
{
    struct peer *peer = peers_at(&collector->peers, node);

    if (!peer || peer->state != PEER_LIVE)
        return;
    peer->cause = cause;
    job_detail_node_left(&collector->detail, peer);
    peers_set_state(&collector->peers, peer,
                    peer->has_finished || collector->verdict != OUTCOME_UNKNOWN ? PEER_DONE
                                                                                : PEER_LOST);
}

bool collector_has_all_ranks(const struct collector *collector)
{
    const struct record *record = &collector->output.record;
    int64_t expected = 0;

    for (size_t i = 0; i < record->step_count; i++)
        expected += record->steps[i].size > 0 ? record->steps[i].size : INT32_MAX;
    return expected == record->timelines.ranks;
}

bool collector_awaits_agents(const struct collector *collector)
{
    for (size_t id = 1; id < collector->peers.count; id++) {
        const struct peer *peer = &collector->peers.all[id];

        if (collector->verdict == OUTCOME_UNKNOWN ? peer_is_missed(peer) : peer->state == PEER_LIVE)
            return true;
    }
    return false;
}

/* The field that says which node an entry is from; NULL if it has none. */
static int32_t *sender_field(struct entry *entry)
{
    switch (entry->kind) {
    case ENTRY_NODE:
        return &entry->node.id;
    case ENTRY_READING:
        return &entry->reading.node;
    case ENTRY_UPDATE:
        return &entry->update.node;
    case ENTRY_INCIDENT:
        return &entry->incident.node;
    case ENTRY_TALLY:
        return &entry->tally.node;
    case ENTRY_STACKS:
        return &entry->stacks.node;
    case ENTRY_NEW_HIGH:
        return &entry->new_high.node;
    case ENTRY_HELLO:
        return &entry->hello.node;
    case ENTRY_FINISHED:
        return &entry->finished.node;
    default:
        return NULL;
    }
}

/* Once we have ordered the job to end, kills are our own doing and further breaches are no news. */
static void take_incident(struct collector *collector, const struct entry *entry)
{
    enum incident_kind kind = entry->incident.kind;
    bool is_limit = kind == INCIDENT_RANK_LIMIT || kind == INCIDENT_NODE_LIMIT;

    if (collector->verdict != OUTCOME_UNKNOWN && (is_limit || kind == INCIDENT_KILLED))
        return;
    /* Every node may have the same thing to say. */
    if (kind == INCIDENT_NOTE && entry->incident.text)
        record_output_note(&collector->output, "%s", entry->incident.text);
    else
        record_output_add(&collector->output, entry);
    if (kind == INCIDENT_OOM)
        job_detail_take_kill(&collector->detail, &entry->incident);
    if (is_limit)
        on_limit(collector);
}

static bool is_near_peak(const struct entry *entry)
{
    return (entry->kind == ENTRY_READING && text_equal(entry->reading.mark, MARK_NEAR_PEAK)) ||
           (entry->kind == ENTRY_STACKS && text_equal(entry->stacks.mark, MARK_NEAR_PEAK));
}

static void join(struct collector *collector, struct peer *peer)
{
    peers_set_state(&collector->peers, peer, PEER_LIVE);
    peer->has_joined = true;
    peer->joined_ms = record_output_now(&collector->output);
}

static void take_from_node(struct collector *collector, struct peer *peer, struct entry *entry,
                           const void *message, size_t length)
{
    peer_align(peer, entry, record_output_now(&collector->output));
    if (entry->kind == ENTRY_NODE) {
        if (record_output_add(&collector->output, entry)) {
            peer->host = entry->node.host;
            join(collector, peer);
        }
    } else if (entry->kind == ENTRY_HELLO) {
        if (peer->has_joined) {
            join(collector, peer);
            job_limit_rejoin(&collector->job_limit);
        }
    } else if (peer->state != PEER_LIVE) {
        return;
    } else if (entry->kind == ENTRY_STACKS && entry->stacks.of_daemons) {
        daemon_stacks_take(peer, &entry->stacks, message, length);
    } else if (is_near_peak(entry)) {
        job_detail_take_answer(&collector->detail, peer, entry, length);
    } else if (entry->kind == ENTRY_NEW_HIGH) {
        job_detail_take_high(&collector->detail, peer, &entry->new_high);
    } else if (entry->kind == ENTRY_STACKS && entry->stacks.moment == MOMENT_REFUSED) {
        job_stacks_take_refusal(&collector->job_stacks, &entry->stacks);
    } else if (entry->kind == ENTRY_STACKS) {
        buffer_clear(&peer->stacks);
        buffer_add(&peer->stacks, message, length);
    } else if (entry->kind == ENTRY_FINISHED) {
        peer->has_finished = true;
        entry_keep(entry, &collector->output.record.arena);
        *XAPPEND(collector->missing.finished, collector->missing.finished_count) = entry->finished;
    } else if (entry->kind == ENTRY_READING) {
        rounds_answer(&collector->rounds, entry);
    } else if (entry->kind == ENTRY_TALLY) {
        job_limit_take(&collector->job_limit, peer, &entry->tally);
    } else if (entry->kind == ENTRY_INCIDENT) {
        take_incident(collector, entry);
    } else {
        record_output_add(&collector->output, entry);
        job_detail_take_update(&collector->detail, peer, &entry->update);
    }
}

void collector_miss_node(struct collector *collector, int32_t node, const char *host,
                         const char *cause)
{
    struct peer *peer = peers_at(&collector->peers, node);

    if (peer && peer->state == PEER_ABSENT) {
        peer->host = host ? host : "(unknown host)";
        peer->cause = cause;
        peers_set_state(&collector->peers, peer, cause ? PEER_LOST : PEER_EXPECTED);
    }
}

/* Stacks and readings in detail are large and many, and only what is made of them stays in the
 * record. */
static int decode(struct collector *collector, const void *message, size_t length,
                  struct arena *scratch, struct entry *entry, struct error *error)
{
    if (collector->settings->sampling.mappings) {
        if (wire_decode(message, length, scratch, entry, error) < 0)
            return -1;
        if (entry->kind == ENTRY_STACKS || is_near_peak(entry))
            return 0;
    }
    arena_clear(&collector->arrays);
    return wire_decode(message, length, &collector->arrays, entry, error);
}

int collector_receive(struct collector *collector, int32_t from, const void *message, size_t length,
                      struct error *error)
{
    SCOPED(arena) scratch = {0};
    struct entry entry;

    if (decode(collector, message, length, &scratch, &entry, error) < 0)
        return -1;
    int32_t *sender = sender_field(&entry);
    if (sender && from != UNKNOWN)
        *sender = from;
    struct peer *peer = sender ? peers_at(&collector->peers, *sender) : NULL;
    if (peer)
        take_from_node(collector, peer, &entry, message, length);
    else if (entry.kind == ENTRY_STEP)
        record_output_add(&collector->output, &entry);
    else if (entry.kind == ENTRY_EXPECT && from == UNKNOWN)
        collector_miss_node(collector, entry.expect.node, entry.expect.host, entry.expect.cause);
    else
        return fail(error, "a message is of a kind that nodes do not send");
    if (entry.kind == ENTRY_NODE)
        scheduler_query_start(&collector->scheduler, &entry.node);
    record_output_flush(&collector->output);
    return 0;
}

void collector_note_signal(struct collector *collector, int number)
{
    struct entry entry = {ENTRY_INTERRUPTION,
                          .interruption = {number, record_output_now(&collector->output)}};

    if (collector->verdict != OUTCOME_UNKNOWN ||
        (number != SIGHUP && number != SIGINT && number != SIGQUIT && number != SIGTERM))
        return;
    record_output_add(&collector->output, &entry);
    record_output_flush(&collector->output);
    scheduler_query_ask(&collector->scheduler);
}

/* A job can end by itself just as we order it to. What it said then is worth more than our
 * verdict: any failure that our own signals do not explain, or a success that left no rank to read.
 */
static bool ended_by_itself(const struct collector *collector, int32_t job_status)
{
    if (collector->verdict != OUTCOME_ABORTED)
        return collector->verdict == OUTCOME_UNKNOWN;
    if (job_status > 0 && job_status != 128 + SIGTERM && job_status != 128 + SIGKILL)
        return true;
    const struct record *record = &collector->output.record;
    const struct snapshot *last = &record->snapshots[collector->next_to_show - 1];

    while (last->round.mark)
        last--;
    struct rank_counts ranks = snapshot_count_ranks(last);

    return job_status == 0 && ranks.all > 0 && ranks.in_state[PROCESS_EXITED] == ranks.all &&
           last->gap_count == 0;
}

static int64_t own_cpu_us(const struct collector *collector)
{
    const struct record *record = &collector->output.record;
    int64_t used = clock_us(CLOCK_PROCESS_CPUTIME_ID);

    if (collector->transport.hosts_node_zero && record->timelines.node_count > 0 &&
        record->timelines.nodes[0])
        return max64(used - record->timelines.nodes[0]->last.cpu_us, 0);
    return used;
}

/* Record what there is, and what is missing. */
static void close_rounds(struct collector *collector, int32_t job_status, const char *too_late)
{
    collector->finishing = true;
    collector->missing.causes = (struct causes){too_late, too_late, too_late, NULL};
    if (missing_saw_no_launch(&collector->missing)) {
        struct causes *causes = &collector->transport.causes;

        if (job_status > 0 && collector->verdict == OUTCOME_UNKNOWN && causes->failed_launch)
            causes->absent_ranks = causes->failed_launch;
        /* The job outlasted a timer that was waiting for its first rank: it did not end early. */
        if (collector->schedule.fired == 0 && time_to_next_timer(collector) <= 0)
            rounds_open(&collector->rounds, NULL, UNKNOWN);
        collector->missing.causes.absent_ranks = causes->absent_ranks;
    }
    rounds_close_all(&collector->rounds);
    job_detail_finish(&collector->detail);
    if (collector->settings->sampling.daemon_stacks && collector->settings->time_count == 0)
        daemon_stacks_record(&collector->job_stacks, &collector->peers, NULL, STACKS_BOUNDS_WIDEST);
    job_stacks_finish(&collector->job_stacks);
    show_timers(collector);
    missing_marks(&collector->missing);
    collector->missing.causes = collector->transport.causes;
    if (collector->settings->sampling.watch)
        missing_timelines(&collector->missing);
    else if (collector->output.record.snapshot_count == 0 &&
             missing_saw_no_launch(&collector->missing))
        record_output_note(&collector->output, "no rank was found: %s",
                           collector->transport.causes.absent_ranks);
}

static void close_record(struct collector *collector, struct end end)
{
    scheduler_query_finish(&collector->scheduler);
    end.collector_cpu_us = own_cpu_us(collector);
    record_output_add(&collector->output, &(struct entry){ENTRY_END, .end = end});
    record_output_flush(&collector->output);
    display(collector, NULL);
}

int collector_finish(struct collector *collector, int32_t job_status)
{
    struct end end = {collector->verdict, collector->verdict_status,
                      record_output_now(&collector->output), UNKNOWN};

    close_rounds(collector, job_status, "the job ended before an answer came");
    if (ended_by_itself(collector, job_status)) {
        end.outcome = job_status == UNKNOWN ? OUTCOME_UNKNOWN
                      : job_status          ? OUTCOME_FAILED
                                            : OUTCOME_FINISHED;
        end.exit_status = job_status;
    }
    close_record(collector, end);
    return end.exit_status;
}

int collector_detach(struct collector *collector, bool job_has_ended)
{
    const struct record *record = &collector->output.record;
    struct end end = {job_has_ended ? OUTCOME_FINISHED : OUTCOME_ABORTED, UNKNOWN,
                      record_output_now(&collector->output), UNKNOWN};
    SCOPED(job) job = {0};

    if (collector->settings->time_count > 0 && record->snapshot_count == 0)
        rounds_open(&collector->rounds, NULL, UNKNOWN);
    close_rounds(collector, UNKNOWN, "no answer had come yet");
    close_record(collector, end);
    job_build(&job, record);
    return job_is_complete(&job) ? STATUS_OK : STATUS_INCOMPLETE;
}
