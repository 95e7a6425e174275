/* The use, peak and growth of each process of a watched rank, from the counters and the walks that
 * the rank gets anyway. Nothing is kept until it has a second process. */
#ifndef SAMPLER_WATCH_RANK_PROCESSES_H
#define SAMPLER_WATCH_RANK_PROCESSES_H

#include "sampler/watch/watched.h"

/* After all the walks of a pass. */
void rank_processes_take(struct watch *watch, int64_t now);

/* Give the track its processes, unless they have moved by less than this share of the rank since
 * they were last given. They stay valid until the next pass. `processes` may be NULL. */
void rank_processes_describe(struct rank_processes *processes, int64_t least_ppm,
                             struct track *track);
void rank_processes_free(struct rank_processes *processes);

#endif
