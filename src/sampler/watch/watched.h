/* What a watching sampler keeps, shared by the parts that do the watching. */
#ifndef SAMPLER_WATCH_WATCHED_H
#define SAMPLER_WATCH_WATCHED_H

#include "sampler/local_node.h"
#include "sampler/watch/estimate.h"
#include "sampler/watch/gpu_peaks.h"
#include "sampler/watch/series.h"

/* Of one rank. */
struct watched {
    struct estimate estimate;
    struct series series;
    struct rank_processes *processes; /* NULL until it has had several */
    struct point sample;              /* this pass's */
    struct point previous;            /* the one before */
    struct pulse pulses[2];           /* enough for a program and its wrapper */
    bool keeps_descriptors; /* without, each pass opens files, and only a pass notices its end */
    int busy_passes;        /* for this many more, its counters are taken to have changed */
    bool walked_now;
    bool exit_examined; /* that of its first process */
    int64_t noise;      /* of its counters, when it was last sampled */
    int64_t faulted;    /* the least that it and its reaped children touched since then */
    int64_t rest_rss;   /* its size when the node last changed */
    struct outside_pss most_outside;
    int64_t moved;           /* walk_error_correct's, between its two rounds */
    int64_t ended_ms;        /* or UNKNOWN */
    int exit_watch;          /* or -1 */
    size_t cgroup;           /* its position among the node's */
    int64_t cgroup_rss;      /* its size when that was looked up; 0 if it has not been */
    struct series *gpu;      /* NULL until it has had GPU memory */
    int64_t gpu_least;       /* the known part of that, at the last answer */
    const char *gpu_problem; /* why that has been unknown, if it ever has */
};

struct peak_need {
    struct need parts;
    struct series charge, swap, hugetlb;
    int64_t highest_pss;
    int64_t last_unmapped;
    int64_t last_outside; /* that, swap and hugetlb */
    int64_t level;        /* the total for which parts.reclaimable was taken */
    bool is_settled;      /* by walks at that level */
};

struct gpu_watch {
    struct gpu_peaks peaks;
    struct series node;
    int64_t first_ms; /* when a rank first ran; 0 before */
    bool has_heard;
    bool has_noted_gap;
    bool has_noted_limit;
};

struct watch {
    struct local_node *local;
    struct pool pool;
    struct series node;
    struct series daemon;
    struct tree daemon_tree;
    const char *daemon_problem;
    struct cgroup_use cgroup;
    struct peak_need need;
    struct gpu_watch gpu;
    int64_t unseen_rss;
    int64_t cpu_us; /* kept only if the policy says that the thread is shared */
    int64_t walks;
    size_t running;
    int64_t rank_ended_ms; /* when one last did, or began to; 0 if none has */
    bool is_resting;       /* the interval before this pass was lengthened */
    bool urgent; /* something happened that must be sent before the node can be torn down */
};

/* Whether its `watched` holds a sample of this pass. */
static inline bool rank_is_sampled(const struct rank *rank)
{
    return rank_is_running(rank) && rank->watched;
}

/* Take a true reading of a rank in this pass, whatever the budget, unless it has had one. */
void watch_walk(struct watch *watch, struct rank *rank);

/* The sum of the running ranks' samples in this pass. */
struct point watch_total(const struct watch *watch);

#endif
