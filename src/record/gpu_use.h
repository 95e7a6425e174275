/* What a node's GPU figures say of one rank. */
#ifndef RECORD_GPU_USE_H
#define RECORD_GPU_USE_H

#include "record/entry.h"

/* Whether a driver was found, though it may have failed. */
static inline bool gpu_use_exists(const struct gpu_use *use)
{
    return use->device_count > 0 || use->problem;
}

/* Its memory on all devices, or UNKNOWN. */
int64_t gpu_use_of_rank(const struct gpu_use *use, const char *step, int32_t rank);

#endif
