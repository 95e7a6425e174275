/* Walks of several ranks' page tables at once, each on a thread that ends with it. The threads take
 * no signals, call no allocator and leave no memory behind. */
#ifndef SAMPLER_SNAPSHOT_WALKERS_H
#define SAMPLER_SNAPSHOT_WALKERS_H

#include "sampler/local_node.h"

/* What tree_walk gave. */
struct finished_walk {
    void *context;
    int failure; /* its errno, or 0 */
    struct tree_reading reading;
};

/* NULL if the node has only one rank or one CPU for them, or memory ran out. */
struct walkers *walkers_create(struct local_node *local);

/* Every walk must have been waited for. NULL is accepted. */
void walkers_destroy(struct walkers *walkers);

/* Begin a tree_walk. False if the caller must do it: the tree is too small to pay for a thread, or
 * none can be made. Until it has been waited for, the tree may gain members and not change
 * otherwise. */
bool walkers_start(struct walkers *walkers, struct tree *tree, bool insists, void *context);

bool walkers_are_idle(const struct walkers *walkers);
bool walkers_are_full(const struct walkers *walkers);

/* Wait for whichever walk ends first, and add its CPU time to the node's. They must not be idle. */
struct finished_walk walkers_wait(struct walkers *walkers);

#endif
