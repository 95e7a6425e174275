/* The first stage of a timeline: joining the pieces that a record's updates carry. */
#ifndef ANALYSIS_TRACKS_H
#define ANALYSIS_TRACKS_H

#include "analysis/timeline.h"

/* A history for each node that sent an update, in the order of their ids. */
struct node_history *tracks_join(const struct record *record, size_t *count);
void tracks_release(struct node_history *nodes, size_t count);

#endif
