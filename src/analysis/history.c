#include "analysis/history.h"

#include <stdlib.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"
#include "record/reading.h"

/* A history's moments, one at a time: its points, and among them any stand-in for its peak. */
struct moment_reader {
    struct point_reader points; /* at the next to be given, if `has_point` */
    bool has_point;
    bool owes_stand_in;
};

static struct moment_reader read_moments(const struct history *history)
{
    struct moment_reader reader = {{.history = history}, .owes_stand_in = history->has_stand_in};

    reader.has_point = point_reader_next(&reader.points);
    return reader;
}

static bool next_moment(void *readers, size_t index, struct moment *moment)
{
    struct moment_reader *reader = (struct moment_reader *)readers + index;
    const struct moment *peak = &reader->points.history->peak;

    if (reader->owes_stand_in &&
        (!reader->has_point || reader->points.moment.time_ms > peak->time_ms)) {
        *moment = *peak;
        moment->rss = UNKNOWN;
        reader->owes_stand_in = false;
        return true;
    }
    if (!reader->has_point)
        return false;
    *moment = reader->points.moment;
    moment->partial = peak->partial;
    reader->has_point = point_reader_next(&reader->points);
    return true;
}

struct curve history_curve(const struct history *history)
{
    struct curve curve = {.known_ms = history->known_ms, .ended_ms = history->ended_ms};
    struct moment_reader reader = read_moments(history);

    for (struct moment moment; next_moment(&reader, 0, &moment);)
        curve_add(&curve, &moment);
    return curve;
}

struct moment history_first(const struct history *history)
{
    struct moment_reader reader = read_moments(history);
    struct moment first = MOMENT_UNKNOWN;

    next_moment(&reader, 0, &first);
    return first;
}

static void find_peak(struct history *history, int64_t known_ms)
{
    const struct statistics *statistics = &history->statistics;

    history->known_ms = known_ms;
    history->has_stand_in = history->peak.partial = false;
    SCOPED(curve) curve = history_curve(history);

    history->peak = curve_peak(&curve);
    /* Statistics see every sample, so they can be ahead of the points that have come. */
    if (statistics->pss.high > max64(history->peak.pss, 0)) {
        history->peak = MOMENT_UNKNOWN;
        history->peak.time_ms =
            statistics->peak_time_ms != UNKNOWN ? statistics->peak_time_ms : known_ms;
        history->peak.pss = statistics->pss.high;
        history->peak.quality = statistics->peak_quality;
        history->peak.brief = history->has_stand_in = true;
    }
    history->peak.thinned = false;
    history->peak.rss = max64(history->peak.rss, statistics->rss.high);
    if (statistics->hwm > history->extras->earlier_hwm)
        history->peak.rss = max64(history->peak.rss, statistics->hwm);
}

static void update_rank(struct history *rank, int64_t known_ms)
{
    find_peak(rank, known_ms);
    SCOPED(curve) curve = history_curve(rank);

    rank->peak.partial = rank->extras->problem && rank->peak.pss >= 0;
    rank->growth = growth_rate(&curve, rank->only_lows);
    rank->lacks_pss = rank->extras->problem || (rank->peak.pss < 0 && rank->statistics.samples > 0);
    for (size_t i = 0; i < curve.count; i++)
        rank->lacks_pss |= curve.moments[i].pss < 0 && !curve.moments[i].brief;
}

/* Work out `last` and the peak. `otherwise` stands in for a curve without points. */
static void find_gpu_peak(struct gpu_history *gpu, struct amount otherwise)
{
    const struct curve *curve = &gpu->curve;

    gpu->peak = gpu->last = curve->count ? AMOUNT_UNKNOWN : otherwise;
    gpu->peak_ms = UNKNOWN;
    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

        gpu->last = (struct amount){moment->pss, moment->partial, false};
        gpu->peak.partial |= moment->pss < 0 || moment->partial;
        if (moment->pss > gpu->peak.bytes) {
            gpu->peak.bytes = moment->pss;
            gpu->peak_ms = moment->time_ms;
        }
    }
    if (curve->ended_ms != UNKNOWN)
        gpu->last = (struct amount){0};
}

/* It ends when `life` does, holds `otherwise` if it has no points, and is a lower bound if
 * `partial`. */
static void update_gpu(struct gpu_history *gpu, const struct history *life, int64_t otherwise,
                       bool partial)
{
    gpu->timeline.known_ms = life->known_ms;
    gpu->timeline.ended_ms = life->ended_ms;
    gpu->timeline.peak.partial = partial;
    curve_release(&gpu->curve);
    gpu->curve = history_curve(&gpu->timeline);
    find_gpu_peak(gpu, (struct amount){.bytes = otherwise});
    if (partial && gpu->curve.count == 0 && life->ended_ms == UNKNOWN)
        gpu->last = AMOUNT_UNKNOWN;
    gpu->peak = amount_bounded(gpu->peak, partial);
}

static void update_gpus(struct node_history *node)
{
    struct gpu_history *total = node->gpu;
    bool lacks_a_rank = total->problem != NULL;
    int64_t largest = 0;

    for (size_t i = 0; i < node->rank_count; i++) {
        const struct history *rank = node->ranks[i];
        struct gpu_history *gpu = rank->extras->gpu;

        /* A rank with points says by itself when the driver was silent. */
        update_gpu(gpu, rank, gpu_use_of_rank(&total->use, rank->step, rank->rank),
                   total->problem && gpu->timeline.length == 0);
        gpu->growth = growth_rate(&gpu->curve, true);
        lacks_a_rank |= !amount_is_whole(gpu->peak);
        largest = max64(largest, gpu->peak.bytes);
    }
    update_gpu(total, &node->series[SERIES_RANKS], lacks_a_rank && !largest ? UNKNOWN : largest,
               lacks_a_rank || (largest > 0 && total->timeline.length == 0));
}

void history_update(struct node_history *node, const struct gap *loss)
{
    int64_t known_ms = max64(node->last.time_ms, 0);
    int64_t ended_ms = node->series[SERIES_RANKS].ended_ms;

    /* A node that went silent is taken to hold its memory, unless its host was then given up. */
    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        struct history *series = &node->series[name];

        series->ended_ms = node->reported_end_ms[name];
        if (series->ended_ms == UNKNOWN && node->last.final)
            series->ended_ms = known_ms;
        else if (series->ended_ms == UNKNOWN && loss && name == SERIES_RANKS)
            series->ended_ms = max64(known_ms + 1, loss->time_ms);
        if (node->changed)
            find_peak(series, known_ms);
    }
    /* A node's total leaves out a rank for as long as its PSS is unknown. */
    for (size_t i = 0; node->changed && i < node->rank_count; i++) {
        update_rank(node->ranks[i], known_ms);
        node->series[SERIES_RANKS].peak.partial |= node->ranks[i]->lacks_pss;
    }
    if (node->gpu && (node->changed || ended_ms != node->series[SERIES_RANKS].ended_ms))
        update_gpus(node);
    node->changed = false;
}

/* The agents of two steps can watch one daemon or one cgroup, which counts once, at its highest. */
static bool is_seen_twice(enum series_name name, const struct node *a, const struct node *b)
{
    return name == SERIES_CHARGE ? text_equal(a->host, b->host)
                                 : name == SERIES_DAEMONS && nodes_share_daemon(a, b);
}

struct sum history_sum(struct node_history *const *nodes, size_t count, enum series_name name,
                       size_t most)
{
    struct curve *parts = xcalloc(count, sizeof *parts);
    struct moment_reader *readers = xcalloc(count, sizeof *readers);
    const struct history *chosen = NULL;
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
        parts[part_count - 1] = (struct curve){NULL, 0, part->known_ms, part->ended_ms};
        readers[part_count - 1] = read_moments(part);
        samples = sum_known(samples, part->statistics.samples);
        partial |= part->peak.partial;
    }
    struct sum sum = curve_sum_from(parts, part_count, next_moment, readers, most);

    sum.statistics.samples = samples;
    sum.peak.partial |= partial;
    free(readers);
    free(parts);
    return sum;
}

struct gpu_history history_gpu_sum(struct node_history *const *nodes, size_t count)
{
    struct curve *parts = xcalloc(count, sizeof *parts);
    struct amount largest = AMOUNT_UNKNOWN, last = AMOUNT_UNKNOWN;
    struct gpu_history sum = {0};
    size_t part_count = 0;

    for (size_t i = 0; i < count; i++) {
        const struct gpu_history *part = nodes[i]->gpu;

        if (!part || nodes[i]->rank_count == 0)
            continue;
        parts[part_count++] = part->curve;
        largest.bytes = max64(largest.bytes, part->peak.bytes);
        largest.partial |= !amount_is_whole(part->peak);
        amount_add(&last, part->last);
        last.partial |= part->last.bytes < 0;
    }
    sum.curve = curve_sum(parts, part_count);
    for (size_t i = 0; i < sum.curve.count; i++)
        sum.curve.moments[i].quality = POINT_MEASURED;
    find_gpu_peak(&sum, largest);
    sum.peak.bytes = max64(sum.peak.bytes, largest.bytes);
    sum.peak = amount_bounded(sum.peak, largest.partial);
    sum.last = amount_bounded(last, false);
    free(parts);
    return sum;
}

/* It must have most of the rank's rate, and most of what all the processes have together: workers
 * that take turns can each grow as fast as their rank does. One that is far faster than the rank
 * has only just begun, or grows as another shrinks. */
const struct process_use *history_grower(const struct history *rank)
{
    const double most = 0.75;
    const struct processes *processes = &rank->extras->processes;
    const struct process_use *fastest = NULL;
    double total = 0;

    for (size_t i = 0; i < processes->count; i++) {
        const struct process_use *process = &processes->items[i];

        total += (double)max64(process->growth, 0);
        if (!fastest || process->growth > fastest->growth)
            fastest = process;
    }
    if (!fastest || fastest->pid == UNKNOWN || rank->growth <= 0)
        return NULL;
    double rate = (double)fastest->growth;

    return rate >= most * total && rate >= most * rank->growth && rate <= 2 * rank->growth ? fastest
                                                                                           : NULL;
}
