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

/* One footprint in the runs that have it, and their extremes. */
struct sample {
    struct law_point *points; /* with room for the runs that are wanted */
    size_t count;
    const struct observation *largest; /* by ranks, then by hosts */
    struct shape least, most;
    double least_per_host, most_per_host;
    double total;
    int64_t host_memory;
};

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
        *XAPPEND(study->skipped, study->skipped_count) = (struct skipped){run->file, run->skipped};
    return run;
}

static struct sample sample_of(const struct study *study, enum subject subject)
{
    struct sample sample = {xcalloc(study->count + WANTED_RUNS, sizeof *sample.points),
                            .least = {INFINITY, INFINITY, 0}, .least_per_host = INFINITY};

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        struct shape shape = run->shape;

        if (run->skipped || run->pss[subject] == UNKNOWN)
            continue;
        sample.points[sample.count++] = (struct law_point){shape, (double)run->pss[subject]};
        if (!sample.largest || shape.ranks > sample.most.ranks ||
            (shape.ranks == sample.most.ranks && shape.hosts >= sample.largest->shape.hosts))
            sample.largest = run;
        sample.least.hosts = fmin(sample.least.hosts, shape.hosts);
        sample.least.ranks = fmin(sample.least.ranks, shape.ranks);
        sample.least_per_host = fmin(sample.least_per_host, ranks_per_host(shape));
        sample.most.hosts = fmax(sample.most.hosts, shape.hosts);
        sample.most.ranks = fmax(sample.most.ranks, shape.ranks);
        sample.most_per_host = fmax(sample.most_per_host, ranks_per_host(shape));
        sample.total += (double)run->pss[subject];
        sample.host_memory = max64(sample.host_memory, run->host_memory);
    }
    return sample;
}

size_t law_place(const struct law *law, enum term term)
{
    for (size_t i = 0; i < law->count; i++)
        if (law->terms[i].term == term)
            return i;
    return TERMS;
}

enum cost_sign law_sign(const struct law *law, enum term term)
{
    size_t place = law_place(law, term);

    if (place == TERMS || isnan(law->fit.coefficients[place].margin))
        return COST_UNKNOWN;
    struct fit_estimate cost = law->fit.coefficients[place];

    if (fabs(cost.value) <= fmax(cost.margin, NEGLIGIBLE_COST))
        return COST_MAY_BE_ZERO;
    return cost.value < 0 ? COST_NEGATIVE : COST_POSITIVE;
}

enum cost_sign law_trend(const struct law *law)
{
    enum cost_sign hosts = law_sign(law, TERM_HOST), ranks = law_sign(law, TERM_RANK);

    return hosts > ranks ? hosts : ranks;
}

/* A law with every term but those whose TERM_BITs are in `without`. */
static struct law law_without(const struct study *study, const struct sample *sample,
                              unsigned without, int power)
{
    struct law law = {.power = power, .unit_size = study->largest_size};

    for (enum term term = 0; term < TERMS; term++)
        if (!(without & TERM_BIT(term)))
            law.terms[law.count++] =
                (struct power_term){term, term == TERM_DIVIDED || term == TERM_WHOLE ? power : 0};
    law_solve(&law, sample->points, sample->count);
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
        return law_sign(law, TERM_DIVIDED) == COST_POSITIVE;
    /* An exact fit proves nothing if it needs a negative cost. */
    return cost > NEGLIGIBLE_COST &&
           !(fit->coefficients[law_place(law, TERM_RANK)].value < -cost / 50);
}

/* Only a rank has terms of the problem, and only where the runs show them. */
static struct law choose_law(const struct study *study, const struct sample *sample,
                             enum subject subject)
{
    const unsigned whole = TERM_BIT(TERM_WHOLE), divided = TERM_BIT(TERM_DIVIDED);
    bool sizes_vary = study->runs[0].shape.size < study->largest_size;

    if (subject != SUBJECT_RANK)
        return law_without(study, sample, whole | divided | TERM_BIT(TERM_SHARED), 0);
    struct law best = law_without(study, sample, sizes_vary ? 0 : whole, sizes_vary);

    for (int power = 2; sizes_vary && power <= STEEPEST_POWER; power++) {
        struct law law = law_without(study, sample, 0, power);

        if (law.fit.scatter + 1 < best.fit.scatter)
            best = law;
    }
    if (sizes_vary ||
        shows_division(&best, study->metric != SCALE_PSS || sample->largest->lopsided))
        return best;
    return law_without(study, sample, whole | divided, 0);
}

/* Two numbers of hosts by three of ranks per host separate every term. Of such a grid, which stays
 * near the sizes that the user could run, take only the runs that add something. */
static void want_runs(struct study *study, const struct sample *sample, struct law law)
{
    double few = sample->least.hosts, full = fmax(4, ceil(sample->most_per_host));
    const double hosts[] = {
        few, fmin(2 * few, sample->most.hosts > few ? sample->most.hosts : INFINITY)};
    const double per_host[] = {floor(full / 4), floor(full / 2), full};

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        for (size_t j = 0; j < COUNT_OF(per_host); j++) {
            struct shape shape = {hosts[i], hosts[i] * per_host[j], study->largest_size};

            /* Runs that are only wanted have no bytes, but show where the law would be known. */
            for (size_t k = 0; k < study->wanted_count; k++)
                sample->points[sample->count + k].shape = study->wanted[k];
            law_solve(&law, sample->points, sample->count + study->wanted_count);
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

static void forecast(struct study *study, const struct sample *sample, enum subject subject)
{
    struct footprint *footprint = &study->footprints[subject];
    struct shape target = study->target;
    struct fit_estimate estimate = footprint->forecast = law_at(&footprint->law, target);
    double on_host = estimate.value * (subject == SUBJECT_RANK ? ranks_per_host(target) : 1);

    footprint->reach = target.ranks / sample->most.ranks;
    footprint->host_reach = ceil(target.hosts) / sample->most.hosts;
    footprint->per_host_reach =
        side_of(ranks_per_host(target), sample->least_per_host, sample->most_per_host);
    footprint->extrapolated = side_of(target.hosts, sample->least.hosts, sample->most.hosts) ||
                              side_of(target.ranks, sample->least.ranks, sample->most.ranks) ||
                              footprint->per_host_reach || target.size > study->largest_size;
    if (isnan(estimate.value) || (!study->mixes_sizes && target.size != study->largest_size))
        footprint->status = FORECAST_UNSUPPORTED;
    else if (estimate.value + fmax(estimate.margin, 0) <= 0)
        footprint->status = FORECAST_NEGATIVE;
    else if (estimate_low(estimate) <= 0)
        footprint->status = FORECAST_UNCERTAIN;
    else if (on_host > (double)(sample->host_memory ? sample->host_memory : LARGEST_HOST))
        footprint->status = FORECAST_TOO_LARGE;
    else
        footprint->status = isnan(estimate.margin) ? FORECAST_NO_INTERVAL : FORECAST_OK;
}

static void fit_footprints(struct study *study)
{
    const struct question *question = &study->question;
    struct sample samples[SUBJECTS] = {sample_of(study, SUBJECT_DAEMON),
                                       sample_of(study, SUBJECT_LAUNCHER),
                                       sample_of(study, SUBJECT_RANK)};
    const struct observation *largest = samples[SUBJECT_RANK].largest;
    double ranks = (double)question->ranks;

    if (largest && question->ranks)
        study->target = (struct shape){
            fmax(1, question->ranks_per_host ? ranks / (double)question->ranks_per_host
                                             : ranks * largest->shape.hosts / largest->shape.ranks),
            ranks, question->size ? (double)question->size : study->largest_size};
    for (enum subject subject = 0; subject < SUBJECTS; subject++) {
        struct footprint *footprint = &study->footprints[subject];
        const struct sample *sample = &samples[subject];

        if (sample->count > 0) {
            footprint->law = choose_law(study, sample, subject);
            footprint->poor =
                footprint->law.fit.scatter > POOR_SCATTER * sample->total / (double)sample->count;
            want_runs(study, sample, footprint->law);
        }
        if (sample->count > 0 && study->target.ranks > 0)
            forecast(study, sample, subject);
        free(sample->points);
    }
}

static void warn_of_footprints(struct study *study)
{
    static const char *const names[] = {"launchers", "daemons", "times of reading", "placements"};
    struct {
        const char *trait, *file;
        bool is_said;
    } firsts[COUNT_OF(names)] = {0};

    for (const struct observation *run = study->runs; run < study->runs + study->count; run++) {
        const char *place =
            run->launcher_has_ranks ? "ranks beside the launcher" : "the launcher alone";
        const char *traits[] = {run->launcher ? run->launcher : "a plain command", run->daemon,
                                run->basis, run->pss[SUBJECT_LAUNCHER] == UNKNOWN ? NULL : place};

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
    if (plan->law.sizes == 2)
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
    study->largest_size = (double)max64(most, 1);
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
    return strcmp(a->file, b->file);
}

void study_solve(struct study *study)
{
    struct plan *plan = &study->plan;
    bool has_sizes = take_sizes(study), is_of_need = question_is_of_need(&study->question);

    SORT(study->runs, study->count, compare_runs);
    plan->status = NEED_TOO_FEW_SIZES;
    if (study->metric == SCALE_PSS && has_sizes)
        plan_make(plan, study->runs, study->count, &study->question);
    /* Snapshots and marks are of footprints: a request needs the peak. */
    study->plan_leads = is_of_need || (study->question.ranks && plan->status == NEED_OK &&
                                       !plan->law.largest->is_moment);
    if (study->plan_leads && plan->status == NEED_OK)
        warn_of_plan(&study->warnings, plan);
    if (!is_of_need)
        warn_of_footprints(study);
    fit_footprints(study);
}

void study_release(struct study *study)
{
    for (const struct observation *run = study->runs; run < study->runs + study->count; run++)
        for (size_t i = 0; i < run->phase_count; i++)
            site_list_release(&run->phases[i]);
    need_law_release(&study->plan.law);
    free(study->runs);
    free(study->skipped);
    words_release(&study->warnings);
    arena_release(&study->arena);
}
