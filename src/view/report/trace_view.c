/* The view for Perfetto, in Chrome's Trace Event Format. The job and each host are a process, so
 * that a host's counters fold together. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/extremes.h"
#include "analysis/gpu_figures.h"
#include "base/alloc.h"
#include "base/keyed_list.h"
#include "record/reading.h"
#include "view/phrase.h"
#include "view/report/shared_fields.h"

/* Perfetto keeps the ids of processes and threads in one space. */
enum {
    JOB_ID = 1,
    MARKS_ID,
    INCIDENTS_ID,
    FIRST_HOST_ID,
};

/* Perfetto counts nanoseconds in 64 bits. */
#define LATEST_MS (INT64_MAX / 2000000)

struct counter {
    int64_t id;
    int64_t time_us, bytes; /* of the last value */
    bool begun;
    bool incomplete;
    const struct snapshot *snapshot; /* that had the last value, if they come from snapshots */
    const char *name;
};

struct trace {
    struct emitter out;
    const struct job *job;
    struct keyed_list host_ids;
    struct keyed_list sampled; /* the counters of snapshots, by id and name */
};

static int64_t microseconds(int64_t time_ms)
{
    return clamp64(time_ms, 0, LATEST_MS) * 1000;
}

#define EVENT_FIELDS(phase, name, id, time_us)                                                     \
    TEXT("ph", phase), TEXT("name", name), INT("pid", (id) < FIRST_HOST_ID ? JOB_ID : (id)),       \
        INT("tid", id), INT("ts", time_us)

/* The further fields are the event's arguments. */
#define put_event(out, phase, name, id, time_us, ...)                                              \
    put_object(out, NULL, EVENT_FIELDS(phase, name, id, time_us), OBJECT("args", __VA_ARGS__))
#define put_incident(trace, name, time_ms, ...)                                                    \
    put_event(&(trace)->out, "i", name, INCIDENTS_ID, microseconds(time_ms), __VA_ARGS__)

static void put_process(struct emitter *out, int64_t id, const char *name)
{
    put_event(out, "M", "process_name", id, 0, TEXT("name", name));
    put_event(out, "M", "process_sort_index", id, 0, INT("sort_index", id));
}

/* The first call for a host introduces it. */
static int64_t host_id(struct trace *trace, const char *host)
{
    int64_t *id = keyed_item(&trace->host_ids, host, strlen(host), sizeof *id);

    if (!*id) {
        *id = FIRST_HOST_ID + (int64_t)trace->host_ids.count - 1;
        put_process(&trace->out, *id, phrase_of("host %s", host).text);
    }
    return *id;
}

/* A counter cannot be unknown, and holds its value until the next. So it falls to 0, and a second
 * counter says when it is only a lower bound. Values of one time go 1 us apart, so that all show.
 */
static void put_value(struct trace *trace, struct counter *counter, int64_t time_ms,
                      struct amount value)
{
    bool incomplete = !amount_is_whole(value);

    counter->time_us = max64(microseconds(time_ms), counter->time_us + 1);
    counter->bytes = value.bytes;
    counter->begun |= value.bytes >= 0;
    if (counter->begun)
        put_event(&trace->out, "C", counter->name, counter->id, counter->time_us,
                  INT("bytes", max64(value.bytes, 0)));
    if (incomplete != counter->incomplete)
        put_event(&trace->out, "C", phrase_of("%s is", counter->name).text, counter->id,
                  counter->time_us, INT("incomplete", incomplete));
    counter->incomplete = incomplete;
}

static void put_curve(struct trace *trace, int64_t id, const char *name, const struct curve *curve)
{
    struct counter counter = {id, .time_us = -1, .name = name};
    struct amount held = {0};

    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

        put_value(trace, &counter, moment->time_ms, amount_at(moment));
        if (!moment->brief)
            held = amount_at(moment);
        else if (i + 1 == curve->count || moment[1].time_ms > moment->time_ms)
            put_value(trace, &counter, moment->time_ms, held);
    }
    if (curve->ended_ms != UNKNOWN && held.bytes != 0)
        put_value(trace, &counter, curve->ended_ms,
                  counter.begun ? (struct amount){0} : AMOUNT_UNKNOWN);
}

static void put_and_release(struct trace *trace, int64_t id, const char *name, struct curve curve)
{
    put_curve(trace, id, name, &curve);
    curve_release(&curve);
}

static struct phrase rank_counter(const struct job *job, int32_t rank, const char *step,
                                  const char *measure)
{
    const char *label = job->record->step_count > 1 ? job_step_label(job, step) : NULL;

    return phrase_of("%s %s", format_rank(rank, label, NULL).text, measure);
}

static void put_timelines(struct trace *trace)
{
    const struct job *job = trace->job;
    put_curve(trace, JOB_ID, "job PSS", &job->series[SERIES_RANKS].curve);
    put_and_release(trace, JOB_ID, "job GPU", history_gpu_sum(job->nodes, job->node_count).curve);
    for (const struct job_host *host = job->hosts; host < job->hosts + job->host_count; host++) {
        int64_t id = host_id(trace, host->name);

        put_and_release(trace, id, "host PSS", job_host_curve(host, SERIES_RANKS));
        put_and_release(trace, id, "host GPU",
                        history_gpu_sum(host->nodes, host->node_count).curve);
        put_and_release(trace, id, "daemon PSS", job_host_curve(host, SERIES_DAEMONS));
        put_and_release(trace, id, "cgroup", job_host_curve(host, SERIES_CHARGE));
        put_and_release(trace, id, "swap", job_host_curve(host, SERIES_SWAP));
        put_and_release(trace, id, "hugetlb", job_host_curve(host, SERIES_HUGETLB));
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];
        int64_t id = host_id(trace, rank->node->host);

        put_and_release(trace, id, rank_counter(job, rank->rank, rank->step, "PSS").text,
                        history_curve(rank));
        if (rank->extras->gpu)
            put_curve(trace, id, rank_counter(job, rank->rank, rank->step, "GPU").text,
                      &rank->extras->gpu->curve);
    }
}

static void add_sample(struct trace *trace, const struct figures *figures, int64_t id,
                       const char *name, struct amount amount)
{
    struct phrase key = phrase_of("%lld %s", (long long)id, name);
    struct counter *counter =
        keyed_item(&trace->sampled, key.text, strlen(key.text), sizeof *counter);

    if (!counter->name)
        *counter = (struct counter){id, .time_us = -1,
                                    .name = must((void *)arena_text(&trace->sampled.arena, name))};
    counter->snapshot = figures->snapshot;
    put_value(trace, counter, figures->time_ms, amount);
}

static void sample_host(struct trace *trace, const struct figures *figures,
                        const struct host_figures *host)
{
    int64_t id = host_id(trace, host->name);
    bool has_gpu = false;
    size_t count;
    struct rank_amount *ranks = figures_list_ranks(figures, host->nodes, host->node_count, &count);

    for (size_t i = 0; i < host->node_count; i++)
        has_gpu |= gpu_use_exists(host->nodes[i].gpu);
    if (count > 0)
        add_sample(trace, figures, id, "host PSS", host->ranks.total);
    if (count > 0 && has_gpu)
        add_sample(trace, figures, id, "host GPU", gpu_of_host(figures, host));
    if (host->daemons.count > 0)
        add_sample(trace, figures, id, "daemon PSS", host->daemons.total);
    for (size_t i = 0; i < count; i++) {
        const struct rank_amount *rank = &ranks[i];
        bool exited = rank->usage->state == PROCESS_EXITED;

        add_sample(trace, figures, id, rank_counter(trace->job, rank->rank, rank->step, "PSS").text,
                   exited ? (struct amount){0} : rank->pss);
        if (has_gpu)
            add_sample(trace, figures, id,
                       rank_counter(trace->job, rank->rank, rank->step, "GPU").text,
                       exited ? (struct amount){0} : gpu_of_rank(figures, rank));
    }
    free(ranks);
}

static void sample_job(struct trace *trace, const struct figures *figures,
                       const struct gpu_figures *gpu)
{
    add_sample(trace, figures, JOB_ID, "job PSS", figures->ranks.total);
    if (gpu->exists)
        add_sample(trace, figures, JOB_ID, "job GPU", gpu->total);
    for (size_t i = 0; i < figures->host_count; i++)
        sample_host(trace, figures, &figures->hosts[i]);
    /* What a snapshot lacks has ended, unless something failed to report. */
    struct amount absent = {.bytes = figures->gap_count > 0 ? UNKNOWN : 0};

    for (size_t i = 0; i < trace->sampled.count; i++) {
        struct counter *counter = trace->sampled.items[i];

        if (counter->snapshot != figures->snapshot && counter->bytes != 0 &&
            counter->bytes != absent.bytes)
            put_value(trace, counter, figures->time_ms, absent);
    }
}

static void put_snapshot(struct trace *trace, const struct snapshot *snapshot)
{
    const struct round *round = &snapshot->round;
    SCOPED(figures) figures = figures_at(trace->job, snapshot);
    SCOPED(gpu_figures) gpu = gpu_figures_of(&figures);

    put_event(&trace->out, "i",
              round->mark ? phrase_of("%s%s", round->mark, mark_suffix(round).text).text
                          : "(timer)",
              MARKS_ID, microseconds(round->time_ms), BOOL("complete", figures.complete),
              KNOWN("job_pss_bytes", figures.ranks.total.bytes),
              KNOWN("rank_max_pss_bytes", figures.ranks.max.bytes),
              WHEN(gpu.exists, KNOWN("job_gpu_bytes", gpu.total.bytes)));
    if (!job_has_curves(trace->job))
        sample_job(trace, &figures, &gpu);
}

/* Marks that came close together may have been recorded in either order. */
static void put_snapshots(struct trace *trace)
{
    const struct record *record = trace->job->record;
    struct placing *order = xcalloc(record->snapshot_count, sizeof *order);

    for (size_t i = 0; i < record->snapshot_count; i++)
        order[i] = (struct placing){-record->snapshots[i].round.time_ms, i};
    SORT(order, record->snapshot_count, compare_placings);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[order[i].index]))
            put_snapshot(trace, &record->snapshots[order[i].index]);
    free(order);
}

static void put_incidents(struct trace *trace)
{
    const struct job *job = trace->job;
    const struct record *record = job->record;
    bool cut_off = job_is_cut_off(job) && !record->running;

    for (size_t i = 0; i < job->incident_count; i++)
        put_incident(trace, incident_kind_name(job->incidents[i]->kind), job->incidents[i]->time_ms,
                     INCIDENT_FIELDS(job, job->incidents[i]));
    for (size_t i = 0; i < record->incident_count; i++)
        if (record->incidents[i].kind == INCIDENT_NOTE)
            put_incident(trace, "note", record->incidents[i].time_ms,
                         TEXT("text", record->incidents[i].text));
    for (size_t i = 0; i < record->gap_count; i++)
        put_incident(trace, "missing", record->gaps[i].time_ms, GAP_FIELDS(job, &record->gaps[i]));
    for (size_t i = 0; i < record->snapshot_count; i++)
        for (size_t j = 0; j < record->snapshots[i].gap_count; j++)
            put_incident(trace, "missing", record->snapshots[i].round.time_ms,
                         GAP_FIELDS(job, &record->snapshots[i].gaps[j]));
    for (size_t i = 0; cut_off && i < job->node_count; i++)
        if (node_is_open(job->nodes[i]))
            put_incident(trace, "cut off", job->nodes[i]->last.time_ms,
                         TEXT("host", job->nodes[i]->node->host));
}

static void put_run(struct emitter *out, const struct job *job)
{
    const struct record *record = job->record;

    put_process(out, JOB_ID, "job");
    put_event(out, "M", "thread_name", JOB_ID, 0, TEXT("name", "command"));
    put_event(out, "M", "thread_name", MARKS_ID, 0, TEXT("name", "marks"));
    put_event(out, "M", "thread_name", INCIDENTS_ID, 0, TEXT("name", "incidents"));
    put_object(out, NULL,
               EVENT_FIELDS("X", record->run.command ? record->run.command : "", JOB_ID, 0),
               INT("dur", microseconds(job->duration_ms)),
               OBJECT("args", OUTCOME_FIELDS(job), BOOL("running", record->running),
                      BOOL("complete", job_is_complete(job)),
                      KNOWN("started_unix_s", record->run.started_unix_s)));
}

void report_trace(FILE *out, const struct job *job)
{
    struct trace trace = {.out = json_emitter(out, 2), .job = job};

    open_with_fields(&trace.out, NULL, NULL);
    json_open_array(&trace.out.json, "traceEvents");
    put_run(&trace.out, job);
    if (job_has_curves(job))
        put_timelines(&trace);
    put_snapshots(&trace);
    put_incidents(&trace);
    json_close_array(&trace.out.json);
    close_object(&trace.out);
    keyed_list_release(&trace.host_ids);
    keyed_list_release(&trace.sampled);
}
