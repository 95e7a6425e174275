/* Walks of several ranks' page tables at once, each on a thread that ends with it. The threads take
 * no signals, call no allocator and leave no memory behind. */
#ifndef SAMPLER_SNAPSHOT_WALKERS_H
#define SAMPLER_SNAPSHOT_WALKERS_H

#include <sched.h>

#include "sampler/local_node.h"

enum {
    MOST_WALKERS = 16
};

struct walkers {
    size_t count; /* how many walks are worth making at once; with 1, no thread is made */
    cpu_set_t cpus;
};

struct walkers walkers_for(const struct local_node *local);

/* Give each tree that is not NULL its tree_walk, and add the threads' CPU time to the node's. There
 * are at most MOST_WALKERS. */
void walkers_run(const struct walkers *walkers, struct local_node *local, struct tree *const *trees,
                 size_t count, bool insists, struct tree_reading *readings);

#endif
