#include "analysis/scale/study.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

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
    struct observation *run = XAPPEND(study->runs, study->count);
    struct error twin;

    observation_take(run, record, mark, study->metric, &study->arena);
    run->file = must((void *)arena_text(&study->arena, file));
    for (const struct observation *other = study->runs; other < run && !run->skipped; other++) {
        if (other->skipped || !is_twin(other, run))
            continue;
        error_set(&twin, "it is the same run as %s", other->file);
        run->skipped = must((void *)arena_text(&study->arena, twin.text));
        run->left_out = run->left_out ? run->left_out : run->skipped;
    }
    if (run->skipped)
        *XAPPEND(study->skipped, study->skipped_count) = *run;
    return run;
}

/* A law with every term but those whose TERM_BITs are in `without`. */
static struct law law_without(const struct law_point *points, size_t count, unsigned without,
                              int power)
{
    struct law law = {.power = power, .unit_size = points[count - 1].shape.size};

    for (enum term term = 0; term < TERMS; term++)
        if (!(without & TERM_BIT(term)))
            law.terms[law.count++] =
                (struct power_term){term, term == TERM_DIVIDED || term == TERM_WHOLE ? power : 0};
    law_solve(&law, points, count);
    return law;
}

/* With one size, whether the ranks divide a problem. On one host that looks like sharing, which
 * only their RSS tells from it. */
static bool shows_division(const struct law *law, bool may_share)
{
    const struct fit *fit = &law->fit;
    size_t divided = law_place(law, TERM_DIVIDED), shared = law_place(law, TERM_SHARED);
    double cost = fit->coefficients[divided].value;

    if (!fit->kept[shared] && (!fit_mixes(fit, divided, shared) || may_share))
        return false;
    if (fit->kept[shared] || fit->freedom > 0)
        return law_clear_cost(law, TERM_DIVIDED) > 0;
    /* An exact fit proves nothing if it needs a negative cost. */
    return cost > NEGLIGIBLE_COST &&
           !(fit->coefficients[law_place(law, TERM_RANK)].value < -cost / 50);
}

/* Only a rank has terms of the problem, and only where the runs show them. */
static struct law choose_law(const struct law_point *points, size_t count, enum subject subject,
                             bool may_share)
{
    const unsigned whole = TERM_BIT(TERM_WHOLE), divided = TERM_BIT(TERM_DIVIDED);
    bool sizes_vary = points[0].shape.size < points[count - 1].shape.size;

    if (subject != SUBJECT_RANK)
        return law_without(points, count, whole | divided | TERM_BIT(TERM_SHARED), 0);
    struct law best = law_without(points, count, sizes_vary ? 0 : whole, sizes_vary);

    for (int power = 2; sizes_vary && power <= STEEPEST_POWER; power++) {
        struct law law = law_without(points, count, 0, power);

        if (law.fit.scatter + 1 < best.fit.scatter)
            best = law;
    }
    if (sizes_vary || shows_division(&best, may_share))
        return best;
    return law_without(points, count, whole | divided, 0);
}

/* Two numbers of hosts by three of ranks per host separate every term. Of such a grid, which stays
 * near the sizes that the user could run, take only the runs that add something. The points
 * have room for them. */
static void want_runs(struct study *study, struct law_point *points, size_t count, struct law law)
{
    struct coverage runs = coverage_of(points, count);
    double few = runs.least.hosts, full = fmax(4, ceil(runs.most_per_host));
    const double hosts[] = {few, runs.hosts_vary ? fmin(2 * few, runs.most.hosts) : 2 * few};
    const double per_host[] = {floor(full / 4), floor(full / 2), full};

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        for (size_t j = 0; j < COUNT_OF(per_host); j++) {
            struct shape shape = {hosts[i], hosts[i] * per_host[j], law.unit_size};

            /* Runs that are only wanted have no bytes, but show where the law would be known. */
            for (size_t k = 0; k < study->wanted_count; k++)
                points[count + k].shape = study->wanted[k];
            law_solve(&law, points, count + study->wanted_count);
            if (isnan(law_at(&law, shape).value))
                study->wanted[study->wanted_count++] = shape;
        }
    }
}

/* 1 above the range, -1 below it, and else 0. */
static int side_of(double value, double low, double high)
{
    return (value > high * (1 + 1e-12)) - (value < low * (1 - 1e-12));
}

/* A host has `copies` of the process. */
static int check_forecast(const struct study *study, struct footprint *footprint, double copies)
{
    double value = footprint->forecast.value, margin = footprint->forecast.margin;

    if (isnan(value) || (!study->mixes_sizes && study->target.size != footprint->law.unit_size))
        return refuse(footprint, "unsupported",
                      "it depends on terms that these runs cannot tell apart.");
    if (value + fmax(margin, 0) <= 0)
        return refuse(footprint, "negative",
                      "the fit falls below zero, so it does not hold that far.");
    if (value - margin <= 0)
        return refuse(footprint, "uncertain",
                      "the %d%% interval runs from below zero to %s. Add larger runs.",
                      FIT_CONFIDENCE_PERCENT, format_cost(value + margin).text);
    if (value * copies > (double)(study->host_memory ? study->host_memory : LARGEST_HOST))
        return refuse(footprint, "too_large",
                      "the fit gives %s on a host, which is more than a host holds. The job would "
                      "not fit, or the law does not hold that far.",
                      format_cost(value * copies).text);
    footprint->status = isnan(margin) ? "no_interval" : "ok";
    return 0;
}

static void fit_footprint(struct study *study, enum subject subject, struct law_point *points,
                          bool may_share)
{
    struct footprint *footprint = &study->footprints[subject];
    struct shape target = study->target;
    size_t count = 0;

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++)
        if (!run->skipped && run->pss[subject] != UNKNOWN)
            points[count++] = (struct law_point){run->shape, (double)run->pss[subject]};
    if (count == 0)
        return;
    struct coverage runs = coverage_of(points, count);

    footprint->law = choose_law(points, count, subject, may_share);
    footprint->poor = footprint->law.fit.scatter > POOR_SCATTER * runs.mean_bytes;
    want_runs(study, points, count, footprint->law);
    if (target.ranks == 0)
        return;
    footprint->forecast = law_at(&footprint->law, target);
    footprint->reach = target.ranks / runs.most.ranks;
    footprint->host_reach = ceil(target.hosts) / runs.most.hosts;
    footprint->per_host_reach =
        side_of(ranks_per_host(target), runs.least_per_host, runs.most_per_host);
    footprint->extrapolated = side_of(target.hosts, runs.least.hosts, runs.most.hosts) ||
                              side_of(target.ranks, runs.least.ranks, runs.most.ranks) ||
                              footprint->per_host_reach || target.size > runs.most.size;
    footprint->stands =
        check_forecast(study, footprint, subject == SUBJECT_RANK ? ranks_per_host(target) : 1) == 0;
}

static void fit_footprints(struct study *study)
{
    const struct question *question = &study->question;
    const struct observation *largest = NULL;

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        largest = run->skipped ? largest : run;
        study->host_memory = max64(study->host_memory, run->skipped ? 0 : run->host_memory);
    }
    if (!largest)
        return;
    struct law_point *points =
        must(arena_alloc(&study->arena, study->count + WANTED_RUNS, sizeof *points));
    struct shape ratio = question->ranks_per_host
                             ? (struct shape){1, (double)question->ranks_per_host, 1}
                             : largest->shape;

    study->target = (struct shape){fmax(1, (double)question->ranks * ratio.hosts / ratio.ranks),
                                   (double)question->ranks,
                                   question->size ? (double)question->size : largest->shape.size};
    for (enum subject subject = 0; subject < SUBJECTS; subject++)
        fit_footprint(study, subject, points, study->metric != SCALE_PSS || largest->lopsided);
}

static void warn_of_footprints(struct study *study)
{
    static const char *const names[] = {"launchers", "daemons", "times of reading", "placements"};
    struct {
        const char *trait, *file;
        bool is_said;
    } firsts[COUNT_OF(names)] = {0};

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        const char *traits[] = {run->launcher ? run->launcher : "a plain command", run->daemon,
                                run->basis, run->placement};

        for (size_t i = 0; !run->skipped && i < COUNT_OF(names); i++) {
            if (!firsts[i].trait) {
                firsts[i].trait = traits[i];
                firsts[i].file = run->file;
            } else if (traits[i] && !firsts[i].is_said && !text_equal(firsts[i].trait, traits[i])) {
                words_add(&study->warnings,
                          "The runs mix %s: %s in %s, %s in %s. One law may not hold for both.",
                          names[i], firsts[i].trait, firsts[i].file, traits[i], run->file);
                firsts[i].is_said = true;
            }
        }
        if (!run->skipped && run->uneven)
            words_add(&study->warnings,
                      "The hosts of %s differ in their number of ranks; the mean is used.",
                      run->file);
    }
}

static void warn_of_plan(struct words *warnings, const struct plan *plan)
{
    if (plan->exceeds_hosts)
        words_add(warnings,
                  "The request is more than the %s that these hosts have. Give --node-memory to "
                  "find the nodes that fit.",
                  format_size(plan->node_memory).text);
    if (plan->law.coverage.sizes == 2)
        words_add(warnings, "With two sizes this assumes a straight line. If memory grows faster, "
                            "as a matrix does with its order, the request is too small. Add a "
                            "third size to check.");
    if (plan->law.largest->is_moment)
        words_add(warnings, "The runs were read at one moment, so the request covers only that "
                            "moment. Watched runs give their peaks.");
    if (plan->is_wide)
        words_add(warnings, "The range is wide, so the request may be far too large.");
}

/* Sizes count only if every run has one. Returns false if they differ, and some run has none. */
static bool take_sizes(struct study *study)
{
    int64_t least = INT64_MAX, most = 0;
    bool lacks = false;

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        lacks |= run->size <= 0;
        least = run->size > 0 ? min64(least, run->size) : least;
        most = max64(most, run->size);
    }
    for (struct observation *run = study->runs; run < study->runs + study->count; run++)
        run->shape.size = run->need_shape.size = (double)(lacks ? max64(most, 1) : run->size);
    study->mixes_sizes = least < most;
    if (study->mixes_sizes && lacks)
        words_add(&study->warnings,
                  "The problem's size runs from %" PRId64 " to %" PRId64
                  ", but some records have none. Give each its size with --sizes.",
                  least, most);
    return !study->mixes_sizes || !lacks;
}

static int compare_runs(const void *left, const void *right)
{
    const struct observation *a = left, *b = right;

    if (a->shape.size != b->shape.size)
        return compare64(a->size, b->size);
    if (a->shape.ranks != b->shape.ranks)
        return a->shape.ranks < b->shape.ranks ? -1 : 1;
    if (a->shape.hosts != b->shape.hosts)
        return a->shape.hosts < b->shape.hosts ? -1 : 1;
    return a->need != b->need ? compare64(a->need, b->need) : strcmp(a->file, b->file);
}

void study_solve(struct study *study)
{
    struct plan *plan = &study->plan;
    bool has_sizes = take_sizes(study), is_of_need = question_is_of_need(&study->question);

    SORT(study->runs, study->count, compare_runs);
    plan_make(plan, study->runs, study->metric == SCALE_PSS && has_sizes ? study->count : 0,
              &study->question);
    /* Snapshots and marks are of footprints: a request needs the peak. */
    study->plan_leads =
        is_of_need || (study->question.ranks && plan->stands && !plan->law.largest->is_moment);
    if (study->plan_leads && plan->stands)
        warn_of_plan(&study->warnings, plan);
    if (!is_of_need)
        warn_of_footprints(study);
    fit_footprints(study);
}

void study_release(struct study *study)
{
    for (size_t run = 0; run < study->count; run++)
        for (size_t i = 0; i < study->runs[run].phase_count; i++)
            site_list_release(&study->runs[run].phases[i]);
    need_law_release(&study->plan.law);
    free(study->runs);
    free(study->skipped);
    words_release(&study->warnings);
    arena_release(&study->arena);
}
