/* This process's samples. Any thread may call these at any time, from a signal handler too.
 * They keep errno, and never call the allocator. */
#ifndef RANK_ALLOCATIONS_SAMPLES_H
#define RANK_ALLOCATIONS_SAMPLES_H

#include <stddef.h>

#include "rank/allocations/linkage.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/table.h"

enum {
    BLOCK_BUCKET_BITS = 16,
    FINE_INTERVAL = 4 << 10 /* blocks that were sampled at it are counted apart */
};

INTERNAL extern uint16_t block_buckets[1 << BLOCK_BUCKET_BITS];

/* About (address >> 4) + (address >> 16). Blocks that lie together are often freed together, and
 * their buckets then share a cache line. */
static inline uint16_t *block_bucket(uintptr_t address)
{
    return &block_buckets[(uint32_t)address * 0x1001 >> (32 - BLOCK_BUCKET_BITS)];
}

/* All that most calls of free have to do. */
static inline bool samples_may_have(const void *block)
{
    return __builtin_expect(__atomic_load_n(block_bucket((uintptr_t)block), __ATOMIC_RELAXED), 0);
}

/* Slower, and seldom true of a block that is not there. It takes no lock either. */
bool samples_likely_have(uintptr_t address);

/* Makes the table at the first call. False if there is none to sample into, now or ever. */
bool samples_start(void);

/* For the constructor: says what can be seen, and has children get tables of their own. */
void samples_finish_start(enum table_state state);

uint32_t samples_block_count(bool fine);

/* Adds a block or a mapping in place of what was there. Unless it has a frame already or is the
 * allocator's, it gets the calling thread's stack. */
void samples_add(struct table_sample sample);

/* An allocation has failed for lack of memory. It waits for the node's sampler to read of it. */
static inline void samples_note_refusal(enum table_kind kind, size_t size)
{
    samples_add((struct table_sample){.kind = kind, .size = size});
}

/* These return what they removed, or one part of it; its kind is 0 if there was nothing. With a
 * size other than 0, only a block of that size is removed. */
struct table_sample samples_remove_block(uintptr_t address, size_t size);
struct table_sample samples_remove_range(uintptr_t start, size_t size);

/* Call it once the memory of a removed sample of this size has been freed or unmapped. */
void samples_note_return(uint64_t size);

/* Labels the block at `address`. False unless that is a live sample, and has the byte at `inside`.
 */
bool samples_label(uintptr_t address, uintptr_t inside, const char *label);

/* Call it once this library has gone. */
void samples_name_unloaded(const struct module *module, const char *build_id);

void samples_note_unknown_python(const char version[static TABLE_VERSION_SIZE]);

/* mlockall, of all but our own memory. This one sets errno. */
int samples_lock_others(int flags);

#endif
