/* Divides one process's PSS among sites.
 *
 * Variables, then sampled blocks, then sampled mappings claim the resident bytes at their own
 * addresses. What is left of a file, segment or stack goes by its name. What is left of anonymous
 * memory forms two pools: the allocator's, and the unknown. A sample also stands for others that
 * were not seen, and those are taken from its pool, as far as that reaches. Of the
 * allocator's, no more is called freed than was seen freed.
 *
 * For a past moment, the samples that lived then take the place of those that live now, and the
 * pools have what is left of the process's size then. */
#ifndef SAMPLER_STACKS_PROCESS_SITES_H
#define SAMPLER_STACKS_PROCESS_SITES_H

#include "record/stacks_merge.h"
#include "sampler/stacks/modules.h"
#include "sampler/stacks/table_copy.h"

struct process_outcome {
    int64_t unknown;
    bool is_bypassed; /* much of malloc's heap was seen neither allocated nor freed */
    bool unmeasured;  /* pagemap failed us for some of that */
};

/* Add sites that sum to the PSS of `space`, whose claims this uses up; or to what that was
 * `when`. */
struct process_outcome process_sites_add(struct stacks_merge *sites, struct address_space *space,
                                         const struct table_copy *table, struct period when);

/* Add one site for the allocation that last failed, if any has. */
void process_sites_add_refusal(struct stacks_merge *sites, struct address_space *space,
                               const struct table_copy *table);

#endif
