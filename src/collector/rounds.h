/* Snapshots in progress, at timers and marks. Each is a round: every node is asked for a reading,
 * and with --stacks for its sites too. Several rounds may be open at once.
 *
 * A timer's stacks are added up as they come. A rank may reach a mark after its node has answered,
 * so the nodes' stacks of the last few marks are kept apart, and are added up and recorded again
 * when a node sends newer ones. */
#ifndef COLLECTOR_ROUNDS_H
#define COLLECTOR_ROUNDS_H

#include "collector/gather.h"
#include "collector/job_stacks.h"
#include "collector/missing.h"

/* Zero it, then set the fields down to `context`. */
struct rounds {
    struct gatherer *gatherer;
    struct missing *missing;
    struct job_stacks *job_stacks; /* NULL without --stacks */
    int64_t timeout_ms;
    void (*closed)(void *context, int32_t round); /* its gaps have been recorded */
    void *context;
    struct round_stacks **stacks; /* oldest first */
    size_t stacks_count;
    struct event *timer; /* to record stacks that have changed */
};

void rounds_release(struct rounds *rounds);

/* Record a new round and start its deadline. Returns its index, or UNKNOWN if the record is full.
 * The caller sends the order. */
int32_t rounds_open(struct rounds *rounds, const char *mark, int32_t occurrence);
bool rounds_is_open(const struct rounds *rounds, int32_t round);

/* Record a node's reading and take the stacks that it sent just before, unless it is too late. */
void rounds_answer(struct rounds *rounds, const struct entry *reading);

/* Close every round and record all stacks, as the job has ended. */
void rounds_close_all(struct rounds *rounds);

#endif
