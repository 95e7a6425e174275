/* Marks, as the collector sees them: the first node to send one opens its round. */
#ifndef COLLECTOR_MARKS_H
#define COLLECTOR_MARKS_H

#include "collector/rounds.h"

/* Zero it, then set the first three. */
struct job_marks {
    struct rounds *rounds;
    order_sender *broadcast;
    void *context;
    size_t count;
    bool impatient; /* a node has let a mark time out, so callers no longer wait for the others */
    int64_t near_peak_ms;
    int32_t near_peaks;
};

/* Take a reading that names a mark. */
void job_marks_take(struct job_marks *marks, struct entry *reading);

/* A mark's round has closed: let its callers go on. */
void job_marks_closed(struct job_marks *marks, const struct snapshot *snapshot);

/* A watched run has no timer at which to split its memory. Given each update, this takes a
 * MARK_NEAR_PEAK snapshot whenever a node has grown much. */
void job_marks_follow_peak(struct job_marks *marks, struct peer *peer, const struct update *update);

#endif
