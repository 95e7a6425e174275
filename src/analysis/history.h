/* Memory over time: what follows from a record's timelines. Running out of memory is fatal. */
#ifndef ANALYSIS_HISTORY_H
#define ANALYSIS_HISTORY_H

#include "analysis/curve.h"
#include "analysis/gpu_history.h"
#include "analysis/processes.h"
#include "record/record.h"

/* What is followed on each node, and summed for each host and for the job. */
enum series_name {
    SERIES_RANKS,
    SERIES_DAEMONS,
    SERIES_CHARGE, /* of a cgroup that the job has to itself, in place of PSS */
    SERIES_SWAP,   /* of the ranks, as is the next */
    SERIES_HUGETLB,
    SERIES_COUNT
};

/* One rank, or one series, from start to end. */
struct history {
    const struct node *node; /* NULL for a host's or the job's */
    const char *step;
    int32_t rank;
    int32_t pid;
    const char *problem;
    struct statistics statistics;
    struct curve curve;  /* on a node, it has moments only if `holds_curves`: see history_curve */
    struct moment first; /* on a node; MOMENT_UNKNOWN if it has none */
    struct moment peak;  /* on a node, `rss` is the highest at any time, by the kernel's mark too */
    double growth;       /* of a rank, in bytes a second; 0 unless it grew steadily to its end */
    bool lacks_pss;      /* of a rank: for some of its life, its PSS is unknown or a lower bound */
    int64_t earlier_hwm; /* of a rank: its RSS at a peak before profiling began, or UNKNOWN */
    int64_t swap, hugetlb;      /* of a rank: the most that it had of each, or UNKNOWN */
    struct processes processes; /* of a rank */
    struct gpu_history *gpu;    /* of a rank, if its node has one; else NULL */

    const struct timeline *timeline; /* NULL if there is none, as for a sum */
    bool has_stand_in;               /* its curve has the peak, whose point is still to come */
};

struct node_history {
    const struct node *node;
    const struct update *last;
    struct history series[SERIES_COUNT]; /* one that the node lacks has no samples */
    struct history **ranks;
    size_t rank_count;
    struct cgroup_use cgroup; /* when it was fullest */
    struct need need;         /* when its total was highest, with the highest charge */
    int64_t unseen_rss;
    struct gpu_history *gpu; /* NULL unless it found a driver */
    size_t timelines_taken;
    bool changed;
};

/* A zeroed struct is empty. */
struct histories {
    struct node_history **nodes; /* those that sent an update, in the order of compare_nodes */
    size_t node_count;
    struct table by_node;
    struct table by_rank;
    size_t updates_taken;
    bool holds_curves; /* they take several times the memory of the record */
};

/* Join the updates that the record has gained since the last call. */
void histories_update(struct histories *histories, const struct record *record);
void histories_release(struct histories *histories);

/* The curve of a rank or of a node's series, with its moments. The caller releases it. */
struct curve history_curve(const struct history *history);

/* The total of one series over some nodes, which are in order. The caller releases its curve. */
struct history history_sum(struct node_history *const *nodes, size_t count, enum series_name name);

/* The same for the GPU memory of those that have ranks and a driver. */
struct gpu_history history_gpu_sum(struct node_history *const *nodes, size_t count);

/* Whether a node has ranks, and has not said that they are done. */
static inline bool node_is_open(const struct node_history *node)
{
    return !node->last->final && node->rank_count > 0;
}

/* For sorting pointers to them, in the order of compare_nodes. */
int compare_node_histories(const void *a, const void *b);

#endif
