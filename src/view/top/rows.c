/* The rows of the live view: their figures, and which of them the user sees. */
#include "view/top/top.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "view/html/chart.h"

/* Leave only what can be said of one in that state. */
static struct top_use as_far_as_known(struct top_use use)
{
    use.now.estimated |= use.state == PRESENCE_STALE;
    use.gpu_now.estimated = use.state == PRESENCE_STALE;
    use.gpu_peak.estimated = false;
    use.gpu_peak.partial |= use.state == PRESENCE_MISSING;
    if (!presence_has_figures(use.state))
        use.now = use.gpu_now = AMOUNT_UNKNOWN;
    if (use.state != PRESENCE_CURRENT)
        use.rate = NAN;
    return use;
}

/* Of a rank or a process on that node. It reads all of the rank's points. */
static struct top_use use_of(const struct top_view *view, const struct top_row *row,
                             const struct node_history *node)
{
    const struct history *rank = row->rank;
    const struct process_use *process = row->process;
    const struct gpu_history *gpu = rank->extras->gpu;
    enum presence host = row->host->use.state;
    SCOPED(curve) curve = history_curve(rank);
    struct top_use use = {host == PRESENCE_STALE ? host : PRESENCE_CURRENT,
                          curve_now(&curve),
                          amount_at(&rank->peak),
                          gpu ? gpu->last : AMOUNT_UNKNOWN,
                          gpu ? gpu->peak : AMOUNT_UNKNOWN,
                          curve_slope(&curve, !view->job.record->run.sampling.watch),
                          process ? NULL : rank->extras->problem};

    if (node->last.final || rank->ended_ms != UNKNOWN || (process && process->ended))
        use.state = PRESENCE_ENDED;
    else if (host == PRESENCE_MISSING || rank->length == 0)
        use.state = host == PRESENCE_MISSING ? host : PRESENCE_WAITING;
    if (process) {
        use.now = (struct amount){process->pss, false, process->estimated || use.now.estimated};
        use.peak = (struct amount){process->peak, false, process->peak_estimated};
        use.rate = process->growth > 0 ? (double)process->growth : NAN;
    }
    return as_far_as_known(use);
}

static int compare_hosts(const void *a, const void *b)
{
    return compare_names(((const struct top_host *)a)->name, ((const struct top_host *)b)->name);
}

static struct top_host *host_named(struct top_view *view, struct table *rows, const char *name)
{
    static const struct job_host unseen;
    struct top_host *host = table_get(rows, name, strlen(name));

    if (!host) {
        host = &view->hosts[view->host_count++];
        *host = (struct top_host){name, &unseen, .forecast.left_ms = UNKNOWN,
                                  .use = {PRESENCE_WAITING, AMOUNT_UNKNOWN, AMOUNT_UNKNOWN,
                                          AMOUNT_UNKNOWN, AMOUNT_UNKNOWN, NAN, NULL}};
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
    SCOPED(table) rows = {0};

    free(view->hosts);
    job_update(&view->job);
    SCOPED(figures) peak = figures_at(job, NULL);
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
        host->use =
            as_far_as_known((struct top_use){seen->presence, seen->now, peak.hosts[i].ranks.total,
                                             seen->gpu_now, seen->gpu_peak, seen->slope, NULL});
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
            *use = as_far_as_known(
                (struct top_use){PRESENCE_MISSING, .peak = amount_bounded(use->peak, true),
                                 .gpu_peak = use->gpu_peak, .problem = gap->cause});
    }
    SORT(view->hosts, view->host_count, compare_hosts);
    for (struct top_host *host = view->hosts; host < view->hosts + view->host_count; host++)
        if (host->forecast.left_ms != UNKNOWN &&
            (!view->soonest || host->forecast.left_ms < view->soonest->forecast.left_ms))
            view->soonest = host;
}

struct top_state top_first_state(const struct top_view *view)
{
    return (struct top_state){.sort = record_has_end(view->job.record) && !view->present.sparse
                                          ? COLUMN_PEAK
                                          : COLUMN_NOW};
}

struct selection {
    const struct top_view *view;
    const struct top_state *state;
    const char *filter;
    int32_t number; /* the filter, if it is one; else UNKNOWN */
    size_t wanted;
    bool is_full; /* the first `wanted` are in order, so the last of them is the one to beat */
    struct top_rows rows;
};

/* What a column of figures sorts by: the highest first, and NAN last. */
static double value_of(const struct top_row *row, enum top_column column)
{
    if (column == COLUMN_PEAK)
        return plottable(row->use.peak.bytes);
    if (column == COLUMN_RATE)
        return row->use.rate;
    /* A missing host comes first, where it is seen. */
    if (column == COLUMN_NOW)
        return !row->rank && row->use.state == PRESENCE_MISSING ? INFINITY
                                                                : plottable(row->use.now.bytes);
    /* What has ended goes by its peak, after all that holds some GPU memory now. */
    return row->use.gpu_now.bytes >= 0 ? plottable(row->use.gpu_now.bytes)
                                       : -1 / (plottable(row->use.gpu_peak.bytes) + 1);
}

static int compare_by_name(const struct top_row *a, const struct top_row *b)
{
    int order = 0;

    if (a->process)
        order = compare_names(a->process->command, b->process->command);
    else if (a->rank)
        order = compare_names(a->rank->step, b->rank->step);
    if (order == 0 && a->rank)
        order = compare64(a->rank->rank, b->rank->rank);
    return order ? order : compare64((int64_t)a->position, (int64_t)b->position);
}

static int compare_rows(const void *left, const void *right, void *context)
{
    const struct top_state *state = ((const struct selection *)context)->state;
    int direction = state->reversed ? -1 : 1;

    if (state->sort == COLUMN_NAME)
        return direction * compare_by_name(left, right);
    double a = value_of(left, state->sort), b = value_of(right, state->sort);

    if (!isnan(a) != !isnan(b))
        return isnan(a) ? 1 : -1;
    return a < b ? direction : a > b ? -direction : compare_by_name(left, right);
}

static void keep_best(struct selection *selection)
{
    struct top_rows *rows = &selection->rows;

    if (rows->count > 0)
        qsort_r(rows->items, rows->count, sizeof *rows->items, compare_rows, selection);
    selection->is_full = rows->count >= selection->wanted;
    if (selection->is_full)
        rows->count = selection->wanted;
}

static bool has_text(const char *text, const char *filter)
{
    return text && strcasestr(text, filter);
}

static bool passes(const struct selection *selection, const struct top_row *row)
{
    const char *filter = selection->filter;

    if (!*filter)
        return true;
    if (row->process)
        return has_text(row->process->command, filter) ||
               (selection->number > 0 && row->process->pid == selection->number);
    if (row->rank && selection->number != UNKNOWN)
        return row->rank->rank == selection->number;
    return has_text(row->host->name, filter) ||
           (row->rank && has_text(job_step_label(&selection->view->job, row->rank->step), filter));
}

/* `node` is that of a rank or a process, and NULL for a host. */
static void offer(struct selection *selection, struct top_row row, const struct node_history *node)
{
    struct top_rows *rows = &selection->rows;

    if (!passes(selection, &row))
        return;
    rows->total++;
    row.use = node ? use_of(selection->view, &row, node) : row.host->use;
    if (selection->is_full &&
        compare_rows(&row, &rows->items[selection->wanted - 1], selection) > 0)
        return;
    *XAPPEND(rows->items, rows->count) = row;
    if (rows->count / 2 >= selection->wanted)
        keep_best(selection);
}

/* A host's ranks, or the processes of `only` that one. */
static void offer_ranks(struct selection *selection, const struct top_host *host, size_t position,
                        const struct history *only)
{
    for (size_t i = 0; i < host->seen->node_count; i++) {
        const struct node_history *node = host->seen->nodes[i];

        for (size_t j = 0; !only && j < node->rank_count; j++)
            offer(selection, (struct top_row){host, node->ranks[j], .position = position}, node);
        for (size_t j = 0; only && only->node == node->node && j < only->extras->processes.count;
             j++)
            offer(selection,
                  (struct top_row){host, only, &only->extras->processes.items[j], .position = j},
                  node);
    }
}

struct top_rows top_rows_of(const struct top_view *view, const struct top_state *state,
                            size_t wanted)
{
    const struct top_list *list = &state->lists[state->level];
    const char *rest = list->filter;
    int32_t number = text_take_number(&rest);
    struct selection selection = {view, state, list->filter, *rest ? (int32_t)UNKNOWN : number,
                                  .wanted = wanted};

    for (size_t i = 0; i < view->host_count; i++) {
        if (state->level == LEVEL_HOSTS)
            offer(&selection, (struct top_row){&view->hosts[i], .position = i}, NULL);
        else if (!list->place.host || list->place.host == view->hosts[i].name)
            offer_ranks(&selection, &view->hosts[i], i, list->place.rank);
    }
    keep_best(&selection);
    return selection.rows;
}
