/* The runs that were launches of one scheduler job, taken together. Of those that ran one after
 * another, the largest counts. Those that ran side by side are added. A site's record holds them
 * all, so only that of the last attempt counts. Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_JOB_RUNS_H
#define ANALYSIS_RUNS_JOB_RUNS_H

#include "analysis/runs/summary.h"

/* Figures may be UNKNOWN. */
struct job_runs {
    const struct run_summary *largest; /* by its peak */
    const char *name;                  /* as run_job_name gives; some launches may not know it */
    size_t count;                      /* without copies of one record */
    int64_t used;
    int64_t need;     /* on the fullest host */
    int64_t reserved; /* on the hosts that were in use together */
    int32_t reserved_hosts;
    int64_t elapsed_ms; /* in which some launch ran */
    int64_t ended_unix_s;
    bool peaks_added; /* `used` is a sum of peaks that may not have coincided */
    bool needs_added; /* so is `need`, which is above that of any one launch */
    bool partial;     /* some launch was not seen whole */
    bool running;
    bool killed;
    bool unseen;
    bool script_unseen;
    bool lacks_reservation;
};

typedef void job_runs_visitor(void *context, const struct job_runs *job);

/* Visit each job, by id. A run outside any job is one of its own. */
void job_runs_each(const struct run_summary *runs, size_t count, job_runs_visitor *visit,
                   void *context);

#endif
