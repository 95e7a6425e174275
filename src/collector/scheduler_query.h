/* Asks the job's scheduler, in the background and with a deadline, how it enforces memory and what
 * it knows of each job that the run has, and records the answers. */
#ifndef COLLECTOR_SCHEDULER_QUERY_H
#define COLLECTOR_SCHEDULER_QUERY_H

#include "collector/query.h"
#include "collector/record_output.h"

struct launcher;

struct scheduler_question {
    struct scheduler_query *query;
    const char *job; /* NULL for the scheduler's settings */
    struct query command;
};

/* The caller sets the first two, and zeroes the rest. */
struct scheduler_query {
    struct event_base *base;
    struct record_output *output;
    const struct launcher *scheduler; /* NULL until a node names one */
    const char *job;                  /* the latest that was asked about */
    struct table jobs;                /* all of them */
    struct scheduler_question questions[64];
    size_t open_count; /* those of them that await their answers */
    size_t unanswered; /* the questions about a job since the last answer that knew it */
};

/* A node has come, which may name a scheduler, or a job that is new. */
void scheduler_query_start(struct scheduler_query *query, const struct node *node);

/* In place of that, where another node records the job's reservations: ask nothing yet. */
void scheduler_query_prepare(struct scheduler_query *query, const struct launcher *scheduler,
                             const char *job);

/* Ask again, in the background, for the state of the latest job. */
void scheduler_query_ask(struct scheduler_query *query);

/* The job is over: ask for its state again, and wait a second at most for all answers. */
void scheduler_query_finish(struct scheduler_query *query);
void scheduler_query_release(struct scheduler_query *query);

#endif
