#include "sampler/watch/watched.h"

void watch_walk(struct watch *watch, struct rank *rank)
{
    struct watched *watched = rank->watched;

    if (watched->walked_now ||
        !estimate_walk(&watched->estimate, &watch->pool, &rank->tree, &watch->local->fs))
        return;
    watched->walked_now = true;
    watched->sample.pss = watched->estimate.walk_pss;
    watched->sample.rss = max64(estimate_rss(&watched->estimate, &rank->tree), watched->sample.pss);
    watched->sample.quality = POINT_MEASURED;
    watch->walks++;
}

struct point watch_total(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct point total = {.pss = UNKNOWN, .quality = POINT_MEASURED};

    for (size_t i = 0; i < rank_list->count; i++) {
        if (!rank_is_sampled(rank_list->ranks[i]))
            continue;
        const struct point *sample = &rank_list->ranks[i]->watched->sample;
        total.time_ms = sample->time_ms;
        total.rss += sample->rss;
        total.vsize = sum_known(total.vsize, sample->vsize);
        if (sample->pss != UNKNOWN)
            total.pss = max64(total.pss, 0) + sample->pss;
        if (sample->quality != POINT_MEASURED)
            total.quality = POINT_ESTIMATED;
    }
    return total;
}
