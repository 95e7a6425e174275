/* When a watched job is read in detail: as it passes its earlier peak, and now and then to show
 * growth. Readings take the nodes' CPU time, and each message stays in some launchers' memory, so
 * both have a budget. As either runs low, a peak must be ever higher to be read. */
#ifndef COLLECTOR_DETAIL_PLAN_H
#define COLLECTOR_DETAIL_PLAN_H

#include "base/common.h"

/* Zero it, then set the first two. Times are since the launch. */
struct detail_plan {
    int64_t cpu_budget_ppm;
    bool shows_growth;
    int64_t closed_ms; /* of the last reading */
    int64_t took_us;   /* on its slowest node */
    int64_t cpu_us;    /* the budget is charged this: on a busy host, most of the time is waiting */
    size_t nodes;
    int64_t spent_us;
    double message_share; /* of the allowance that is spent */
    int64_t passing_ms;   /* when the next one to show growth is due */
};

/* The job as it is now thought to be. */
struct job_level {
    int64_t pss;
    int64_t highest_read;
    bool resting;         /* it is not known to be climbing */
    bool near_kill;       /* a node in a nearly full cgroup has grown since the last reading */
    int64_t past_percent; /* by how much a node has had a peak above all its sites; or 0 */
};

/* Whether the next reading should be of that peak. */
bool detail_plan_looks_back(const struct detail_plan *plan, const struct job_level *level);

/* When to read the job, if nothing changes; it may be in the past, or NEVER. */
int64_t detail_plan_due(const struct detail_plan *plan, const struct job_level *level);

/* How long to wait for the answers of this many nodes. */
int64_t detail_plan_wait_ms(const struct detail_plan *plan, size_t nodes);

/* A reading has ended. `costly_bytes` is what its messages left in the launcher. */
void detail_plan_pay(struct detail_plan *plan, int64_t now, int64_t took_us, int64_t cpu_us,
                     int64_t costly_bytes, size_t nodes);

/* Whether a reading of this time belongs in the series that shows growth. If so, it now is. */
bool detail_plan_takes_passing(struct detail_plan *plan, int64_t time_ms);

#endif
