/* What MEMPROFILE_DETAIL adds to a snapshot: PSS by mapping and by site, and residency by NUMA
 * node. */
#ifndef SAMPLER_SNAPSHOT_DETAIL_H
#define SAMPLER_SNAPSHOT_DETAIL_H

#include "sampler/stacks/rank_stacks.h"

struct split {
    struct mapping *rows;
    size_t count;
};

/* The ranks' splits in one snapshot. They are kept apart until they are sent, so that a rank read
 * again at a mark can replace its own. A zeroed struct is empty. */
struct detail {
    struct arena names;
    struct split *ranks; /* by position in the rank list */
    size_t count;
    struct split merged;
    struct split daemon;
    struct node_stacks stacks;
    struct node_stacks daemon_stacks;
};

void detail_release(struct detail *detail);

/* Split the tree whose true reading is in `usage`, and fill in its NUMA use from the arena. The
 * rows add up to usage->memory.pss, which is replaced if the processes have changed since.
 * `position` is the rank's in the rank list, or UNKNOWN for the daemon. */
void detail_read(struct detail *detail, struct local_node *local, int64_t position,
                 struct tree *tree, struct usage *usage, struct arena *arena);

/* Point a reading at the daemon's rows and the sum of the ranks', which stay the detail's own. */
void detail_attach(struct detail *detail, struct reading *reading);

#endif
