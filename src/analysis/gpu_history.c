#include "analysis/gpu_history.h"

#include <stdlib.h>

#include "base/alloc.h"

struct gpu_history *gpu_history_at(struct gpu_history **history)
{
    if (!*history)
        *history = xcalloc(1, sizeof **history);
    return *history;
}

void gpu_history_add_use(struct gpu_history **history, const struct gpu_use *use)
{
    struct gpu_history *node = gpu_history_at(history);

    /* A driver that has failed may no longer list its devices. */
    if (use->device_count > 0 || !node->use)
        node->use = use;
    if (use->problem)
        node->problem = use->problem;
}

void gpu_history_set_points(struct gpu_history **history, const struct timeline *timeline)
{
    struct curve *curve = &gpu_history_at(history)->curve;

    curve_release(curve);
    for (struct point_reader reader = {.timeline = timeline}; point_reader_next(&reader);) {
        struct moment moment = MOMENT_UNKNOWN;

        moment.time_ms = reader.point.time_ms;
        moment.pss = reader.point.pss;
        curve_add(curve, &moment);
    }
}

/* `otherwise` stands in for a curve without points. */
static void take_figures(struct gpu_history *history, struct amount otherwise)
{
    const struct curve *curve = &history->curve;

    history->peak = history->last = curve->count ? AMOUNT_UNKNOWN : otherwise;
    history->peak_ms = UNKNOWN;
    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

        history->last = (struct amount){moment->pss, moment->partial, false};
        history->peak.partial |= moment->pss < 0 || moment->partial;
        if (moment->pss > history->peak.bytes) {
            history->peak.bytes = moment->pss;
            history->peak_ms = moment->time_ms;
        }
    }
    if (curve->ended_ms != UNKNOWN)
        history->last = (struct amount){0};
}

/* "At least nothing" says nothing. */
static void drop_empty_bound(struct amount *amount)
{
    if (amount->partial && amount->bytes == 0)
        amount->bytes = UNKNOWN;
}

void gpu_history_finish(struct gpu_history *history, const struct curve *life, int64_t otherwise,
                        bool partial)
{
    history->curve.known_ms = life->known_ms;
    history->curve.ended_ms = life->ended_ms;
    take_figures(history, (struct amount){.bytes = otherwise});
    history->peak.partial |= partial;
    if (partial && history->curve.count == 0 && life->ended_ms == UNKNOWN)
        history->last = AMOUNT_UNKNOWN;
    drop_empty_bound(&history->peak);
}

struct gpu_history gpu_history_sum(const struct gpu_history *const *parts, size_t count)
{
    const struct curve **curves = xcalloc(count, sizeof(const struct curve *));
    struct amount largest = AMOUNT_UNKNOWN, last = AMOUNT_UNKNOWN;
    struct gpu_history sum = {0};

    for (size_t i = 0; i < count; i++) {
        const struct gpu_history *part = parts[i];

        curves[i] = &part->curve;
        largest.bytes = max64(largest.bytes, part->peak.bytes);
        largest.partial |= !amount_is_whole(part->peak);
        amount_add(&last, part->last);
        last.partial |= part->last.bytes < 0;
    }
    sum.curve = curve_sum(curves, count);
    for (size_t i = 0; i < sum.curve.count; i++)
        sum.curve.moments[i].quality = POINT_MEASURED;
    take_figures(&sum, largest);
    sum.peak.bytes = max64(sum.peak.bytes, largest.bytes);
    sum.peak.partial |= largest.partial;
    sum.last = last;
    drop_empty_bound(&sum.peak);
    drop_empty_bound(&sum.last);
    free(curves);
    return sum;
}

void gpu_history_free(struct gpu_history *history)
{
    if (history)
        curve_release(&history->curve);
    free(history);
}
