#include "analysis/scale/law.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/alloc.h"

_Static_assert((int)TERMS == (int)FIT_MAX_TERMS, "a fit holds every term");

enum {
    MOST_GROWING_TERMS = 3
};

/* A law's score is -2 log of its likelihood, plus these for each term, for each power of the size,
 * and once for the rarer terms: those that grow and are not divided. The lowest is chosen, and
 * those near it are its rivals. */
#define TERM_PENALTY 4.0
#define POWER_PENALTY 2.0
#define RARE_PENALTY 1.5
#define RIVAL_SCORE 2.5

/* A fit is far better than another if it misses by less than this share of what that does. */
#define FAR_BETTER (1.0 / 3)

#define MAIN_SHARE (2.0 / 3)

struct label format_cost(double bytes)
{
    struct label label = {"-"};
    double size = fabs(bytes);

    if (isnan(bytes))
        return label;
    if (size < NEGLIGIBLE_COST)
        return format_size(0);
    if (size < 10 || size >= 0x1p62)
        snprintf(label.text, sizeof label.text, size < 10 ? "%.2f B" : "%.2g B", bytes);
    else
        snprintf(label.text, sizeof label.text, "%s%.30s", bytes < 0 ? "-" : "",
                 format_size(llround(size)).text);
    return label;
}

static struct fit_point point_of(const struct law *law, struct shape shape, double bytes)
{
    const double factors[TERMS] = {[TERM_FIXED] = 1,
                                   [TERM_DIVIDED] = 1 / shape.ranks,
                                   [TERM_WHOLE] = 1,
                                   [TERM_SHARED] = shape.hosts / shape.ranks,
                                   [TERM_HOST] = shape.hosts,
                                   [TERM_RANK] = shape.ranks,
                                   [TERM_LOCAL_RANK] = ranks_per_host(shape)};
    struct fit_point point = {.y = bytes};

    for (size_t i = 0; i < law->count; i++) {
        enum term term = law->terms[i].term;

        point.x[i] = factors[term] * pow(shape.size / law->unit_size, law->terms[i].power);
        /* A rank is not its own peer, and a part has no negative fixed cost to make up for that. */
        if (law->is_of_host)
            point.x[i] = ranks_per_host(shape) * (point.x[i] - (term >= TERM_RANK));
    }
    return point;
}

void law_solve(struct law *law, const struct law_point *points, size_t count)
{
    struct fit_point *rows = xcalloc(count, sizeof *rows);

    for (size_t i = 0; i < count; i++)
        rows[i] = point_of(law, points[i].shape, points[i].bytes);
    fit_solve(&law->fit, rows, count, law->count);
    free(rows);
}

struct fit_estimate law_at(const struct law *law, struct shape shape)
{
    struct fit_point point = point_of(law, shape, 0);

    return fit_predict(&law->fit, point.x);
}

size_t law_place(const struct law *law, enum term term)
{
    for (size_t i = 0; i < law->count; i++)
        if (law->terms[i].term == term)
            return i;
    return TERMS;
}

double law_clear_cost(const struct law *law, enum term term)
{
    size_t place = law_place(law, term);

    if (place == TERMS || isnan(law->fit.coefficients[place].margin))
        return NAN;
    struct fit_estimate cost = law->fit.coefficients[place];

    return fabs(cost.value) > fmax(cost.margin, NEGLIGIBLE_COST) ? cost.value : 0;
}

static void widen(double *least, double *most, double value, bool is_first)
{
    *least = is_first ? value : fmin(*least, value);
    *most = is_first ? value : fmax(*most, value);
}

struct coverage coverage_of(const struct law_point *points, size_t count)
{
    struct coverage all = {0};

    for (size_t i = 0; i < count; i++) {
        struct shape shape = points[i].shape;

        all.sizes += shape.size != all.most.size;
        widen(&all.least.size, &all.most.size, shape.size, i == 0);
        widen(&all.least.hosts, &all.most.hosts, shape.hosts, i == 0);
        widen(&all.least.ranks, &all.most.ranks, shape.ranks, i == 0);
        widen(&all.least_per_host, &all.most_per_host, ranks_per_host(shape), i == 0);
        widen(&all.least_bytes, &all.most_bytes, points[i].bytes, i == 0);
        all.mean_bytes += points[i].bytes / (double)count;
    }
    all.ranks_vary = all.least.ranks < all.most.ranks;
    all.hosts_vary = ceil(all.least.hosts) < ceil(all.most.hosts);
    return all;
}

static double score_of(const struct law *law, struct part_rules rules)
{
    double variance = (law->fit.freedom ? pow(law->fit.scatter, 2) : 0) + pow(rules.noise, 2) / 4;
    double score = (double)law->fit.points * log(variance) + POWER_PENALTY * fmax(law->power, 1);
    bool is_rare = false;

    for (const struct power_term *at = law->terms; at < law->terms + law->count; at++) {
        score += TERM_PENALTY * (rules.doubts_whole && at->term == TERM_WHOLE ? 2 : 1);
        is_rare |= at->term == TERM_WHOLE || at->term >= TERM_HOST;
    }
    return score + (is_rare ? RARE_PENALTY : 0);
}

/* Add a law to the part's rivals, unless one of its terms is negative or only repeats the others.
 * Returns whether longer laws may begin with it. */
static bool try_law(struct part *part, struct law *law, const struct law_point *points,
                    size_t count, struct part_rules rules)
{
    size_t growing = 0;
    bool is_positive = true;

    for (size_t i = 0; i < law->count; i++)
        growing += law->terms[i].power > 0;
    if (growing > MOST_GROWING_TERMS)
        return false;
    law->power = law->terms[law->count - 1].power;
    law_solve(law, points, count);
    law->score = score_of(law, rules);
    for (size_t i = 0; i < law->count; i++)
        is_positive &= law->fit.coefficients[i].value >= 0;
    if (is_positive)
        *XAPPEND(part->rivals, part->rival_count) = *law;
    return law->fit.kept[law->count - 1];
}

/* Every choice of terms, each numbered by its power and then its kind. */
static void try_laws(struct part *part, const struct law_point *points, size_t count,
                     struct part_rules rules, size_t sizes)
{
    int end = TERMS * (sizes > 1 ? STEEPEST_POWER + 2 : 1);
    struct law law = part->law;

    for (int next = 0; next < end || law.count > 0; next++) {
        struct power_term term = {(enum term)(next % TERMS), next / TERMS};

        if (next == end) {
            term = law.terms[--law.count];
            next = term.power * TERMS + (int)term.term;
        } else if ((term.power ? rules.growing : rules.steady) & TERM_BIT(term.term)) {
            law.terms[law.count++] = term;
            if (!try_law(part, &law, points, count, rules) || law.count == rules.most_terms)
                law.count--;
        }
    }
}

/* A square is kept beside a line if it fits all but exactly, or is about as likely and no site
 * could show it. Any higher power would turn noise into a huge range, as would a square through two
 * sizes. */
static bool is_rival(const struct law *other, const struct law *law, struct part_rules rules,
                     size_t sizes)
{
    if (other->power > max64(law->power, sizes > 2 ? 2 : 1))
        return false;
    if (other->score <= law->score + RIVAL_SCORE &&
        (other->power <= max64(law->power, 1) || rules.is_all))
        return true;
    return other->count <= law->count + rules.spare_terms &&
           other->fit.miss < fmin(FAR_BETTER * law->fit.miss, rules.noise / 10);
}

static struct part fit_points(const struct law_point *points, size_t count, struct part_rules rules)
{
    struct shape largest = points[count - 1].shape;
    struct part part = {{.unit_size = largest.size, .is_of_host = true}, .largest = largest};
    size_t kept = 0, sizes = coverage_of(points, count).sizes;

    law_solve(&part.law, points, count);
    part.law.score = score_of(&part.law, rules);
    try_laws(&part, points, count, rules, sizes);
    /* Of two that the runs cannot tell apart, the later shrinks less with more hosts. */
    for (size_t i = 0; i < part.rival_count; i++)
        if (part.rivals[i].score < part.law.score + 1e-6)
            part.law = part.rivals[i];
    for (size_t i = 0; i < part.rival_count; i++)
        if (is_rival(&part.rivals[i], &part.law, rules, sizes))
            part.rivals[kept++] = part.rivals[i];
    part.rival_count = kept;
    part.noise = fmax(part.law.fit.miss, rules.noise);
    struct law without_largest = part.law;

    law_solve(&without_largest, points, count - 1);
    part.check = law_at(&without_largest, largest).value - law_at(&part.law, largest).value;
    return part;
}

/* One rank has no halos, and often runs other code. Its points are dropped if the others, which
 * must still differ in ranks and size, fit far better alone; but not if they show memory that the
 * others do not. */
struct part part_fit(const struct law_point *points, size_t count, struct part_rules rules)
{
    struct part all = fit_points(points, count, rules), other = {0};
    struct law_point *parallel = NULL;
    size_t parallel_count = 0;
    double miss = all.law.fit.miss;

    for (size_t i = 0; i < count; i++)
        if (points[i].shape.ranks > 1)
            *XAPPEND(parallel, parallel_count) = points[i];
    struct coverage coverage = coverage_of(parallel, parallel_count);

    if (parallel_count < count && coverage.ranks_vary &&
        coverage.sizes == coverage_of(points, count).sizes && miss > rules.noise)
        other = fit_points(parallel, parallel_count, rules);
    bool drops = other.law.fit.freedom > 0 && other.law.fit.miss < FAR_BETTER * miss;

    for (size_t i = 0; drops && i < count; i++)
        drops = points[i].bytes <= law_at(&other.law, points[i].shape).value + miss;
    free(parallel);
    free(drops ? all.rivals : other.rivals);
    return drops ? other : all;
}

struct need_range part_at(const struct part *part, struct shape shape)
{
    double value = law_at(&part->law, shape).value;
    struct need_range range = {value, value, value};

    for (size_t i = 0; i < part->rival_count; i++) {
        value = law_at(&part->rivals[i], shape).value;
        range.low = fmin(range.low, value);
        range.high = fmax(range.high, value);
    }
    return range;
}

double part_margin(const struct part *part, struct shape shape)
{
    struct fit_point point = point_of(&part->law, shape, 0);
    double margin = part->noise * sqrt(1 + fit_leverage(&part->law.fit, point.x));

    /* What looks flat may grow by less than the noise. */
    return part->law.power > 0 ? margin
                               : fmax(margin, part->noise * shape.size / part->largest.size *
                                                  part->largest.hosts / shape.hosts);
}

static enum term main_term(const struct law *law, struct shape shape)
{
    struct fit_point point = point_of(law, shape, 0);
    double whole = law_at(law, shape).value, bytes[TERMS] = {0};

    for (size_t i = 0; i < law->count; i++) {
        enum term term = law->terms[i].term;

        term = term == TERM_FIXED ? TERM_WHOLE : term >= TERM_HOST ? TERM_RANK : term;
        bytes[term] += law->fit.coefficients[i].value * point.x[i];
        if (bytes[term] > MAIN_SHARE * whole)
            return term;
    }
    return TERMS;
}

enum term part_main_term(const struct part *part, struct shape shape)
{
    /* With one rank, nothing is held for peers. */
    shape.ranks = fmax(shape.ranks, 2);
    enum term term = main_term(&part->law, shape);

    for (size_t i = 0; i < part->rival_count; i++)
        if (main_term(&part->rivals[i], shape) != term)
            return TERMS;
    return term;
}
