/* Snapshots in progress, at timers and marks. Each is a round: every node is asked for a reading,
 * and with --stacks for its sites too. Several rounds may be open at once. The first node to send a
 * mark opens its round.
 *
 * A timer's stacks are added up as they come. A rank may reach a mark after its node has answered,
 * so the nodes' stacks of the last few marks are kept apart, and are added up and recorded again
 * when a node sends newer ones. */
#ifndef COLLECTOR_ROUNDS_H
#define COLLECTOR_ROUNDS_H

#include "collector/job_stacks.h"
#include "collector/missing.h"
#include "collector/peers.h"
#include "rank/rank_protocol.h"

struct job_mark {
    int32_t round;
    uint64_t series;
    bool repeats;
    int64_t held_since_ms; /* UNKNOWN once its callers have been released */
};

struct job_marks {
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

/* Zero it, then set the fields down to `context`. */
struct rounds {
    struct peers *peers;
    struct missing *missing;
    struct job_stacks *job_stacks;       /* NULL without --stacks */
    void (*timer_closed)(void *context); /* its gaps have been recorded */
    void *context;
    struct job_marks marks;
    struct round_stacks *stacks; /* newest first */
    struct event *timer;         /* to record stacks that have changed */
};

void rounds_release(struct rounds *rounds);

/* Record a new round and start its deadline. Returns its index, or UNKNOWN if the record is full.
 * The caller sends the order. */
int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence);
bool rounds_is_open(const struct rounds *rounds, int32_t round);

/* Record a node's reading and take the stacks that it sent just before, unless it is too late. */
void rounds_answer(struct rounds *rounds, struct entry *reading);

/* Close every round and record all stacks, as the job has ended. */
void rounds_close_all(struct rounds *rounds);

#endif
