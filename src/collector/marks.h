/* Marks, as the collector sees them: the first node to send one opens its round. */
#ifndef COLLECTOR_MARKS_H
#define COLLECTOR_MARKS_H

#include "collector/rounds.h"
#include "rank/rank_protocol.h"

struct job_mark {
    int32_t round;
    uint64_t series;
    bool repeats;
    int64_t held_since_ms; /* UNKNOWN once its callers have been released */
};

/* Zero it, then set `rounds`. */
struct job_marks {
    struct rounds *rounds;
    struct job_mark taken[MAX_MARKS];
    size_t count;
    bool impatient; /* a node has let a mark time out, so callers no longer wait for the others */
    /* How long repeated marks have held the job. */
    int64_t held_ms;
    int64_t held_until_ms; /* rounds may overlap */
    int64_t last_held_ms;
    int64_t most_late_us;    /* of any node */
    uint64_t refused_series; /* in the latest order to refuse; 0 for all */
};

/* Take a reading that names a mark. */
void job_marks_take(struct job_marks *marks, struct entry *reading);

/* A mark's round has closed: let its callers go on. */
void job_marks_closed(struct job_marks *marks, const struct snapshot *snapshot);

#endif
