/* What ROCm's processes have allocated on AMD's GPUs, from the compute driver's files in sysfs. */
#ifndef PROC_GPU_KFD_H
#define PROC_GPU_KFD_H

#include "proc/gpu/census.h"

/* After drm_read, which enters the devices. It adds nothing where its pids are of another
 * namespace, which leaves the DRM clients' figures. */
void kfd_read(struct census *census);

#endif
