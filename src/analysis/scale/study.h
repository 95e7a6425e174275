/* Runs of several sizes, the laws fitted to them, and what those predict. Every view of `scale`
 * draws on this. Sizes are bytes of PSS. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_STUDY_H
#define ANALYSIS_SCALE_STUDY_H

#include "analysis/scale/plan.h"
#include "base/words.h"

enum {
    WANTED_RUNS = 6 * SUBJECTS
};

/* What one process holds. Unlike a part of the need, it has every term of the job's shape, whatever
 * its sign, so that each cost gets an interval. */
struct footprint {
    struct law law;       /* its fit has no points if no run has the figure */
    bool poor;            /* the runs scatter widely about it */
    const char *status;   /* of the forecast, as JSON has it; NULL if there is none */
    bool stands;          /* it is a figure to quote, though perhaps without an interval */
    struct error refusal; /* or else why not, as the end of a sentence */
    struct fit_estimate forecast;
    double reach; /* the target's ranks over the most measured */
    double host_reach;
    int per_host_reach; /* 1 for more ranks per host than any run had, -1 for fewer, else 0 */
    bool extrapolated;  /* the target's hosts, ranks or ranks per host are outside those measured */
};

/* A zeroed struct is an empty study. */
struct study {
    enum scale_metric metric; /* set these two before adding a run */
    struct question question;
    struct observation *runs; /* once solved, by size, ranks, hosts and need */
    size_t count;
    struct observation *skipped; /* copies of those that have no footprints, as they were given */
    size_t skipped_count;
    bool mixes_sizes;    /* the runs are of problems of different sizes */
    int64_t host_memory; /* of the largest host; 0 if unknown */

    struct plan plan; /* it has no runs unless the metric is PSS */
    bool plan_leads;  /* it is the answer, and not the footprints */
    struct footprint footprints[SUBJECTS];
    struct shape target;              /* of the footprints; no ranks without a prediction */
    struct shape wanted[WANTED_RUNS]; /* runs that would tell all their terms apart */
    size_t wanted_count;
    struct words warnings; /* sentences on what to keep in mind about the answer */
    struct arena arena;
};

/* See observation_take. What it returns lasts until the next call. If that has phases, the record
 * must outlive the study. */
const struct observation *study_add(struct study *study, const struct record *record,
                                    const char *file, const char *mark);

/* Fit it, once. */
void study_solve(struct study *study);
void study_release(struct study *study);

/* Whether the answer draws on this run, if only as a lower bound. */
static inline bool study_shows(const struct study *study, const struct observation *run)
{
    return !run->skipped || question_is_of_need(&study->question);
}

#endif
