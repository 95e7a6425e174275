/* What the live view shows of a job: how it, each host and each rank stand now. Sizes are the
 * ranks' PSS. Running out of memory is fatal. */
#include "view/top/columns.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

static struct top_use use_in(enum presence state, struct amount now, struct amount peak,
                             double rate, const char *problem)
{
    now.estimated |= state == PRESENCE_STALE;
    return (struct top_use){state, presence_has_figures(state) ? now : AMOUNT_UNKNOWN, peak,
                            state == PRESENCE_CURRENT ? rate : NAN, problem};
}

enum presence top_state_of(const struct top_row *row)
{
    enum presence state = row->host->use.state;

    if (!row->rank)
        return state;
    if (row->node->last.final || row->rank->ended_ms != UNKNOWN ||
        (row->process && row->process->ended))
        return PRESENCE_ENDED;
    return state == PRESENCE_MISSING ? state
           : row->rank->length == 0  ? PRESENCE_WAITING
           : state == PRESENCE_STALE ? state
                                     : PRESENCE_CURRENT;
}

struct amount top_peak(const struct top_row *row)
{
    if (row->process)
        return (struct amount){row->process->peak, false, row->process->peak_estimated};
    return row->rank ? amount_at(&row->rank->peak) : row->host->use.peak;
}

struct top_use top_use(const struct top_view *view, const struct top_row *row)
{
    const struct process_use *process = row->process;

    if (!row->rank)
        return row->host->use;
    struct curve curve = history_curve(row->rank);
    struct amount now = curve_now(&curve);
    double rate = curve_slope(&curve, !view->job.record->run.sampling.watch);

    curve_release(&curve);
    if (process) {
        now = (struct amount){process->pss, false, process->estimated || now.estimated};
        rate = process->growth > 0 ? (double)process->growth : NAN;
    }
    return use_in(top_state_of(row), now, top_peak(row), rate,
                  process ? NULL : row->rank->extras->problem);
}

struct amount top_gpu(const struct top_row *row, bool peak)
{
    const struct gpu_history *gpu = row->rank ? row->rank->extras->gpu : NULL;
    enum presence state = top_state_of(row);

    if ((row->rank && !gpu) || (!peak && !presence_has_figures(state)))
        return AMOUNT_UNKNOWN;
    struct amount amount = gpu    ? (peak ? gpu->peak : gpu->last)
                           : peak ? row->host->seen->gpu_peak
                                  : row->host->seen->gpu_now;

    amount.estimated = !peak && state == PRESENCE_STALE;
    amount.partial |= state == PRESENCE_MISSING;
    return amount;
}

static int compare_hosts(const void *a, const void *b)
{
    return compare_names(((const struct top_host *)a)->name, ((const struct top_host *)b)->name);
}

static struct top_host *host_named(struct top_view *view, struct table *rows, const char *name)
{
    static const struct job_host unseen = {.gpu_now.bytes = UNKNOWN, .gpu_peak.bytes = UNKNOWN};
    struct top_host *host = table_get(rows, name, strlen(name));

    if (!host) {
        host = &view->hosts[view->host_count++];
        *host = (struct top_host){
            name, &unseen, .forecast.left_ms = UNKNOWN,
            .use = use_in(PRESENCE_WAITING, AMOUNT_UNKNOWN, AMOUNT_UNKNOWN, NAN, NULL)};
        xtable_put(rows, name, strlen(name), host);
    }
    return host;
}

/* There is a row for every host that has been heard of, and not only for those with samples. */
void top_update(struct top_view *view, int64_t unix_s)
{
    const struct job *job = &view->job;
    const struct record *record = job->record;
    const struct job_present *present = &view->present;
    struct table rows = {0};

    free(view->hosts);
    job_update(&view->job);
    struct figures peak = figures_at(job, NULL);
    view->present = job_present(&view->job, unix_s);
    view->hosts = xcalloc(record->node_count + present->gap_count, sizeof *view->hosts);
    view->host_count = 0;
    view->peers = peak.ranks.peers;
    view->hosts_with_peers = peak.hosts_with_peers;
    view->soonest = NULL;
    for (size_t i = 0; i < job->host_count; i++) {
        const struct job_host *seen = &job->hosts[i];
        struct top_host *host = host_named(view, &rows, seen->name);

        host->seen = seen;
        host->peers = peak.hosts[i].ranks.peers;
        host->use = use_in(seen->presence, seen->now, peak.hosts[i].ranks.total, seen->slope, NULL);
        if (seen->presence == PRESENCE_CURRENT)
            host->forecast = forecast_of_host(&peak, &peak.hosts[i]);
    }
    for (size_t i = 0; i < record->node_count; i++)
        if (record->nodes[i])
            host_named(view, &rows, record->nodes[i]->host);
    for (size_t i = 0; i < present->gap_count; i++) {
        const struct gap *gap = &present->gaps[i];
        struct top_use *use = gap->host ? &host_named(view, &rows, gap->host)->use : NULL;

        if (use)
            *use = use_in(PRESENCE_MISSING, use->now, amount_bounded(use->peak, true), NAN,
                          gap->cause);
    }
    SORT(view->hosts, view->host_count, compare_hosts);
    for (struct top_host *host = view->hosts; host < view->hosts + view->host_count; host++)
        if (host->forecast.left_ms != UNKNOWN &&
            (!view->soonest || host->forecast.left_ms < view->soonest->forecast.left_ms))
            view->soonest = host;
    table_release(&rows);
    figures_release(&peak);
}
