#include "analysis/scale/study.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

_Static_assert((int)TERMS == (int)FIT_MAX_TERMS, "a fit holds every term");

/* The bound on a prediction when no record gives its hosts' memory. */
#define LARGEST_HOST (64 * TIB)

/* A law is poor when its runs scatter by more than this part of their mean. */
#define POOR_SCATTER 0.1

/* A run given twice would pass for a perfect repeat, and narrow every interval. */
static const struct observation *find_twin(const struct study *study, const struct observation *run)
{
    for (size_t i = 0; i < study->run_count; i++) {
        const struct observation *other = &study->runs[i];

        if (text_equal(other->file, run->file) ||
            (run->started_unix_s > 0 && other->started_unix_s == run->started_unix_s &&
             other->shape.hosts == run->shape.hosts && other->shape.ranks == run->shape.ranks &&
             memcmp(other->pss, run->pss, sizeof run->pss) == 0))
            return other;
    }
    return NULL;
}

int study_add(struct study *study, const struct record *record, const char *file, const char *mark)
{
    struct observation run;
    struct error error;

    if (observation_take(&run, record, file, mark, study->metric, &error) == 0) {
        const struct observation *twin = find_twin(study, &run);

        if (!twin) {
            *XAPPEND(study->runs, study->run_count) = run;
            return 0;
        }
        error_set(&error, "it is the same run as %s", twin->file);
        observation_release(&run);
    }
    *XAPPEND(study->skipped, study->skipped_count) =
        (struct skipped){xstrdup(file), xstrdup(error.text)};
    return -1;
}

bool subject_has_term(enum subject subject, enum term term)
{
    return term != TERM_SHARED || subject == SUBJECT_RANK;
}

/* A term that a subject lacks is 0 everywhere, so the fit drops it and mixes it with nothing. */
static struct fit_point point_at(enum subject subject, struct shape shape, double pss)
{
    return (struct fit_point){.x = {[TERM_FIXED] = 1,
                                    [TERM_SHARED] = subject_has_term(subject, TERM_SHARED)
                                                        ? shape.hosts / shape.ranks
                                                        : 0,
                                    [TERM_HOST] = shape.hosts,
                                    [TERM_RANK] = shape.ranks,
                                    [TERM_LOCAL_RANK] = ranks_per_host(shape)},
                              .y = pss};
}

struct fit_estimate study_predict(const struct study *study, enum subject subject,
                                  struct shape shape)
{
    struct fit_point point = point_at(subject, shape, 0);

    return fit_predict(&study->laws[subject].fit, point.x);
}

/* Runs that are only wanted have no figures: with them, only the fit's support has a meaning. */
static void fit_runs(struct fit *fit, const struct study *study, enum subject subject,
                     size_t wanted_count)
{
    struct fit_point *points = xcalloc(study->run_count + wanted_count, sizeof *points);
    size_t count = 0;

    for (size_t i = 0; i < study->run_count; i++)
        if (study->runs[i].pss[subject] != UNKNOWN)
            points[count++] =
                point_at(subject, study->runs[i].shape, (double)study->runs[i].pss[subject]);
    for (size_t i = 0; i < wanted_count; i++)
        points[count++] = point_at(subject, study->wanted[i], 0);
    fit_solve(fit, points, count, TERMS);
    free(points);
}

static void survey_runs(struct law *law, const struct study *study, enum subject subject)
{
    double sum = 0;

    law->least = (struct shape){INFINITY, INFINITY};
    law->least_per_host = INFINITY;
    for (size_t i = 0; i < study->run_count; i++) {
        struct shape shape = study->runs[i].shape;

        if (study->runs[i].pss[subject] == UNKNOWN)
            continue;
        law->least.hosts = fmin(law->least.hosts, shape.hosts);
        law->least.ranks = fmin(law->least.ranks, shape.ranks);
        law->least_per_host = fmin(law->least_per_host, ranks_per_host(shape));
        law->most.hosts = fmax(law->most.hosts, shape.hosts);
        law->most.ranks = fmax(law->most.ranks, shape.ranks);
        law->most_per_host = fmax(law->most_per_host, ranks_per_host(shape));
        sum += (double)study->runs[i].pss[subject];
    }
    law->poor = law->fit.scatter > POOR_SCATTER * sum / (double)law->fit.points;
}

double study_next_per_host(const struct study *study, enum subject subject, double floor)
{
    double next = INFINITY;

    for (size_t i = 0; i < study->run_count; i++)
        if (study->runs[i].pss[subject] != UNKNOWN && ranks_per_host(study->runs[i].shape) > floor)
            next = fmin(next, ranks_per_host(study->runs[i].shape));
    return next;
}

enum cost_sign law_sign(const struct law *law, enum term term)
{
    const struct fit_estimate *cost = &law->fit.coefficients[term];

    if (!law->fit.kept[term] || isnan(cost->margin))
        return COST_UNKNOWN;
    if (fabs(cost->value) <= fmax(cost->margin, NEGLIGIBLE_COST))
        return COST_MAY_BE_ZERO;
    return cost->value < 0 ? COST_NEGATIVE : COST_POSITIVE;
}

enum cost_sign law_trend(const struct law *law)
{
    enum cost_sign hosts = law_sign(law, TERM_HOST), ranks = law_sign(law, TERM_RANK);

    return hosts > ranks ? hosts : ranks;
}

bool study_is_in_doubt(const struct study *study)
{
    for (const struct law *law = study->laws; law < study->laws + SUBJECTS; law++)
        if ((law->fit.points && law->fit.freedom == 0) ||
            (law->status != FORECAST_NONE && law->status != FORECAST_OK))
            return true;
    return study->wanted_count || study->warning_count || study->skipped_count;
}

/* Two numbers of hosts by three of ranks per host separate every term. Of such a grid, which stays
 * near the sizes that the user could run, take only the runs that add something. */
static void want_runs(struct study *study, enum subject subject)
{
    const struct law *law = &study->laws[subject];
    double few = law->least.hosts;
    double full = fmax(4, ceil(law->most_per_host));
    const double hosts[] = {few, law->most.hosts > few ? fmin(2 * few, law->most.hosts) : 2 * few};
    const double per_host[] = {floor(full / 4), floor(full / 2), full};

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        for (size_t j = 0; j < COUNT_OF(per_host); j++) {
            struct shape shape = {hosts[i], hosts[i] * per_host[j]};
            struct fit_point point = point_at(subject, shape, 0);
            struct fit fit;

            fit_runs(&fit, study, subject, study->wanted_count);
            if (!fit_supports(&fit, point.x))
                *XAPPEND(study->wanted, study->wanted_count) = shape;
        }
    }
}

static double host_memory(const struct study *study)
{
    int64_t most = UNKNOWN;

    for (size_t i = 0; i < study->run_count; i++)
        most = max64(most, study->runs[i].host_memory);
    return (double)(most == UNKNOWN ? LARGEST_HOST : most);
}

static bool is_outside(double value, double low, double high)
{
    return value < low * (1 - 1e-12) || value > high * (1 + 1e-12);
}

static void forecast(struct study *study, enum subject subject)
{
    struct law *law = &study->laws[subject];
    struct shape target = study->target;
    struct fit_estimate estimate = study_predict(study, subject, target);
    double on_host = subject == SUBJECT_RANK ? ranks_per_host(target) : 1;

    law->forecast = estimate;
    law->reach = target.ranks / law->most.ranks;
    law->host_reach = ceil(target.hosts) / law->most.hosts;
    if (is_outside(ranks_per_host(target), law->least_per_host, law->most_per_host))
        law->per_host_reach = ranks_per_host(target) > law->most_per_host ? 1 : -1;
    law->extrapolated = is_outside(target.hosts, law->least.hosts, law->most.hosts) ||
                        is_outside(target.ranks, law->least.ranks, law->most.ranks) ||
                        law->per_host_reach != 0;
    if (isnan(estimate.value))
        law->status = FORECAST_UNSUPPORTED;
    else if (estimate.value + fmax(estimate.margin, 0) <= 0)
        law->status = FORECAST_NEGATIVE;
    else if (estimate_low(estimate) <= 0)
        law->status = FORECAST_UNCERTAIN;
    else if (estimate.value * on_host > host_memory(study))
        law->status = FORECAST_TOO_LARGE;
    else
        law->status = isnan(estimate.margin) ? FORECAST_NO_INTERVAL : FORECAST_OK;
}

static const char *launcher_of(const struct observation *run)
{
    return run->launcher ? run->launcher : "a plain command";
}

static const char *daemon_of(const struct observation *run)
{
    return run->daemon;
}

static const char *basis_of(const struct observation *run)
{
    return run->basis;
}

static const char *placement_of(const struct observation *run)
{
    if (run->pss[SUBJECT_LAUNCHER] == UNKNOWN)
        return NULL;
    return run->launcher_has_ranks ? "ranks beside the launcher" : "the launcher alone";
}

static void warn_if_mixed(struct study *study, const char *what,
                          const char *(*trait)(const struct observation *))
{
    const struct observation *first = NULL;

    for (size_t i = 0; i < study->run_count; i++) {
        const struct observation *run = &study->runs[i];

        if (!trait(run))
            continue;
        if (!first)
            first = run;
        if (!text_equal(trait(first), trait(run))) {
            *XAPPEND(study->warnings, study->warning_count) =
                xasprintf("The runs mix %s: %s in %s, %s in %s. One law may not hold for both.",
                          what, trait(first), first->file, trait(run), run->file);
            return;
        }
    }
}

static void warn_of_sizes(struct study *study)
{
    int64_t least = INT64_MAX, most = 0;

    for (size_t i = 0; i < study->run_count; i++) {
        if (study->runs[i].size > 0) {
            least = min64(least, study->runs[i].size);
            most = max64(most, study->runs[i].size);
        }
    }
    study->mixes_sizes = least < most;
    if (study->mixes_sizes)
        *XAPPEND(study->warnings, study->warning_count) =
            xasprintf("The problem's size runs from %" PRId64 " to %" PRId64
                      ", and this fit knows only hosts and ranks. "
                      "To fit against the size, use --predict-size N.",
                      least, most);
}

static void warn(struct study *study)
{
    warn_of_sizes(study);
    warn_if_mixed(study, "launchers", launcher_of);
    warn_if_mixed(study, "daemons", daemon_of);
    warn_if_mixed(study, "times of reading", basis_of);
    warn_if_mixed(study, "placements", placement_of);
    for (size_t i = 0; i < study->run_count; i++)
        if (study->runs[i].uneven)
            *XAPPEND(study->warnings, study->warning_count) =
                xasprintf("The hosts of %s differ in their number of ranks; the mean is used.",
                          study->runs[i].file);
}

static int compare_runs(const void *left, const void *right)
{
    const struct observation *a = left;
    const struct observation *b = right;

    if (a->shape.ranks != b->shape.ranks)
        return a->shape.ranks < b->shape.ranks ? -1 : 1;
    if (a->shape.hosts != b->shape.hosts)
        return a->shape.hosts < b->shape.hosts ? -1 : 1;
    return strcmp(a->file, b->file);
}

void study_solve(struct study *study, int64_t ranks, int64_t per_host)
{
    SORT(study->runs, study->run_count, compare_runs);
    warn(study);
    if (ranks) {
        struct shape largest = study->runs[study->run_count - 1].shape;
        double hosts = per_host ? (double)ranks / (double)per_host
                                : (double)ranks * largest.hosts / largest.ranks;

        study->target = (struct shape){fmax(1, hosts), (double)ranks};
    }
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        struct law *law = &study->laws[subject];

        fit_runs(&law->fit, study, subject, 0);
        if (law->fit.points == 0)
            continue;
        survey_runs(law, study, subject);
        want_runs(study, subject);
        if (ranks)
            forecast(study, subject);
    }
}

void study_release(struct study *study)
{
    for (size_t i = 0; i < study->run_count; i++)
        observation_release(&study->runs[i]);
    for (size_t i = 0; i < study->skipped_count; i++) {
        free(study->skipped[i].file);
        free(study->skipped[i].reason);
    }
    for (size_t i = 0; i < study->warning_count; i++)
        free(study->warnings[i]);
    free(study->runs);
    free(study->skipped);
    free(study->warnings);
    free(study->wanted);
    *study = (struct study){0};
}
