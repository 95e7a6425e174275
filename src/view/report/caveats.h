/* What the figures lack, in words. Things with one cause share a sentence. Unless `in_full` is
 * set, the sentences and the names in each are bounded, and the rest is counted. */
#ifndef VIEW_REPORT_CAVEATS_H
#define VIEW_REPORT_CAVEATS_H

#include <stdio.h>

#include "analysis/summary.h"
#include "analysis/timeline.h"

/* The parts of the job that may be unseen: gaps, and ranks that are unreadable, wholly or in part.
 * A report says these first. False if there are none. */
bool caveats_unseen_in_snapshot(FILE *out, const struct summary *summary, bool in_full);
bool caveats_unseen_in_timeline(FILE *out, const struct timeline *timeline, bool in_full);

/* The snapshot's other ranks and its daemons that have no PSS, and hosts that were read late. */
void caveats_of_snapshot(FILE *out, const struct summary *summary, bool in_full);

/* The ranks without samples, and nodes that were not seen to the end. */
void caveats_of_timeline(FILE *out, const struct timeline *timeline, bool in_full);

/* The record's notes, and whether it stops short or the job ended before its first timer. */
void caveats_of_run(FILE *out, const struct record *record, bool in_full);

/* The ranks whose memory is far from their CPUs. */
void caveats_of_placement(FILE *out, const struct summary *summary, bool in_full);

#endif
