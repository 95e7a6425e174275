#include "analysis/figures.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

static const struct rank_totals no_ranks = {.total.bytes = UNKNOWN,
                                            .swap.bytes = UNKNOWN,
                                            .hugetlb.bytes = UNKNOWN,
                                            .mean.bytes = UNKNOWN,
                                            .min.bytes = UNKNOWN,
                                            .max.bytes = UNKNOWN};
static const struct daemon_totals no_daemons = {
    .total.bytes = UNKNOWN, .swap.bytes = UNKNOWN, .hugetlb.bytes = UNKNOWN, .unread_rss = UNKNOWN};

static bool is_peer(const struct figures *figures, const char *step)
{
    return !figures->has_launched_steps || !text_equal(step, STEP_COMMAND);
}

struct rank_amount figures_rank(const struct figures *figures, const struct node_figures *node,
                                size_t index)
{
    if (!figures->snapshot) {
        const struct history *rank = node->history->ranks[index];

        return (struct rank_amount){rank->node,
                                    rank->step,
                                    rank->rank,
                                    is_peer(figures, rank->step),
                                    .pss = amount_at(&rank->peak),
                                    .history = rank};
    }
    const struct usage *usage = &node->reading->ranks[index];
    struct amount pss = {usage_memory(usage).pss, usage_is_lower_bound(usage), false};

    return (struct rank_amount){
        node->node, usage->step,   usage->rank, is_peer(figures, usage->step),
        pss,        node->reading, usage,       NULL};
}

/* Equal ranks stay in the order of the nodes in a snapshot, and go by number at the peak. */
static bool is_larger(const struct rank_amount *a, const struct rank_amount *b)
{
    if (a->pss.bytes != b->pss.bytes || !a->history)
        return a->pss.bytes > b->pss.bytes;
    return a->step != b->step ? compare_names(a->step, b->step) < 0 : a->rank < b->rank;
}

static void add_rank(struct rank_totals *totals, const struct rank_amount *rank, bool compare)
{
    enum process_state state = rank->reading ? rank->usage->state : PROCESS_READ;
    bool read = rank->pss.bytes >= 0;
    bool lacking = rank->pss.partial || (!read && state != PROCESS_EXITED);

    totals->count++;
    totals->peers += compare;
    totals->read += read;
    totals->max.partial |= lacking && (compare || !read);
    if (rank->reading) {
        amount_add(&totals->total, (struct amount){rank->pss.bytes, lacking, false});
        if (state == PROCESS_READ || state == PROCESS_UNREADABLE) {
            totals->swap.bytes = sum_available(totals->swap.bytes, rank->usage->memory.swap);
            totals->hugetlb.bytes =
                sum_available(totals->hugetlb.bytes, rank->usage->memory.hugetlb);
        }
    }
    if (!read || !compare)
        return;
    totals->compared_total = sum_known(totals->compared_total, rank->pss.bytes);
    totals->mean.estimated |= rank->pss.estimated;
    if (totals->compared == 0 || rank->pss.bytes < totals->min.bytes)
        totals->min = rank->pss;
    if (totals->compared++ == 0 || is_larger(rank, &totals->largest))
        totals->largest = *rank;
}

/* `series` gives the total at the peak, and `unseen` says that a gap may have taken ranks. */
static void finish_ranks(struct rank_totals *totals, const struct sum *series, bool unseen)
{
    if (series) {
        totals->total = amount_at(&series[SERIES_RANKS].peak);
        totals->swap.bytes = series[SERIES_SWAP].peak.pss;
        totals->hugetlb.bytes = series[SERIES_HUGETLB].peak.pss;
    }
    totals->total.partial |= unseen;
    totals->swap.partial = totals->hugetlb.partial = totals->total.partial;
    totals->max.partial |= series ? unseen : totals->total.partial;
    totals->mean.partial = totals->min.partial = totals->max.partial;
    if (totals->compared) {
        totals->max.bytes = totals->largest.pss.bytes;
        totals->max.estimated = totals->largest.pss.estimated;
    }
    /* A sum that has stopped at INT64_MAX gives no mean. */
    if (totals->compared && totals->compared_total < INT64_MAX)
        totals->mean.bytes = totals->compared_total / (int64_t)totals->compared;
    totals->imbalance =
        totals->mean.bytes > 0 ? (double)totals->max.bytes / (double)totals->mean.bytes : NAN;
}

struct rank_totals figures_of_node(const struct figures *figures, const struct node_figures *node)
{
    struct rank_totals totals = no_ranks;
    struct sum series[SERIES_COUNT];

    for (size_t i = 0; i < node->rank_count; i++) {
        struct rank_amount rank = figures_rank(figures, node, i);

        add_rank(&totals, &rank, rank.is_peer);
    }
    for (enum series_name name = 0; node->history && name < SERIES_COUNT; name++)
        series[name].peak = node->history->series[name].peak;
    finish_ranks(&totals, node->history ? series : NULL, false);
    return totals;
}

static void add_daemon(struct daemon_totals *totals, const struct node_figures *node)
{
    struct memory memory = node->reading ? usage_memory(&node->reading->daemon) : MEMORY_UNKNOWN;
    bool read = node->daemon.bytes >= 0;
    const char **name = read ? &totals->read_name : &totals->unread_name;

    if (!read)
        totals->unread_rss = *name ? sum_known(totals->unread_rss, memory.rss) : memory.rss;
    if (!*name)
        *name = node->node->daemon_name;
    totals->count++;
    totals->read += read;
    totals->swap.bytes = sum_available(totals->swap.bytes, memory.swap);
    totals->hugetlb.bytes = sum_available(totals->hugetlb.bytes, memory.hugetlb);
}

static void finish_daemons(struct daemon_totals *totals, bool unseen)
{
    totals->total.partial |= unseen || totals->read < totals->count;
    totals->swap.partial = totals->hugetlb.partial = totals->total.partial;
}

struct step_figures *figures_step(const struct figures *figures, const char *name)
{
    return table_get(&figures->step_index, name ? name : "", name ? strlen(name) : 0);
}

static struct step_figures *find_step(struct figures *figures, const char *name)
{
    struct step_figures *step = figures_step(figures, name);

    if (step)
        return step;
    step = xcalloc(1, sizeof *step);
    *step = (struct step_figures){name, job_step_label(figures->job, name),
                                  job_step_number(figures->job, name), no_ranks};
    *XAPPEND(figures->steps, figures->step_count) = step;
    xtable_put(&figures->step_index, name ? name : "", name ? strlen(name) : 0, step);
    return step;
}

static void add_node(struct figures *figures, struct host_figures *host, struct node_figures *node)
{
    struct step_figures *step = NULL;
    bool repeated = host->node_count++ > 0 && node[-1].node->daemon_name &&
                    nodes_share_daemon(node[-1].node, node->node);

    host->memory_bytes = max64(host->memory_bytes, node->node->memory_bytes);
    host->reserved_bytes = max64(host->reserved_bytes, node->node->reserved_bytes);
    node->counts_daemon = node->node->daemon_name && !repeated;
    if (node->counts_daemon) {
        add_daemon(&host->daemons, node);
        add_daemon(&figures->daemons, node);
        amount_add(&host->daemons.total, node->daemon);
    }
    for (size_t i = 0; i < node->rank_count; i++) {
        struct rank_amount rank = figures_rank(figures, node, i);

        if (!step || step->name != rank.step)
            step = find_step(figures, rank.step);
        add_rank(&step->ranks, &rank, true);
        add_rank(&host->ranks, &rank, rank.is_peer);
        add_rank(&figures->ranks, &rank, rank.is_peer);
    }
}

static void finish_host(struct figures *figures, struct host_figures *host)
{
    const struct host_figures *largest = figures->largest_host;
    const struct host_figures *largest_daemon = figures->largest_daemon_host;

    finish_ranks(&host->ranks, host->series, false);
    if (host->series)
        host->daemons.total = amount_at(&host->series[SERIES_DAEMONS].peak);
    finish_daemons(&host->daemons, false);
    amount_add(&figures->daemons.total, host->daemons.total);
    figures->hosts_with_ranks += host->ranks.count > 0;
    figures->hosts_with_peers += host->ranks.peers > 0;
    if (host->ranks.total.bytes > (largest ? largest->ranks.total.bytes : UNKNOWN))
        figures->largest_host = host;
    if (host->daemons.total.bytes >
        (largest_daemon ? largest_daemon->daemons.total.bytes : UNKNOWN))
        figures->largest_daemon_host = host;
}

static int compare_steps(const void *a, const void *b)
{
    return compare64((*(struct step_figures *const *)a)->number,
                     (*(struct step_figures *const *)b)->number);
}

static void finish_steps(struct figures *figures)
{
    int32_t number = (int32_t)record_launched_steps(figures->job->record);
    bool any_step = false;

    /* A gap that names no step may have taken ranks from any. */
    for (size_t i = 0; i < figures->gap_count; i++) {
        const struct gap *gap = &figures->gaps[i];
        struct step_figures *step = gap->step ? figures_step(figures, gap->step) : NULL;

        any_step |= !gap->step;
        if (step)
            step->ranks.total.partial = true;
    }
    for (size_t i = 0; i < figures->step_count; i++) {
        finish_ranks(&figures->steps[i]->ranks, NULL, any_step);
        if (figures->steps[i]->number == UNKNOWN)
            figures->steps[i]->number = ++number;
    }
    array_sort(figures->steps, figures->step_count, sizeof(struct step_figures *), compare_steps);
}

/* All that follows from the nodes, which are in order. */
static void add_up(struct figures *figures)
{
    const struct job *job = figures->job;
    struct host_figures *host = NULL;

    figures->ranks = no_ranks;
    figures->daemons = no_daemons;
    figures->hosts = xcalloc(figures->node_count, sizeof *figures->hosts);
    for (size_t i = 0; i < figures->node_count; i++) {
        struct node_figures *node = &figures->nodes[i];

        if (!host || !text_equal(host->name, node->node->host)) {
            size_t index = figures->host_count++;

            host = &figures->hosts[index];
            *host =
                (struct host_figures){.name = node->node->host,
                                      .memory_bytes = UNKNOWN,
                                      .reserved_bytes = UNKNOWN,
                                      .nodes = node,
                                      .ranks = no_ranks,
                                      .daemons = no_daemons,
                                      .series = figures->snapshot ? NULL : job->hosts[index].series,
                                      .growth = figures->snapshot ? 0 : job->hosts[index].growth};
        }
        add_node(figures, host, node);
    }
    for (size_t i = 0; i < figures->host_count; i++)
        finish_host(figures, &figures->hosts[i]);
    finish_steps(figures);
    finish_ranks(&figures->ranks, figures->snapshot ? NULL : job->series, figures->gap_count > 0);
    finish_daemons(&figures->daemons, figures->gap_count > 0);
    /* The script alone is not the job. */
    if (figures->lacks_all_ranks)
        figures->ranks.total.bytes = UNKNOWN;

    struct amount ranks = figures->ranks.total, daemons = figures->daemons.total;
    figures->daemon_share =
        figures->snapshot && amount_is_whole(ranks) && ranks.bytes > 0 && amount_is_whole(daemons)
            ? (double)daemons.bytes / ((double)daemons.bytes + (double)ranks.bytes)
            : NAN;
}

static int compare_node_figures(const void *a, const void *b)
{
    return compare_nodes(((const struct node_figures *)a)->node,
                         ((const struct node_figures *)b)->node);
}

static void take_snapshot(struct figures *figures, const struct job *job,
                          const struct snapshot *snapshot)
{
    bool seen = snapshot_count_ranks(snapshot).has_launched;
    bool hidden = gaps_hide_a_launch(snapshot->gaps, snapshot->gap_count);

    *figures = (struct figures){.job = job,
                                .snapshot = snapshot,
                                .time_ms = snapshot->round.time_ms,
                                .gaps = snapshot->gaps,
                                .gap_count = snapshot->gap_count,
                                .complete = snapshot_is_complete(snapshot),
                                .nodes = xcalloc(snapshot->reading_count, sizeof *figures->nodes),
                                .node_count = snapshot->reading_count,
                                .has_launched_steps = seen || hidden,
                                .lacks_all_ranks = hidden && !seen};
    for (size_t i = 0; i < figures->node_count; i++) {
        const struct reading *reading = snapshot->readings[i];

        figures->nodes[i] =
            (struct node_figures){.node = record_node(job->record, reading->node),
                                  .reading = reading,
                                  .rank_count = reading->rank_count,
                                  .daemon.bytes = usage_memory(&reading->daemon).pss,
                                  .need = &reading->need,
                                  &reading->gpu,
                                  reading->gpu.problem};
    }
    SORT(figures->nodes, figures->node_count, compare_node_figures);
}

static void take_peak(struct figures *figures, const struct job *job)
{
    static const struct gpu_history no_gpu;
    size_t count = job->node_count;

    *figures = (struct figures){.job = job,
                                .time_ms = job->series[SERIES_RANKS].peak.time_ms,
                                .gaps = job->record->gaps,
                                .gap_count = job->record->gap_count,
                                .complete = job_timelines_are_whole(job),
                                .nodes = xcalloc(count, sizeof *figures->nodes),
                                .node_count = count,
                                .has_launched_steps = job->has_launched_steps,
                                .lacks_all_ranks = job->lacks_all_ranks};
    for (size_t i = 0; i < count; i++) {
        const struct node_history *node = job->nodes[i];
        const struct gpu_history *gpu = node->gpu ? node->gpu : &no_gpu;

        figures->nodes[i] =
            (struct node_figures){.node = node->node,
                                  .history = node,
                                  .rank_count = node->rank_count,
                                  .daemon = amount_at(&node->series[SERIES_DAEMONS].peak),
                                  &node->need,
                                  &gpu->use,
                                  gpu->problem};
    }
}

struct figures figures_at(const struct job *job, const struct snapshot *snapshot)
{
    struct figures figures;

    if (snapshot)
        take_snapshot(&figures, job, snapshot);
    else
        take_peak(&figures, job);
    add_up(&figures);
    return figures;
}

void figures_release(struct figures *figures)
{
    for (size_t i = 0; i < figures->step_count; i++)
        free(figures->steps[i]);
    free(figures->steps);
    table_release(&figures->step_index);
    free(figures->hosts);
    free(figures->nodes);
    *figures = (struct figures){0};
}

const struct snapshot *job_largest_snapshot(const struct job *job, bool near_peak)
{
    const struct snapshot *largest = NULL;
    int64_t most = UNKNOWN;

    for (size_t i = 0; i < job->record->snapshot_count; i++) {
        const struct snapshot *snapshot = &job->record->snapshots[i];
        struct rank_counts ranks = snapshot_count_ranks(snapshot);

        if (snapshot_is_near_peak(snapshot) == near_peak && ranks.pss > most &&
            (ranks.has_launched || !gaps_hide_a_launch(snapshot->gaps, snapshot->gap_count))) {
            most = ranks.pss;
            largest = snapshot;
        }
    }
    return largest;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct rank_amount *a = left;
    const struct rank_amount *b = right;
    int order = compare_names(a->step, b->step);

    if (order == 0)
        order = compare64(a->rank, b->rank);
    return order ? order : compare_nodes(a->node, b->node);
}

struct rank_amount *figures_list_ranks(const struct figures *figures,
                                       const struct node_figures *nodes, size_t node_count,
                                       size_t *count)
{
    struct rank_amount *ranks = NULL;

    *count = 0;
    for (size_t i = 0; i < node_count; i++)
        for (size_t j = 0; j < nodes[i].rank_count; j++)
            *XAPPEND(ranks, *count) = figures_rank(figures, &nodes[i], j);
    SORT(ranks, *count, compare_ranks);
    return ranks;
}

size_t figures_largest_ranks(const struct figures *figures, struct rank_amount *largest,
                             size_t room)
{
    size_t count = 0;

    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++) {
            struct rank_amount rank = figures_rank(figures, &figures->nodes[i], j);
            size_t at = count;

            if (!rank.is_peer || rank.pss.bytes < 0)
                continue;
            for (; at > 0 && is_larger(&rank, &largest[at - 1]); at--)
                if (at < room)
                    largest[at] = largest[at - 1];
            if (at < room)
                largest[at] = rank;
            count += count < room;
        }
    }
    return count;
}

static int compare_sizes(const void *left, const void *right)
{
    return is_larger(right, left) - is_larger(left, right);
}

struct ranks_at job_ranks_at(const struct job *job, int64_t time_ms)
{
    struct ranks_at at = {.total.partial = !job_timelines_are_whole(job)};

    for (size_t i = 0; i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];
        struct point_reader reader = {.history = rank};
        struct moment held = MOMENT_UNKNOWN;
        bool has_ended = rank->ended_ms != UNKNOWN && rank->ended_ms < time_ms;

        while (!has_ended && point_reader_next(&reader) && reader.moment.time_ms <= time_ms)
            if (!reader.moment.brief || reader.moment.time_ms == time_ms)
                held = reader.moment;
        if (held.time_ms == UNKNOWN)
            continue;
        struct amount pss =
            rank->ended_ms == UNKNOWN && time_ms > rank->known_ms && at.total.partial
                ? AMOUNT_UNKNOWN
                : amount_at(&held);

        *XAPPEND(at.ranks, at.count) = (struct rank_amount){.node = rank->node,
                                                            .step = rank->step,
                                                            .rank = rank->rank,
                                                            .pss = pss,
                                                            .history = rank};
        amount_add(&at.total, pss);
    }
    SORT(at.ranks, at.count, compare_sizes);
    return at;
}

static int compare_shares(const void *left, const void *right)
{
    const struct step_share *a = left, *b = right;

    return a->pss.bytes != b->pss.bytes ? compare64(b->pss.bytes, a->pss.bytes)
                                        : compare_names(a->largest.step, b->largest.step);
}

struct step_share *job_peak_steps(const struct job *job, size_t *count)
{
    const struct moment *peak = &job->series[SERIES_RANKS].peak;
    struct ranks_at at = job_ranks_at(job, peak->time_ms);
    struct step_share *shares = xcalloc(at.count, sizeof *shares);
    bool adds_up = peak->pss > 0 && distance64(at.total.bytes, peak->pss) <= peak->pss / 10;
    SCOPED(table) by_step = {0};

    *count = 0;
    for (size_t i = 0; i < at.count && !(adds_up && at.ranks[i].pss.bytes <= 0); i++) {
        const char *step = at.ranks[i].step ? at.ranks[i].step : "";
        struct step_share *share = table_get(&by_step, step, strlen(step));

        if (!share) {
            share = &shares[(*count)++];
            share->largest = at.ranks[i];
            xtable_put(&by_step, step, strlen(step), share);
        }
        share->rank_count++;
        amount_add(&share->pss, at.ranks[i].pss);
    }
    SORT(shares, *count, compare_shares);
    for (size_t i = 0; !adds_up && i < *count; i++)
        shares[i].pss = AMOUNT_UNKNOWN;
    free(at.ranks);
    return shares;
}
