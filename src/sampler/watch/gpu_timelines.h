/* The GPU memory of a watching node's ranks, from each answer of the drivers. */
#ifndef SAMPLER_WATCH_GPU_TIMELINES_H
#define SAMPLER_WATCH_GPU_TIMELINES_H

#include "sampler/watch/watched.h"

/* Between passes: take in what a gpu_listener hears. */
void gpu_timelines_take(struct watch *watch, const struct gpu_use *use, int64_t now);

/* After the ranks were sampled in a pass: end the timelines of those that have ended. */
void gpu_timelines_settle(struct watch *watch, int64_t now);

#endif
