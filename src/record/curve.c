#include "record/curve.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    SLICES = 5,
    SHORTEST_WINDOW_MS = 1000, /* for a slope */
    EXIT_MS = 1000, /* the time that even a short-lived process may take to free its memory */
    LEAST_GROWTH = 2 * MIB,
    LEAST_GROWTH_PERCENT = 5
};

size_t curve_add(struct curve *curve, const struct moment *moment)
{
    struct moment *place = XAPPEND(curve->moments, curve->count);

    for (; place > curve->moments && place[-1].time_ms > moment->time_ms; place--)
        *place = place[-1];
    *place = *moment;
    return (size_t)(place - curve->moments);
}

void curve_release(struct curve *curve)
{
    free(curve->moments);
    curve->moments = NULL;
    curve->count = 0;
}

void curve_thin(struct curve *curve, int64_t stretches, bool only_lows)
{
    struct moment *all = curve->moments;
    size_t count = curve->count;
    int shift = 0;

    if (count == 0)
        return;
    /* With a power of two, the stretches of a later thinning are made of whole earlier ones. */
    while ((all[count - 1].time_ms - all->time_ms) >> shift >= stretches)
        shift++;
    curve->count = 1;
    for (size_t first = 1, end; first < count; first = end) {
        int64_t stretch = (all[first].time_ms - all->time_ms) >> shift;
        size_t low = 0, high = first, last = 0;

        for (end = first; end < count && (all[end].time_ms - all->time_ms) >> shift == stretch;
             end++) {
            high = all[end].pss > all[high].pss ? end : high;
            low = !all[end].brief && (!low || all[end].pss < all[low].pss) ? end : low;
            last = all[end].brief ? last : end;
        }
        /* The last is all that is known of any stretches that have no moment of their own. */
        bool needs_last = end == count || (all[end].time_ms - all->time_ms) >> shift > stretch + 1;

        for (size_t i = first; i < end; i++)
            if (i == low || (i == last && (needs_last || !only_lows)) || (i == high && !only_lows))
                all[curve->count++] = all[i];
    }
}

/* The lowest and highest PSS held from `from_ms` until just before `to_ms`. */
static struct extent range_of(const struct curve *curve, int64_t from_ms, int64_t to_ms)
{
    struct extent range = {UNKNOWN, UNKNOWN, UNKNOWN};

    for (size_t i = 0; i < curve->count && curve->moments[i].time_ms < to_ms; i++) {
        const struct moment *moment = &curve->moments[i];
        bool first = moment->time_ms <= from_ms || range.high == UNKNOWN;

        if (moment->brief)
            continue;
        range.low = first ? moment->pss : min64(range.low, moment->pss);
        range.high = first ? moment->pss : max64(range.high, moment->pss);
    }
    return range;
}

/* The end, or the start of the fall that a process makes as it exits. */
static int64_t end_of_work(const struct curve *curve, int64_t start_ms, int64_t end_ms)
{
    int64_t life_ms = end_ms - start_ms;
    int64_t exit_ms = end_ms - clamp64(EXIT_MS, life_ms / 10, life_ms / 4);
    int64_t high = range_of(curve, exit_ms, end_ms + 1).high;
    int64_t fall_ms = end_ms;

    for (size_t i = curve->count; i-- > 0 && curve->moments[i].time_ms > exit_ms;) {
        if (curve->moments[i].brief)
            continue;
        if (curve->moments[i].pss >= high - high / 10)
            break;
        fall_ms = min64(fall_ms, curve->moments[i].time_ms);
    }
    return fall_ms;
}

/* When the value that holds at `time_ms` was taken, if it is `pss` and recent; else `time_ms`. */
static int64_t taken_at(const struct curve *curve, int64_t time_ms, int64_t pss, int64_t within_ms)
{
    size_t i = curve->count;

    while (i > 1 && curve->moments[i - 1].time_ms > time_ms)
        i--;
    const struct moment *held = &curve->moments[i - 1];

    return held->pss == pss && distance64(time_ms, held->time_ms) <= within_ms ? held->time_ms
                                                                               : time_ms;
}

/* A leak lifts the floor under a process's use, whatever comes and goes above it. So the floor of
 * each slice must be above the one before, no rise may be most of the whole, and the last slice
 * must still be rising. */
static double rate_within(const struct curve *curve, int64_t from_ms, int64_t to_ms, bool sparse)
{
    int64_t slice_ms = (to_ms - from_ms) / SLICES;
    int64_t first = range_of(curve, from_ms, from_ms + slice_ms).low;
    int64_t largest_rise = 0;
    struct extent last = {first, first, UNKNOWN};

    for (int64_t i = 1; i < SLICES; i++) {
        struct extent next = range_of(curve, from_ms + i * slice_ms, from_ms + (i + 1) * slice_ms);

        if (last.low < 0 || next.low <= last.low)
            return 0;
        largest_rise = max64(largest_rise, next.low - last.low);
        last = next;
    }
    int64_t growth = last.low - first;
    int64_t mean_rise = growth / (SLICES - 1);

    if (growth < max64(LEAST_GROWTH, first / 100 * LEAST_GROWTH_PERCENT) ||
        largest_rise > growth / 2 || last.high - last.low < mean_rise / 3)
        return 0;
    if (!sparse)
        return 1000.0 * (double)mean_rise / (double)slice_ms;
    int64_t span_ms = taken_at(curve, from_ms + (SLICES - 1) * slice_ms, last.low, 2 * slice_ms) -
                      taken_at(curve, from_ms, first, 2 * slice_ms);

    return 1000.0 * (double)growth / (double)max64(span_ms, slice_ms);
}

double growth_rate(const struct curve *curve, bool sparse)
{
    if (curve->count == 0)
        return 0;
    int64_t start_ms = curve->moments[0].time_ms;
    int64_t end_ms = curve->ended_ms != UNKNOWN ? curve->ended_ms : curve->known_ms;

    if (end_ms - start_ms < GROWTH_SHORTEST_LIFE_MS)
        return 0;
    end_ms = end_of_work(curve, start_ms, end_ms);
    /* The second half is clear of start-up. A slow leak has too few points there, and needs more.
     */
    double rate = rate_within(curve, end_ms - (end_ms - start_ms) / 2, end_ms, sparse);
    return rate > 0 ? rate : rate_within(curve, start_ms + (end_ms - start_ms) / 8, end_ms, sparse);
}

struct moment curve_peak(const struct curve *curve)
{
    struct moment peak = MOMENT_UNKNOWN;

    for (size_t i = 0; i < curve->count; i++)
        if (curve->moments[i].pss > peak.pss && !moment_is_empty(&curve->moments[i]))
            peak = curve->moments[i];
    return peak;
}

/* The last moment that holds at `time_ms`; NULL before the first, and once the curve has ended. */
static const struct moment *moment_at(const struct curve *curve, int64_t time_ms)
{
    size_t count = curve->ended_ms != UNKNOWN && time_ms >= curve->ended_ms ? 0 : curve->count;

    while (count > 0 &&
           (curve->moments[count - 1].time_ms > time_ms || curve->moments[count - 1].brief))
        count--;
    return count ? &curve->moments[count - 1] : NULL;
}

struct amount curve_now(const struct curve *curve)
{
    const struct moment *last = moment_at(curve, INT64_MAX);
    struct amount now = last ? amount_at(last) : AMOUNT_UNKNOWN;

    /* A node sends no point for a small change, so one that is not its last sample is only near. */
    now.estimated |= last && last->time_ms < curve->known_ms;
    return now;
}

double curve_slope(const struct curve *curve, bool sparse)
{
    const struct moment *last = moment_at(curve, INT64_MAX);

    if (!last)
        return NAN;
    int64_t end_ms = max64(curve->known_ms, last->time_ms);
    int64_t start_ms = end_ms - max64((end_ms - curve->moments[0].time_ms) / 4, SHORTEST_WINDOW_MS);
    const struct moment *first = moment_at(curve, start_ms);

    if (!first || first->pss < 0 || last->pss < 0)
        return NAN;
    return 1000 * (double)(last->pss - first->pss) /
           (double)(end_ms - (sparse ? first->time_ms : start_ms));
}

/* When the moment at `index` stops holding. */
static int64_t held_until(const struct curve *curve, size_t index)
{
    int64_t time_ms = curve->moments[index].time_ms;

    if (curve->moments[index].brief)
        return time_ms;
    while (++index < curve->count)
        if (!curve->moments[index].brief)
            return curve->moments[index].time_ms;
    return max64(time_ms, curve->ended_ms != UNKNOWN ? curve->ended_ms : curve->known_ms);
}

static size_t cell_of(int64_t time_ms, int64_t end_ms, size_t count)
{
    return time_ms >= end_ms ? count - 1
                             : (size_t)(__extension__(__int128) time_ms * (int64_t)count / end_ms);
}

void curve_maxima(const struct curve *curve, int64_t end_ms, const struct moment **cells,
                  size_t count)
{
    for (size_t i = 0; i < count; i++)
        cells[i] = NULL;
    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];
        size_t last = cell_of(max64(moment->time_ms, held_until(curve, i) - 1), end_ms, count);

        for (size_t cell = cell_of(moment->time_ms, end_ms, count); cell <= last; cell++)
            if (moment->pss > (cells[cell] ? cells[cell]->pss : UNKNOWN))
                cells[cell] = moment;
    }
}
