#include "analysis/scale/need_law.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

/* Two runs of one job differ by this share of what grows in them, and at least by these bytes. */
#define NOISE_SHARE 0.005
#define LEAST_NOISE (256.0 * KIB)

/* No law holds if it misses a run by this share of the largest need, or the largest run by as much
 * when it is fitted without it. */
#define WORST_MISS 0.1

/* A site's law may miss by this share of its size, beyond the error of sampling, and move by the
 * second without its largest run. */
#define SITE_MISS 0.05
#define SITE_CHECK 0.2

enum {
    SITES_OF_PHASE = 200,
    LEAST_SITE = 64 * KIB,
    SITE_TERMS = 3,
    REST_TERMS = 5
};

/* The need if its ranks' spikes had met, which varies less between runs than the need itself. */
static double worst_need(const struct observation *run)
{
    return (double)run->need + (double)run->apart;
}

static size_t top_phase(const struct observation *run)
{
    size_t top = 0;

    for (size_t i = 1; i < run->phase_count; i++)
        if (run->phases[i].total > run->phases[top].total)
            top = i;
    return top;
}

static void choose_sites(struct need_law *law, const struct site_list *list)
{
    uint64_t *keys = site_list_keys(list, SITE_BETWEEN_RUNS);

    for (size_t i = 0; i < list->count && i < SITES_OF_PHASE; i++) {
        const struct site_figures *row = &list->sites[i];

        if (row->resident < LEAST_SITE)
            break;
        struct site_law *site = keyed_item(&law->sites, &keys[i], sizeof *keys,
                                           sizeof *site + law->run_count * sizeof *site->runs);

        if (!site->row || row->resident > site->row->resident) {
            site->list = list;
            site->row = row;
        }
    }
    free(keys);
}

static int32_t lone_rank(const struct site *site)
{
    bool has_one_holder =
        site->holder_count == 1 && site->holders[0].ranks && !strpbrk(site->holders[0].ranks, ",-");

    if (has_one_holder)
        return (int32_t)strtol(site->holders[0].ranks, NULL, 10);
    return site->largest_resident >= site->resident / 10 * 9 ? site->largest_rank
                                                             : (int32_t)UNKNOWN;
}

/* This leaves each site's `shares` as they were in the run, so the largest comes last. */
static void sight_sites(struct need_law *law, size_t index)
{
    const struct observation *run = law->runs[index];
    size_t top = top_phase(run);

    for (size_t phase = 0; phase < run->phase_count; phase++) {
        const struct site_list *list = &run->phases[phase];
        uint64_t *keys = site_list_keys(list, SITE_BETWEEN_RUNS);

        for (size_t i = 0; i < law->sites.count; i++)
            need_law_site(law, i)->shares[phase] = 0;
        for (size_t i = 0; i < list->count; i++) {
            const struct site_figures *row = &list->sites[i];
            struct site_law *site = table_get(&law->sites.index, &keys[i], sizeof *keys);

            if (site && (site->shares[phase] += (double)row->resident) > site->runs[index].peak)
                site->runs[index] = (struct sighting){.peak = site->shares[phase],
                                                      .error = (double)max64(row->error, 0),
                                                      .lone_rank = lone_rank(row->site)};
        }
        free(keys);
    }
    for (size_t i = 0; run->phase_count > 0 && i < law->sites.count; i++) {
        struct site_law *site = need_law_site(law, i);

        for (size_t phase = 0; phase < run->phase_count; phase++)
            site->shares[phase] /= fmax(site->runs[index].peak, 1);
        site->runs[index].top_share = site->shares[top];
    }
}

/* Whether it is the same one rank's in each run that has several, as a root's buffer is. */
static bool is_lone(const struct need_law *law, const struct site_law *site)
{
    int32_t rank = site->runs[law->run_count - 1].lone_rank;

    for (size_t i = 0; i < law->run_count; i++)
        if (law->runs[i]->shape.ranks > 1 && site->runs[i].peak > 0 &&
            site->runs[i].lone_rank != rank)
            return false;
    return rank != UNKNOWN && law->largest->shape.ranks > 1;
}

/* The share of a site's bytes that the fullest host has. */
static double host_share(const struct site_law *site, const struct observation *run)
{
    return site->is_lone ? 1 : 1 / run->need_shape.hosts;
}

/* What a site is rules out some terms that its runs might not. */
static struct part_rules rules_of_site(const struct need_law *law, const struct site_law *site)
{
    const unsigned fixed = TERM_BIT(TERM_FIXED), divided = TERM_BIT(TERM_DIVIDED),
                   shared = TERM_BIT(TERM_SHARED), local = TERM_BIT(TERM_LOCAL_RANK);
    enum site_kind kind = site->row->site->kind;

    /* The PSS of code moves with whatever else maps it, and may seem to follow the size. */
    if (site_is_profilers(site->list->stacks, site->row->site) ||
        (kind == SITE_FILE && site->row->own.function && strstr(site->row->own.function, ".so")))
        return (struct part_rules){.steady = fixed | shared};
    if (site->is_lone)
        return (struct part_rules){.steady = shared | TERM_BIT(TERM_HOST), .growing = shared};
    if (kind == SITE_FILE)
        return (struct part_rules){.steady = fixed | shared, .growing = shared};
    if (kind == SITE_SHARED)
        return (struct part_rules){.steady = fixed | shared | local |
                                             (law->coverage.sizes > 1 ? 0 : divided),
                                   .growing = shared | divided};
    return (struct part_rules){.steady = fixed | divided | TERM_BIT(TERM_RANK) |
                                         (law->coverage.hosts_vary ? local : 0),
                               .growing = divided | TERM_BIT(TERM_WHOLE)};
}

/* Returns whether the points vary as the runs do, and show a law. */
static bool fit_sightings(const struct need_law *law, struct site_law *site,
                          const struct law_point *points, size_t count, struct part_rules rules,
                          double error)
{
    struct coverage coverage = coverage_of(points, count);
    double most = coverage.most_bytes;

    rules.noise = 2 * error + 2 * NOISE_SHARE * most;
    free(site->part.rivals);
    site->part = part_fit(points, count, rules);
    return (coverage.sizes > 1 || law->coverage.sizes == 1) &&
           coverage.ranks_vary == law->coverage.ranks_vary && error <= 2 * SITE_MISS * most &&
           site->part.law.fit.miss <= SITE_MISS * most + 2 * error &&
           site->part.law.power <= STEEPEST_POWER && !(fabs(site->part.check) > SITE_CHECK * most);
}

/* A reading may come before a site's peak, or catch it in only some ranks. So a run in which it was
 * not seen is no point, and up to a third of the points are dropped if they lie below the rest. */
static void fit_site(const struct need_law *law, struct site_law *site, struct law_point *points)
{
    size_t count = 0, read = 0;
    double error = 0;

    site->is_lone = is_lone(law, site);
    for (size_t i = 0; i < law->run_count; i++) {
        const struct observation *run = law->runs[i];

        read += run->phase_count > 0;
        error = fmax(error, site->runs[i].error * host_share(site, run));
        if (site->runs[i].peak > 0)
            points[count++] =
                (struct law_point){run->need_shape, site->runs[i].peak * host_share(site, run)};
    }
    size_t least = (size_t)max64(read > 2 ? 3 : 2, (int64_t)(count - count / 3));

    /* What an allocator keeps is what other sites left, and unknown memory may be anything. */
    least = site->row->site->kind >= SITE_ALLOCATOR ? SIZE_MAX : least;
    struct part_rules rules = rules_of_site(law, site);

    rules.most_terms = (size_t)clamp64((int64_t)count / 2, 1 + (count > 2), SITE_TERMS);
    site->has_law = fit_sightings(law, site, points, count, rules, error) && count >= least;
    while (!site->has_law && count > least) {
        size_t lowest = 0;

        for (size_t i = 1; i < count; i++)
            if (law_at(&site->part.law, points[i].shape).value - points[i].bytes >
                law_at(&site->part.law, points[lowest].shape).value - points[lowest].bytes)
                lowest = i;
        memmove(&points[lowest], &points[lowest + 1], (--count - lowest) * sizeof *points);
        /* Chosen points must show a simpler law. */
        rules.most_terms = count < 6 ? 1 : 2;
        site->has_law = fit_sightings(law, site, points, count, rules, error);
    }
}

/* What a run's host needed beyond its sites' laws. Their own readings would bring in the errors
 * of sampling, which the need does not have. */
static double rest_of_run(const struct need_law *law, size_t index)
{
    const struct observation *run = law->runs[index];
    double rest = worst_need(run) - law->base;

    for (size_t i = 0; i < law->sites.count; i++) {
        const struct site_law *site = need_law_site(law, i);

        if (site->has_law)
            rest -= (run->phase_count ? site->runs[index].top_share : site->shares[law->top]) *
                    law_at(&site->part.law, run->need_shape).value;
    }
    return rest;
}

/* What a host had of the sites without a law, in a reading of the largest run. */
static double lawless_bytes(const struct need_law *law, size_t phase)
{
    double bytes = (double)law->largest->phases[phase].total;

    for (size_t i = 0; i < law->sites.count; i++) {
        const struct site_law *site = need_law_site(law, i);

        bytes -= site->has_law ? site->shares[phase] * site->runs[law->run_count - 1].peak : 0;
    }
    return bytes / law->largest->need_shape.hosts;
}

/* On one host, what is divided among the ranks looks like what they share. So the rest is taken for
 * divided, but for daemons and libraries, unless the runs have more hosts or signs of sharing. */
static struct part_rules rules_of_rest(struct need_law *law)
{
    struct part_rules rules = {.steady = TERM_BIT(TERM_FIXED) | TERM_BIT(TERM_RANK),
                               .growing = TERM_BIT(TERM_DIVIDED) | TERM_BIT(TERM_WHOLE),
                               .most_terms = REST_TERMS,
                               .spare_terms = 1,
                               .is_all = law->sites.count == 0};
    bool may_share = law->coverage.hosts_vary || (law->largest->lopsided && law->sites.count == 0);

    /* What grows in every rank would show in the guess for some site that is in the rest. */
    rules.doubts_whole = law->sites.count > 0;
    for (size_t i = 0; i < law->sites.count; i++) {
        const struct site_law *site = need_law_site(law, i);

        if (!site->has_law && law_place(&site->part.law, TERM_WHOLE) < TERMS &&
            site->row->resident > law->largest->need / 100)
            rules.doubts_whole = false;
    }
    rules.growing |= may_share ? TERM_BIT(TERM_SHARED) : 0;
    rules.steady |= (law->coverage.hosts_vary ? TERM_BIT(TERM_LOCAL_RANK) : 0) |
                    (law->coverage.sizes == 1 ? TERM_BIT(TERM_DIVIDED) : 0);
    if (may_share || law->coverage.sizes > 1)
        rules.steady |= TERM_BIT(TERM_SHARED);
    else
        law->base = (double)law->largest->daemons +
                    (law->sites.count ? 0 : (double)law->largest->libraries);
    return rules;
}

static void fit_rest(struct need_law *law, struct law_point *points)
{
    struct part_rules rules = rules_of_rest(law);
    double least = law->coverage.least_bytes, most = law->coverage.most_bytes;

    for (size_t i = 0; i < law->run_count; i++)
        points[i] = (struct law_point){law->runs[i]->need_shape, rest_of_run(law, i)};
    /* Measured against the growth, so that a large fixed part does not hide a bend. Many runs show
     * their own noise, so less is assumed. */
    rules.noise =
        fmax(LEAST_NOISE, NOISE_SHARE * (most - least) / fmax(1, (double)law->run_count - 4));
    law->rest = part_fit(points, law->run_count, rules);
    law->rest_bytes = fmax(points[law->run_count - 1].bytes, LEAST_NOISE);
    for (size_t phase = 0; phase < law->largest->phase_count; phase++)
        law->rest_changes[phase] = lawless_bytes(law, phase) - lawless_bytes(law, law->top);
    law->power = law->rest.law.power;
    law->check = law->rest.check + part_at(&law->rest, law->rest.largest).expected -
                 points[law->run_count - 1].bytes;
    for (size_t s = 0; s < law->sites.count; s++) {
        const struct site_law *site = need_law_site(law, s);

        if (!site->has_law)
            continue;
        law->power = (int)max64(law->power, site->part.law.power);
        law->check += isnan(site->part.check) ? 0 : site->shares[law->top] * site->part.check;
    }
    law->check /= worst_need(law->largest);
    law->holds = law->power <= STEEPEST_POWER && !(fabs(law->check) > WORST_MISS) &&
                 law->rest.law.fit.miss <= fmax(LEAST_NOISE, WORST_MISS * most);
}

void need_law_fit(struct need_law *law, const struct observation *runs, size_t count)
{
    struct law_point *points = NULL;
    size_t point_count = 0;
    double apart = 0, all = 0;

    for (const struct observation *run = runs; run < runs + count; run++) {
        if (run->left_out)
            continue;
        *XAPPEND(points, point_count) = (struct law_point){run->need_shape, worst_need(run)};
        law->largest = *XAPPEND(law->runs, law->run_count) = run;
        apart += (double)run->apart;
        all += run->shape.ranks > run->shape.hosts ? worst_need(run) : 0;
    }
    if (!points)
        return;
    law->coverage = coverage_of(points, law->run_count);
    law->apart = all > 0 ? apart / all : 0;
    law->top = top_phase(law->largest);
    for (size_t i = 0; i < law->largest->phase_count; i++)
        choose_sites(law, &law->largest->phases[i]);
    for (size_t i = 0; i < law->run_count; i++)
        sight_sites(law, i);
    for (size_t i = 0; i < law->sites.count; i++)
        fit_site(law, need_law_site(law, i), points);
    fit_rest(law, points);
    free(points);
}

void need_law_release(struct need_law *law)
{
    for (size_t i = 0; i < law->sites.count; i++)
        free(need_law_site(law, i)->part.rivals);
    free(law->rest.rivals);
    keyed_list_release(&law->sites);
    free(law->runs);
}

static void add_range(struct need_range *sum, struct need_range range, double times)
{
    sum->low += times * range.low;
    sum->expected += times * range.expected;
    sum->high += times * range.high;
}

/* Each reading of the largest run is a phase, whose sites grow by their own laws. The need is that
 * of the phase which is then largest. */
static struct need_range add_parts(const struct need_law *law, struct shape shape, double *margin)
{
    size_t count = (size_t)max64((int64_t)law->largest->phase_count, 1);
    struct need_range phases[MOST_PHASES] = {0}, most = {0}, rest = part_at(&law->rest, shape);

    *margin = part_margin(&law->rest, shape);
    for (size_t s = 0; s < law->sites.count; s++) {
        const struct site_law *site = need_law_site(law, s);

        if (!site->has_law)
            continue;
        struct need_range range = part_at(&site->part, shape);

        *margin = hypot(*margin, site->shares[law->top] * part_margin(&site->part, shape));
        for (size_t i = 0; i < count; i++)
            add_range(&phases[i], range, site->shares[i]);
    }
    double growth = (phases[law->top].expected + rest.expected) / worst_need(law->largest);

    for (size_t i = 0; i < count; i++) {
        double change = law->rest_changes[i], more = law->base + fmax(change, 0) * growth;

        add_range(&phases[i], rest, fmax(0, 1 + fmin(change, 0) / law->rest_bytes));
        most = (struct need_range){fmax(most.low, phases[i].low + more),
                                   fmax(most.expected, phases[i].expected + more),
                                   fmax(most.high, phases[i].high + more)};
    }
    return most;
}

double need_law_dispute(const struct need_law *law, struct shape shape)
{
    double margin;
    struct need_range range = add_parts(law, shape, &margin);

    return (range.high - range.low) / range.expected;
}

/* What an allocator keeps is what other sites left, so it may grow as fast as the steepest of them.
 * Returns how much more that is on a host than if it followed the size. */
static double kept_beyond_rest(const struct need_law *law, struct shape shape)
{
    double times = fmax(1, shape.size / law->coverage.most.size), kept = 0;

    for (size_t i = 0; i < law->sites.count; i++)
        if (need_law_site(law, i)->row->site->kind == SITE_ALLOCATOR)
            kept += (double)need_law_site(law, i)->row->resident;
    return kept / shape.hosts * fmax(0, pow(times, law->power) - times);
}

static struct need_range widened_at(const struct need_law *law, struct shape shape)
{
    double margin, met = ranks_per_host(shape) > 1 ? 1 - law->apart : 1;
    struct need_range range = add_parts(law, shape, &margin);
    double doublings = log2(fmax(1, shape.size / law->coverage.most.size)) +
                       log2(fmax(1, shape.ranks / law->coverage.most.ranks));

    margin = hypot(margin, range.expected * doublings * fmax(WIDENING, fabs(law->check) / 2));
    return (struct need_range){fmax(0, range.low * met - margin), range.expected * met,
                               range.high + margin + kept_beyond_rest(law, shape)};
}

struct need_range need_law_at(const struct need_law *law, struct shape shape)
{
    struct need_range range = widened_at(law, shape);
    struct shape smallest = {shape.hosts, shape.ranks, law->coverage.least.size};
    double lift = 0;

    /* The law may not hold below the smallest run, but that run's need is enough there. */
    if (shape.size < smallest.size)
        range.high = fmax(range.high, widened_at(law, smallest).high);

    /* No less than a smaller problem needed. */
    for (size_t i = 0; i < law->run_count; i++) {
        struct shape own = law->runs[i]->need_shape;

        if (own.size <= shape.size && own.ranks == shape.ranks && own.hosts == shape.hosts)
            lift = fmax(lift, (double)law->runs[i]->need - range.expected);
    }
    return (struct need_range){range.low, range.expected + lift, range.high + lift};
}

static int compare_sites(const void *left, const void *right)
{
    const struct site_law *a = *(void *const *)left, *b = *(void *const *)right;

    if (a->bytes_per_rank != b->bytes_per_rank)
        return a->bytes_per_rank > b->bytes_per_rank ? -1 : 1;
    return compare64((int64_t)a->row->key, (int64_t)b->row->key);
}

void need_law_place_sites(struct need_law *law, struct shape shape)
{
    double need = widened_at(law, shape).expected, local = ranks_per_host(shape);
    double rest_growth = part_at(&law->rest, shape).expected / law->rest_bytes;

    for (size_t i = 0; i < law->sites.count; i++) {
        struct site_law *site = need_law_site(law, i);
        double was = (double)site->row->resident * host_share(site, law->largest);
        double bytes = part_at(&site->part, shape).expected;

        /* One without a law is part of the rest, and cannot outgrow it. */
        site->bytes_per_rank = (site->has_law ? bytes : fmin(bytes, was * rest_growth)) / local;
        site->scaling = site->has_law ? part_main_term(&site->part, shape) : TERMS;
        if (!site->has_law)
            continue;
        site->power = site->part.law.power;
        site->window_saving = site->scaling == TERM_WHOLE ? bytes - bytes / local : 0;
        site->takes_over =
            2 * bytes > need && 4 * was * site->shares[law->top] < worst_need(law->largest);
    }
    SORT(law->sites.items, law->sites.count, compare_sites);
}
