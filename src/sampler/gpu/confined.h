/* NVIDIA GPUs that a rank has and memprofile-gpu is denied, as when Slurm confines each task to its
 * own. The hook starts a second memprofile-gpu within such a rank's confines, with a listening
 * socket. That one loads nothing until the first connects, and then answers it as it would a
 * sampler. */
#ifndef SAMPLER_GPU_CONFINED_H
#define SAMPLER_GPU_CONFINED_H

#include "proc/gpu/inventory.h"

/* In the second: make the first one's connection our standard input. False if `daemon` ends first.
 */
bool confined_await_caller(pid_t daemon);

/* Add those GPUs to the inventory, or else make their ranks unknown. */
void confined_read(struct inventory *inventory, bool may_ask);

/* Add what the helpers that were asked have cost. */
void confined_add_cost(struct gpu_answer *answer);

#endif
