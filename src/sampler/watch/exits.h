/* What can be learned of processes that have gone: how they ended, and how large they grew after
 * their last sample. */
#ifndef SAMPLER_WATCH_EXITS_H
#define SAMPLER_WATCH_EXITS_H

#include "sampler/watch/oom.h"

/* For every rank that has lost a process in this pass. */
void exits_hold(struct watch *watch, struct oom *oom);

/* A process of the rank, now gone or going, reached this RSS. */
void exits_note_peak(struct rank *rank, int64_t max_rss);

#endif
