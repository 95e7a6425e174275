#include "analysis/runs/job_runs.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/keyed_list.h"

/* A record gives its start in whole seconds, so a launch is only known to be running from the next
 * second on. One that has ended by then is an instant. At one time, events come in this order. */
enum event_kind {
    EVENT_END,
    EVENT_START,
    EVENT_INSTANT
};

struct event {
    int64_t time_ms;
    enum event_kind kind;
    const struct run_summary *run;
};

/* Of the launches that are running, on one host or on all. Sums are doubles, as they are taken
 * apart again and so must not stop at a highest value. */
struct load {
    size_t launches;
    double bytes; /* a host's need; the peaks of all */
    double reserved;
};

struct sweep {
    struct keyed_list hosts; /* their loads, by name */
    struct load all;
    int32_t reserved_hosts;
    int64_t need_sum;
};

static int64_t whole_bytes(double bytes)
{
    return bytes < 0x1p62 ? (int64_t)bytes : INT64_C(1) << 62;
}

static int64_t start_ms(const struct run_summary *run)
{
    return run->started_unix_s > 0 && run->started_unix_s <= UINT32_MAX ? 1000 * run->started_unix_s
                                                                        : UNKNOWN;
}

static void start_launch(struct sweep *sweep, const struct run_summary *run, struct job_runs *job)
{
    sweep->all.launches++;
    sweep->all.bytes += (double)max64(run->peak.bytes, 0);
    for (const struct run_host *host = run->hosts; host < run->hosts + run->host_count; host++) {
        struct load *load = keyed_item(&sweep->hosts, host->name, strlen(host->name), sizeof *load);

        load->bytes += (double)host->need;
        if (++load->launches > 1)
            sweep->need_sum = max64(sweep->need_sum, whole_bytes(load->bytes));
        if ((double)host->reserved > load->reserved) {
            sweep->reserved_hosts += load->reserved <= 0;
            sweep->all.reserved += (double)host->reserved - load->reserved;
            load->reserved = (double)host->reserved;
        }
    }
    if (sweep->all.launches > 1 && sweep->all.bytes > 0)
        job->used = max64(job->used, whole_bytes(sweep->all.bytes));
    if (sweep->reserved_hosts > 0)
        job->reserved = max64(job->reserved, whole_bytes(sweep->all.reserved));
    job->reserved_hosts = (int32_t)max64(job->reserved_hosts, sweep->reserved_hosts);
}

static void end_launch(struct sweep *sweep, const struct run_summary *run)
{
    sweep->all.bytes -= (double)max64(run->peak.bytes, 0);
    for (const struct run_host *host = run->hosts; host < run->hosts + run->host_count; host++) {
        struct load *load = keyed_item(&sweep->hosts, host->name, strlen(host->name), sizeof *load);

        load->bytes -= (double)host->need;
        if (--load->launches == 0) {
            sweep->reserved_hosts -= load->reserved > 0;
            sweep->all.reserved -= load->reserved;
            *load = (struct load){0};
        }
    }
    if (--sweep->all.launches == 0)
        sweep->all = (struct load){0};
}

static int compare_events(const void *left, const void *right)
{
    const struct event *a = left, *b = right;

    return a->time_ms != b->time_ms ? compare64(a->time_ms, b->time_ms)
                                    : compare64(a->kind, b->kind);
}

/* An attached profile sees the whole job, so it is added to no other. */
static void add_side_by_side(struct sweep *sweep, const struct run_summary *const *runs,
                             struct job_runs *job)
{
    struct event *events = xcalloc(2 * job->count, sizeof *events);
    size_t count = 0;

    for (size_t i = 0; i < job->count; i++) {
        const struct run_summary *run = runs[i];
        int64_t start = run->attached ? UNKNOWN : start_ms(run);
        bool lasts = start != UNKNOWN && run->duration_ms > 1000;

        events[count++] = (struct event){start + 1000, lasts ? EVENT_START : EVENT_INSTANT, run};
        if (lasts)
            events[count++] = (struct event){sum_known(start, run->duration_ms), EVENT_END, run};
    }
    SORT(events, count, compare_events);
    sweep->need_sum = UNKNOWN;
    for (size_t i = 0; i < count; i++) {
        if (events[i].kind != EVENT_END)
            start_launch(sweep, events[i].run, job);
        if (events[i].kind != EVENT_START)
            end_launch(sweep, events[i].run);
    }
    job->peaks_added = job->used > job->largest->peak.bytes;
    job->needs_added = sweep->need_sum > max64(job->need, 0);
    job->need = max64(job->need, sweep->need_sum);
    free(events);
}

/* The runs are in the order of their start. */
static void add_times(const struct run_summary *const *runs, struct job_runs *job)
{
    int64_t until_ms = UNKNOWN;

    for (size_t i = 0; i < job->count; i++) {
        int64_t start = max64(start_ms(runs[i]), 0);
        int64_t end = sum_known(start, max64(runs[i]->duration_ms, 0));

        job->elapsed_ms = sum_known(
            job->elapsed_ms, runs[i]->has_end ? max64(end - max64(start, until_ms), 0) : UNKNOWN);
        until_ms = max64(until_ms, end);
        if (start > 0)
            job->ended_unix_s = until_ms / 1000;
    }
}

static struct job_runs join(struct sweep *sweep, const struct run_summary *const *runs,
                            size_t count)
{
    struct job_runs job = {.largest = runs[0],
                           .count = count,
                           .need = UNKNOWN,
                           .reserved = UNKNOWN,
                           .ended_unix_s = UNKNOWN};

    for (size_t i = 0; i < count; i++) {
        const struct run_summary *run = runs[i];

        if (run->peak.bytes > job.largest->peak.bytes)
            job.largest = run;
        if (!job.name || run->array_element)
            job.name = run_job_name(run);
        job.need = max64(job.need, run->need);
        /* Scripts often launch something like `hostname`, which ends before it is sampled. */
        job.partial |= run->state != RUN_WHOLE && run->state != RUN_UNMEASURED;
        job.running |= run->state == RUN_RUNNING;
        job.killed |= run->state == RUN_KILLED;
        job.unseen |= run->unseen;
        job.script_unseen |= run->part_of_job;
        job.lacks_reservation |= run->lacks_reservation;
    }
    job.used = job.largest->peak.bytes;
    job.partial |= job.largest->state != RUN_WHOLE;
    add_side_by_side(sweep, runs, &job);
    add_times(runs, &job);
    return job;
}

static int compare_jobs(const struct run_summary *a, const struct run_summary *b)
{
    int order = compare_names(a->job, b->job);

    if (order == 0 && !a->job)
        order = compare_names(a->file, b->file);
    return order ? order : compare_names(a->user, b->user);
}

static int compare_launches(const void *left, const void *right)
{
    const struct run_summary *a = *(const struct run_summary *const *)left;
    const struct run_summary *b = *(const struct run_summary *const *)right;
    int order = compare_jobs(a, b);

    if (order == 0)
        order = compare64(start_ms(a), start_ms(b));
    return order ? order : compare64((int64_t)a->identity, (int64_t)b->identity);
}

void job_runs_each(const struct run_summary *runs, size_t count, job_runs_visitor *visit,
                   void *context)
{
    const struct run_summary **sorted = xcalloc(count, sizeof(const struct run_summary *));
    struct sweep sweep = {0};
    size_t kept = 0;

    for (size_t i = 0; i < count; i++)
        sorted[i] = &runs[i];
    array_sort(sorted, count, sizeof(const struct run_summary *), compare_launches);
    for (size_t i = 0; i < count; i++)
        if (kept == 0 || compare_launches(&sorted[kept - 1], &sorted[i]) != 0)
            sorted[kept++] = sorted[i];
    for (size_t first = 0, end = 0; first < kept; first = end) {
        const struct run_summary *attempt = NULL;
        int64_t need = UNKNOWN;

        for (; end < kept && compare_jobs(sorted[first], sorted[end]) == 0; end++) {
            attempt = sorted[end]->is_of_site ? sorted[end] : attempt;
            need = max64(need, sorted[end]->need);
        }
        struct job_runs job =
            attempt ? join(&sweep, &attempt, 1) : join(&sweep, sorted + first, end - first);

        job.need = max64(job.need, need);
        visit(context, &job);
    }
    keyed_list_release(&sweep.hosts);
    free(sorted);
}
