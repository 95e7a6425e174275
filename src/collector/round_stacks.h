/* The nodes' stacks at timers and marks. A timer's are added up as they come. A rank may reach a
 * mark after its node has answered, so those of the last few marks are kept apart, and are added
 * up and recorded again when one has been replaced. */
#ifndef COLLECTOR_ROUND_STACKS_H
#define COLLECTOR_ROUND_STACKS_H

#include "collector/job_stacks.h"
#include "collector/rounds.h"

/* Zero it, set the first two, and call round_stacks_start. */
struct round_stacks {
    struct rounds *rounds;
    struct job_stacks *job_stacks;
    struct gathered **all; /* oldest first */
    size_t count;
    struct event *timer; /* to record those that were replaced */
};

void round_stacks_start(struct round_stacks *round_stacks);
void round_stacks_release(struct round_stacks *round_stacks);

/* Take the message with a node's stacks for `round`, just before its reading is recorded. */
void round_stacks_take(struct round_stacks *round_stacks, int32_t round, int32_t node,
                       const void *message, size_t length);

/* A round has closed: record its stacks. */
void round_stacks_close(struct round_stacks *round_stacks, int32_t round);

/* Record what has been replaced, without waiting for more. */
void round_stacks_flush(struct round_stacks *round_stacks);

#endif
