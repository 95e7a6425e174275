/* What a node's reading says of one rank: its state, its processes and its GPU memory. */
#ifndef RECORD_READING_H
#define RECORD_READING_H

#include "record/entry.h"

/* The members of one of a reading's ranks. There are none unless its PSS was split. */
struct member_use *reading_members(const struct reading *reading, const struct usage *rank,
                                   size_t *count);

/* As in the record, but PROCESS_UNREADABLE for one that claims to be read and has no PSS. */
enum process_state usage_state(const struct usage *usage);

/* Its figures, with every one that its state rules out UNKNOWN. */
struct memory usage_memory(const struct usage *usage);

/* Whether it was read, but for some process. */
bool usage_is_lower_bound(const struct usage *usage);

/* Whether a driver was found, though it may have failed. */
static inline bool gpu_use_exists(const struct gpu_use *use)
{
    return use->device_count > 0 || use->problem;
}

/* Its memory on all devices, or UNKNOWN. */
int64_t gpu_use_of_rank(const struct gpu_use *use, const char *step, int32_t rank);

#endif
