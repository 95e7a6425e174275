#include "analysis/scale/need_study.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scale/observation.h"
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

/* The points are in the order of their sizes, of which there are `sizes`, and at least two. */
static void need_law_fit(struct need_law *law, const struct need_point *points, size_t count,
                         size_t sizes)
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

/* The range holds the law with its noise, and every other curve that fits. */
static struct need_range need_law_at(const struct need_law *law, double size)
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

/* A need falls if it drops by more than this share, and by more than a MiB. */
#define FALL_SHARE 0.02

/* A range is wide if its top is more than this many times its bottom. */
#define WIDE_RANGE 1.5

#define LARGEST_REQUEST (1024.0 * TIB)

/* A run that may have ended before its peak would flatten the law. */
static const char *reason_to_leave_out(const struct job *job, const struct advice *advice)
{
    if (advice->basis == ADVICE_STOPPED && job->stopped_for_memory)
        return "it was stopped for its memory, so it needs more by an unknown amount";
    if (advice->basis == ADVICE_UNSEEN)
        return "part of the job may be unseen";
    if (advice->basis == ADVICE_ATTACHED)
        return "it was watched for only part of its time, so it may need more";
    if (advice->basis == ADVICE_UNFINISHED || advice->basis == ADVICE_GROWING ||
        advice->basis == ADVICE_STOPPED)
        return "it did not finish, so it may need more";
    if (advice->basis == ADVICE_INCOMPLETE || !job_is_complete(job))
        return "it is incomplete; 'memprofile report' says what is missing";
    return advice->need.limit > 0 ? NULL : "it has no request itself, and may have been too short";
}

void need_study_add(struct need_study *study, const struct record *record, const char *file,
                    const char *mark)
{
    struct sized_run run = {.file = xstrdup(file), .size = record->run.size, .need = UNKNOWN};
    struct figures figures = {0};
    struct error error;
    struct job job;
    const char *reason = NULL;

    if (record->scheduler.name)
        snprintf(study->scheduler.text, sizeof study->scheduler.text, "%s", record->scheduler.name);
    job_build(&job, record);
    if (!mark && job.watched)
        figures = figures_at(&job, NULL);
    else if (choose_snapshot(&figures, &job, mark, &error) < 0)
        reason = error.text;
    if (!reason) {
        struct advice advice = advice_for(&figures);

        reason = reason_to_leave_out(&job, &advice);
        run.need = advice.to_cover;
        run.basis = name_basis(&figures, mark);
    }
    run.left_out = reason ? xstrdup(reason) : NULL;
    run.is_moment = figures.snapshot != NULL;
    run.ranks = figures.ranks.peers;
    for (size_t i = 0; i < figures.host_count; i++) {
        if (figures.hosts[i].ranks.peers == 0)
            continue;
        run.hosts++;
        study->host_memory = max64(study->host_memory, figures.hosts[i].memory_bytes);
    }
    *XAPPEND(study->runs, study->run_count) = run;
    figures_release(&figures);
    job_release(&job);
}

static int compare_runs(const void *left, const void *right)
{
    const struct sized_run *a = left;
    const struct sized_run *b = right;

    if (a->size != b->size)
        return compare64(a->size, b->size);
    return a->need != b->need ? compare64(a->need, b->need) : strcmp(a->file, b->file);
}

static enum need_status blame(struct need_study *study, enum need_status status,
                              const struct sized_run *culprit, const struct sized_run *other)
{
    study->culprit = culprit;
    study->other = other;
    return status;
}

/* Whether one law could hold for all of the fitted runs. */
static enum need_status check_runs(struct need_study *study)
{
    const struct sized_run *largest = study->largest, *end = study->runs + study->run_count;

    if (study->sizes < 2)
        return NEED_TOO_FEW_SIZES;
    for (const struct sized_run *run = study->runs; run < end; run++) {
        if (run->left_out)
            continue;
        if (run->hosts != largest->hosts || run->ranks != largest->ranks)
            return blame(study, NEED_MIXED_SHAPES, largest, run);
        if (run->is_moment != largest->is_moment)
            return blame(study, NEED_MIXED_BASES, largest, run);
    }
    for (const struct sized_run *run = study->runs; run < end; run++)
        if (!run->left_out &&
            (double)(run->need - largest->need) > fmax(MIB, FALL_SHARE * (double)run->need))
            return blame(study, NEED_FALLS, largest, run);
    return NEED_OK;
}

struct need_range need_study_at(const struct need_study *study, double size)
{
    struct need_range range = need_law_at(&study->law, size);
    double floor = (double)study->smallest->need;

    /* The law may not hold below the smallest run, but that run's need is enough there. */
    if (size < (double)study->smallest->size)
        return (struct need_range){fmax(range.low, 0), fmax(range.expected, 0),
                                   fmax(range.high, floor)};
    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++)
        if (!run->left_out && (double)run->size <= size)
            floor = fmax(floor, (double)run->need);

    /* No less than a smaller problem needed. */
    double lift = fmax(0, floor - range.expected);
    return (struct need_range){range.low, range.expected + lift, range.high + lift};
}

static enum need_status predict(struct need_study *study)
{
    if (!study->law.holds)
        return NEED_NO_LAW;
    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++)
        if (run->left_out && (double)run->need > need_study_at(study, (double)run->size).high)
            return blame(study, NEED_CONTRADICTED, run, NULL);
    study->range = need_study_at(study, (double)study->target);
    if (isnan(study->range.expected) || study->range.low < 0)
        return NEED_UNCERTAIN;
    if (study->range.high > LARGEST_REQUEST)
        return NEED_TOO_LARGE;
    study->request = advice_round((int64_t)ceil(study->range.high / MIB)).bytes;
    study->flag = advice_flag(study->scheduler.text, study->request);
    study->exceeds_hosts = study->host_memory > 0 && study->request > study->host_memory;
    study->is_wide = study->range.high > WIDE_RANGE * study->range.low;
    return NEED_OK;
}

void need_study_solve(struct need_study *study, int64_t target)
{
    struct need_point *points = xcalloc(study->run_count, sizeof *points);
    size_t count = 0;

    study->target = target;
    SORT(study->runs, study->run_count, compare_runs);
    for (const struct sized_run *run = study->runs; run < study->runs + study->run_count; run++) {
        if (run->left_out)
            continue;
        study->sizes += !study->largest || run->size != study->largest->size;
        study->largest = run;
        if (count == 0)
            study->smallest = run;
        points[count++] = (struct need_point){(double)run->size, (double)run->need};
    }
    study->status = count ? check_runs(study) : NEED_TOO_FEW_SIZES;
    if (study->status == NEED_OK) {
        need_law_fit(&study->law, points, count, study->sizes);
        study->status = predict(study);
    }
    free(points);
}

void need_study_release(struct need_study *study)
{
    for (size_t i = 0; i < study->run_count; i++) {
        free(study->runs[i].file);
        free(study->runs[i].basis);
        free(study->runs[i].left_out);
    }
    free(study->runs);
    *study = (struct need_study){0};
}
