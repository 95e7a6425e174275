/* The arithmetic of a watched run, which every view shares: the pieces of each track joined up,
 * and summed for each host and the job. Sizes are bytes of PSS unless named otherwise, and UNKNOWN
 * where nothing was sampled. Running out of memory is fatal. */
#ifndef ANALYSIS_TIMELINE_H
#define ANALYSIS_TIMELINE_H

#include "analysis/history.h"

/* All the nodes that share a host name. */
struct host_history {
    const char *name;
    struct node_history *nodes;
    size_t node_count;
    size_t rank_count;
    int64_t memory_bytes;
    int64_t reserved_bytes;
    struct curve curve; /* the sum of its ranks */
    struct moment peak;
    struct moment daemon_peak; /* of its daemons together */
    int64_t mean_rank_peak;
};

/* What the profiling took. */
struct cost {
    int64_t sampler_cpu_us; /* of all nodes */
    double core_share;      /* of one core, from 0 to 1, on the average node; NAN if unknown */
    int64_t walks;
    int64_t collector_cpu_us;
};

struct timeline {
    const struct record *record;
    struct node_history *nodes; /* those that sent an update, by host */
    size_t node_count;
    struct host_history *hosts; /* in natural order */
    size_t host_count;
    struct history **ranks; /* by step and number */
    size_t rank_count;
    bool several_steps;
    bool has_command;        /* some rank is of STEP_COMMAND */
    bool has_launched_steps; /* some rank, seen or not, is not */
    bool lacks_all_ranks;    /* none of those was seen, so the job has no figures */

    struct curve curve; /* the sum of all ranks */
    struct statistics statistics;
    struct moment peak; /* the largest total at one time; partial also if the record has a gap */
    int64_t duration_ms;
    size_t unsampled_ranks; /* they ended, or the record did, before their first sample */
    size_t open_nodes;      /* with ranks, and no final update */
    int64_t known_ms;       /* the earliest of their last updates; UNKNOWN if there are none */

    /* Of the ranks that are compared: see timeline_compares. */
    size_t compared;
    int64_t mean_rank_peak;
    double imbalance; /* the largest peak over their mean; NAN with fewer than two */
    struct cost cost;
};

/* Whether the user asked to follow the whole run. One with timers and a limit has timelines too. */
bool timeline_is_watched(const struct record *record);

/* The timeline points into the record, which must outlive it. It is empty without updates. */
void timeline_build(struct timeline *timeline, const struct record *record);
void timeline_release(struct timeline *timeline);

/* How many of these are ranks to their user, which the script that launches steps is not. */
size_t timeline_count_peers(const struct timeline *timeline, struct history *const *ranks,
                            size_t count);

/* Whether a rank has a peak to set beside others. The script that launches steps has not. */
bool timeline_compares(const struct timeline *timeline, const struct history *rank);

#endif
