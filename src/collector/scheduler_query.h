/* Asks the job's scheduler, once and in the background, how it enforces memory, and records it. */
#ifndef COLLECTOR_SCHEDULER_QUERY_H
#define COLLECTOR_SCHEDULER_QUERY_H

#include <sys/types.h>

#include "base/buffer.h"
#include "collector/record_output.h"

struct event;
struct event_base;
struct launcher;

/* The caller sets the first two, and zeroes the rest. */
struct scheduler_query {
    struct event_base *base;
    struct record_output *output;
    const struct launcher *scheduler; /* NULL until it is asked */
    struct event *readable;           /* NULL unless an answer is awaited */
    pid_t pid;
    int64_t deadline_ms;
    struct buffer answer;
};

/* A step has named a scheduler's job. Later calls do nothing. */
void scheduler_query_start(struct scheduler_query *query);

/* The job is over: wait a moment for an answer that is still due, and record whether the scheduler
 * ended the job, which `end` is about to say the end of. */
void scheduler_query_finish(struct scheduler_query *query, const struct end *end);
void scheduler_query_release(struct scheduler_query *query);

#endif
