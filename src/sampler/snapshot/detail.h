/* What MEMPROFILE_DETAIL adds to a snapshot: PSS by mapping and by site, and residency by NUMA
 * node. */
#ifndef SAMPLER_SNAPSHOT_DETAIL_H
#define SAMPLER_SNAPSHOT_DETAIL_H

#include "sampler/stacks/rank_stacks.h"

/* Of one rank, or of the daemon. */
struct split {
    struct mapping *rows;
    size_t count;
};

/* The splits of one snapshot. They are kept apart until they are sent, so that a rank that is read
 * again at a mark can replace its own. A zeroed struct is empty. */
struct detail {
    struct arena arena;
    struct split *ranks; /* by position in the rank list */
    size_t count;
    struct split merged;
    struct split daemon;
    struct node_stacks stacks;
    struct node_stacks daemon_stacks;
};

void detail_release(struct detail *detail);

/* Split a rank or the daemon, whose true reading is in `usage`. The rows add up to its PSS, which
 * is replaced if the processes have changed since. Its NUMA use and its processes, which join the
 * reading's, go into the arena. */
void detail_read(struct detail *detail, struct local_node *local, const struct rank *rank,
                 struct usage *usage, struct arena *arena, struct reading *reading);

/* Point a reading at the daemon's rows and the sum of the ranks', which stay the detail's own. */
void detail_attach(struct detail *detail, struct reading *reading);

#endif
