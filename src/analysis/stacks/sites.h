/* The sites at one moment, of the whole job or of one rank, as rows: one for each stack, or summed.
 * They point into the record. Running out of memory is fatal. */
#ifndef ANALYSIS_STACKS_SITES_H
#define ANALYSIS_STACKS_SITES_H

#include "analysis/stacks/origin.h"
#include "record/record.h"

/* What has no call stack keeps its own row, but for a library's variables and file BY_LIBRARY. */
enum site_grouping {
    BY_STACK,
    BY_LINE,     /* the user's own, with its owner and label; without a line, its function */
    BY_FUNCTION, /* with all that it calls, so rows overlap */
    BY_LIBRARY,  /* that called the allocator */
    /* BY_LINE of device memory, which the others leave out. `resident` is what was requested. */
    BY_DEVICE_LINE
};

/* The values of --by, from BY_LINE on. */
#define SITE_GROUPING_NAMES ((const char *const[]){"line", "function", "library", NULL})

struct site_figures {
    /* Of a sum, a copy of its largest stack with the sizes, holders and largest rank of them all.
     * That rank is UNKNOWN if the record does not keep every rank. */
    const struct site *site;
    size_t stack_count;
    uint64_t key; /* equal in every reading of a run; BY_STACK, it is that of the stack's line */
    struct frame own;        /* the user's frame, the function or the library; else frame 0 */
    const struct frame *via; /* what `own` called for nearly all of the bytes, or NULL */
    enum origin origin;      /* of `own` */
    bool is_code;            /* `own` is in a call stack, or is a library */
    int64_t resident;
    int64_t requested; /* or UNKNOWN */
    int64_t error;     /* of `resident`: one standard deviation; or UNKNOWN */
    double growth;     /* bytes a second; 0 unless it is steady; NAN with too little to judge by */
};

struct site_list {
    const struct stacks *stacks;
    const struct rank_sites *rank; /* NULL for the job */
    enum site_grouping by;
    struct site_figures *sites; /* the largest first */
    size_t count;
    int64_t total;
    int64_t of_mpi;
    int64_t of_profiler; /* the rest is the application's */
    int64_t named;       /* all but SITE_UNKNOWN */
    struct arena arena;
};

/* `rank` is one of the stacks' `singled`, or NULL. Every growth is NAN. */
void site_list_build(struct site_list *list, const struct stacks *stacks,
                     const struct rank_sites *rank, enum site_grouping by);
void site_list_release(struct site_list *list);

/* Set each site's `growth` from the record's earlier stacks of as many ranks. One step, a ramp that
 * levels off, a size that comes and goes, and the noise of sampling are not growth. */
void sites_add_growth(struct site_list *list, const struct record *record);

enum site_identity {
    SITE_IN_RUN,
    SITE_BETWEEN_RUNS,  /* no folders, and an offset only where there is no name */
    SITE_BETWEEN_EDITS, /* nor lines or offsets, which move when a program is edited */
};

/* The hash by which each row is known in another list, in an array that the caller frees. */
uint64_t *site_list_keys(const struct site_list *list, enum site_identity identity);

/* Of the modules whose frames are the user's own in a good part of the memory, the largest that has
 * no names, and the largest that has names but no lines. Each is a path, or NULL. */
struct name_lacks {
    const char *stripped;
    const char *without_lines;
};
struct name_lacks site_list_name_lacks(const struct site_list *list);

static inline int64_t site_list_application(const struct site_list *list)
{
    return list->total - list->of_mpi - list->of_profiler;
}

/* Whether the error of sampling is 1% of the size or more. */
static inline bool site_size_is_rough(int64_t resident, int64_t error)
{
    return error > 0 && error >= resident / 100;
}

#endif
