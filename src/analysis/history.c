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

static const enum series_name series_of_timeline[] = {[TIMELINE_NODE] = SERIES_RANKS,
                                                      [TIMELINE_DAEMON] = SERIES_DAEMONS,
                                                      [TIMELINE_CGROUP] = SERIES_CHARGE,
                                                      [TIMELINE_SWAP] = SERIES_SWAP,
                                                      [TIMELINE_HUGETLB] = SERIES_HUGETLB};

static struct history empty_history(const struct node *node)
{
    struct history history = {.node = node,
                              .rank = UNKNOWN,
                              .pid = UNKNOWN,
                              .earlier_hwm = UNKNOWN,
                              .swap = UNKNOWN,
                              .hugetlb = UNKNOWN,
                              .first = MOMENT_UNKNOWN};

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

static struct history *find_rank(struct histories *histories, struct node_history *node,
                                 const struct timeline *timeline)
{
    struct rank_key key = {timeline->key.step, node->node->id, timeline->key.rank};
    struct keyed_history *rank = table_get(&histories->by_rank, &key, sizeof key);

    if (!rank) {
        rank = xcalloc(1, sizeof *rank);
        *rank = (struct keyed_history){empty_history(node->node), key};
        rank->history.step = key.step;
        rank->history.rank = key.rank;
        *XAPPEND(node->ranks, node->rank_count) = &rank->history;
        xtable_put(&histories->by_rank, &rank->key, sizeof key, rank);
    }
    return &rank->history;
}

static void take_timelines(struct histories *histories, struct node_history *node,
                           const struct node_timelines *timelines)
{
    for (size_t i = node->gpu ? 0 : node->timelines_taken; i < timelines->count; i++) {
        const struct timeline *timeline = timelines->all[i];

        if (timeline->key.kind == TIMELINE_GPU)
            gpu_history_set_points(
                timeline->key.rank < 0 ? &node->gpu : &find_rank(histories, node, timeline)->gpu,
                timeline);
        else if (timeline->key.kind == TIMELINE_RANK)
            find_rank(histories, node, timeline)->timeline = timeline;
        else
            node->series[series_of_timeline[timeline->key.kind]].timeline = timeline;
    }
    node->timelines_taken = timelines->count;
}

static void add_update(struct node_history *node, const struct update *update)
{
    int64_t charge = max64(node->need.charge, update->need.charge);

    node->last = update;
    node->changed = true;
    node->unseen_rss = max64(node->unseen_rss, update->unseen_rss);
    if (update->cgroup.limit > 0 && update->cgroup.used >= node->cgroup.used)
        node->cgroup = update->cgroup;
    if (update->need.total >= node->need.total)
        node->need = update->need;
    node->need.charge = charge;
    if (gpu_use_exists(&update->gpu))
        gpu_history_add_use(&node->gpu, &update->gpu);
}

/* A history's moments, one at a time: its points, and among them any stand-in for its peak. */
struct moment_reader {
    const struct history *history;
    struct point_reader points; /* at the next to be given, if `has_point` */
    bool has_point;
    bool owes_stand_in;
};

static struct moment_reader read_moments(const struct history *history)
{
    struct moment_reader reader = {
        history, {.timeline = history->timeline}, .owes_stand_in = history->has_stand_in};

    reader.has_point = point_reader_next(&reader.points);
    return reader;
}

static bool next_moment(void *readers, size_t index, struct moment *moment)
{
    struct moment_reader *reader = (struct moment_reader *)readers + index;
    const struct point *point = &reader->points.point;
    const struct moment *peak = &reader->history->peak;

    if (reader->owes_stand_in && (!reader->has_point || point->time_ms > peak->time_ms)) {
        *moment = *peak;
        moment->rss = UNKNOWN;
        reader->owes_stand_in = false;
        return true;
    }
    if (!reader->has_point)
        return false;
    *moment = (struct moment){.time_ms = point->time_ms,
                              .pss = point->pss,
                              .rss = point->rss,
                              .vsize = point->vsize,
                              .quality = point->quality,
                              .brief = point->quality == POINT_SPIKE,
                              .thinned = reader->points.thinned,
                              .partial = peak->partial};
    reader->has_point = point_reader_next(&reader->points);
    return true;
}

/* It has room for a stand-in, and no more. */
static void fill_curve(struct curve *curve, const struct history *history)
{
    struct moment_reader reader = read_moments(history);

    if (!history->timeline)
        return;
    curve->moments = must(
        reallocarray(curve->moments, history->timeline->point_count + 1, sizeof *curve->moments));
    for (curve->count = 0; next_moment(&reader, 0, &curve->moments[curve->count]);)
        curve->count++;
}

struct curve history_curve(const struct history *history)
{
    struct curve curve = {.known_ms = history->curve.known_ms, .ended_ms = history->curve.ended_ms};

    fill_curve(&curve, history);
    return curve;
}

static int64_t told_end_ms(const struct history *history)
{
    return history->timeline ? history->timeline->ended_ms : UNKNOWN;
}

static void take_facts(struct history *history, const struct timeline *timeline)
{
    history->pid = timeline->pid;
    history->problem = timeline->problem;
    history->statistics = timeline->statistics;
    history->earlier_hwm = timeline->earlier_hwm;
    history->swap = timeline->swap;
    history->hugetlb = timeline->hugetlb;
    history->processes =
        (struct processes){timeline->processes, timeline->process_count, timeline->processes_ms};
}

static void finish_history(struct history *history, int64_t known_ms)
{
    const struct statistics *statistics = &history->statistics;
    struct curve *curve = &history->curve;

    if (history->timeline)
        take_facts(history, history->timeline);
    history->has_stand_in = history->peak.partial = false;
    fill_curve(curve, history);
    curve->known_ms = known_ms;
    curve->ended_ms = told_end_ms(history);
    history->peak = curve_peak(curve);
    /* Statistics see every sample, so they can be ahead of the points that have come. */
    if (statistics->pss.high > max64(history->peak.pss, 0)) {
        history->peak = MOMENT_UNKNOWN;
        history->peak.time_ms =
            statistics->peak_time_ms != UNKNOWN ? statistics->peak_time_ms : known_ms;
        history->peak.pss = statistics->pss.high;
        history->peak.quality = statistics->peak_quality;
        history->peak.brief = history->has_stand_in = true;
        fill_curve(curve, history);
    }
    history->first = curve->count ? curve->moments[0] : MOMENT_UNKNOWN;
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

static void finish_node(struct node_history *node, bool holds_curves)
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
        if (!holds_curves)
            curve_release(&rank->curve);
    }
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        finish_history(&node->series[name], known_ms);
        if (!holds_curves)
            curve_release(&node->series[name].curve);
    }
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

        curve->ended_ms = told_end_ms(&node->series[name]);
        if (curve->ended_ms == UNKNOWN && node->last->final)
            curve->ended_ms = curve->known_ms;
        else if (curve->ended_ms == UNKNOWN && loss && name == SERIES_RANKS)
            curve->ended_ms = max64(curve->known_ms + 1, loss->time_ms);
    }
}

int compare_node_histories(const void *a, const void *b)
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

        add_update(find_node(histories, record_node(record, update->node)), update);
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

        if (changed) {
            take_timelines(histories, node, &record->timelines.nodes[node->node->id]);
            finish_node(node, histories->holds_curves);
        }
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
    struct moment_reader *readers = xcalloc(count, sizeof *readers);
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
        readers[part_count - 1] = read_moments(part);
        samples = sum_known(samples, part->statistics.samples);
        partial |= part->peak.partial;
    }
    sum.curve = curve_sum_from(parts, part_count, next_moment, readers);
    sum.statistics = curve_statistics(&sum.curve);
    sum.statistics.samples = samples;
    sum.peak = curve_peak(&sum.curve);
    sum.peak.partial |= partial;
    free(readers);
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
