#include "analysis/timeline.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/summary.h"
#include "analysis/tracks.h"
#include "base/alloc.h"
#include "base/text.h"

bool timeline_is_watched(const struct record *record)
{
    return record->run.sampling.watch && record->run.first_timer_ms == UNKNOWN;
}

static bool is_peer(const struct timeline *timeline, const struct history *rank)
{
    return !timeline->has_launched_steps || !text_equal(rank->step, STEP_COMMAND);
}

size_t timeline_count_peers(const struct timeline *timeline, struct history *const *ranks,
                            size_t count)
{
    size_t peers = 0;

    for (size_t i = 0; i < count; i++)
        peers += is_peer(timeline, ranks[i]);
    return peers;
}

bool timeline_compares(const struct timeline *timeline, const struct history *rank)
{
    return rank->peak.pss >= 0 && is_peer(timeline, rank);
}

static int compare_node_histories(const void *a, const void *b)
{
    return compare_nodes(((const struct node_history *)a)->node,
                         ((const struct node_history *)b)->node);
}

static int compare_ranks(const void *left, const void *right)
{
    const struct history *a = *(const struct history *const *)left;
    const struct history *b = *(const struct history *const *)right;
    int order = compare_names(a->step, b->step);

    if (order == 0)
        order = compare64(a->rank, b->rank);
    return order ? order : compare_nodes(a->node, b->node);
}

static void list_ranks(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->node_count; i++) {
        const struct node_history *node = &timeline->nodes[i];

        for (size_t j = 0; j < node->rank_count; j++) {
            struct history *rank = node->ranks[j];

            *XAPPEND(timeline->ranks, timeline->rank_count) = rank;
            timeline->several_steps |= rank->step != timeline->ranks[0]->step;
            timeline->has_command |= text_equal(rank->step, STEP_COMMAND);
            timeline->has_launched_steps |= !text_equal(rank->step, STEP_COMMAND);
            timeline->unsampled_ranks += rank->statistics.samples == 0;
        }
    }
    timeline->lacks_all_ranks =
        !timeline->has_launched_steps &&
        gaps_hide_a_launch(timeline->record->gaps, timeline->record->gap_count);
    timeline->has_launched_steps |= timeline->lacks_all_ranks;
    array_sort(timeline->ranks, timeline->rank_count, sizeof(struct history *), compare_ranks);
}

static struct curve sum_ranks(const struct node_history *nodes, size_t count)
{
    const struct curve **parts = xcalloc(count, sizeof(const struct curve *));

    for (size_t i = 0; i < count; i++)
        parts[i] = &nodes[i].total.curve;
    struct curve sum = curve_sum(parts, count);
    free(parts);
    return sum;
}

/* The agents of two steps can watch one daemon, which counts once, at its highest. */
static struct moment daemons_peak(const struct host_history *host)
{
    const struct curve **parts = xcalloc(host->node_count, sizeof(const struct curve *));
    const struct history *chosen = NULL;
    size_t count = 0;

    for (size_t i = 0; i < host->node_count; i++) {
        const struct history *daemon = &host->nodes[i].daemon;
        int32_t pid = daemon->node->daemon_pid;

        if (!chosen || pid == UNKNOWN || pid != chosen->node->daemon_pid)
            count++;
        else if (daemon->peak.pss <= chosen->peak.pss)
            continue;
        chosen = daemon;
        parts[count - 1] = &daemon->curve;
    }
    struct curve sum = curve_sum(parts, count);
    struct moment peak = curve_peak(&sum);
    curve_release(&sum);
    free(parts);
    return peak;
}

struct peaks {
    size_t count;
    int64_t total;
    int64_t largest;
};

static void add_peaks(struct peaks *peaks, const struct timeline *timeline,
                      struct history *const *ranks, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        if (timeline_compares(timeline, ranks[i])) {
            peaks->count++;
            peaks->total = sum_known(peaks->total, ranks[i]->peak.pss);
            peaks->largest = max64(peaks->largest, ranks[i]->peak.pss);
        }
    }
}

static int64_t mean_peak(const struct peaks *peaks)
{
    return peaks->count && peaks->total < INT64_MAX ? peaks->total / (int64_t)peaks->count
                                                    : UNKNOWN;
}

static void finish_host(struct host_history *host, const struct timeline *timeline)
{
    struct peaks peaks = {0};
    bool partial = gaps_hide_a_launch(timeline->record->gaps, timeline->record->gap_count);

    host->memory_bytes = host->reserved_bytes = UNKNOWN;
    for (size_t i = 0; i < host->node_count; i++) {
        const struct node_history *node = &host->nodes[i];

        host->rank_count += node->rank_count;
        host->memory_bytes = max64(host->memory_bytes, node->node->memory_bytes);
        host->reserved_bytes = max64(host->reserved_bytes, node->node->reserved_bytes);
        partial |= node->total.peak.partial;
        add_peaks(&peaks, timeline, node->ranks, node->rank_count);
    }
    host->curve = sum_ranks(host->nodes, host->node_count);
    host->peak = curve_peak(&host->curve);
    host->peak.partial |= partial;
    host->daemon_peak = daemons_peak(host);
    host->mean_rank_peak = mean_peak(&peaks);
}

static void list_hosts(struct timeline *timeline)
{
    struct host_history *host = NULL;

    timeline->hosts = xcalloc(timeline->node_count, sizeof *timeline->hosts);
    for (size_t i = 0; i < timeline->node_count; i++) {
        if (!host || !text_equal(host->name, timeline->nodes[i].node->host)) {
            host = &timeline->hosts[timeline->host_count++];
            host->name = timeline->nodes[i].node->host;
            host->nodes = &timeline->nodes[i];
        }
        host->node_count++;
    }
    for (size_t i = 0; i < timeline->host_count; i++)
        finish_host(&timeline->hosts[i], timeline);
}

static void mark_gaps(struct curve *curve, const struct record *record)
{
    int64_t since_ms = INT64_MAX;

    for (size_t i = 0; i < record->gap_count; i++)
        since_ms = min64(since_ms, record->gaps[i].time_ms);
    for (size_t i = 0; i < curve->count; i++)
        curve->moments[i].partial |= curve->moments[i].time_ms >= since_ms;
}

static void sum_job(struct timeline *timeline)
{
    timeline->curve =
        sum_ranks(timeline->nodes, timeline->lacks_all_ranks ? 0 : timeline->node_count);
    mark_gaps(&timeline->curve, timeline->record);
    timeline->statistics = curve_statistics(&timeline->curve);
    timeline->statistics.samples = 0;
    timeline->peak = curve_peak(&timeline->curve);
    timeline->peak.partial |= timeline->record->gap_count > 0;
    timeline->duration_ms = timeline->record->end.time_ms;
    timeline->known_ms = UNKNOWN;
    for (size_t i = 0; i < timeline->node_count; i++) {
        const struct node_history *node = &timeline->nodes[i];
        int64_t known_ms = node->total.curve.known_ms;

        timeline->statistics.samples =
            sum_known(timeline->statistics.samples, node->total.statistics.samples);
        timeline->peak.partial |= node->total.peak.partial;
        timeline->duration_ms = max64(timeline->duration_ms, known_ms);
        if (!node->last->final && node->rank_count > 0)
            timeline->known_ms =
                timeline->open_nodes++ ? min64(timeline->known_ms, known_ms) : known_ms;
    }
}

static struct cost sum_cost(const struct timeline *timeline)
{
    struct cost cost = {UNKNOWN, NAN, UNKNOWN, timeline->record->end.collector_cpu_us};
    double shares = 0;
    size_t count = 0;

    for (size_t i = 0; i < timeline->node_count; i++) {
        const struct node_history *node = &timeline->nodes[i];
        const struct curve *curve = &node->total.curve;
        int64_t span_ms = curve->count ? curve->known_ms - curve->moments[0].time_ms : 0;

        cost.sampler_cpu_us = sum_available(cost.sampler_cpu_us, node->last->cpu_us);
        cost.walks = sum_available(cost.walks, node->last->walks);
        if (span_ms > 0 && node->last->cpu_us >= 0) {
            shares += (double)node->last->cpu_us / 1000 / (double)span_ms;
            count++;
        }
    }
    if (count)
        cost.core_share = shares / (double)count;
    return cost;
}

void timeline_build(struct timeline *timeline, const struct record *record)
{
    struct peaks peaks = {0};

    *timeline = (struct timeline){.record = record, .imbalance = NAN};
    timeline->nodes = tracks_join(record, &timeline->node_count);
    SORT(timeline->nodes, timeline->node_count, compare_node_histories);
    list_ranks(timeline);
    list_hosts(timeline);
    sum_job(timeline);
    add_peaks(&peaks, timeline, timeline->ranks, timeline->rank_count);
    timeline->compared = peaks.count;
    timeline->mean_rank_peak = mean_peak(&peaks);
    if (peaks.count > 1 && timeline->mean_rank_peak > 0)
        timeline->imbalance = (double)peaks.largest / (double)timeline->mean_rank_peak;
    timeline->cost = sum_cost(timeline);
}

void timeline_release(struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->host_count; i++)
        curve_release(&timeline->hosts[i].curve);
    curve_release(&timeline->curve);
    tracks_release(timeline->nodes, timeline->node_count);
    free(timeline->hosts);
    free(timeline->ranks);
    *timeline = (struct timeline){0};
}
