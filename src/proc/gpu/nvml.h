/* NVIDIA's GPUs, through NVML. Any call may take seconds, or never return. */
#ifndef PROC_GPU_NVML_H
#define PROC_GPU_NVML_H

#include "proc/gpu/census.h"

/* Load and start the library, unless that is done. Returns why it cannot be, or NULL. A failure is
 * remembered for some seconds before the next try. */
const char *nvml_start(void);

/* After that: enter the devices by UUID, each MIG instance as one, and what each rank holds. */
void nvml_read(struct census *census);

/* Without the library: whether any rank may have opened one of its devices. */
bool nvml_may_be_in_use(struct census *census);

#endif
