/* A job as it stands now, for a view that is redrawn as its record grows. An update works only on
 * the hosts that have news. Sizes are the ranks' PSS. Running out of memory is fatal. */
#ifndef ANALYSIS_LIVE_H
#define ANALYSIS_LIVE_H

#include "analysis/amount.h"
#include "analysis/ending.h"
#include "analysis/history.h"
#include "analysis/step_labels.h"

enum live_state {
    LIVE_PRESENT,
    LIVE_WAITING, /* for its first sample */
    LIVE_STALE,   /* its host has said nothing for longer than one that is well does */
    LIVE_MISSING,
    LIVE_ENDED,
};

/* Of the job, a host or a rank. */
struct live_use {
    enum live_state state;
    struct amount now; /* UNKNOWN unless it is present or stale */
    struct amount peak;
    double rate;               /* as trend_rate */
    const struct curve *curve; /* may be NULL */
    const char *problem;       /* why it is missing, or not fully read; or NULL */
};

struct live_rank {
    const struct history *history;
    struct live_use use;
};

enum live_bound {
    BOUND_RESERVATION,
    BOUND_CGROUP,
    BOUND_MEMORY /* of the host */
};

struct live_host {
    const char *name;
    struct live_use use;
    int64_t swap, hugetlb; /* of its ranks, now */
    struct amount gpu_now; /* see live_gpu */
    struct amount gpu_peak;
    struct live_rank *ranks; /* they move at an update; their histories and the host do not */
    size_t rank_count;
    size_t running_ranks;
    size_t commands;       /* those of its ranks that are of STEP_COMMAND */
    int64_t heard_ms;      /* from the node that has been silent longest, or UNKNOWN */
    enum live_bound bound; /* the tightest, of `limit` bytes */
    int64_t limit;
    int64_t left_ms; /* until it gets there, as trend_time_left */

    struct node_history **nodes;
    size_t node_count;
    struct curve sum; /* of several nodes */
    const struct gap *gap;
    int64_t stale_ms; /* when silence becomes too long */
    bool changed;
};

struct live {
    const struct record *record;
    bool sparse;     /* it is known only at its snapshots */
    int64_t time_ms; /* since the launch; of the last snapshot if it is sparse */
    struct live_use use;
    struct amount gpu_now;
    int64_t swap, hugetlb;
    struct live_host **hosts; /* in natural order */
    size_t host_count;
    size_t rank_count;
    size_t commands;
    size_t awaited_ranks; /* that its steps should have, and that have sent nothing */
    size_t missing_hosts;
    size_t stale_hosts;
    const struct gap *missing_ranks; /* the first gap that names no host, or NULL */
    const struct live_host *soonest; /* to reach its limit, or NULL */
    struct step_labels steps;
    enum ending ending;
    size_t ending_basis; /* how much of the record there was when that was decided */

    struct histories histories;
    struct table by_name;
    struct curve sum;
    struct timelines timelines; /* this and what follows turn snapshots into timelines */
    struct update **updates;
    size_t update_count;
    size_t *readings_taken; /* of each snapshot */
    size_t snapshots_taken;
};

/* Start it zeroed but for `record`, which must have its run. `unix_s` is the time of day. */
void live_update(struct live *live, int64_t unix_s);
void live_release(struct live *live);

struct live_gpu {
    struct amount now; /* UNKNOWN unless it is present or stale */
    struct amount peak;
};

/* The GPU memory of one of a host's ranks, or of all of them for NULL. */
struct live_gpu live_gpu(const struct live_host *host, const struct live_rank *rank);

/* The number of ranks of a host, or of the job for NULL, without a script that launches others. */
size_t live_peers(const struct live *live, const struct live_host *host);

#endif
