/* Adding stacks together: a rank's processes, a node's ranks, a job's nodes, or one set whose sites
 * have become equal by naming. Sites are the same if their kind, owner and frames are.
 *
 * It runs in daemons too, and never ends the process. */
#ifndef RECORD_STACKS_MERGE_H
#define RECORD_STACKS_MERGE_H

#include "base/arena.h"
#include "record/entry.h"

enum {
    STACKS_MAX_SITES = 16384,
    STACKS_MAX_SINGLED = 64,
    STACKS_MAX_DEPTH = 1024, /* a site's outer frames beyond this many are left out */
};

/* The function in the one frame of a remainder: the sites of one kind and owner that did not fit.
 */
#define STACKS_REMAINDER "[smaller sites]"

/* How much of a sum is kept: the largest sites and ranks. Remainders come on top. */
struct stacks_bounds {
    size_t sites;
    size_t singled;
    size_t bytes; /* about what it takes in a record, and more than on the wire */
};

/* As much as fits a message, and a line of the record. */
#define STACKS_BOUNDS_WIDEST ((struct stacks_bounds){STACKS_MAX_SITES, STACKS_MAX_SINGLED, 3 * MIB})

/* A zeroed struct is an empty sum. */
struct stacks_merge {
    struct arena arena;
    struct table frame_index;
    struct table site_index;
    struct merged_frame **frames;
    size_t frame_count;
    struct merged_site **sites;
    size_t site_count;
    struct merged_rank *ranks;
    size_t singled_count;
    int64_t rank_count;
    int64_t unsampled_count;
    const char *problem; /* the first that was added */
    bool failed;
};

/* Add a copy of `stacks`, whose frames and sites may repeat. Counts of ranks add up, errors add as
 * independent ones, and holders join. Returns -1 if an index in them leads nowhere, and then adds
 * nothing; or if memory ran out, and then stacks_merge_finish fails too. */
int stacks_merge_add(struct stacks_merge *merge, const struct stacks *stacks);

/* The same for an ENTRY_STACKS in the wire's form. An empty or malformed one adds nothing. */
void stacks_merge_add_message(struct stacks_merge *merge, const void *message, size_t length);

/* Add a process's sites one by one: each index in a site is a number that stacks_merge_frame has
 * given since the last process ended. A fork's samples are its parent's, so the errors of a rank's
 * processes add up in full. */
int32_t stacks_merge_frame(struct stacks_merge *merge, const struct frame *frame);
void stacks_merge_site(struct stacks_merge *merge, const struct site *site);
void stacks_merge_end_process(struct stacks_merge *merge);

/* Write the sum into the arena, largest site first, with only the frames that are used, and release
 * it. It sets the fields of `out` from `rank_count` to `singled_count`, and leaves the others.
 * Returns -1 if memory ran out, now or before. */
int stacks_merge_finish(struct stacks_merge *merge, struct stacks_bounds bounds,
                        struct arena *arena, struct stacks *out);
void stacks_merge_release(struct stacks_merge *merge);

/* Add and finish one set. `out` starts as a copy of `stacks`, and may be the same struct. */
int stacks_reduce(const struct stacks *stacks, struct stacks_bounds bounds, struct arena *arena,
                  struct stacks *out);

/* Make them all one rank's, and single it out. `step` is not copied. -1 if memory ran out. */
int stacks_give_to_rank(struct stacks *stacks, const char *step, int32_t rank, struct arena *arena);

/* Whether every index in them leads to a frame or a site. */
bool stacks_are_sound(const struct stacks *stacks);

/* The error, in bytes, that goes with a variance: its square root. */
int64_t stacks_error(double variance);

/* The sum of the sites' resident bytes. */
int64_t stacks_resident(const struct stacks *stacks);
int64_t rank_sites_resident(const struct rank_sites *rank);

/* The part of that which was freed, but kept. */
static inline int64_t stacks_kept(const struct stacks *stacks)
{
    int64_t kept = 0;

    for (size_t i = 0; i < stacks->site_count; i++)
        if (stacks->sites[i].kind == SITE_ALLOCATOR)
            kept = sum_known(kept, max64(stacks->sites[i].resident, 0));
    return kept;
}

#endif
