#include "analysis/tracks.h"

#include <stdlib.h>

#include "analysis/growth.h"
#include "base/alloc.h"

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

static struct history empty_history(const struct node *node)
{
    struct history history = {.node = node, .rank = UNKNOWN, .pid = UNKNOWN};

    history.curve.ended_ms = UNKNOWN;
    history.statistics = curve_statistics(&history.curve);
    history.statistics.samples = 0;
    return history;
}

static struct history *find_history(struct node_history *node, struct table *index,
                                    const struct track *track)
{
    if (track->kind != TRACK_RANK)
        return track->kind == TRACK_NODE ? &node->total : &node->daemon;
    struct rank_key key = {track->step, node->node->id, track->rank};
    struct keyed_history *rank = table_get(index, &key, sizeof key);

    if (!rank) {
        rank = xcalloc(1, sizeof *rank);
        *rank = (struct keyed_history){empty_history(node->node), key};
        rank->history.step = track->step;
        rank->history.rank = track->rank;
        *XAPPEND(node->ranks, node->rank_count) = &rank->history;
        xtable_put(index, &rank->key, sizeof key, rank);
    }
    return &rank->history;
}

static void add_piece(struct history *history, const struct track *track)
{
    struct curve *curve = &history->curve;

    if (track->pid > 0)
        history->pid = track->pid;
    if (track->problem)
        history->problem = track->problem;
    if (track->statistics.samples > 0)
        history->statistics = track->statistics;
    else
        history->statistics.hwm = max64(history->statistics.hwm, track->statistics.hwm);
    curve->ended_ms = track->ended_ms;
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

static void add_update(struct node_history *node, struct table *index, const struct update *update)
{
    node->last = update;
    node->unseen_rss = max64(node->unseen_rss, update->unseen_rss);
    if (update->cgroup.limit > 0 && update->cgroup.used >= node->cgroup.used)
        node->cgroup = update->cgroup;
    for (size_t i = 0; i < update->track_count; i++)
        add_piece(find_history(node, index, &update->tracks[i]), &update->tracks[i]);
}

static void finish_history(struct history *history, int64_t known_ms)
{
    const struct statistics *statistics = &history->statistics;

    history->curve.known_ms = known_ms;
    history->peak = curve_peak(&history->curve);
    /* Statistics see every sample, so they can be ahead of the points that have come. */
    if (statistics->pss.high > max64(history->peak.pss, 0)) {
        history->peak = MOMENT_UNKNOWN;
        history->peak.time_ms =
            statistics->peak_time_ms != UNKNOWN ? statistics->peak_time_ms : known_ms;
        history->peak.pss = statistics->pss.high;
        history->peak.quality = statistics->peak_quality;
        history->peak.brief = true;
        curve_add(&history->curve, &history->peak);
    }
    history->peak.thinned = false;
    history->peak.rss = max64(history->peak.rss, max64(statistics->rss.high, statistics->hwm));
}

/* A node's total leaves out a rank for as long as its PSS is unknown. */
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
        finish_history(node->ranks[i], known_ms);
        node->ranks[i]->growth = growth_rate(&node->ranks[i]->curve);
        node->ranks[i]->peak.partial = node->ranks[i]->problem != NULL;
        for (size_t j = 0; j < node->ranks[i]->curve.count; j++)
            node->ranks[i]->curve.moments[j].partial = node->ranks[i]->peak.partial;
        partial |= lacks_pss(node->ranks[i]);
    }
    finish_history(&node->total, known_ms);
    finish_history(&node->daemon, known_ms);
    node->total.peak.partial = partial;
    for (size_t i = 0; i < node->total.curve.count; i++)
        node->total.curve.moments[i].partial = partial;
    if (node->last->final && node->total.curve.ended_ms == UNKNOWN)
        node->total.curve.ended_ms = known_ms;
    if (node->last->final && node->daemon.curve.ended_ms == UNKNOWN)
        node->daemon.curve.ended_ms = known_ms;
}

/* A node that went silent is taken to hold its memory, unless its host was then given up. */
static void end_lost_nodes(struct node_history *nodes, size_t count, const struct record *record)
{
    struct table lost = {0};

    for (size_t i = 0; i < record->gap_count; i++) {
        struct gap *gap = &record->gaps[i];

        if (gap->host)
            xtable_put(&lost, (const void *)&gap->host, sizeof gap->host, gap);
    }
    for (size_t i = 0; i < count; i++) {
        const char *host = nodes[i].node->host;
        const struct gap *gap = table_get(&lost, (const void *)&host, sizeof host);
        struct curve *curve = &nodes[i].total.curve;

        if (gap && curve->ended_ms == UNKNOWN)
            curve->ended_ms = max64(curve->known_ms + 1, gap->time_ms);
    }
    table_release(&lost);
}

struct node_history *tracks_join(const struct record *record, size_t *count)
{
    struct node_history *nodes = xcalloc(record->node_count, sizeof *nodes);
    struct table index = {0};

    for (size_t i = 0; i < record->update_count; i++) {
        const struct update *update = record->updates[i];
        const struct node *node = record_node(record, update->node);

        if (!nodes[update->node].node)
            nodes[update->node] = (struct node_history){.node = node,
                                                        .total = empty_history(node),
                                                        .daemon = empty_history(node),
                                                        .cgroup = CGROUP_UNKNOWN,
                                                        .unseen_rss = UNKNOWN};
        add_update(&nodes[update->node], &index, update);
    }
    table_release(&index);
    *count = 0;
    for (size_t i = 0; i < record->node_count; i++) {
        if (nodes[i].node) {
            finish_node(&nodes[i]);
            nodes[(*count)++] = nodes[i];
        }
    }
    end_lost_nodes(nodes, *count, record);
    return nodes;
}

void tracks_release(struct node_history *nodes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        for (size_t j = 0; j < nodes[i].rank_count; j++) {
            curve_release(&nodes[i].ranks[j]->curve);
            free(nodes[i].ranks[j]);
        }
        free(nodes[i].ranks);
        curve_release(&nodes[i].total.curve);
        curve_release(&nodes[i].daemon.curve);
    }
    free(nodes);
}
