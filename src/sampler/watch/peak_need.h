/* The node's highest need, and the timeline of its cgroup's charge. */
#ifndef SAMPLER_WATCH_PEAK_NEED_H
#define SAMPLER_WATCH_PEAK_NEED_H

#include "sampler/watch/watched.h"

/* At the end of a pass, once the node's timeline has its sample. */
void peak_need_take(struct watch *watch, int64_t now);

#endif
