/* The figures of the sites at one moment, of the whole job or of one rank. They point into the
 * record. Running out of memory is fatal. */
#ifndef ANALYSIS_STACKS_SITES_H
#define ANALYSIS_STACKS_SITES_H

#include "record/record.h"

struct site_figures {
    const struct site *site;
    int64_t resident;
    int64_t requested; /* or UNKNOWN */
    int64_t error;     /* of `resident`: one standard deviation; or UNKNOWN */
    double growth;     /* bytes a second; 0 unless it is steady; NAN with too little to judge by */
};

struct site_list {
    const struct stacks *stacks;
    const struct rank_sites *rank; /* NULL for the job */
    struct site_figures *sites;    /* the largest first */
    size_t count;
    int64_t total;
    int64_t of_mpi;       /* the rest is the application's */
    int64_t named;        /* all but SITE_UNKNOWN */
    size_t growing_count; /* see sites_add_growth */
};

/* `rank` is one of the stacks' `singled`, or NULL. Every growth is NAN. */
void site_list_build(struct site_list *list, const struct stacks *stacks,
                     const struct rank_sites *rank);
void site_list_release(struct site_list *list);

static inline const struct frame *site_frame(const struct stacks *stacks, const struct site *site,
                                             size_t depth)
{
    return &stacks->frames[site->frames[depth].index];
}

static inline bool site_is_call_stack(const struct site *site)
{
    return site->kind == SITE_HEAP || site->kind == SITE_MMAP;
}

/* Whether the error of sampling is 1% of the size or more. */
static inline bool site_size_is_rough(int64_t resident, int64_t error)
{
    return error > 0 && error >= resident / 100;
}

static inline const char *site_owner_name(const struct site *site)
{
    return site->of_mpi ? "mpi" : "application";
}

#endif
