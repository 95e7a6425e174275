#include "analysis/trend.h"

#include <math.h>

#include "analysis/growth.h"

enum {
    SHORTEST_WINDOW_MS = 1000,
    FARTHEST_FORECAST = 30 /* times what has been seen */
};

const struct moment *trend_moment_at(const struct curve *curve, int64_t time_ms)
{
    size_t low = 0;

    if (curve->ended_ms != UNKNOWN && time_ms >= curve->ended_ms)
        return NULL;
    for (size_t high = curve->count; low < high;) {
        size_t middle = low + (high - low) / 2;

        if (curve->moments[middle].time_ms <= time_ms)
            low = middle + 1;
        else
            high = middle;
    }
    while (low > 0 && curve->moments[low - 1].brief)
        low--;
    return low ? &curve->moments[low - 1] : NULL;
}

double trend_rate(const struct curve *curve, bool sparse)
{
    const struct moment *last = trend_moment_at(curve, INT64_MAX);

    if (!last)
        return NAN;
    int64_t end_ms = max64(curve->known_ms, last->time_ms);
    int64_t start_ms = end_ms - max64((end_ms - curve->moments[0].time_ms) / 4, SHORTEST_WINDOW_MS);
    const struct moment *first = trend_moment_at(curve, start_ms);

    if (!first || first->pss < 0 || last->pss < 0)
        return NAN;
    return 1000 * (double)(last->pss - first->pss) /
           (double)(end_ms - (sparse ? first->time_ms : start_ms));
}

int64_t trend_time_at_rate(double rate, int64_t seen_ms, int64_t used, int64_t limit)
{
    if (limit <= 0 || used < 0)
        return UNKNOWN;
    if (used >= limit)
        return 0;
    if (rate <= 0)
        return UNKNOWN;
    double left_ms = 1000 * (double)(limit - used) / rate;

    return left_ms > fmin(FARTHEST_FORECAST * (double)seen_ms, 0x1p62) ? UNKNOWN
                                                                       : (int64_t)ceil(left_ms);
}

int64_t trend_time_left(const struct curve *curve, bool sparse, int64_t used, int64_t limit)
{
    bool rises = trend_rate(curve, sparse) > 0;

    return trend_time_at_rate(rises ? growth_rate(curve) : 0,
                              rises ? curve->known_ms - curve->moments[0].time_ms : 0, used, limit);
}
