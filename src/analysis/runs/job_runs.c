/* The runs that were launches of one job, taken together. */
#include "analysis/runs/list.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"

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
};

static int64_t whole_bytes(double bytes)
{
    return bytes < 0x1p62 ? (int64_t)bytes : INT64_C(1) << 62;
}

static void start_launch(struct sweep *sweep, const struct run_summary *run, struct job_runs *job)
{
    sweep->all.launches++;
    sweep->all.bytes += (double)max64(run->peak.bytes, 0);
    for (const struct run_host *host = run->hosts; host < run->hosts + run->host_count; host++) {
        struct load *load = keyed_item(&sweep->hosts, host->name, strlen(host->name), sizeof *load);

        load->bytes += (double)host->need;
        if (++load->launches > 1 && whole_bytes(load->bytes) > max64(job->need, 0)) {
            job->need = whole_bytes(load->bytes);
            job->needs_added = true;
        }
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
static void add_side_by_side(struct sweep *sweep, struct job_runs *job)
{
    struct event *events = xcalloc(2 * job->count, sizeof *events);
    size_t count = 0;

    for (size_t i = 0; i < job->count; i++) {
        const struct run_summary *run = job->runs[i];
        int64_t start = run->attached ? UNKNOWN : run_start_ms(run);
        bool lasts = start != UNKNOWN && run->duration_ms > 1000;

        events[count++] = (struct event){start + 1000, lasts ? EVENT_START : EVENT_INSTANT, run};
        if (lasts)
            events[count++] = (struct event){sum_known(start, run->duration_ms), EVENT_END, run};
    }
    SORT(events, count, compare_events);
    for (size_t i = 0; i < count; i++) {
        if (events[i].kind != EVENT_END)
            start_launch(sweep, events[i].run, job);
        if (events[i].kind != EVENT_START)
            end_launch(sweep, events[i].run);
    }
    free(events);
}

static struct job_runs join(struct sweep *sweep, struct run_summary *const *runs, size_t count)
{
    struct job_runs job = {runs, count, runs[0], .reserved = UNKNOWN};
    int64_t need = UNKNOWN; /* of any launch or attempt */

    for (size_t i = 0; i < count; i++) {
        need = max64(need, runs[i]->need);
        if (runs[i]->is_of_site)
            job = (struct job_runs){&runs[i], 1, runs[i], .reserved = UNKNOWN};
    }
    for (size_t i = 0; i < job.count; i++) {
        if (job.runs[i]->peak.bytes > job.largest->peak.bytes)
            job.largest = job.runs[i];
        if (!job.name || job.runs[i]->job_label != job.runs[i]->job)
            job.name = job.runs[i]->job_label;
    }
    job.used = job.largest->peak.bytes;
    job.need = need;
    add_side_by_side(sweep, &job);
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
        order = compare64(run_start_ms(a), run_start_ms(b));
    return order ? order : compare64((int64_t)a->identity, (int64_t)b->identity);
}

struct job_runs *run_list_jobs(struct run_list *list, size_t *count)
{
    struct run_summary **sorted = must(arena_alloc(&list->arena, list->count, sizeof(void *)));
    struct job_runs *jobs = must(arena_alloc(&list->arena, list->count, sizeof *jobs));
    struct sweep sweep = {0};
    size_t kept = 0;

    for (size_t i = 0; i < list->count; i++)
        sorted[i] = &list->runs[i];
    array_sort(sorted, list->count, sizeof(void *), compare_launches);
    for (size_t i = 0; i < list->count; i++)
        if (kept == 0 || compare_launches(&sorted[kept - 1], &sorted[i]) != 0)
            sorted[kept++] = sorted[i];
    *count = 0;
    for (size_t first = 0, end = 0; first < kept; first = end) {
        while (end < kept && compare_jobs(sorted[first], sorted[end]) == 0)
            end++;
        jobs[(*count)++] = join(&sweep, sorted + first, end - first);
    }
    keyed_list_release(&sweep.hosts);
    return jobs;
}
