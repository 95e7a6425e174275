/* One job of a site's spool, by its number. Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_SPOOL_JOB_H
#define ANALYSIS_RUNS_SPOOL_JOB_H

#include "record/record.h"

struct job_choice {
    const char *spool;
    const char *id;   /* "4711", or "4711_3" */
    const char *user; /* NULL for our own; for root, the one user who has such a job */
    int32_t attempt;  /* from 1; or 0 for the last, with a note of each earlier one and its need */
};

/* Fill an empty record, which the caller releases even after an error. */
int spool_job_load(struct record *record, const struct job_choice *choice, struct error *error);

#endif
