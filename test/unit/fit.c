/* Least squares, against figures worked out by hand and laws that are known. */
#include "unit.h"

#include <math.h>

#include "analysis/scale/fit.h"

static void assert_near(double value, double expected, double tolerance)
{
    if (!(fabs(value - expected) <= tolerance))
        print_error("%.10g is not within %g of %.10g\n", value, tolerance, expected);
    assert_true(fabs(value - expected) <= tolerance);
}

static void critical_values_match_the_tables(void **state UNUSED)
{
    static const struct {
        size_t freedom;
        double t;
    } cases[] = {{1, 12.7062}, {2, 4.3027},  {3, 3.1824},   {4, 2.7764},
                 {9, 2.2622},  {30, 2.0423}, {1000, 1.9623}};
    static const struct fit_point points[1000] = {{.y = 1}};
    struct fit fit;

    /* Without terms, each point is a degree of freedom. */
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        fit_solve(&fit, points, cases[i].freedom, 0);
        assert_near(fit.spread / fit.scatter, cases[i].t, 1e-4);
    }
}

/* The mean of x is 2.5 and Sxx is 5; Sxy is 4, Syy is 5, and the residual sum of squares 1.8. */
static void a_line_matches_the_closed_form(void **state UNUSED)
{
    const struct fit_point points[] = {{{1, 1}, 1}, {{1, 2}, 3}, {{1, 3}, 2}, {{1, 4}, 4}};
    double spread = 4.302653 * sqrt(0.9);
    struct fit fit;

    fit_solve(&fit, points, COUNT_OF(points), 2);
    assert_int_equal(fit.freedom, 2);
    assert_near(fit.coefficients[0].value, 0.5, 1e-12);
    assert_near(fit.coefficients[0].margin, spread * sqrt(0.25 + 2.5 * 2.5 / 5), 1e-5);
    assert_near(fit.coefficients[1].value, 0.8, 1e-12);
    assert_near(fit.coefficients[1].margin, spread / sqrt(5), 1e-5);
    assert_near(fit.r_squared, 0.64, 1e-12);
    assert_near(fit.miss, 0.9, 1e-12);
    struct fit_estimate far = fit_predict(&fit, (double[FIT_MAX_TERMS]){1, 10});
    assert_near(far.value, 8.5, 1e-12);
    assert_near(far.margin, spread * sqrt(1 + 0.25 + 7.5 * 7.5 / 5), 1e-5);
}

static void terms_that_go_together_predict_only_together(void **state UNUSED)
{
    const struct fit_point points[] = {{{1, 1, 4, 7}, 13}, {{1, 2, 8, 7}, 16}, {{1, 5, 20, 7}, 25}};
    struct fit fit;

    fit_solve(&fit, points, COUNT_OF(points), 4);
    assert_int_equal(fit.freedom, 1);
    assert_true(isnan(fit.coefficients[2].value) && isnan(fit.coefficients[3].value));
    assert_true(fit_mixes(&fit, 1, 2) && fit_mixes(&fit, 0, 3));
    assert_false(fit_mixes(&fit, 0, 2) || fit_mixes(&fit, 1, 3) || fit_mixes(&fit, 0, 1));
    assert_near(fit_predict(&fit, (double[FIT_MAX_TERMS]){1, 1e6, 4e6, 7}).value, 3000010, 1e-6);
    assert_true(isnan(fit_predict(&fit, (double[FIT_MAX_TERMS]){1, 1e6, 4e6 + 1, 7}).value));
    assert_true(isnan(fit_predict(&fit, (double[FIT_MAX_TERMS]){1, 2, 8, 8}).value));
}

static void an_exact_fit_has_no_margin(void **state UNUSED)
{
    const struct fit_point points[] = {{{1, 1, 1}, 5}, {{1, 2, 4}, 7}};
    struct fit fit;

    fit_solve(&fit, points, COUNT_OF(points), 3);
    assert_int_equal(fit.freedom, 0);
    assert_near(fit.coefficients[1].value, 2, 1e-12);
    assert_true(isnan(fit.coefficients[1].margin) && isnan(fit.r_squared) && isnan(fit.scatter));
    fit_solve(&fit, NULL, 0, 3);
    assert_true(isnan(fit_predict(&fit, (double[FIT_MAX_TERMS]){1, 1, 1}).value));
}

static struct fit_point job(double hosts, double per_host, unsigned short seed[static 3])
{
    double radius = sqrt(-2 * log(1 - erand48(seed)));
    double noise = 5e4 * radius * cos(2 * M_PI * erand48(seed));

    return (struct fit_point){{1, 1 / per_host, hosts, hosts * per_host, per_host},
                              2e7 + 3e7 / per_host + 900 * hosts + 64 * hosts * per_host + noise};
}

static void intervals_hold_the_truth_19_times_in_20(void **state UNUSED)
{
    unsigned short seed[3] = {1, 2, 3};
    int cost_held = 0;
    int prediction_held = 0;

    for (int trial = 0; trial < 4000; trial++) {
        struct fit_point points[9];
        struct fit_point next = job(4096, 128, seed);
        struct fit fit;

        for (int i = 0; i < 9; i++)
            points[i] = job(1 << (i / 3 * 4), 1 << (i % 3 * 3), seed);
        fit_solve(&fit, points, COUNT_OF(points), 5);
        struct fit_estimate predicted = fit_predict(&fit, next.x);
        cost_held += fabs(fit.coefficients[3].value - 64) <= fit.coefficients[3].margin;
        prediction_held += fabs(predicted.value - next.y) <= predicted.margin;
    }
    assert_in_range(cost_held, 3750, 3850);
    assert_in_range(prediction_held, 3750, 3850);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(critical_values_match_the_tables),
        cmocka_unit_test(a_line_matches_the_closed_form),
        cmocka_unit_test(terms_that_go_together_predict_only_together),
        cmocka_unit_test(an_exact_fit_has_no_margin),
        cmocka_unit_test(intervals_hold_the_truth_19_times_in_20),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
