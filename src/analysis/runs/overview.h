/* What many runs need, as a whole and for each program, and which are far from their like. It
 * points into the list. Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_OVERVIEW_H
#define ANALYSIS_RUNS_OVERVIEW_H

#include "analysis/outliers.h"
#include "analysis/runs/list.h"

/* One user's runs of one program, or else all runs. */
struct run_group {
    const struct run_summary *first;
    const struct run_summary *largest; /* by its need, which may be UNKNOWN */
    size_t count;
    size_t states[RUN_STATES];
    size_t parts_of_jobs; /* whole runs that were not all of their job */
    struct spread spread; /* of a program's needs: its whole runs', or without any its snapshots' */
};

struct run_row {
    const struct run_summary *run;
    const struct run_group *program;
    int outlier; /* 1 if its need is far above its program's median, -1 if far below, else 0 */
};

struct run_overview {
    const struct run_list *list;
    struct run_row *rows; /* one for each run, in the list's order */
    struct run_group all;
    struct run_group **programs; /* the largest need first */
    size_t program_count;
    size_t name_count; /* of programs, whoever ran them */
    size_t outlier_count;
    size_t needing_more_rss;

    /* Jobs whose launches ran side by side on a host, and the one of them that needs most. */
    struct {
        size_t count;
        const char *job;
        int64_t need;
    } shared;
};

/* The list has at least one run. */
void run_overview_build(struct run_overview *overview, const struct run_list *list);
void run_overview_release(struct run_overview *overview);

/* For each node, enough for all that was seen of every run; UNKNOWN if nothing was. */
int64_t run_group_least_request(const struct run_group *group);

/* The same, but UNKNOWN unless every run was seen whole, and was all of its job. */
int64_t run_group_request(const struct run_group *group);

#endif
