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

/* As --metric and JSON have them, with NULL after the last. */
extern const char *const scale_metric_names[];

enum {
    MOST_PHASES = 64
};

struct observation {
    const char *file;
    const char *launcher;  /* NULL for a plain command */
    const char *daemon;    /* NULL if there is none but the launcher */
    const char *scheduler; /* or NULL */
    const char *basis;     /* "peak", "5.0 s" or "mark NAME"; NULL if it has no such point */
    const char *program;   /* the ranks' command, quoted as for a shell; or NULL */
    int64_t started_unix_s;
    int64_t size;        /* of the problem, or UNKNOWN */
    struct shape shape;  /* of its largest launch; no hosts or ranks if they are unknown */
    bool uneven;         /* its hosts differ in their number of ranks */
    int64_t host_memory; /* of the largest host, or of its GPUs for SCALE_GPU; 0 if unknown */

    /* Its footprints. */
    const char *skipped;   /* why it has none; else NULL */
    const char *placement; /* of the launcher, in words; NULL if it has no figure */
    int64_t pss[SUBJECTS]; /* or what else the metric names */

    /* The need of its largest host. */
    const char *left_out;    /* why that is not fitted, and is only a lower bound; else NULL */
    int64_t need;            /* may be UNKNOWN if it is left out */
    struct shape need_shape; /* as if every host were as full as the fullest */
    bool is_moment;          /* a snapshot, not the peak */
    int64_t apart;           /* what the need would gain if all its ranks peaked together */
    int64_t daemons;         /* of the need */
    int64_t libraries;       /* of the need: clean mapped files */
    bool lopsided;           /* much of the need may be shared, or is in one rank */

    struct site_list *phases; /* its sites by line at each reading; they point into the record */
    size_t phase_count;
};

/* Take the figures at the last occurrence of `mark`. If that is NULL, take a watched run's peaks,
 * or else the last timed snapshot. The observation points into the arena, and the caller releases
 * each of its phases. */
void observation_take(struct observation *run, const struct record *record, const char *mark,
                      enum scale_metric metric, struct arena *arena);

#endif
