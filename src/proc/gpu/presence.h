/* Whether a host has a GPU whose memory can be read, found without asking any driver. */
#ifndef PROC_GPU_PRESENCE_H
#define PROC_GPU_PRESENCE_H

#include "proc/procfs.h"

struct drm_card {
    char driver[16];
    char address[24]; /* on the PCI bus, such as "0000:03:00.0" */
};

/* False unless the name in /sys/class/drm is of an AMD GPU, or an Intel one with its own memory. */
bool drm_card_read(struct procfs *fs, const char *name, struct drm_card *card);

bool gpu_has_nvidia_driver(const struct procfs *fs);
bool gpu_is_present(struct procfs *fs);

#endif
