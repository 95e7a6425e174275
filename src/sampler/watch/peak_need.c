#include "sampler/watch/peak_need.h"

/* `is_fresh` tells whether the ranks are much as they were when they were last walked. */
static struct pss_parts sum_ranks(const struct watch *watch, bool *is_fresh)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct pss_parts sum = {.outside = outside_pss_measure(rank_list)};
    int64_t moved = 0;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        const struct estimate *estimate = &rank->watched->estimate;
        int64_t pss = rank->watched->sample.pss;
        sum.pss = sum_known(sum.pss, pss);
        sum.shmem += estimate_shmem(estimate, &watch->pool, &rank->tree);
        /* What it has let go of since the walk may be just that part. */
        sum.reclaimable +=
            max64(estimate->walk_reclaimable - max64(estimate->walk_pss - pss, 0), 0);
        moved += distance64(pss, estimate->walk_pss);
    }
    *is_fresh = moved <= sum.pss / 100;
    return sum;
}

static void follow(struct series *series, int64_t now, int64_t bytes)
{
    if (bytes > 0 || series->latest.pss > 0)
        series_add(series, &(struct point){now, max64(bytes, 0), UNKNOWN, UNKNOWN, POINT_MEASURED});
}

void peak_need_take(struct watch *watch, int64_t now)
{
    struct local_node *local = watch->local;
    struct peak_need *peak = &watch->need;
    const struct statistics *node = &watch->node.statistics;
    bool is_fresh;
    struct pss_parts ranks = sum_ranks(watch, &is_fresh);

    if (node->samples == 0)
        return;
    struct need need = need_measure(&local->need, &local->rank_list, local->setup.daemon, &ranks);
    /* A new peak above this sample is a spike since the last, maybe of what is unmapped now. */
    int64_t lasting = min64(peak->last_unmapped, need.unmapped_shared);
    int64_t lasting_swap = min64(peak->swap.latest.pss, need.swap);
    int64_t spike = node->pss.high + max64(lasting, 0) + need.kernel + lasting_swap + need.hugetlb;
    peak->last_unmapped = need.unmapped_shared;
    peak->last_outside = max64(need.unmapped_shared, 0) + need.swap + ranks.outside.hugetlb;
    if (node->pss.high > peak->highest_pss && need.total != UNKNOWN && spike > need.total) {
        need.total = spike;
        need.unmapped_shared = lasting;
        need.swap = lasting_swap;
    }
    peak->highest_pss = node->pss.high;
    follow(&peak->charge, now, need.charge);
    follow(&peak->swap, now, ranks.outside.swap);
    follow(&peak->hugetlb, now, ranks.outside.hugetlb);

    /* Only a walk shows what is reclaimable, so the first one at the peak's level settles it. */
    int64_t reclaimable = peak->parts.reclaimable;
    int64_t slack = max64(peak->level, 0) / 100;
    if (need.total > peak->level + slack ||
        (need.total >= peak->level - slack && is_fresh && !peak->is_settled)) {
        peak->level = max64(peak->level, need.total);
        peak->is_settled = is_fresh;
        reclaimable = need.reclaimable;
    } else if (need.total >= peak->level - slack && is_fresh) {
        reclaimable = min64(reclaimable, need.reclaimable);
    }
    if (need.total > peak->parts.total)
        peak->parts = need;
    if (peak->parts.total != UNKNOWN)
        peak->parts.reclaimable = min64(reclaimable, peak->parts.total - peak->parts.kernel -
                                                         max64(peak->parts.unmapped_shared, 0));
    peak->parts.charge = peak->charge.statistics.pss.high;
}
