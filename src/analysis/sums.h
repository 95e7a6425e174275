/* Adding up curves, and the figures of one. Running out of memory is fatal. */
#ifndef ANALYSIS_SUMS_H
#define ANALYSIS_SUMS_H

#include "record/curve.h"

/* The total of several curves at each time. Spikes of different parts are not known to coincide, so
 * only one at a time is added to what is held. */
struct sum {
    struct curve curve;
    struct moment peak;
    /* Over the time in which something was resident. What moments do not carry is UNKNOWN. */
    struct statistics statistics;
};

/* Give a part's next moment; false if it has no more. */
typedef bool moment_source(void *context, size_t part, struct moment *moment);

/* In O(n log n), with the moments from `next`, so that the parts need not hold them. The curve is
 * thinned to at most `most` moments, unless that is 0; the figures are of them all. The caller
 * releases the curve. */
struct sum curve_sum_from(const struct curve *parts, size_t count, moment_source *next,
                          void *context, size_t most);

/* The whole curve of parts that hold their moments, which are used up. */
struct curve curve_sum(struct curve *parts, size_t count);

/* The first moment of highest PSS; MOMENT_UNKNOWN if PSS was never known. */
struct moment curve_peak(const struct curve *curve);

/* What it last held; UNKNOWN once it has ended. */
struct amount curve_now(const struct curve *curve);

/* The change in bytes a second over its last quarter; NAN if there is too little of it. A curve of
 * snapshots, which says nothing of the time between them, is `sparse`. */
double curve_slope(const struct curve *curve, bool sparse);

/* Cut the time from 0 to `end_ms` into `count` equal cells, and give the moment of highest PSS in
 * each; NULL where none is known. */
void curve_maxima(const struct curve *curve, int64_t end_ms, const struct moment **cells,
                  size_t count);

#endif
