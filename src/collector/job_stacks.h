/* The job's stacks on their way into the record: they are named first, in the background. */
#ifndef COLLECTOR_JOB_STACKS_H
#define COLLECTOR_JOB_STACKS_H

#include "collector/names/names.h"
#include "collector/record_output.h"
#include "record/stacks_merge.h"

/* Zero it, set the first three, and call job_stacks_start. */
struct job_stacks {
    struct record_output *output;
    void (*recorded)(void *context); /* some that had to wait have been */
    void *context;
    struct names *names;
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

/* Whether those of a round are still waiting for their names. */
bool job_stacks_await(const struct job_stacks *job_stacks, int32_t round);

/* Wait for all names, as the job has ended. */
void job_stacks_finish(struct job_stacks *job_stacks);

#endif
