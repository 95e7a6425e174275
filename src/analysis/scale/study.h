/* Runs of several sizes, the laws fitted to them, and what those predict. Every view of `scale`
 * draws on this. Sizes are bytes of PSS. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_STUDY_H
#define ANALYSIS_SCALE_STUDY_H

#include "analysis/scale/plan.h"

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
    COST_UNKNOWN, /* the term was not kept, or there is no interval */
    COST_MAY_BE_ZERO,
    COST_NEGATIVE,
    COST_POSITIVE,
};

/* Bytes. Less than this is rounding error. */
#define NEGLIGIBLE_COST 0.005

struct law {
    struct fit fit;  /* has no points if no run has the figure */
    bool has[TERMS]; /* the size's terms only where the runs show them */
    int power;       /* of the size, which counts as 1 in the largest problem */
    bool poor;       /* the runs scatter widely about it */
    enum forecast_status status;
    struct fit_estimate forecast; /* a figure to quote only if forecast_stands */
    double reach;                 /* the target's ranks over the most measured */
    double host_reach;
    int per_host_reach; /* 1 for more ranks per host than any run had, -1 for fewer, else 0 */
    bool extrapolated;  /* the target's hosts, ranks or ranks per host are outside those measured */
    struct shape least;
    struct shape most;
    double least_per_host;
    double most_per_host;
};

struct skipped {
    const char *file;
    const char *reason;
};

/* A zeroed struct is an empty study. */
struct study {
    enum scale_metric metric; /* set these two before adding a run */
    struct question question;
    struct observation *all; /* every record; once solved, by size and then by ranks */
    size_t count;
    struct plan plan; /* NEED_TOO_FEW_SIZES, without sites, unless the metric is PSS */

    double largest_size;      /* 1 if the runs have none */
    bool mixes_sizes;         /* the runs are of problems of different sizes */
    struct observation *runs; /* copies of those that have footprints, by ranks */
    size_t run_count;
    struct skipped *skipped; /* the others, as they were given */
    size_t skipped_count;
    char **warnings; /* sentences on runs that may not be comparable */
    size_t warning_count;
    struct law laws[SUBJECTS];
    struct shape *wanted; /* runs that would tell all the terms apart */
    size_t wanted_count;
    struct shape target; /* of the footprints; no ranks without a prediction */
};

/* See observation_take. What it returns lasts until the next call. */
const struct observation *study_add(struct study *study, const struct record *record,
                                    const char *file, const char *mark);

/* Fit it, once. */
void study_solve(struct study *study);
void study_release(struct study *study);

/* What a law gives for a shape; NAN if the runs do not support it. */
struct fit_estimate study_predict(const struct study *study, enum subject subject,
                                  struct shape shape);

/* Whether runs are lacking or unlike each other, or a prediction has no figure or no interval. */
bool study_is_in_doubt(const struct study *study);

enum cost_sign law_sign(const struct law *law, enum term term);

/* The same for a job's size: positive if the cost per host or per rank is. */
enum cost_sign law_trend(const struct law *law);

/* Whether the coefficient of `term` also holds the cost of `other`. */
static inline bool law_mixes(const struct law *law, enum term term, enum term other)
{
    return law->fit.alias[other][term] != 0;
}

static inline bool forecast_stands(const struct law *law)
{
    return law->status == FORECAST_OK || law->status == FORECAST_NO_INTERVAL;
}

#endif
