/* A job's figures at one point: a timer, a mark or the peak. Sizes are PSS unless named otherwise.
 *
 * At the peak, everything is at its own: each rank, each host's ranks together, each host's daemons
 * and the job. So those of the parts do not add up to that of the whole.
 *
 * Figures point into the job and its record. Their size follows the number of nodes, not of ranks.
 * Running out of memory is fatal. */
#ifndef ANALYSIS_FIGURES_H
#define ANALYSIS_FIGURES_H

#include "analysis/job.h"
#include "analysis/order.h"

/* One rank. */
struct rank_amount {
    const struct node *node;
    const char *step;
    int32_t rank;
    bool is_peer; /* false for the script that launches other steps, which counts only in totals */
    struct amount pss;
    const struct reading *reading; /* in a snapshot, else NULL */
    const struct usage *usage;     /* its part of that reading */
    const struct history *history; /* at the peak, else NULL */
};

/* Of some ranks: a node's, a host's, a step's or the job's. */
struct rank_totals {
    size_t count;
    size_t read;         /* those whose PSS is known */
    struct amount total; /* UNKNOWN for a step at the peak */
    struct amount
        swap; /* this and hugetlb are outside PSS; at the peak, UNKNOWN if none was seen */
    struct amount hugetlb;

    /* Of the peers alone. These are partial if a rank is missing from them, which makes `max` a
     * lower bound and the others no bound at all. */
    size_t peers;    /* read or not */
    size_t compared; /* those that were read */
    int64_t compared_total;
    struct amount mean;
    struct amount min;
    struct amount max;
    double imbalance;           /* max over mean, so 1 is even; NAN if there is no mean */
    struct rank_amount largest; /* its `node` is NULL if no rank was compared */
};

/* Of a host's daemons, or the job's. */
struct daemon_totals {
    size_t count;
    size_t read;
    struct amount total;
    struct amount swap;
    struct amount hugetlb;
    const char *read_name; /* of the first whose PSS is known, or NULL */
    const char *unread_name;
    int64_t unread_rss; /* of those whose PSS is unknown; UNKNOWN unless every one's is known */
};

struct node_figures {
    const struct node *node;
    const struct reading *reading;      /* in a snapshot, else NULL */
    const struct node_history *history; /* at the peak, else NULL */
    size_t rank_count;
    struct amount daemon;
    const struct need *need;
    const struct gpu_use *gpu; /* zeroed if it found no driver */
    const char *gpu_problem;   /* why it says nothing of its ranks' GPU memory */
    bool counts_daemon; /* it has one, and not that of the node before: two agents can watch one */
};

/* All the nodes that share a host name. */
struct host_figures {
    const char *name;
    int64_t memory_bytes;
    int64_t reserved_bytes;
    const struct node_figures *nodes;
    size_t node_count;
    struct rank_totals ranks;
    struct daemon_totals daemons;
    const struct sum *series; /* at the peak, by series_name; else NULL */
    double growth;            /* at the peak, as in job_host; else 0 */
};

struct step_figures {
    const char *name; /* NULL for ranks that name no step */
    const char *label;
    int32_t number; /* as job_step_number gives; those never introduced follow the others */
    struct rank_totals ranks;
};

struct figures {
    const struct job *job;
    const struct snapshot *snapshot; /* NULL for the peak */
    int64_t time_ms;
    bool complete; /* no rank or host is unseen at this point; see omissions.h for what is */
    const struct gap *gaps;
    size_t gap_count;

    struct node_figures *nodes; /* those that have figures here, by host and then by daemon */
    size_t node_count;
    struct host_figures *hosts; /* in natural order: n2 before n10 */
    size_t host_count;
    size_t hosts_with_ranks;
    size_t hosts_with_peers;     /* without one that has only the script */
    struct step_figures **steps; /* those that have ranks here, in the order of their numbers */
    size_t step_count;
    struct table step_index;

    bool has_launched_steps;  /* some rank, seen or not, is not of STEP_COMMAND */
    bool lacks_all_ranks;     /* none of those was seen, so the total is UNKNOWN */
    struct rank_totals ranks; /* partial also if there is a gap */
    struct daemon_totals daemons;
    double
        daemon_share; /* of ranks and daemons together; NAN at the peak, or unless both are whole */
    const struct host_figures *largest_host;        /* by its ranks; NULL if none is known */
    const struct host_figures *largest_daemon_host; /* by its daemons; NULL if none is known */
};

/* At the peak if `snapshot` is NULL. Without timelines that has no hosts, and every size is
 * UNKNOWN. */
struct figures figures_at(const struct job *job, const struct snapshot *snapshot);
void figures_release(struct figures *figures);

/* Of the snapshots that were, or were not, taken near the peak, the first whose ranks held most.
 * NULL if none has a total. */
const struct snapshot *job_largest_snapshot(const struct job *job, bool near_peak);

/* One of a node's `rank_count` ranks, in no order. */
struct rank_amount figures_rank(const struct figures *figures, const struct node_figures *node,
                                size_t index);

/* The ranks of some nodes, by step and number, in an array that the caller frees. */
struct rank_amount *figures_list_ranks(const struct figures *figures,
                                       const struct node_figures *nodes, size_t node_count,
                                       size_t *count);

/* Fill `largest` with up to `room` of the peers, the largest first, and return how many. */
size_t figures_largest_ranks(const struct figures *figures, struct rank_amount *largest,
                             size_t room);

/* The ranks that ran at a time of a watched job, the largest first. The caller frees them. */
struct ranks_at {
    struct rank_amount *ranks;
    size_t count;
    struct amount total; /* partial if any part of the run is unseen */
};
struct ranks_at job_ranks_at(const struct job *job, int64_t time_ms);

/* The steps that ran at the job's peak, the largest first. The caller frees them. What they held is
 * UNKNOWN if the ranks' timelines are too thin to add up to that peak. */
struct step_share {
    struct rank_amount largest; /* of its ranks then */
    size_t rank_count;
    struct amount pss;
};
struct step_share *job_peak_steps(const struct job *job, size_t *count);

/* The totals of one node, where a host has several. */
struct rank_totals figures_of_node(const struct figures *figures, const struct node_figures *node);

/* The step of one of the ranks here. */
struct step_figures *figures_step(const struct figures *figures, const char *name);

/* Its label; NULL if it goes without saying, as the ranks here are all of one step. */
static inline const char *figures_step_label(const struct figures *figures, const char *name)
{
    return figures->step_count > 1 ? job_step_label(figures->job, name) : NULL;
}

#endif
