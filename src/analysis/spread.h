/* How some sizes lie, and which of them are far from the rest. */
#ifndef ANALYSIS_SPREAD_H
#define ANALYSIS_SPREAD_H

#include "base/common.h"

/* An outlier is farther from the median than all three of these. The median deviation is used
 * because outliers do not inflate it, as they do the standard deviation. */
enum {
    FAR_DEVIATIONS = 7,
    FAR_PERCENT = 10,
    FAR_KIB = 256,
};

/* All UNKNOWN if there are no sizes. */
struct spread {
    int64_t min;
    int64_t median;
    int64_t max;
    int64_t far; /* from the median; UNKNOWN also if the sizes are too few to tell */
};

/* Of sizes that are all known. It overwrites them. */
struct spread spread_of(int64_t *sizes, size_t count);

static inline bool spread_is_outlier(const struct spread *spread, int64_t size)
{
    return spread->far != UNKNOWN && distance64(size, spread->median) > spread->far;
}

#endif
