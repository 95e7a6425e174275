#include "analysis/scale/need_law.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

/* Two runs of one job differ by this share of their need, and at least by these bytes. */
#define NOISE_SHARE 0.005
#define LEAST_NOISE (256.0 * KIB)

/* No law holds if it misses a point by more than this share of the largest need. */
#define WORST_MISS 0.1

static const int powers[NEED_CURVES][2] = {{1, 0}, {2, 0}, {2, 1}, {3, 0}, {3, 2},
                                           {3, 1}, {4, 0}, {4, 3}, {5, 0}, {5, 4}};

/* `size` is a multiple of the largest. */
static struct fit_point terms_at(const struct need_curve *curve, double size, double bytes)
{
    return (struct fit_point){
        {1, pow(size, curve->power), curve->lower_power ? pow(size, curve->lower_power) : 0},
        bytes};
}

static double value_at(const struct need_curve *curve, double size)
{
    struct fit_point point = terms_at(curve, size, 0);

    return fit_predict(&curve->fit, point.x).value;
}

/* No part of a job has a negative size. The line is always kept, so that there is some law. */
static void fit_curve(struct need_curve *curve, const struct need_point *points, size_t count)
{
    struct fit_point *terms = xcalloc(count, sizeof *terms);
    double largest = points[count - 1].size;

    for (size_t i = 0; i < count; i++)
        terms[i] = terms_at(curve, points[i].size / largest, points[i].bytes);
    fit_solve(&curve->fit, terms, count, curve->lower_power ? 3 : 2);
    free(terms);
    for (size_t i = 0; i < count; i++)
        curve->miss =
            fmax(curve->miss, fabs(value_at(curve, points[i].size / largest) - points[i].bytes));
    for (size_t j = 1; curve->power > 1 && j < curve->fit.terms; j++)
        if (!curve->fit.kept[j] || curve->fit.coefficients[j].value < 0)
            curve->miss = INFINITY;
}

void need_law_fit(struct need_law *law, const struct need_point *points, size_t count, size_t sizes)
{
    size_t tried = sizes > 2 ? NEED_CURVES : 1;
    double least = INFINITY, most = 0, best_miss = INFINITY;

    *law = (struct need_law){.largest_size = points[count - 1].size};
    for (size_t i = 0; i < count; i++) {
        least = fmin(least, points[i].bytes);
        most = fmax(most, points[i].bytes);
    }
    for (size_t i = 0; i < tried; i++) {
        law->curves[i] = (struct need_curve){.power = powers[i][0], .lower_power = powers[i][1]};
        fit_curve(&law->curves[i], points, count);
        best_miss = fmin(best_miss, law->curves[i].miss);
    }

    /* Measured against the growth, so that a large fixed part does not hide a bend. A square that
     * fits is kept beside a line; any higher power would turn noise into a huge range. */
    double tolerance = 2 * best_miss + fmax(LEAST_NOISE, NOISE_SHARE * (most - least));
    for (size_t i = 0; i < tried; i++) {
        const struct need_curve *curve = &law->curves[i];

        if (curve->miss <= tolerance &&
            (law->curve_count == 0 || curve->power <= max64(2, law->curves[0].power)))
            law->curves[law->curve_count++] = *curve;
    }
    law->noise = fmax(law->curves[0].miss, fmax(LEAST_NOISE, NOISE_SHARE * most));
    law->holds = law->curves[0].power <= NEED_STEEPEST_POWER &&
                 law->curves[0].miss <= fmax(LEAST_NOISE, WORST_MISS * most);
}

struct need_range need_law_at(const struct need_law *law, double size)
{
    double multiple = size / law->largest_size;
    struct fit_point point = terms_at(&law->curves[0], multiple, 0);
    double margin = law->noise * sqrt(1 + fit_leverage(&law->curves[0].fit, point.x));
    double expected = value_at(&law->curves[0], multiple);
    struct need_range range = {expected - margin, expected, expected + margin};

    for (size_t i = 1; i < law->curve_count; i++) {
        range.low = fmin(range.low, value_at(&law->curves[i], multiple));
        range.high = fmax(range.high, value_at(&law->curves[i], multiple));
    }
    return range;
}
