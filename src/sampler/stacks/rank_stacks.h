/* The ranks' PSS by site: every byte of their processes gets a call stack, a variable or a name. */
#ifndef SAMPLER_STACKS_RANK_STACKS_H
#define SAMPLER_STACKS_RANK_STACKS_H

#include "base/buffer.h"
#include "sampler/local_node.h"
#include "sampler/stacks/modules.h"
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
    struct module_files files; /* until they are sent */
};

void node_stacks_release(struct node_stacks *stacks);

/* Read the rank at this position in the rank list, whose true reading is in `usage`. It takes about
 * three walks of the page tables of its tree's members, as last counted. */
void node_stacks_read(struct node_stacks *stacks, struct local_node *local, size_t position,
                      const struct usage *usage);

/* The same for the daemon, as if it were the only rank. */
void node_stacks_read_daemon(struct node_stacks *stacks, struct local_node *local,
                             const struct tree *tree, const struct usage *usage);

/* Send the sum of the ranks, if there are any, as part of `reading`, which must follow it. */
void node_stacks_send(struct node_stacks *stacks, struct local_node *local,
                      const struct reading *reading);

/* The short part of a period in which the ranks together had the most RSS. Of those within
 * 0.5% of that, it is the one with most in use. */
struct period rank_stacks_highest(struct local_node *local, struct period period);

/* Send the allocation that has just failed in one of the rank's processes. It walks no page table.
 */
void rank_stacks_send_refusal(struct local_node *local, const struct rank *rank, pid_t pid);

#endif
