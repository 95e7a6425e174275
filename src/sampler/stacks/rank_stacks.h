/* One rank's PSS by site: every byte of its processes gets a call stack, a variable or a name. */
#ifndef SAMPLER_STACKS_RANK_STACKS_H
#define SAMPLER_STACKS_RANK_STACKS_H

#include "sampler/local_node.h"
#include "sampler/stacks/table_copy.h"

/* What is kept between readings: the modules' variables. A zeroed struct is ready, and holds no
 * memory until its first reading. */
struct stacks_reader {
    struct module_cache *modules;
};

void stacks_reader_release(struct stacks_reader *reader);

/* The short part of a period in which the ranks together had the most RSS. Of those within
 * 0.5% of that, it is the one with most in use. */
struct period rank_stacks_highest(struct local_node *local, struct period period);

/* Read the members of the rank's tree, as last counted, in about three walks of their page tables.
 * The sites are those of `when`. `out` and all that it points to are in `arena`. It has a
 * rank_count of 1, no `singled`, and sites that add up to `*pss`, each with this rank as its holder
 * and its largest; two sites may have equal frames. The node, moment, round and time are the
 * caller's to set. Returns -1 with errno: ESRCH if the rank has gone, EACCES if it forbids reading,
 * or ENOMEM. */
int rank_stacks_read(struct stacks_reader *reader, struct local_node *local,
                     const struct rank *rank, struct period when, int64_t *pss, struct arena *arena,
                     struct stacks *out);

/* Send the allocation that has just failed in one of the rank's processes. It walks no page table.
 */
void rank_stacks_send_refusal(struct local_node *local, const struct rank *rank, pid_t pid);

#endif
