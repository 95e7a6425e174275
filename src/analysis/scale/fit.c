/* By Gram-Schmidt. The normal equations would square the condition number, and job sizes span
 * many orders of magnitude. */
#include "analysis/scale/fit.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

/* The terms come from whole counts, so those that go together do so to rounding error. */
#define TOLERANCE 1e-9

/* P(|T| < sqrt(freedom) tan(angle)), which is a finite series for whole degrees of freedom. */
static double t_within(double angle, size_t freedom)
{
    bool odd = freedom % 2;
    double cosine = cos(angle);
    double term = odd ? cosine : 1;
    double sum = 0;

    for (size_t power = odd; power + 2 <= freedom; power += 2) {
        sum += term;
        term *= cosine * cosine * (double)(power + 1) / (double)(power + 2);
    }
    return odd ? (angle + sin(angle) * sum) / M_PI_2 : sin(angle) * sum;
}

/* The two-sided critical value at FIT_CONFIDENCE_PERCENT; NAN without freedom. */
static double student_t(size_t freedom)
{
    double low = 0;
    double high = M_PI_2;

    if (freedom == 0)
        return NAN;
    while (high - low > 1e-14) {
        double middle = (low + high) / 2;

        if (t_within(middle, freedom) < FIT_CONFIDENCE_PERCENT / 100.0)
            low = middle;
        else
            high = middle;
    }
    return sqrt((double)freedom) * tan(low);
}

static double dot(const double *a, const double *b, size_t count)
{
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        sum += a[i] * b[i];
    return sum;
}

static void subtract(double *from, double times, const double *vector, size_t count)
{
    for (size_t i = 0; i < count; i++)
        from[i] -= times * vector[i];
}

/* Take from `column` its parts along the kept axes, and from its `weights` the same parts of
 * theirs. The second pass removes what rounding left. Returns the length that remains. */
static double project_out(const struct fit *fit, const double *axes, double *column,
                          double *weights)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t j = 0; j < fit->terms; j++) {
            const double *axis = axes + j * fit->points;
            double part = fit->kept[j] ? dot(axis, column, fit->points) : 0;

            subtract(column, part, axis, fit->points);
            subtract(weights, part, fit->weights[j], fit->terms);
        }
    }
    return sqrt(dot(column, column, fit->points));
}

static void find_axes(struct fit *fit, const struct fit_point *points, double *axes)
{
    double lengths[FIT_MAX_TERMS];

    for (size_t j = 0; j < fit->terms; j++) {
        double *column = axes + j * fit->points, *weights = fit->weights[j];

        for (size_t i = 0; i < fit->points; i++)
            column[i] = points[i].x[j];
        weights[j] = 1;
        lengths[j] = sqrt(dot(column, column, fit->points));
        double rest = project_out(fit, axes, column, weights), rounding = TOLERANCE * lengths[j];

        fit->kept[j] = rest > rounding;
        fit->freedom -= fit->kept[j];
        for (size_t i = 0; fit->kept[j] && i < fit->points; i++)
            column[i] /= rest;
        for (size_t i = 0; i <= j; i++) {
            if (fit->kept[j])
                weights[i] /= rest;
            else if (i < j && fabs(weights[i]) * lengths[i] <= rounding)
                weights[i] = 0;
        }
    }
}

double fit_leverage(const struct fit *fit, const double x[static FIT_MAX_TERMS])
{
    double sum = 0;

    for (size_t j = 0; j < fit->terms; j++)
        sum += fit->kept[j] ? pow(dot(fit->weights[j], x, fit->terms), 2) : 0;
    return sum;
}

void fit_solve(struct fit *fit, const struct fit_point *points, size_t count, size_t terms)
{
    double *axes = xcalloc((terms + 1) * count, sizeof *axes), *residuals = axes + terms * count;
    double weights[FIT_MAX_TERMS] = {0}, mean = 0, variation = 0;

    *fit = (struct fit){.terms = terms, .points = count, .freedom = count};
    find_axes(fit, points, axes);
    for (size_t i = 0; i < count; i++) {
        residuals[i] = points[i].y;
        mean += (points[i].y - mean) / (double)(i + 1);
    }
    double unexplained = pow(project_out(fit, axes, residuals, weights), 2);

    for (size_t i = 0; i < count; i++) {
        variation += pow(points[i].y - mean, 2);
        fit->miss = fmax(fit->miss, fabs(residuals[i]));
    }
    free(axes);
    fit->scatter = fit->freedom ? sqrt(unexplained / (double)fit->freedom) : NAN;
    fit->r_squared = fit->freedom && variation > 0 ? fmax(0, 1 - unexplained / variation) : NAN;
    fit->spread = fit->scatter * student_t(fit->freedom);
    for (size_t j = 0; j < FIT_MAX_TERMS; j++) {
        double unit[FIT_MAX_TERMS] = {0};

        unit[j] = 1;
        fit->coefficients[j] = (struct fit_estimate){NAN, NAN};
        if (fit->kept[j])
            fit->coefficients[j] =
                (struct fit_estimate){-weights[j], fit->spread * sqrt(fit_leverage(fit, unit))};
    }
}

struct fit_estimate fit_predict(const struct fit *fit, const double x[static FIT_MAX_TERMS])
{
    double value = 0;

    for (size_t j = 0; j < fit->terms; j++) {
        double size = 0;

        for (size_t i = 0; i <= j; i++)
            size += fabs(fit->weights[j][i] * x[i]);
        if (fit->kept[j])
            value += fit->coefficients[j].value * x[j];
        else if (fabs(dot(fit->weights[j], x, fit->terms)) > TOLERANCE * size)
            return (struct fit_estimate){NAN, NAN};
    }
    return (struct fit_estimate){value, fit->spread * sqrt(1 + fit_leverage(fit, x))};
}
