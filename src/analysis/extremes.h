/* Which hosts and ranks to show, when there is no room for all. The caller frees each array.
 * Running out of memory is fatal. */
#ifndef ANALYSIS_EXTREMES_H
#define ANALYSIS_EXTREMES_H

#include "analysis/figures.h"
#include "analysis/outliers.h"

struct placing {
    int64_t bytes;
    size_t index;
};

/* For qsort: the largest first, and equal ones by index. */
int compare_placings(const void *left, const void *right);

static inline struct amount host_amount(const struct host_figures *host, enum series_name series)
{
    return series == SERIES_DAEMONS ? host->daemons.total : host->ranks.total;
}

/* The hosts whose size is known, the largest first. */
struct placing *hosts_by_size(const struct figures *figures, enum series_name series,
                              size_t *count);

/* Of the totals of their ranks. `partial` is set if one of them is a lower bound. */
struct spread spread_of_hosts(const struct figures *figures, bool *partial);

/* For each host, whether it is among so many of the largest or the smallest, or has the largest
 * rank or daemon. */
bool *extreme_hosts(const struct figures *figures, size_t largest, size_t smallest);

/* For each rank, whether it gets one of `room` places. Up to half go to those that grow or have far
 * memory, and the rest to the largest and the smallest. */
bool *notable_ranks(const struct rank_amount *ranks, size_t count, size_t room);

/* The index of the n-th item shown, when only the first and last of them fit in `room`. */
static inline size_t from_both_ends(size_t n, size_t count, size_t room)
{
    return count <= room || n < room / 2 ? n : count - room + n;
}

#endif
