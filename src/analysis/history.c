#include "analysis/history.h"

#include <stdlib.h>
#include <string.h>

#include "analysis/growth.h"
#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/gpu_use.h"

/* A step is told by its pointer, as a record's strings are interned. */
struct rank_key {
    const char *step;
    int32_t node;
    int32_t rank;
};

struct keyed_history {
    struct history history; /* first, so that freeing it frees the key */
    struct rank_key key;
};

static const enum series_name series_of_track[] = {
    [TRACK_NODE] = SERIES_RANKS, [TRACK_DAEMON] = SERIES_DAEMONS};

static struct history empty_history(const struct node *node)
{
    struct history history = {.node = node,
                              .rank = UNKNOWN,
                              .pid = UNKNOWN,
                              .earlier_hwm = UNKNOWN,
                              .told_end_ms = UNKNOWN};

    history.statistics = curve_statistics(&history.curve);
    history.statistics.samples = 0;
    return history;
}

static struct node_history *find_node(struct histories *histories, const struct node *node)
{
    struct node_history *found = table_get(&histories->by_node, &node->id, sizeof node->id);

    if (found)
        return found;
    found = xcalloc(1, sizeof *found);
    *found = (struct node_history){
        .node = node, .cgroup = CGROUP_UNKNOWN, .need = NEED_UNKNOWN, .unseen_rss = UNKNOWN};
    for (enum series_name name = 0; name < SERIES_COUNT; name++)
        found->series[name] = empty_history(node);
    *XAPPEND(histories->nodes, histories->node_count) = found;
    xtable_put(&histories->by_node, &node->id, sizeof node->id, found);
    return found;
}

static struct history *find_history(struct histories *histories, struct node_history *node,
                                    const struct track *track)
{
    if (track->kind != TRACK_RANK)
        return &node->series[series_of_track[track->kind]];
    struct rank_key key = {track->step, node->node->id, track->rank};
    struct keyed_history *rank = table_get(&histories->by_rank, &key, sizeof key);

    if (!rank) {
        rank = xcalloc(1, sizeof *rank);
        *rank = (struct keyed_history){empty_history(node->node), key};
        rank->history.step = track->step;
        rank->history.rank = track->rank;
        *XAPPEND(node->ranks, node->rank_count) = &rank->history;
        xtable_put(&histories->by_rank, &rank->key, sizeof key, rank);
    }
    return &rank->history;
}

static void drop_stand_in(struct history *history)
{
    struct curve *curve = &history->curve;

    if (!history->stand_in)
        return;
    memmove(&curve->moments[history->stand_in - 1], &curve->moments[history->stand_in],
            (curve->count - history->stand_in) * sizeof *curve->moments);
    curve->count--;
    history->stand_in = 0;
}

static void add_piece(struct history *history, const struct track *track)
{
    struct curve *curve = &history->curve;

    drop_stand_in(history);
    if (track->pid > 0)
        history->pid = track->pid;
    if (track->problem)
        history->problem = track->problem;
    if (track->statistics.samples > 0)
        history->statistics = track->statistics;
    else
        history->statistics.hwm = max64(history->statistics.hwm, track->statistics.hwm);
    if (track->earlier_hwm > 0)
        history->earlier_hwm = track->earlier_hwm;
    history->told_end_ms = track->ended_ms;
    for (size_t i = 0; i < track->point_count; i++) {
        const struct point *point = &track->points[i];
        int64_t earliest_ms = curve->count ? curve->moments[curve->count - 1].time_ms : 0;

        /* A better reading of the node's clock can set a piece back a little. Its order stands. */
        curve_add(curve, &(struct moment){.time_ms = max64(point->time_ms, earliest_ms),
                                          .pss = point->pss,
                                          .rss = point->rss,
                                          .vsize = point->vsize,
                                          .quality = point->quality,
                                          .brief = point->quality == POINT_SPIKE,
                                          .thinned = track->thinned});
    }
}

static void add_need(struct node_history *node, const struct update *update)
{
    int64_t charge = max64(node->need.charge, update->need.charge);

    if (update->need.total >= node->need.total)
        node->need = update->need;
    node->need.charge = charge;
    for (size_t i = 0; i < update->series_count; i++)
        if (text_equal(update->series[i].name, SERIES_CGROUP))
            add_piece(&node->series[SERIES_CHARGE],
                      &(struct track){.ended_ms = UNKNOWN,
                                      .statistics.hwm = UNKNOWN,
                                      .earlier_hwm = UNKNOWN,
                                      .points = update->series[i].points,
                                      .point_count = update->series[i].point_count});
}

static void add_gpu(struct histories *histories, struct node_history *node,
                    const struct update *update)
{
    if (gpu_use_exists(&update->gpu))
        gpu_history_add_use(&node->gpu, &update->gpu);
    for (size_t i = 0; node->gpu && i < update->series_count; i++) {
        const struct named_series *series = &update->series[i];
        struct track rank = {TRACK_RANK, .step = series->step, .rank = series->rank};

        if (text_equal(series->name, SERIES_GPU))
            gpu_history_add_points(
                series->rank < 0 ? &node->gpu : &find_history(histories, node, &rank)->gpu, series);
    }
}

static void add_update(struct histories *histories, struct node_history *node,
                       const struct update *update)
{
    node->last = update;
    node->changed = true;
    node->unseen_rss = max64(node->unseen_rss, update->unseen_rss);
    if (update->cgroup.limit > 0 && update->cgroup.used >= node->cgroup.used)
        node->cgroup = update->cgroup;
    add_need(node, update);
    for (size_t i = 0; i < update->track_count; i++) {
        struct history *history = find_history(histories, node, &update->tracks[i]);

        add_piece(history, &update->tracks[i]);
        processes_take(&history->processes, &update->tracks[i], update->time_ms);
    }
    add_gpu(histories, node, update);
}

static void finish_history(struct history *history, int64_t known_ms)
{
    const struct statistics *statistics = &history->statistics;
    struct curve *curve = &history->curve;

    drop_stand_in(history);
    curve->known_ms = known_ms;
    curve->ended_ms = history->told_end_ms;
    history->peak = curve_peak(curve);
    /* Statistics see every sample, so they can be ahead of the points that have come. */
    if (statistics->pss.high > max64(history->peak.pss, 0)) {
        history->peak = MOMENT_UNKNOWN;
        history->peak.time_ms =
            statistics->peak_time_ms != UNKNOWN ? statistics->peak_time_ms : known_ms;
        history->peak.pss = statistics->pss.high;
        history->peak.quality = statistics->peak_quality;
        history->peak.brief = true;
        history->stand_in = curve_add(curve, &history->peak) + 1;
    }
    history->peak.thinned = false;
    history->peak.rss = max64(history->peak.rss, statistics->rss.high);
    if (statistics->hwm > history->earlier_hwm)
        history->peak.rss = max64(history->peak.rss, statistics->hwm);
}

static void set_partial(struct history *history, bool partial)
{
    history->peak.partial = partial;
    for (size_t i = 0; i < history->curve.count; i++)
        history->curve.moments[i].partial = partial;
}

static bool lacks_pss(const struct history *rank)
{
    for (size_t i = 0; i < rank->curve.count; i++)
        if (rank->curve.moments[i].pss < 0 && !rank->curve.moments[i].brief)
            return true;
    return rank->problem || (rank->peak.pss < 0 && rank->statistics.samples > 0);
}

static void finish_node(struct node_history *node)
{
    int64_t known_ms = max64(node->last->time_ms, 0);
    bool partial = false;

    for (size_t i = 0; i < node->rank_count; i++) {
        struct history *rank = node->ranks[i];

        finish_history(rank, known_ms);
        set_partial(rank, rank->problem && rank->peak.pss >= 0);
        rank->growth = growth_rate(&rank->curve);
        rank->lacks_pss = lacks_pss(rank);
        partial |= rank->lacks_pss;
    }
    for (enum series_name name = 0; name < SERIES_COUNT; name++)
        finish_history(&node->series[name], known_ms);
    /* A node's total leaves out a rank for as long as its PSS is unknown. */
    set_partial(&node->series[SERIES_RANKS], partial);
    node->changed = false;
}

static void finish_gpu(struct node_history *node)
{
    static const struct gpu_use nothing;
    struct gpu_history *total = node->gpu;
    const struct gpu_use *use = total->use ? total->use : &nothing;
    bool lacks_a_rank = total->problem != NULL;
    int64_t largest = gpu_use_exists(use) ? 0 : UNKNOWN;

    for (size_t i = 0; i < node->rank_count; i++) {
        struct history *rank = node->ranks[i];
        struct gpu_history *gpu = gpu_history_at(&rank->gpu);
        int64_t shares = gpu_use_of_rank(use, rank->step, rank->rank);

        /* A rank with points says by itself when the driver was silent. */
        gpu_history_finish(gpu, &rank->curve, shares, total->problem && gpu->curve.count == 0);
        gpu->growth = coarse_growth_rate(&gpu->curve);
        lacks_a_rank |= !amount_is_whole(gpu->peak);
        largest = max64(largest, gpu->peak.bytes);
    }
    for (size_t i = 0; i < total->curve.count; i++)
        total->curve.moments[i].partial = lacks_a_rank;
    gpu_history_finish(total, &node->series[SERIES_RANKS].curve,
                       lacks_a_rank && !largest ? UNKNOWN : largest,
                       lacks_a_rank || (largest > 0 && total->curve.count == 0));
}

/* A node that went silent is taken to hold its memory, unless its host was then given up. */
static void end_series(struct node_history *node, const struct gap *loss)
{
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        struct curve *curve = &node->series[name].curve;

        curve->ended_ms = node->series[name].told_end_ms;
        if (curve->ended_ms == UNKNOWN && node->last->final)
            curve->ended_ms = curve->known_ms;
        else if (curve->ended_ms == UNKNOWN && loss && name == SERIES_RANKS)
            curve->ended_ms = max64(curve->known_ms + 1, loss->time_ms);
    }
}

static int compare_node_histories(const void *a, const void *b)
{
    return compare_nodes((*(struct node_history *const *)a)->node,
                         (*(struct node_history *const *)b)->node);
}

void histories_update(struct histories *histories, const struct record *record)
{
    size_t nodes_before = histories->node_count;
    struct table losses = {0};

    for (; histories->updates_taken < record->update_count; histories->updates_taken++) {
        const struct update *update = record->updates[histories->updates_taken];

        add_update(histories, find_node(histories, record_node(record, update->node)), update);
    }
    if (histories->node_count > nodes_before)
        array_sort(histories->nodes, histories->node_count, sizeof(struct node_history *),
                   compare_node_histories);
    for (size_t i = 0; i < record->gap_count; i++) {
        struct gap *gap = &record->gaps[i];

        if (gap->host)
            xtable_put(&losses, gap->host, strlen(gap->host), gap);
    }
    for (size_t i = 0; i < histories->node_count; i++) {
        struct node_history *node = histories->nodes[i];
        bool changed = node->changed;
        int64_t ended_ms = node->series[SERIES_RANKS].curve.ended_ms;

        if (changed)
            finish_node(node);
        end_series(node, table_get(&losses, node->node->host, strlen(node->node->host)));
        if (node->gpu && (changed || ended_ms != node->series[SERIES_RANKS].curve.ended_ms))
            finish_gpu(node);
    }
    table_release(&losses);
}

void histories_release(struct histories *histories)
{
    for (size_t i = 0; i < histories->node_count; i++) {
        struct node_history *node = histories->nodes[i];

        for (size_t j = 0; j < node->rank_count; j++) {
            curve_release(&node->ranks[j]->curve);
            gpu_history_free(node->ranks[j]->gpu);
            free(node->ranks[j]);
        }
        for (enum series_name name = 0; name < SERIES_COUNT; name++)
            curve_release(&node->series[name].curve);
        gpu_history_free(node->gpu);
        free(node->ranks);
        free(node);
    }
    free(histories->nodes);
    table_release(&histories->by_node);
    table_release(&histories->by_rank);
    *histories = (struct histories){0};
}

/* The agents of two steps can watch one daemon or one cgroup, which counts once, at its highest. */
static bool is_seen_twice(enum series_name name, const struct node *a, const struct node *b)
{
    return name == SERIES_CHARGE ? text_equal(a->host, b->host)
                                 : name == SERIES_DAEMONS && nodes_share_daemon(a, b);
}

struct history history_sum(struct node_history *const *nodes, size_t count, enum series_name name)
{
    const struct curve **parts = xcalloc(count, sizeof(const struct curve *));
    const struct history *chosen = NULL;
    struct history sum = empty_history(NULL);
    size_t part_count = 0;
    int64_t samples = 0;
    bool partial = false;

    for (size_t i = 0; i < count; i++) {
        const struct history *part = &nodes[i]->series[name];

        if (!chosen || !is_seen_twice(name, chosen->node, part->node))
            part_count++;
        else if (part->peak.pss <= chosen->peak.pss)
            continue;
        chosen = part;
        parts[part_count - 1] = &part->curve;
        samples = sum_known(samples, part->statistics.samples);
        partial |= part->peak.partial;
    }
    sum.curve = curve_sum(parts, part_count);
    sum.statistics = curve_statistics(&sum.curve);
    sum.statistics.samples = samples;
    sum.peak = curve_peak(&sum.curve);
    sum.peak.partial |= partial;
    free(parts);
    return sum;
}

struct gpu_history history_gpu_sum(struct node_history *const *nodes, size_t count)
{
    const struct gpu_history **parts = xcalloc(count, sizeof(const struct gpu_history *));
    size_t part_count = 0;

    for (size_t i = 0; i < count; i++)
        if (nodes[i]->gpu && nodes[i]->rank_count > 0)
            parts[part_count++] = nodes[i]->gpu;
    struct gpu_history sum = gpu_history_sum(parts, part_count);

    free(parts);
    return sum;
}
