/* What a host will need in a job that has not been run, and the nodes to ask for. A need is that of
 * the largest host, as analysis/request.h gives it. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_PLAN_H
#define ANALYSIS_SCALE_PLAN_H

#include "analysis/scale/need_law.h"

/* Give a plan or a footprint the kind of its refusal and the reason, and return -1. */
#define refuse(answer, kind, ...) ((answer)->status = (kind), fail(&(answer)->refusal, __VA_ARGS__))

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

struct layout {
    int64_t nodes;
    int64_t ranks;
    int64_t ranks_per_node;
    struct need_range need; /* of a node */
    int64_t request;        /* the top of the range, with the margin */
    struct label flag;      /* "--mem=1200M", in the words of the runs' scheduler */
    char flags[128];        /* "--nodes=4 --ntasks-per-node=64 --mem=200G" */
    char words[96];         /* "4 nodes with 64 ranks on each" */
};

enum {
    OTHER_LAYOUTS = 4,
    NEXT_RUNS = 4
};

/* A zeroed struct is empty. It points into the runs. */
struct plan {
    bool stands;
    const char *status;   /* "ok", or the kind of refusal; docs/scale-method.md lists them */
    struct error refusal; /* why it does not stand, as the end of a sentence */
    struct need_law law;

    int64_t size; /* as asked, else of the largest run; not above 0 if there is none */
    struct shape target;
    struct shape sites_at; /* the target; or the largest run, if the law does not reach that far */
    int64_t node_memory;   /* as asked, else of the largest host that ran ranks; 0 if unknown */

    struct layout layout; /* the plan; or what it might be, or the one that needs least */
    struct layout others[OTHER_LAYOUTS]; /* that fit too */
    size_t other_count;
    bool exceeds_hosts; /* no nodes were described, and the request is over `node_memory` */
    bool fits_nowhere;  /* on any number of the nodes that were */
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
