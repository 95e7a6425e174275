/* The job's stacks on their way into the record: they are named first, in the background. */
#ifndef COLLECTOR_JOB_STACKS_H
#define COLLECTOR_JOB_STACKS_H

#include "collector/names/names.h"
#include "collector/peers.h"
#include "collector/record_output.h"
#include "record/stacks_merge.h"

/* Zero it, set the first three, and call job_stacks_start. */
struct job_stacks {
    struct record_output *output;
    void (*recorded)(void *context); /* some that had to wait have been */
    void *context;
    struct names names;             /* its `base` is NULL until the start */
    struct waiting_stacks *waiting; /* oldest first */
    size_t waiting_count;
};

void job_stacks_start(struct job_stacks *job_stacks, struct event_base *base);
void job_stacks_release(struct job_stacks *job_stacks);

/* Finish the sum of the nodes' stacks into the arena, and release it. Its `problem` says if it
 * lacks some of the `ranks` that were read, or `silent_nodes` did not answer. False if it has no
 * rank. */
bool job_stacks_sum(struct stacks_merge *merge, size_t ranks, size_t silent_nodes,
                    struct arena *arena, struct stacks *sum);

/* Record a copy of `raw`, within the bounds, as soon as it has its names. */
void job_stacks_record(struct job_stacks *job_stacks, const struct stacks *raw,
                       struct stacks_bounds bounds);

/* Record a node's stacks of MOMENT_REFUSED, unless there have been too many. */
void job_stacks_take_refusal(struct job_stacks *job_stacks, const struct stacks *raw);

/* The launcher and its daemons stand in their stacks as ranks: a daemon's step is its name, and its
 * number is its node's id. Keep a node's message, and later record the sum of those that were read
 * for a round or, with NULL, of each daemon's largest. */
void daemon_stacks_take(struct peer *peer, const struct stacks *stacks, const void *message,
                        size_t length);
void daemon_stacks_record(struct job_stacks *job_stacks, const struct peers *peers,
                          const struct round *round, struct stacks_bounds bounds);

/* Whether those of a round are still waiting for their names. */
bool job_stacks_await(const struct job_stacks *job_stacks, int32_t round);

/* Wait for all names, as the job has ended. */
void job_stacks_finish(struct job_stacks *job_stacks);

#endif
