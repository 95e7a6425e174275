/* Linear least squares that knows what its data cannot tell. It allocates only while it works, and
 * running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_FIT_H
#define ANALYSIS_SCALE_FIT_H

#include "base/common.h"

enum {
    FIT_MAX_TERMS = 7,
    FIT_CONFIDENCE_PERCENT = 95
};

struct fit_point {
    double x[FIT_MAX_TERMS];
    double y;
};

/* A value, and half the width of its interval. Either is NAN where it cannot be known. */
struct fit_estimate {
    double value;
    double margin;
};

/* Terms are taken in order, and one that the earlier ones already explain is not kept. */
struct fit {
    size_t terms;
    size_t points;
    size_t freedom; /* points less kept terms; without any there is no margin */
    bool kept[FIT_MAX_TERMS];
    struct fit_estimate coefficients[FIT_MAX_TERMS];
    double miss;      /* of the point farthest from the fit */
    double scatter;   /* the residual standard error; NAN without freedom */
    double r_squared; /* NAN without freedom, or if y is constant */
    double spread;    /* the scatter times Student's t */

    /* For each term, the weights of it and the earlier terms in a sum that is orthogonal to those
     * over the points. The sum has length 1 if the term is kept, and else is 0 in every point. */
    double weights[FIT_MAX_TERMS][FIT_MAX_TERMS];
};

/* Whether the coefficient of `term` also holds that of `other`, which was not kept. */
static inline bool fit_mixes(const struct fit *fit, size_t term, size_t other)
{
    return term < other && !fit->kept[other] && fit->weights[other][term] != 0;
}

void fit_solve(struct fit *fit, const struct fit_point *points, size_t count, size_t terms);

/* The value at x, with the prediction interval of one new point. NAN if it depends on how the terms
 * that go together are split. */
struct fit_estimate fit_predict(const struct fit *fit, const double x[static FIT_MAX_TERMS]);

/* x' inverse(X'X) x: the variance of the fitted value at x, in units of the scatter's. */
double fit_leverage(const struct fit *fit, const double x[static FIT_MAX_TERMS]);

#endif
