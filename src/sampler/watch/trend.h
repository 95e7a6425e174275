/* How fast something grows, from a fixed amount of its history however long that is. */
#ifndef SAMPLER_WATCH_TREND_H
#define SAMPLER_WATCH_TREND_H

#include "base/common.h"

enum {
    TREND_SLICES = 32
};

/* A zeroed struct has had no sample. */
struct trend {
    /* Bytes a second over the later half; 0 unless it rose through most of that, and UNKNOWN for
     * the first 2 s. */
    int64_t rate;
    int64_t start_ms;
    int64_t slice_ms;
    int64_t latest;
    size_t current;
    int64_t floors[TREND_SLICES]; /* the lowest value in each slice of time */
};

/* Times must not go backwards. */
void trend_add(struct trend *trend, int64_t time_ms, int64_t bytes);

#endif
