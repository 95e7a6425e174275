#include "sampler/watch/trend.h"

#include "base/alloc.h"

enum {
    HALF = TREND_SLICES / 2,
    FIRST_SLICE_MS = 125,
    LEAST_RISE = MIB,
    LEAST_RISE_PERCENT = 2
};

/* The median slope between any two floors (Theil-Sen), which a fall at exit does not move. Two
 * thirds of the slopes must rise, which is more than a single step can give. */
static int64_t rate_of(const struct trend *trend)
{
    int64_t slopes[HALF * HALF / 2];
    size_t first = trend->current / 2;
    size_t count = 0;

    if (trend->current < HALF)
        return UNKNOWN;
    for (size_t i = first; i < trend->current; i++)
        for (size_t j = first; j < i; j++)
            slopes[count++] = (trend->floors[i] - trend->floors[j]) / (int64_t)(i - j);
    SORT(slopes, count, compare64_at);
    int64_t least = max64(LEAST_RISE, trend->floors[first] / 100 * LEAST_RISE_PERCENT);
    if (slopes[count / 3] <= 0 || slopes[count / 2] * (int64_t)(trend->current - first) < least)
        return 0;
    return slopes[count / 2] * 1000 / trend->slice_ms;
}

static void open_slice(struct trend *trend)
{
    if (++trend->current == TREND_SLICES) {
        for (size_t i = 0; i < HALF; i++)
            trend->floors[i] = min64(trend->floors[2 * i], trend->floors[2 * i + 1]);
        trend->current = HALF;
        trend->slice_ms *= 2;
    }
    trend->floors[trend->current] = trend->latest;
}

void trend_add(struct trend *trend, int64_t time_ms, int64_t bytes)
{
    bool opened = false;

    if (!trend->slice_ms)
        *trend = (struct trend){
            .rate = UNKNOWN, .start_ms = time_ms, .slice_ms = FIRST_SLICE_MS, .floors = {bytes}};
    while (time_ms - trend->start_ms >= (int64_t)(trend->current + 1) * trend->slice_ms) {
        open_slice(trend);
        opened = true;
    }
    if (opened)
        trend->rate = rate_of(trend);
    trend->floors[trend->current] = min64(trend->floors[trend->current], bytes);
    trend->latest = bytes;
}
