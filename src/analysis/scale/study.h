/* Runs of several sizes, the laws fitted to them, and what those predict. Every view of `scale`
 * draws on this. Sizes are bytes of PSS. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_STUDY_H
#define ANALYSIS_SCALE_STUDY_H

#include "analysis/scale/plan.h"
#include "base/words.h"

enum forecast_status {
    FORECAST_NONE, /* not asked for, or no run has the figure */
    FORECAST_OK,
    FORECAST_NO_INTERVAL, /* too few runs */
    FORECAST_UNSUPPORTED, /* it depends on terms that the runs cannot tell apart */
    FORECAST_UNCERTAIN,   /* its interval reaches below zero */
    FORECAST_NEGATIVE,
    FORECAST_TOO_LARGE, /* more than a measured host has */
};

/* What the runs show of one term's cost. */
enum cost_sign {
    COST_UNKNOWN, /* the law lacks the term or did not keep it, or there is no interval */
    COST_MAY_BE_ZERO,
    COST_NEGATIVE,
    COST_POSITIVE,
};

/* Bytes. Less than this is rounding error. */
#define NEGLIGIBLE_COST 0.005

enum {
    WANTED_RUNS = 6 * SUBJECTS
};

/* What one process holds. Unlike a part of the need, it has every term of the job's shape, whatever
 * its sign, so that each cost gets an interval. */
struct footprint {
    struct law law; /* its fit has no points if no run has the figure */
    bool poor;      /* the runs scatter widely about it */
    enum forecast_status status;
    struct fit_estimate forecast; /* a figure to quote only if forecast_stands */
    double reach;                 /* the target's ranks over the most measured */
    double host_reach;
    int per_host_reach; /* 1 for more ranks per host than any run had, -1 for fewer, else 0 */
    bool extrapolated;  /* the target's hosts, ranks or ranks per host are outside those measured */
};

struct skipped {
    const char *file;
    const char *reason;
};

/* A zeroed struct is an empty study. */
struct study {
    enum scale_metric metric; /* set these two before adding a run */
    struct question question;
    struct observation *runs; /* once solved, by size, ranks and hosts */
    size_t count;
    struct skipped *skipped; /* those that have no footprints, as they were given */
    size_t skipped_count;
    double largest_size; /* 1 if the runs have none */
    bool mixes_sizes;    /* the runs are of problems of different sizes */

    struct plan plan; /* NEED_TOO_FEW_SIZES, without sites, unless the metric is PSS */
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

/* The size that the plan is for; UNKNOWN if neither the question nor the runs have one. */
static inline int64_t study_planned_size(const struct study *study)
{
    const struct observation *largest = study->plan.law.largest;

    return study->question.size ? study->question.size : largest ? largest->size : UNKNOWN;
}

/* The place of a term in a law, or TERMS if it has none. */
size_t law_place(const struct law *law, enum term term);
enum cost_sign law_sign(const struct law *law, enum term term);

/* The same for a job's size: positive if the cost per host or per rank is. */
enum cost_sign law_trend(const struct law *law);

static inline bool forecast_stands(const struct footprint *footprint)
{
    return footprint->status == FORECAST_OK || footprint->status == FORECAST_NO_INTERVAL;
}

#endif
