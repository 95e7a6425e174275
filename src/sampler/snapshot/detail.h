/* What MEMPROFILE_DETAIL adds to a snapshot: PSS by mapping and by site, and residency by NUMA
 * node. */
#ifndef SAMPLER_SNAPSHOT_DETAIL_H
#define SAMPLER_SNAPSHOT_DETAIL_H

#include "base/buffer.h"
#include "sampler/local_node.h"
#include "sampler/stacks/table_copy.h"

/* The sites of a node's ranks. The ranks are kept apart, in the wire's compact form, so that one
 * that is read again at a mark can replace its own part. A zeroed struct is empty. */
struct node_stacks {
    struct buffer *ranks; /* by position in the rank list; empty for one that was not read */
    size_t count;
    struct period when; /* of the sites, if they are to be of the past */
    int64_t pss;        /* the sum of all that were read */
    int64_t kept;       /* the part of it that was freed */
    bool of_daemon;
};

/* Read the rank at this position in the rank list, whose true reading is in `usage`. */
void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage);

/* The same for the daemon, as if it were the only rank. */
void node_stacks_read_daemon(struct node_stacks *stacks, struct local_node *local,
                             const struct tree *tree, const struct usage *usage);

/* Send the sum of the ranks, if there are any, as part of `reading`, which must follow it. */
void node_stacks_send(const struct node_stacks *stacks, struct local_node *local,
                      const struct reading *reading);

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
