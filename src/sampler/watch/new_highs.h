/* With --detail, a node tells the collector at once when it outgrows its detailed readings: updates
 * come too late for the job to be read at its peak. */
#ifndef SAMPLER_WATCH_NEW_HIGHS_H
#define SAMPLER_WATCH_NEW_HIGHS_H

#include "sampler/watch/watched.h"

/* Start it zeroed. All but the last are totals of PSS. */
struct new_highs {
    int64_t latest;
    int64_t read;   /* the highest of a detailed reading */
    int64_t told;   /* the highest that was read, or told of since the last reading */
    int64_t rested; /* the same, of those that it rested on */
    int64_t messages;
};

/* After the ranks were sampled in a pass. Only a `routine` one can show that they are at rest. */
void new_highs_run(struct new_highs *highs, struct watch *watch, bool routine);

/* The ranks were read in detail, and held `pss`. */
void new_highs_note_reading(struct new_highs *highs, int64_t pss);

/* Whether the last pass found the node above every detailed reading. */
bool new_highs_is_unread(const struct new_highs *highs);

#endif
