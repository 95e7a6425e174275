/* Which blocks are sampled. Each thread counts down the bytes that it allocates, from a number that
 * is drawn at random, so that every byte has the same chance. */
#ifndef RANK_ALLOCATIONS_SAMPLING_H
#define RANK_ALLOCATIONS_SAMPLING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "rank/allocations/linkage.h"
#include "rank/allocations/table.h"

/* 0 in a new thread, and until `next` is filled. */
extern PER_THREAD size_t sampling_countdown;

/* All that most allocations have to do. If false, allocate and then call sampling_consider. */
static inline bool sampling_skips(size_t size)
{
    if (__builtin_expect(size >= sampling_countdown, 0))
        return false;
    sampling_countdown -= size;
    return true;
}

/* Returns the block, which may be NULL. */
void *sampling_consider(void *block, size_t size);
void *sampling_consider_as(enum table_kind kind, void *block, size_t size);

/* The size with which this thread has just sampled this large block, or 0. */
size_t sampling_recent_size(const void *block);

/* Call it before the block is freed: afterwards, another thread may have its address. Returns the
 * sample, whose kind is 0 if there was none. */
struct table_sample sampling_forget(const void *block);

/* Resizes a block that may be a sample, by calling `resize(context, old, size)`. */
void *sampling_reallocate(void *(*resize)(void *, void *, size_t), void *context, void *old,
                          size_t size);

/* Does an allocation by this function pass through our malloc? */
bool sampling_sees(void *(*allocate)(size_t), void (*release)(void *));

#endif
