/* Putting a pass's samples, and the spikes that came before them, on the node's timelines. */
#ifndef SAMPLER_WATCH_TIMELINES_H
#define SAMPLER_WATCH_TIMELINES_H

#include "sampler/watch/watched.h"

/* Start it zeroed. */
struct timelines {
    int64_t first_ms;
    int64_t pass_ms;
    int64_t daemon_ms;
    int64_t daemon_walk_ms;
    int64_t daemon_walk_rss;
};

/* The ranks and their sum, as sampled in this pass. A rank that has gone is marked as ended. */
void timelines_take_ranks(struct timelines *timelines, struct watch *watch, int64_t now);

/* Sample the daemon, if that is due. */
void timelines_take_daemon(struct timelines *timelines, struct watch *watch, int64_t now);

#endif
