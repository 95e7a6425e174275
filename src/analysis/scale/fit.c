/* QR by Gram-Schmidt. The normal equations would square the condition number, and job sizes span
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

double student_t(size_t freedom)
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

/* Take from `column` its parts along the kept columns of Q, and add their sizes to `parts`. The
 * second pass removes what rounding left of them. */
static void project_out(const struct fit *fit, const double *q, double *column, double *parts)
{
    for (int pass = 0; pass < 2; pass++) {
        for (size_t j = 0; j < fit->terms; j++) {
            if (!fit->kept[j])
                continue;
            const double *axis = q + j * fit->points;
            double part = dot(axis, column, fit->points);

            parts[j] += part;
            for (size_t i = 0; i < fit->points; i++)
                column[i] -= part * axis[i];
        }
    }
}

/* Solve R solution = parts over the kept terms. The others get 0. */
static void back_substitute(const struct fit *fit, const double *parts, double *solution)
{
    for (size_t i = fit->terms; i-- > 0;) {
        double rest = parts[i];

        for (size_t j = i + 1; j < fit->terms; j++)
            rest -= fit->root[i][j] * solution[j];
        solution[i] = fit->kept[i] ? rest / fit->root[i][i] : 0;
    }
}

double fit_leverage(const struct fit *fit, const double x[static FIT_MAX_TERMS])
{
    double z[FIT_MAX_TERMS] = {0};

    for (size_t j = 0; j < fit->terms; j++) {
        double rest = x[j];

        for (size_t i = 0; i < j; i++)
            rest -= fit->root[i][j] * z[i];
        z[j] = fit->kept[j] ? rest / fit->root[j][j] : 0;
    }
    return dot(z, z, fit->terms);
}

static void factor(struct fit *fit, const struct fit_point *points, double *q)
{
    double lengths[FIT_MAX_TERMS] = {0};

    for (size_t j = 0; j < fit->terms; j++) {
        double *column = q + j * fit->points;
        double parts[FIT_MAX_TERMS] = {0};

        for (size_t i = 0; i < fit->points; i++)
            column[i] = points[i].x[j];
        lengths[j] = sqrt(dot(column, column, fit->points));
        project_out(fit, q, column, parts);
        double rest = sqrt(dot(column, column, fit->points));

        if (rest <= TOLERANCE * lengths[j]) {
            back_substitute(fit, parts, fit->alias[j]);
            for (size_t i = 0; i < j; i++)
                if (fabs(fit->alias[j][i]) * lengths[i] <= TOLERANCE * lengths[j])
                    fit->alias[j][i] = 0;
            continue;
        }
        for (size_t i = 0; i < fit->points; i++)
            column[i] /= rest;
        for (size_t i = 0; i < j; i++)
            fit->root[i][j] = parts[i];
        fit->root[j][j] = rest;
        fit->kept[j] = true;
        fit->freedom--;
    }
}

static double variation(const struct fit_point *points, size_t count)
{
    double mean = 0;
    double sum = 0;

    for (size_t i = 0; i < count; i++)
        mean += (points[i].y - mean) / (double)(i + 1);
    for (size_t i = 0; i < count; i++)
        sum += (points[i].y - mean) * (points[i].y - mean);
    return sum;
}

void fit_solve(struct fit *fit, const struct fit_point *points, size_t count, size_t terms)
{
    double *q = xcalloc((terms + 1) * count, sizeof *q);
    double *residuals = q + terms * count;
    double parts[FIT_MAX_TERMS] = {0};
    double solution[FIT_MAX_TERMS] = {0};

    *fit = (struct fit){.terms = terms, .points = count, .freedom = count};
    factor(fit, points, q);
    for (size_t i = 0; i < count; i++)
        residuals[i] = points[i].y;
    project_out(fit, q, residuals, parts);
    back_substitute(fit, parts, solution);
    double unexplained = dot(residuals, residuals, count);
    double total = variation(points, count);
    free(q);

    fit->scatter = fit->freedom ? sqrt(unexplained / (double)fit->freedom) : NAN;
    fit->r_squared = fit->freedom && total > 0 ? fmax(0, 1 - unexplained / total) : NAN;
    fit->spread = fit->scatter * student_t(fit->freedom);
    for (size_t j = 0; j < FIT_MAX_TERMS; j++) {
        double unit[FIT_MAX_TERMS] = {0};

        unit[j] = 1;
        fit->coefficients[j] = (struct fit_estimate){NAN, NAN};
        if (fit->kept[j])
            fit->coefficients[j] =
                (struct fit_estimate){solution[j], fit->spread * sqrt(fit_leverage(fit, unit))};
    }
}

bool fit_supports(const struct fit *fit, const double x[static FIT_MAX_TERMS])
{
    for (size_t j = 0; j < fit->terms; j++) {
        double difference = x[j];
        double size = fabs(x[j]);

        if (fit->kept[j])
            continue;
        for (size_t i = 0; i < j; i++) {
            difference -= fit->alias[j][i] * x[i];
            size += fabs(fit->alias[j][i] * x[i]);
        }
        if (fabs(difference) > TOLERANCE * size)
            return false;
    }
    return true;
}

struct fit_estimate fit_predict(const struct fit *fit, const double x[static FIT_MAX_TERMS])
{
    double value = 0;

    if (!fit_supports(fit, x))
        return (struct fit_estimate){NAN, NAN};
    for (size_t j = 0; j < fit->terms; j++)
        if (fit->kept[j])
            value += fit->coefficients[j].value * x[j];
    return (struct fit_estimate){value, fit->spread * sqrt(1 + fit_leverage(fit, x))};
}
