#include "analysis/outliers.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/order.h"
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

int member_compare(const void *left, const void *right)
{
    const struct chart_member *a = left;
    const struct chart_member *b = right;

    if (a->step != b->step && compare_names(a->step, b->step) != 0)
        return compare_names(a->step, b->step);
    return a->rank != b->rank ? compare64(a->rank, b->rank) : compare_names(a->host, b->host);
}

void outliers_find(struct outliers *outliers, const struct chart_member *members, size_t count,
                   const char *measure)
{
    int64_t *sizes = xcalloc(count, sizeof *sizes);

    for (size_t i = 0; i < count; i++)
        sizes[i] = members[i].pss;
    struct spread spread = spread_of(sizes, count);

    for (size_t i = 0; i < count; i++) {
        if (!spread_is_outlier(&spread, members[i].pss))
            continue;
        struct outlier *outlier = XAPPEND(outliers->items, outliers->count);

        *outlier = (struct outlier){.member = members[i], .median = spread.median};
        snprintf(outlier->measure, sizeof outlier->measure, "%s", measure);
    }
    outliers->searched |= spread.far != UNKNOWN;
    free(sizes);
}

static bool is_high(const struct outlier *outlier)
{
    return outlier->member.pss > outlier->median;
}

static int compare_distances(const void *left, const void *right)
{
    const struct outlier *a = left;
    const struct outlier *b = right;
    int order =
        compare64(distance64(b->member.pss, b->median), distance64(a->member.pss, a->median));

    return order ? order : member_compare(a, b);
}

/* The high ones first, and each member's farthest figure before its others. */
static int compare_sides(const void *left, const void *right)
{
    if (is_high(left) != is_high(right))
        return is_high(left) ? -1 : 1;
    int order = member_compare(left, right);

    return order ? order : compare_distances(left, right);
}

size_t outliers_sort(struct outliers *outliers)
{
    struct outlier *items = outliers->items;
    size_t kept = 0, high = 0;

    SORT(items, outliers->count, compare_sides);
    for (size_t i = 0; i < outliers->count; i++)
        if (kept == 0 || is_high(&items[i]) != is_high(&items[kept - 1]) ||
            member_compare(&items[i], &items[kept - 1]) != 0)
            items[kept++] = items[i];
    outliers->count = kept;
    while (high < kept && is_high(&items[high]))
        high++;
    SORT(items, high, compare_distances);
    SORT(items + high, kept - high, compare_distances);
    return high;
}
