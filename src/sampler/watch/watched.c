#include "sampler/watch/watched.h"

void watch_walk(struct watch *watch, struct rank *rank)
{
    struct watched *watched = rank->watched;

    if (watched->walked_now ||
        !estimate_walk(&watched->estimate, &watch->pool, &rank->tree, &watch->site->fs))
        return;
    watched->walked_now = true;
    watched->sample.pss = watched->estimate.walk_pss;
    watched->sample.rss = max64(estimate_rss(&watched->estimate, &rank->tree), watched->sample.pss);
    watched->sample.quality = POINT_MEASURED;
    watch->walks++;
}

struct point watch_total(const struct watch *watch)
{
    const struct roster *roster = &watch->site->roster;
    struct point total = {.pss = UNKNOWN, .quality = POINT_MEASURED};

    for (size_t i = 0; i < roster->count; i++) {
        if (!rank_is_sampled(roster->ranks[i]))
            continue;
        const struct point *sample = &roster->ranks[i]->watched->sample;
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
