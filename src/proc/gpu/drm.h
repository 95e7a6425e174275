/* AMD's and Intel's GPUs, from sysfs and the fdinfo of each descriptor: see the kernel's
 * gpu/drm-usage-stats.rst. */
#ifndef PROC_GPU_DRM_H
#define PROC_GPU_DRM_H

#include "proc/gpu/census.h"

/* Enter the devices, by PCI address, and what each rank's clients hold. A client that several
 * descriptors or processes share counts once, for the first. */
void drm_read(struct census *census);

#endif
