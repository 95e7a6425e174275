/* One timeline on its way to the collector: statistics of every sample, and a bounded number of
 * points that have not been sent yet. */
#ifndef SAMPLER_WATCH_SERIES_H
#define SAMPLER_WATCH_SERIES_H

#include "record/entry.h"

struct integral {
    double area; /* byte-milliseconds */
    int64_t duration_ms;
};

struct series {
    struct statistics statistics;
    struct integral pss, rss, vsize;
    struct point latest; /* the last sample that holds */
    struct point anchor; /* the last point that a change earned; the next is measured from it */
    struct point *points;
    size_t count;
    size_t capacity;
    int64_t min_change_ppm;
    int64_t sent_peak;
    int64_t measured_peak;
    bool
        last_is_creep; /* the last point is only a slightly higher peak, and the next replaces it */
    bool changed;      /* since it was last sent, by more than such a peak */
    bool thinned;
};

/* The job's peak is a sum of the nodes' totals, so those are kept more finely. Free `points` in the
 * end. */
struct series series_start(bool is_total, int64_t min_change_ppm);

/* Take in a sample, or a spike. Times must not go backwards. */
void series_add(struct series *series, const struct point *sample);

/* The same for a timeline of one figure, which goes in `pss`. */
void series_add_value(struct series *series, int64_t time_ms, int64_t bytes);

/* What it follows has ended, for now or for good. A sum gets a last point, at zero. */
void series_end(struct series *series, int64_t time_ms, bool falls_to_zero);

/* Whether the peak is above the one last sent by more than this. */
bool series_has_new_peak(const struct series *series, int64_t ppm);

/* Give a track the statistics and at most so many points, at least 4, and then forget them. They
 * stay valid until the next sample. */
void series_give(struct series *series, size_t most_points, struct track *track);

#endif
