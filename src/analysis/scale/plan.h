/* What a host will need in a job that has not been run, and the nodes to ask for. A need is that of
 * the largest host, as analysis/request.h gives it. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_PLAN_H
#define ANALYSIS_SCALE_PLAN_H

#include "analysis/scale/need_law.h"

/* Each is 0 if it was left out. */
struct question {
    int64_t size;
    int64_t ranks;
    int64_t ranks_per_host;
    int64_t node_memory;
    int64_t cores;
};

/* Whether the need comes first, and not the footprints of daemons and ranks. */
static inline bool question_is_of_need(const struct question *question)
{
    return question->size || question->node_memory || question->cores;
}

/* All but the first give no plan. */
enum need_status {
    NEED_OK,
    NEED_TOO_FEW_SIZES,
    NEED_TOO_FEW_SHAPES, /* all runs have one number of ranks, and the job would have another */
    NEED_MIXED_BASES,    /* of `culprit` and `other`, one is a peak and one a moment */
    NEED_FALLS,          /* `culprit` is larger than `other`, and needed less */
    NEED_NO_LAW,         /* too steep, far from a run, or it fails the law's `check` */
    NEED_CONTRADICTED,   /* `culprit` was left out, but had already used more than the law allows */
    NEED_UNCERTAIN,      /* the range is too wide */
    NEED_TOO_LARGE,      /* for any host */
    NEED_NOTHING_FITS,   /* on any number of these nodes */
};

struct layout {
    int64_t nodes;
    int64_t ranks;
    int64_t ranks_per_node;
    struct need_range need; /* of a node */
    int64_t request;        /* the top of the range, with the margin */
    struct label flag;      /* "--mem=1200M", in the words of the runs' scheduler */
    char flags[128];        /* "--nodes=4 --ntasks-per-node=64 --mem=200G" */
};

enum {
    OTHER_LAYOUTS = 4,
    NEXT_RUNS = 4
};

/* A zeroed struct is empty. It points into the runs. */
struct plan {
    enum need_status status;
    const struct observation *culprit;
    const struct observation *other;
    struct need_law law;

    struct shape target;
    struct shape sites_at; /* the target; or the largest run, if the law does not reach that far */
    int64_t node_memory;   /* as asked, else of the largest host that ran ranks; 0 if unknown */

    /* With NEED_OK, the plan. With NEED_UNCERTAIN, what it might be, and with NEED_NOTHING_FITS the
     * one that needs least. */
    struct layout layout;
    struct layout others[OTHER_LAYOUTS]; /* that fit too */
    size_t other_count;
    bool exceeds_hosts; /* no nodes were described, and the request is over `node_memory` */
    bool is_wide;
    bool extrapolates; /* the size or the ranks are outside those of the runs */

    /* The cheapest that would tell more, where there is no plan or its range is wide. */
    struct shape next_runs[NEXT_RUNS];
    size_t next_run_count;
};

/* The caller releases the plan's law. */
void plan_make(struct plan *plan, const struct observation *runs, size_t count,
               const struct question *question);

/* The command for one of the next runs, which the caller frees. A comment at its end says what the
 * user must still arrange. */
char *plan_command(const struct plan *plan, struct shape shape);

#endif
