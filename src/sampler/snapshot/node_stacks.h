/* MEMPROFILE_DETAIL=stacks: the sites of a node's ranks in one snapshot. */
#ifndef SAMPLER_SNAPSHOT_NODE_STACKS_H
#define SAMPLER_SNAPSHOT_NODE_STACKS_H

#include "base/buffer.h"
#include "sampler/local_node.h"

/* The ranks are kept apart, in the wire's compact form, so that one that is read again at a mark
 * can replace its own part. A zeroed struct is empty. */
struct node_stacks {
    struct buffer *ranks; /* by position in the rank list; empty for one that was not read */
    size_t count;
};

void node_stacks_release(struct node_stacks *stacks);

/* Read the rank at this position in the rank list, whose true reading is in `usage`. */
void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage);

/* Send the sum of the ranks, if there are any, as part of `reading`, which must follow it. */
void node_stacks_send(const struct node_stacks *stacks, struct local_node *local,
                      const struct reading *reading);

#endif
