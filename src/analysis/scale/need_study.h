/* Runs of one job on problems of several sizes, and the request for another size. A need is that of
 * the largest host, as analysis/request.h gives it. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_NEED_STUDY_H
#define ANALYSIS_SCALE_NEED_STUDY_H

#include "analysis/request.h"
#include "analysis/scale/fit.h"

/* How need grows with a problem's size: a fixed part and one or two whole powers of the size.
 * docs/scale.md has the method. Running out of memory is fatal. */

enum {
    NEED_CURVES = 10,
    NEED_STEEPEST_POWER = 4 /* steeper curves are tried only to notice such growth */
};

struct need_point {
    double size;
    double bytes;
};

struct need_curve {
    int power;
    int lower_power; /* 0 if it has one power alone */
    struct fit fit;
    double miss; /* of the point farthest from it; INFINITY if it cannot be the law */
};

struct need_law {
    struct need_curve curves[NEED_CURVES]; /* all that fit, the simplest first: that is the law */
    size_t curve_count;
    double largest_size;
    double noise; /* how far one run's need may be from the law */
    bool holds;   /* it is near the points, and not too steep */
};

struct need_range {
    double low;
    double expected;
    double high;
};

struct sized_run {
    char *file;
    char *basis;    /* "peak", "5.0 s" or "mark NAME"; NULL if it has no such point */
    char *left_out; /* why it is not fitted, and its need is only a lower bound; else NULL */
    int64_t size;
    int64_t need; /* may be UNKNOWN if it is left out */
    size_t hosts;
    size_t ranks;
    bool is_moment; /* a snapshot, not the peak */
};

/* All but the first give no request. */
enum need_status {
    NEED_OK,
    NEED_TOO_FEW_SIZES,
    NEED_MIXED_SHAPES, /* `culprit` and `other` differ in hosts or ranks */
    NEED_MIXED_BASES,  /* one of them is a peak, and one a moment */
    NEED_FALLS,        /* `culprit` is larger than `other`, and needed less */
    NEED_NO_LAW,
    NEED_CONTRADICTED, /* `culprit` was left out, but had already used more than the law allows */
    NEED_UNCERTAIN,    /* the range reaches below zero */
    NEED_TOO_LARGE,    /* for any host */
};

/* A zeroed struct is an empty study. It owns its runs. */
struct need_study {
    struct sized_run *runs; /* by size, once solved */
    size_t run_count;
    int64_t host_memory;    /* of the largest host that ran ranks; 0 if unknown */
    struct label scheduler; /* of the last run that had one */

    int64_t target;
    size_t sizes;                     /* different ones among the fitted runs */
    const struct sized_run *smallest; /* of those runs; NULL if there are none */
    const struct sized_run *largest;
    enum need_status status;
    const struct sized_run *culprit;
    const struct sized_run *other;

    /* These are for NEED_OK. */
    struct need_law law;
    struct need_range range;
    int64_t request;   /* the top of the range, with the margin */
    struct label flag; /* "--mem=1200M" */
    bool exceeds_hosts;
    bool is_wide;
};

/* The record has a size. Its need is taken at `mark`, else at the peak if it was watched, else at
 * the last timer. */
void need_study_add(struct need_study *study, const struct record *record, const char *file,
                    const char *mark);
void need_study_solve(struct need_study *study, int64_t target);
void need_study_release(struct need_study *study);

/* The need at any size, for NEED_OK. */
struct need_range need_study_at(const struct need_study *study, double size);

static inline bool need_study_extrapolates(const struct need_study *study)
{
    return study->target > study->largest->size || study->target < study->smallest->size;
}

#endif
