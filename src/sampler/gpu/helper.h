/* Starts memprofile-gpu, the only process of ours that loads a vendor's library.
 *
 * Its standard input is a packet socket, on which each ENTRY_GPU_QUESTION gets one
 * ENTRY_GPU_ANSWER. It ends when that socket is shut down, whatever the driver is doing, so it is
 * never signalled: a daemon that reaps all its children may have freed its pid. */
#ifndef SAMPLER_GPU_HELPER_H
#define SAMPLER_GPU_HELPER_H

#include <sys/types.h>

#include "base/error.h"
#include "launchers/variables.h"
#include "proc/procfs.h"

/* Its argument, to try NVML though there is no sign of a driver. */
#define GPU_REQUIRED_WORD "required"

enum {
    GPU_MAX_MESSAGE = 192 * 1024
};

/* Returns our end of the socket, or -1. */
int gpu_helper_start(struct procfs *fs, bool is_required, pid_t *pid, struct error *error);

#endif
