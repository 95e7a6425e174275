#include "analysis/spread.h"

#include <math.h>

#include "base/alloc.h"

enum {
    FEWEST_PEERS = 3
};

static int64_t sort_for_median(int64_t *sizes, size_t count)
{
    SORT(sizes, count, compare64_at);
    int64_t lower = sizes[(count - 1) / 2];

    return lower + (sizes[count / 2] - lower) / 2;
}

struct spread spread_of(int64_t *sizes, size_t count)
{
    if (count == 0)
        return (struct spread){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN};
    int64_t median = sort_for_median(sizes, count);
    struct spread spread = {sizes[0], median, sizes[count - 1], UNKNOWN};

    if (count < FEWEST_PEERS)
        return spread;
    for (size_t i = 0; i < count; i++)
        sizes[i] = distance64(sizes[i], median);
    double far = fmax(FAR_DEVIATIONS * (double)sort_for_median(sizes, count),
                      fmax((double)median * FAR_PERCENT / 100, FAR_KIB * KIB));

    spread.far = far < 0x1p63 ? (int64_t)far : INT64_MAX;
    return spread;
}
