/* One run, reduced to the few figures that are fitted. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_OBSERVATION_H
#define ANALYSIS_SCALE_OBSERVATION_H

#include "analysis/request.h"
#include "analysis/scale/law.h"
#include "analysis/stacks/sites.h"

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

enum {
    MOST_PHASES = 64
};

struct observation {
    char *file;
    char *launcher; /* NULL for a plain command */
    char *daemon;   /* NULL if there is none but the launcher */
    char *basis;    /* "peak", "5.0 s" or "mark NAME"; NULL if it has no such point */
    char *program;  /* the ranks' command, quoted as for a shell; or NULL */
    struct label scheduler;
    int64_t started_unix_s;
    int64_t size; /* of the problem, or UNKNOWN */

    /* Its footprints. */
    char *skipped; /* why it has none; else NULL */
    struct shape shape;
    bool uneven; /* its hosts differ in their number of ranks */
    bool launcher_has_ranks;
    int64_t host_memory;   /* of the smallest host, or of its GPUs for SCALE_GPU; or UNKNOWN */
    int64_t pss[SUBJECTS]; /* or what else the metric names */

    /* The need of its largest host. */
    char *left_out;          /* why that is not fitted, and is only a lower bound; else NULL */
    int64_t need;            /* may be UNKNOWN if it is left out */
    size_t hosts;            /* this and the next are 0 if unknown */
    size_t ranks;            /* of its largest launch */
    struct shape need_shape; /* as if every host were as full as the fullest */
    bool is_moment;          /* a snapshot, not the peak */
    int64_t largest_host_memory;
    int64_t apart;     /* what the need would gain if all its ranks peaked together */
    int64_t daemons;   /* of the need */
    int64_t libraries; /* of the need: clean mapped files */
    bool lopsided;     /* much of the need may be shared, or is in one rank */

    struct site_list *phases; /* its sites by line at each reading; they point into the record */
    size_t phase_count;
};

/* Take the figures at the last occurrence of `mark`. If that is NULL, take a watched run's peaks,
 * or else the last timed snapshot. The record must outlive an observation that has phases. */
void observation_take(struct observation *observation, const struct record *record,
                      const char *file, const char *mark, enum scale_metric metric);
void observation_release(struct observation *observation);

#endif
