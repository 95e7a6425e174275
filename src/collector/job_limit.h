/* The job's memory limit, enforced with few messages.
 *
 * Half of the headroom is shared out among the nodes as allowances. A node speaks only when it has
 * grown by its allowance. When what the nodes have said no longer rules out a breach, all are
 * asked for their totals and the smaller headroom is shared out again. A sum above the limit is
 * confirmed by true readings before it counts. */
#ifndef COLLECTOR_JOB_LIMIT_H
#define COLLECTOR_JOB_LIMIT_H

#include "collector/peers.h"
#include "collector/record_output.h"

/* Zero it, then set the fields down to `context`. The caller frees its timer. */
struct job_limit {
    struct record_output *output;
    struct peers *peers;
    int64_t limit;
    void (*exceeded)(void *context); /* after the incident was recorded */
    void *context;

    struct event *timer; /* to ask the nodes */
    int32_t round;
    struct gather *asking; /* or NULL */
    int64_t sum;           /* of its answers */
    int64_t asked_ms;
    int64_t rest_until_ms;
    int64_t allowance;
    int64_t told;  /* the sum of what the nodes last said */
    bool newcomer; /* a node may lack an allowance */
};

void job_limit_take(struct job_limit *job_limit, struct peer *peer, const struct tally *tally);

/* A node is back, and may have missed its allowance. */
void job_limit_rejoin(struct job_limit *job_limit);

#endif
