#include "analysis/scale/need_study.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scale/observation.h"
#include "base/alloc.h"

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
        figures_of_peak(&figures, &job);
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
