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

void series_init(struct series *series, size_t capacity, int64_t min_change_ppm);
void series_release(struct series *series);

/* Take in a sample, or a spike. Times must not go backwards. */
void series_add(struct series *series, const struct point *sample);

/* What it follows has ended, for now or for good. A sum gets a last point, at zero. */
void series_end(struct series *series, int64_t time_ms, bool falls_to_zero);

/* Keep at most `count` points, at least 4: in each stretch of time the lowest, highest and last. */
void series_thin(struct series *series, size_t count);

/* Whether the peak is above the one last sent by more than this. */
bool series_has_new_peak(const struct series *series, int64_t ppm);

/* Fill in a track's statistics and points, which stay the series' own; then forget them. */
void series_describe(const struct series *series, struct track *track);
void series_mark_sent(struct series *series);

#endif
