/* Where a curve stands at its end, and where it is going. */
#ifndef ANALYSIS_TREND_H
#define ANALYSIS_TREND_H

#include "analysis/amount.h"

/* The last moment that holds at `time_ms`; NULL before the first, and once the curve has ended. */
const struct moment *trend_moment_at(const struct curve *curve, int64_t time_ms);

/* Bytes of PSS a second over the last quarter of the curve, up or down; NAN if there is too little
 * of it. A curve of snapshots, which says nothing of the time between them, is `sparse`. */
double trend_rate(const struct curve *curve, bool sparse);

/* The time in which `used` reaches `limit` if it grows as the curve does; 0 if it is there already.
 * UNKNOWN unless the growth is steady, goes on, and has been seen for a fair part of that time. */
int64_t trend_time_left(const struct curve *curve, bool sparse, int64_t used, int64_t limit);

/* The same for a steady rate, in bytes a second, that has been seen for this long. */
int64_t trend_time_at_rate(double rate, int64_t seen_ms, int64_t used, int64_t limit);

#endif
