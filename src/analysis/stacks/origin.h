/* Whose code a frame is in, and so which frame of a call stack is the user's own and whose its
 * memory is. Frames are innermost first. Running out of memory is fatal. */
#ifndef ANALYSIS_STACKS_ORIGIN_H
#define ANALYSIS_STACKS_ORIGIN_H

#include "record/entry.h"

/* Remove the allocator's frames, and those that start a program or a thread. Returns how many are
 * left, which is at least one if any was not our own. */
size_t call_stack_trim(struct frame *frames, size_t count);

/* Whether the MPI library, or what lies below it, made a site with these frames. */
bool call_stack_is_of_mpi(enum site_kind kind, const struct frame *frames, size_t count);

/* Whether a function or a library of it matches one of these shell patterns, with spaces between.
 */
bool site_has_frame(const struct stacks *stacks, const struct site *site, const char *patterns);

/* Each is nearer to the user than the one before. */
enum origin {
    ORIGIN_LANGUAGE, /* a standard library, an interpreter or OpenMP's runtime */
    ORIGIN_WRAPPER,  /* of an allocator, such as xmalloc */
    ORIGIN_MPI,
    ORIGIN_PACKAGE, /* of Python */
    ORIGIN_LIBRARY, /* any other that is installed, or has no lines */
    ORIGIN_USER
};

/* One for each of the stacks' frames, in an array that the caller frees. */
enum origin *frame_origins(const struct stacks *stacks);

/* The depth of the innermost of the frames that are nearest to the user; a name breaks a tie. */
size_t site_own_depth(const struct stacks *stacks, const struct site *site,
                      const enum origin *origins);

/* Whether it is memprofile's own code or data in a rank. */
bool site_is_profilers(const struct stacks *stacks, const struct site *site);

static inline const struct frame *site_frame(const struct stacks *stacks, const struct site *site,
                                             size_t depth)
{
    return &stacks->frames[site->frames[depth].index];
}

/* That of a shared segment follows its name. */
static inline bool site_is_call_stack(const struct site *site)
{
    return site->kind == SITE_HEAP || site->kind == SITE_MMAP || site->kind == SITE_DEVICE ||
           (site->kind == SITE_SHARED && site->frame_count > 1);
}

static inline const char *site_owner_name(const struct stacks *stacks, const struct site *site)
{
    return site_is_profilers(stacks, site) ? "memprofile" : site->of_mpi ? "mpi" : "application";
}

#endif
