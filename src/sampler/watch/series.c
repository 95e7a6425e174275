#include "sampler/watch/series.h"

#include "base/alloc.h"

enum {
    POINTS = 64,
    TOTAL_POINTS = 512
};

struct series series_start(bool is_total, int64_t min_change_ppm)
{
    static const struct extent unknown = {UNKNOWN, UNKNOWN, UNKNOWN};

    return (struct series){
        .statistics = {0, unknown, unknown, unknown, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED},
        .capacity = is_total ? TOTAL_POINTS : POINTS,
        .min_change_ppm = is_total ? min_change_ppm / 4 : min_change_ppm,
    };
}

/* What highs and lows go by. */
static int64_t height(const struct point *point)
{
    return point->pss != UNKNOWN ? point->pss : point->rss;
}

static int64_t peak(const struct statistics *statistics)
{
    return statistics->pss.high != UNKNOWN ? statistics->pss.high : statistics->rss.high;
}

static bool differs(int64_t from, int64_t to, int64_t ppm)
{
    return (double)distance64(from, to) * 1e6 > (double)max64(from, 0) * (double)ppm;
}

/* Keep at most `count` points: in each stretch of time the lowest, highest and last. */
static void series_thin(struct series *series, size_t count)
{
    struct point *points = series->points;
    size_t kept = 1;

    if (series->count <= count)
        return;
    int64_t start = points[0].time_ms;
    int64_t stretch = (points[series->count - 1].time_ms - start) / (int64_t)((count - 1) / 3) + 1;
    for (size_t first = 1, end; first < series->count; first = end) {
        int64_t until = start + ((points[first].time_ms - start) / stretch + 1) * stretch;
        size_t low = first;
        size_t high = first;

        for (end = first; end < series->count && points[end].time_ms < until; end++) {
            low = height(&points[end]) < height(&points[low]) ? end : low;
            high = height(&points[end]) > height(&points[high]) ? end : high;
        }
        for (size_t i = first; i < end; i++)
            if (i == low || i == high || i == end - 1)
                points[kept++] = points[i];
    }
    series->count = kept;
    series->thinned = true;
}

static void append(struct series *series, const struct point *point, bool is_creep)
{
    if (is_creep && series->last_is_creep) {
        series->points[series->count - 1] = *point;
        return;
    }
    if (series->count >= series->capacity)
        series_thin(series, series->capacity / 2);
    struct point *slot = APPEND(series->points, series->count);
    if (slot)
        *slot = *point;
    series->last_is_creep = is_creep && slot;
    series->changed |= !is_creep;
}

static void extend(struct extent *extent, struct integral *integral, int64_t held, int64_t held_ms,
                   int64_t value)
{
    if (held != UNKNOWN) {
        integral->area += (double)held * (double)held_ms;
        integral->duration_ms += held_ms;
    }
    if (value != UNKNOWN) {
        extent->high = max64(extent->high, value);
        extent->low = extent->low == UNKNOWN ? value : min64(extent->low, value);
    }
    extent->mean =
        extent->high == UNKNOWN || integral->duration_ms == 0
            ? value
            : clamp64((int64_t)(integral->area / (double)integral->duration_ms) / KIB * KIB,
                      extent->low, extent->high);
}

static void hold_until(struct series *series, int64_t time_ms, const struct point *next)
{
    struct statistics *statistics = &series->statistics;
    const struct point *held = &series->latest;
    int64_t held_ms = statistics->samples ? time_ms - held->time_ms : 0;

    extend(&statistics->pss, &series->pss, held->pss, held_ms, next->pss);
    extend(&statistics->rss, &series->rss, held->rss, held_ms, next->rss);
    extend(&statistics->vsize, &series->vsize, held->vsize, held_ms, next->vsize);
}

void series_add(struct series *series, const struct point *sample)
{
    struct statistics *statistics = &series->statistics;
    const struct point *anchor = &series->anchor;
    bool by_rss = sample->pss == UNKNOWN && statistics->pss.high == UNKNOWN;
    bool is_peak = by_rss ? sample->rss > statistics->rss.high : sample->pss > statistics->pss.high;
    int64_t ppm = series->min_change_ppm;

    /* A true reading that all but equals an estimated peak bears it out. */
    if (is_peak) {
        bool borne_out = statistics->peak_quality == POINT_MEASURED && series->measured_peak > 0 &&
                         !differs(series->measured_peak, sample->pss, 2000);

        statistics->peak_time_ms = sample->time_ms;
        statistics->peak_quality = borne_out ? POINT_MEASURED : sample->quality;
    }
    if (sample->quality == POINT_MEASURED) {
        series->measured_peak = max64(series->measured_peak, sample->pss);
        if (!differs(statistics->pss.high, sample->pss, 2000))
            statistics->peak_quality = POINT_MEASURED;
    }
    if (sample->quality == POINT_SPIKE) {
        statistics->pss.high = max64(statistics->pss.high, sample->pss);
        statistics->rss.high = max64(statistics->rss.high, sample->rss);
        append(series, sample, false);
        series->anchor = *sample;
        return;
    }
    if (statistics->samples == 0 || anchor->quality == POINT_SPIKE ||
        differs(anchor->pss, sample->pss, ppm) || differs(anchor->rss, sample->rss, ppm) ||
        differs(anchor->vsize, sample->vsize, ppm)) {
        append(series, sample, false);
        series->anchor = *sample;
    } else if (is_peak) {
        append(series, sample, true);
    }
    hold_until(series, sample->time_ms, sample);
    series->latest = *sample;
    statistics->samples++;
}

void series_add_value(struct series *series, int64_t time_ms, int64_t bytes)
{
    series_add(series, &(struct point){time_ms, bytes, UNKNOWN, UNKNOWN, POINT_MEASURED});
}

void series_end(struct series *series, int64_t time_ms, bool falls_to_zero)
{
    if (series->statistics.samples == 0)
        return;
    hold_until(series, time_ms, &series->latest);
    series->latest = (struct point){time_ms, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED};
    series->changed = true;
    if (falls_to_zero) {
        series->anchor = (struct point){time_ms, 0, 0, 0, POINT_MEASURED};
        append(series, &series->anchor, false);
    }
}

bool series_has_new_peak(const struct series *series, int64_t ppm)
{
    int64_t high = peak(&series->statistics);
    return high > series->sent_peak && differs(series->sent_peak, high, ppm);
}

void series_give(struct series *series, size_t most_points, struct track *track)
{
    series_thin(series, most_points);
    track->statistics = series->statistics;
    track->thinned = series->thinned;
    track->points = series->points;
    track->point_count = series->count;
    series->sent_peak = peak(&series->statistics);
    series->count = 0;
    series->changed = series->thinned = series->last_is_creep = false;
}
