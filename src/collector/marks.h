/* Marks, as the collector sees them: the first node to send one opens its round. */
#ifndef COLLECTOR_MARKS_H
#define COLLECTOR_MARKS_H

#include "collector/rounds.h"

/* Zero it, then set the first four. */
struct job_marks {
    struct rounds *rounds;
    order_sender *broadcast;
    void (*placed)(
        void *context,
        const struct reading *reading); /* it has its round, and is next to be recorded */
    void *context;
    size_t count;
    bool impatient; /* a node has let a mark time out, so callers no longer wait for the others */
};

/* Take a reading that names a mark. */
void job_marks_take(struct job_marks *marks, struct entry *reading);

/* A mark's round has closed: let its callers go on. */
void job_marks_closed(struct job_marks *marks, const struct snapshot *snapshot);

#endif
