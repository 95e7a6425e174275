/* What a node's ranks need besides their PSS. */
#ifndef SAMPLER_NEED_NEED_H
#define SAMPLER_NEED_NEED_H

#include "sampler/need/own_cgroup.h"
#include "sampler/need/unmapped.h"

/* Start it zeroed. */
struct need_sources {
    struct own_cgroup cgroup;
    struct unmapped unmapped;
};

/* The sum over a node's ranks, and two parts of it. Any may be UNKNOWN. */
struct pss_parts {
    int64_t pss;
    int64_t shmem;
    int64_t reclaimable;
};

void need_sources_release(struct need_sources *sources);

/* The need now. The ranks must have been counted, and then sources->cgroup sampled. */
struct need need_measure(struct need_sources *sources, const struct rank_list *rank_list,
                         pid_t daemon, const struct pss_parts *ranks);

#endif
