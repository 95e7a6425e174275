/* One run, reduced to the few figures that are fitted. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_OBSERVATION_H
#define ANALYSIS_SCALE_OBSERVATION_H

#include "analysis/figures.h"

enum subject {
    SUBJECT_DAEMON,   /* the mean, over the hosts that run ranks, but for the launcher's daemon */
    SUBJECT_LAUNCHER, /* node 0 */
    SUBJECT_RANK,     /* the mean */
    SUBJECTS
};

enum scale_metric {
    SCALE_PSS,
    SCALE_ANON, /* the anonymous part of PSS, which only snapshots have */
    SCALE_GPU   /* GPU memory, which only ranks have */
};

/* Only hosts that run ranks count. */
struct shape {
    double hosts;
    double ranks;
};

struct observation {
    char *file;
    char *launcher; /* NULL for a plain command */
    char *daemon;   /* NULL if there is none but the launcher */
    char *basis;    /* "peak", "5.0 s" or "mark NAME" */
    int64_t started_unix_s;
    int64_t size; /* of the problem, or UNKNOWN */
    struct shape shape;
    bool uneven; /* its hosts differ in their number of ranks */
    bool launcher_has_ranks;
    int64_t host_memory;   /* of the smallest host, or of its GPUs for SCALE_GPU; or UNKNOWN */
    int64_t pss[SUBJECTS]; /* or what else the metric names */
};

/* Take the figures at the last occurrence of `mark`. If that is NULL, take a watched run's peaks,
 * or else the last timed snapshot. Returns -1, with nothing to release, if the record is incomplete
 * or lacks them. The observation does not point into the record. */
int observation_take(struct observation *observation, const struct record *record, const char *file,
                     const char *mark, enum scale_metric metric, struct error *error);
void observation_release(struct observation *observation);

/* The figures at the last occurrence of `mark`, or at the last timer for NULL. Returns -1 if there
 * is none, or ranks had ended by then. The caller zeroes the figures, and releases them either way.
 */
int choose_snapshot(struct figures *figures, const struct job *job, const char *mark,
                    struct error *error);

/* "peak", "5.0 s" or "mark NAME", which the caller frees. */
char *name_basis(const struct figures *figures, const char *mark);

static inline double ranks_per_host(struct shape shape)
{
    return shape.ranks / shape.hosts;
}

#endif
