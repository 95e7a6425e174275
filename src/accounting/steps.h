/* Matching the steps in one file of sacct's text with their jobs. They follow the job's row as
 * sacct prints them, but may be anywhere once a spreadsheet has sorted the file. */
#ifndef ACCOUNTING_STEPS_H
#define ACCOUNTING_STEPS_H

#include "accounting/slurm.h"

enum usage_trait {
    USAGE_ADDED = 1 << 0,    /* the largest step's figure adds the peaks of several tasks */
    USAGE_ONE_TASK = 1 << 1, /* a step has one task's figure, and may have had more tasks */
    USAGE_LAUNCHED = 1 << 2, /* a step other than batch, extern and interactive has a figure */
    USAGE_CUT = 1 << 3,      /* sacct cut a figure */
    USAGE_BAD = 1 << 4,      /* a figure could not be read */
    USAGE_BATCH = 1 << 5,
    USAGE_SCRIPT = 1 << 6, /* the batch or the interactive step */
    USAGE_KILLED = 1 << 7, /* a step was killed for its memory */
};

/* Of one step, or of several. */
struct usage {
    int64_t bytes; /* 0 if none was recorded */
    unsigned traits;
};

/* Start with the source and zeros. */
struct steps {
    const struct source *source;
    struct accounted_job *job; /* of the last job row, or NULL */
    struct step_group group;   /* the steps that have followed that row */
    uint16_t *traits;          /* for each of the list's jobs */
    size_t trait_count;
    struct table strays; /* steps apart from their job, by its id and cluster */
    struct stray **in_order;
    size_t stray_count;
    struct arena arena;
};

/* Add a job to the list. Its use, its bound and any missing reason to skip it come at the end. */
void steps_add_job(struct steps *steps, const struct accounted_job *job);

/* No further step belongs to the last job by its place alone. */
void steps_end_job(struct steps *steps);

/* `cluster` may be empty. `step` is read only if the usage has USAGE_LAUNCHED. */
void steps_add(struct steps *steps, struct cell job_id, struct cell cluster, struct usage usage,
               const struct launched_step *step, size_t line);

/* Complete the jobs, report steps that have none, and free everything. Returns whether any job
 * has a use. */
bool steps_finish(struct steps *steps);

#endif
