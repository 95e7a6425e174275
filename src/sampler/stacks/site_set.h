/* One rank's sites and their frames, as they are gathered. Equal ones are kept once. */
#ifndef SAMPLER_STACKS_SITE_SET_H
#define SAMPLER_STACKS_SITE_SET_H

#include "base/arena.h"
#include "record/entry.h"

/* Start it zeroed, but for `arena`, which gets the result. If memory runs out, `failed` is set and
 * later calls do nothing. */
struct site_set {
    struct arena *arena;
    bool failed;
    struct arena keys;
    struct table frame_by_key;
    struct table site_by_key;
    struct frame *frames;
    size_t frame_count;
    struct gathered_site **sites;
    size_t site_count;
};

struct site_amount {
    int64_t resident;
    int64_t requested; /* or UNKNOWN */
    double variance;   /* of `resident`, or on a device of `requested` */
    const char *label; /* Kokkos's, or NULL */
    int64_t copied;
};

/* The index of a frame, whose strings are copied; UNKNOWN if there is no room. */
int32_t site_set_frame(struct site_set *set, const struct frame *frame);

/* Once there are 8,192 sites, a new one loses its frames and label, and joins the others of its
 * kind. */
void site_set_add(struct site_set *set, enum site_kind kind, const int32_t *frames, size_t depth,
                  struct site_amount amount);

/* Call it after each process. A fork's samples are its parent's, so the processes' errors are added
 * in full. */
void site_set_end_process(struct site_set *set);

/* Give `out` the frames and sites, held by one rank. Returns their sum, or UNKNOWN if `failed`. */
int64_t site_set_finish(struct site_set *set, const char *step, int32_t rank, struct stacks *out);
void site_set_release(struct site_set *set);

#endif
