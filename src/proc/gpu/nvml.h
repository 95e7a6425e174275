/* NVIDIA's GPUs, through NVML. Any call may take seconds, or never return. */
#ifndef PROC_GPU_NVML_H
#define PROC_GPU_NVML_H

#include "proc/gpu/census.h"

/* Load and start the library, unless that is done. Returns why it cannot be, or NULL. A failure is
 * remembered for some seconds before the next try. */
const char *nvml_start(void);

/* After that: enter the devices by UUID, each MIG instance as one, and what each rank holds.
 * Returns whether NVML may have left out GPUs that we are denied, which it does without a word. */
bool nvml_read(struct census *census);

/* The N of /dev/nvidiaN, or UNKNOWN. */
int32_t nvml_minor_of_file(const char *path);

/* Without the library: whether any rank may have opened one of its devices. */
bool nvml_may_be_in_use(struct census *census);

#endif
