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
static bool is_twin(const struct observation *a, const struct observation *b)
{
    return text_equal(a->file, b->file) ||
           (a->started_unix_s > 0 && a->started_unix_s == b->started_unix_s && a->size == b->size &&
            a->shape.hosts == b->shape.hosts && a->shape.ranks == b->shape.ranks &&
            memcmp(a->pss, b->pss, sizeof a->pss) == 0);
}

const struct observation *study_add(struct study *study, const struct record *record,
                                    const char *file, const char *mark)
{
    struct observation *run = XAPPEND(study->all, study->count);

    observation_take(run, record, file, mark, study->metric);
    for (const struct observation *other = study->all; other < run && !run->skipped; other++) {
        if (other->skipped || !is_twin(other, run))
            continue;
        run->skipped = xasprintf("it is the same run as %s", other->file);
        run->left_out = run->left_out ? run->left_out : xstrdup(run->skipped);
    }
    if (run->skipped)
        *XAPPEND(study->skipped, study->skipped_count) = (struct skipped){run->file, run->skipped};
    return run;
}

/* A term that a law lacks is 0 everywhere, so the fit drops it and mixes it with nothing. */
static struct fit_point point_at(const struct study *study, enum subject subject,
                                 struct shape shape, double pss)
{
    const struct law *law = &study->laws[subject];
    struct fit_point point = {.y = pss};

    shape.size = shape.size > 0 ? shape.size / study->largest_size : 1;
    for (enum term term = 0; term < TERMS; term++)
        if (law->has[term])
            point.x[term] =
                term_at(term, term == TERM_DIVIDED || term == TERM_WHOLE ? law->power : 0, shape);
    return point;
}

struct fit_estimate study_predict(const struct study *study, enum subject subject,
                                  struct shape shape)
{
    struct fit_point point = point_at(study, subject, shape, 0);

    return fit_predict(&study->laws[subject].fit, point.x);
}

/* Runs that are only wanted have no figures: with them, only the fit's support has a meaning. */
static void fit_runs(struct fit *fit, const struct study *study, enum subject subject,
                     size_t wanted_count)
{
    struct fit_point *points = xcalloc(study->run_count + wanted_count, sizeof *points);
    size_t count = 0;

    for (const struct observation *run = study->runs; run < study->runs + study->run_count; run++)
        if (run->pss[subject] != UNKNOWN)
            points[count++] = point_at(study, subject, run->shape, (double)run->pss[subject]);
    for (size_t i = 0; i < wanted_count; i++)
        points[count++] = point_at(study, subject, study->wanted[i], 0);
    fit_solve(fit, points, count, TERMS);
    free(points);
}

/* With one size, whether the ranks divide a problem. On one host that looks like sharing, which
 * only their RSS tells from it. */
static bool shows_division(const struct study *study, const struct law *law)
{
    double divided = law->fit.coefficients[TERM_DIVIDED].value;

    if (!law->fit.kept[TERM_SHARED] &&
        (!law_mixes(law, TERM_DIVIDED, TERM_SHARED) || study->metric != SCALE_PSS ||
         study->runs[study->run_count - 1].lopsided))
        return false;
    if (law->fit.kept[TERM_SHARED] || law->fit.freedom > 0)
        return law_sign(law, TERM_DIVIDED) == COST_POSITIVE;
    /* An exact fit proves nothing if it needs a negative cost. */
    return divided > NEGLIGIBLE_COST && !(law->fit.coefficients[TERM_RANK].value < -divided / 50);
}

static void fit_law(struct study *study, enum subject subject, bool sizes_vary)
{
    struct law *law = &study->laws[subject];
    struct law best;

    for (enum term term = 0; term < TERMS; term++)
        law->has[term] = subject == SUBJECT_RANK || term == TERM_FIXED || term >= TERM_HOST;
    law->has[TERM_WHOLE] &= sizes_vary;
    for (law->power = 1; law->power <= (law->has[TERM_WHOLE] ? STEEPEST_POWER : 1); law->power++) {
        fit_runs(&law->fit, study, subject, 0);
        if (law->power == 1 || law->fit.scatter + 1 < best.fit.scatter)
            best = *law;
    }
    *law = best;
    if (law->has[TERM_DIVIDED] && !sizes_vary && !shows_division(study, law)) {
        law->has[TERM_DIVIDED] = false;
        fit_runs(&law->fit, study, subject, 0);
    }
}

static void survey_runs(struct law *law, const struct study *study, enum subject subject)
{
    double sum = 0;

    law->least = (struct shape){INFINITY, INFINITY, 0};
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
            struct shape shape = {hosts[i], hosts[i] * per_host[j], study->largest_size};
            struct fit_point point = point_at(study, subject, shape, 0);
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
    law->extrapolated |= target.size > study->largest_size;
    if (isnan(estimate.value) || (!study->mixes_sizes && target.size != study->largest_size))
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

/* Sizes count only if every run has one. Returns false if they differ, and some run has none. */
static bool take_sizes(struct study *study)
{
    int64_t least = INT64_MAX, most = 0;
    bool lacks = false;

    for (const struct observation *run = study->all; run < study->all + study->count; run++) {
        lacks |= run->size <= 0;
        least = run->size > 0 ? min64(least, run->size) : least;
        most = max64(most, run->size);
    }
    for (struct observation *run = study->all; run < study->all + study->count; run++)
        run->shape.size = run->need_shape.size = (double)(lacks ? max64(most, 1) : run->size);
    study->largest_size = (double)max64(most, 1);
    study->mixes_sizes = least < most;
    if (study->mixes_sizes && lacks)
        *XAPPEND(study->warnings, study->warning_count) =
            xasprintf("The problem's size runs from %" PRId64 " to %" PRId64
                      ", but some records have none. Give each its size with --sizes.",
                      least, most);
    return !study->mixes_sizes || !lacks;
}

static void warn(struct study *study)
{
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

static int compare_sizes(const void *left, const void *right)
{
    const struct observation *a = left;
    const struct observation *b = right;

    if (a->need_shape.size != b->need_shape.size)
        return compare64(a->size, b->size);
    if (a->ranks != b->ranks)
        return compare64((int64_t)a->ranks, (int64_t)b->ranks);
    return a->need != b->need ? compare64(a->need, b->need) : strcmp(a->file, b->file);
}

void study_solve(struct study *study)
{
    int64_t ranks = study->question.ranks, per_host = study->question.ranks_per_host;
    bool has_sizes = take_sizes(study);

    SORT(study->all, study->count, compare_sizes);
    study->plan.status = NEED_TOO_FEW_SIZES;
    if (study->metric == SCALE_PSS && has_sizes)
        plan_make(&study->plan, study->all, study->count, &study->question);
    for (size_t i = 0; i < study->count; i++)
        if (!study->all[i].skipped)
            *XAPPEND(study->runs, study->run_count) = study->all[i];
    if (study->run_count == 0)
        return;
    SORT(study->runs, study->run_count, compare_runs);
    warn(study);
    if (ranks) {
        struct shape largest = study->runs[study->run_count - 1].shape;
        double hosts = per_host ? (double)ranks / (double)per_host
                                : (double)ranks * largest.hosts / largest.ranks;

        study->target = (struct shape){fmax(1, hosts), (double)ranks,
                                       study->question.size ? (double)study->question.size
                                                            : study->largest_size};
    }
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        struct law *law = &study->laws[subject];

        fit_law(study, subject, study->mixes_sizes && has_sizes);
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
    plan_release(&study->plan);
    for (size_t i = 0; i < study->count; i++)
        observation_release(&study->all[i]);
    free(study->all);
    for (size_t i = 0; i < study->warning_count; i++)
        free(study->warnings[i]);
    free(study->runs);
    free(study->skipped);
    free(study->warnings);
    free(study->wanted);
    *study = (struct study){0};
}
