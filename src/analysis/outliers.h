/* How some sizes lie, and which of them are far from the rest. */
#ifndef ANALYSIS_OUTLIERS_H
#define ANALYSIS_OUTLIERS_H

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

/* A rank or a host, with one figure. It borrows its strings. */
struct chart_member {
    const char *host;
    const char *step; /* NULL if it goes without saying */
    int32_t rank;     /* UNKNOWN for a host */
    int64_t pss;
    bool estimated;
};

/* For qsort: by step and rank, or by host. */
int member_compare(const void *left, const void *right);

struct outlier {
    struct chart_member member; /* first, for member_compare */
    int64_t median;
    char measure[64];
};

/* A zeroed struct is empty. The caller frees `items`. */
struct outliers {
    struct outlier *items;
    size_t count;
    bool searched; /* there were enough members to tell */
};

/* Look among peers, whose PSS is known and was taken in one way: `measure`, such as "peak". */
void outliers_find(struct outliers *outliers, const struct chart_member *members, size_t count,
                   const char *measure);

/* Keep each member once on each side, by its farthest figure. Order them high before low, and the
 * farthest first. Returns how many are high. */
size_t outliers_sort(struct outliers *outliers);

#endif
