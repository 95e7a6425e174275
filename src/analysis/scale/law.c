#include "analysis/scale/law.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"

enum {
    MOST_GROWING_TERMS = 3
};

/* A sum's score is -2 log of its likelihood, plus these for each term, for each power of the size,
 * and once for the rarer terms: those that grow and are not divided. The lowest is the law, and
 * those near it are its rivals. */
#define TERM_PENALTY 4.0
#define POWER_PENALTY 2.0
#define RARE_PENALTY 1.5
#define RIVAL_SCORE 2.5

/* A fit is far better than another if it misses by less than this share of what that does. */
#define FAR_BETTER (1.0 / 3)

#define MAIN_SHARE (2.0 / 3)

double term_at(enum term term, int power, struct shape shape)
{
    const double factors[TERMS] = {[TERM_FIXED] = 1,
                                   [TERM_DIVIDED] = 1 / shape.ranks,
                                   [TERM_WHOLE] = 1,
                                   [TERM_SHARED] = shape.hosts / shape.ranks,
                                   [TERM_HOST] = shape.hosts,
                                   [TERM_RANK] = shape.ranks,
                                   [TERM_LOCAL_RANK] = ranks_per_host(shape)};

    return factors[term] * pow(shape.size, power);
}

/* Of a whole host. A rank is not its own peer, and no negative fixed cost could make up for that.
 */
static struct fit_point point_of(const struct part *part, const struct term_sum *sum,
                                 struct shape shape, double bytes)
{
    struct fit_point point = {.y = bytes};

    shape.size /= part->largest.size;
    for (size_t i = 0; i < sum->count; i++)
        point.x[i] =
            ranks_per_host(shape) * (term_at(sum->terms[i].term, sum->terms[i].power, shape) -
                                     (sum->terms[i].term >= TERM_RANK));
    return point;
}

static double value_at(const struct part *part, const struct term_sum *sum, struct shape shape)
{
    struct fit_point point = point_of(part, sum, shape, 0);
    double value = 0;

    for (size_t i = 0; i < sum->count; i++)
        value += sum->fit.coefficients[i].value * point.x[i];
    return value;
}

static void solve(const struct part *part, struct term_sum *sum, const struct part_point *points,
                  size_t count)
{
    struct fit_point *rows = xcalloc(count, sizeof *rows);
    double squares = 0;
    bool is_rare = false;

    for (size_t i = 0; i < count; i++)
        rows[i] = point_of(part, sum, points[i].shape, points[i].bytes);
    fit_solve(&sum->fit, rows, count, sum->count);
    free(rows);
    sum->miss = 0;
    for (size_t i = 0; i < count; i++) {
        double miss = fabs(value_at(part, sum, points[i].shape) - points[i].bytes);

        sum->miss = fmax(sum->miss, miss);
        squares += miss * miss;
    }
    double variance = squares / fmax(1, (double)sum->fit.freedom) + part->noise * part->noise / 4;

    sum->score = (double)count * log(variance) + TERM_PENALTY * (double)sum->count +
                 POWER_PENALTY * (double)max64(sum->power, 1);
    for (size_t i = 0; i < sum->count; i++)
        is_rare |= sum->terms[i].term == TERM_WHOLE || sum->terms[i].term >= TERM_HOST;
    sum->score += is_rare ? RARE_PENALTY : 0;
}

/* Add a sum to the part, unless one of its terms is negative or only repeats the others. Returns
 * whether longer sums may begin with it. */
static bool try_sum(struct part *part, struct term_sum *sum, const struct part_point *points,
                    size_t count, struct part_rules rules)
{
    size_t growing = 0;
    bool is_positive = true;

    for (size_t i = 0; i < sum->count; i++)
        growing += sum->terms[i].power > 0;
    if (growing > MOST_GROWING_TERMS)
        return false;
    sum->power = sum->terms[sum->count - 1].power;
    solve(part, sum, points, count);
    for (size_t i = 0; i < sum->count; i++) {
        is_positive &= sum->fit.coefficients[i].value >= 0;
        sum->score += rules.doubts_whole && sum->terms[i].term == TERM_WHOLE ? TERM_PENALTY : 0;
    }
    if (is_positive)
        *XAPPEND(part->sums, part->sum_count) = *sum;
    return sum->fit.kept[sum->count - 1];
}

/* Every choice of terms, each numbered by its power and then its kind. */
static void try_sums(struct part *part, const struct part_point *points, size_t count,
                     struct part_rules rules)
{
    int end = TERMS * (rules.sizes > 1 ? STEEPEST_POWER + 2 : 1);
    struct term_sum sum = {0};

    for (int next = 0; next < end || sum.count > 0; next++) {
        struct power_term term = {(enum term)(next % TERMS), next / TERMS};

        if (next == end) {
            term = sum.terms[--sum.count];
            next = term.power * TERMS + (int)term.term;
        } else if ((term.power ? rules.growing : rules.steady) & TERM_BIT(term.term)) {
            sum.terms[sum.count++] = term;
            if (!try_sum(part, &sum, points, count, rules) || sum.count == rules.most_terms)
                sum.count--;
        }
    }
}

/* A square is kept beside a line if it fits all but exactly, or is about as likely and no site
 * could show it. Any higher power would turn noise into a huge range, as would a square through two
 * sizes. */
static bool is_rival(const struct term_sum *sum, const struct term_sum *law,
                     struct part_rules rules)
{
    if (sum->power > max64(law->power, rules.sizes > 2 ? 2 : 1))
        return false;
    if (sum->score <= law->score + RIVAL_SCORE &&
        (sum->power <= max64(law->power, 1) || rules.is_all))
        return true;
    return sum->count <= law->count + rules.spare_terms &&
           sum->miss < fmin(FAR_BETTER * law->miss, rules.noise / 10);
}

static void fit_points(struct part *part, const struct part_point *points, size_t count,
                       struct part_rules rules)
{
    struct term_sum law = {0};
    size_t kept = 0;

    *part = (struct part){.largest = points[count - 1].shape, .noise = rules.noise};
    solve(part, &law, points, count);
    try_sums(part, points, count, rules);
    /* Of two that the runs cannot tell apart, the later shrinks less with more hosts. */
    for (size_t i = 0; i < part->sum_count; i++)
        if (part->sums[i].score < law.score + 1e-6)
            law = part->sums[i];
    for (size_t i = 0; i < part->sum_count; i++)
        if (is_rival(&part->sums[i], &law, rules))
            part->sums[kept++] = part->sums[i];
    part->sum_count = kept;
    part->law = law;
    part->noise = fmax(law.miss, rules.noise);
    solve(part, &law, points, count - 1);
    struct fit_point last = point_of(part, &law, part->largest, 0);
    part->check = fit_predict(&law.fit, last.x).value - value_at(part, &part->law, part->largest);
}

/* One rank has no halos, and often runs other code. Its points are dropped if the others, which
 * must still differ in ranks and size, fit far better alone; but not if they show memory that the
 * others do not. */
void part_fit(struct part *part, const struct part_point *points, size_t count,
              struct part_rules rules)
{
    struct part_point *parallel = NULL;
    size_t parallel_count = 0, sizes = 0;
    bool ranks_vary = false;
    struct part other = {0};

    fit_points(part, points, count, rules);
    for (const struct part_point *point = points; point < points + count; point++) {
        if (point->shape.ranks == 1)
            continue;
        sizes += sizes == 0 || point->shape.size != parallel[parallel_count - 1].shape.size;
        *XAPPEND(parallel, parallel_count) = *point;
        ranks_vary |= point->shape.ranks != parallel[0].shape.ranks;
    }
    if (parallel_count < count && ranks_vary && sizes == rules.sizes &&
        part->law.miss > rules.noise)
        fit_points(&other, parallel, parallel_count, rules);
    bool drops = other.law.fit.freedom > 0 && other.law.miss < FAR_BETTER * part->law.miss;

    for (size_t i = 0; drops && i < count; i++)
        drops = points[i].bytes <= value_at(&other, &other.law, points[i].shape) + part->law.miss;
    if (drops) {
        part_release(part);
        *part = other;
    } else {
        part_release(&other);
    }
    free(parallel);
}

void part_release(struct part *part)
{
    free(part->sums);
    *part = (struct part){0};
}

struct need_range part_at(const struct part *part, struct shape shape)
{
    double value = value_at(part, &part->law, shape);
    struct need_range range = {value, value, value};

    for (size_t i = 0; i < part->sum_count; i++) {
        value = value_at(part, &part->sums[i], shape);
        range.low = fmin(range.low, value);
        range.high = fmax(range.high, value);
    }
    return range;
}

double part_margin(const struct part *part, struct shape shape)
{
    struct fit_point point = point_of(part, &part->law, shape, 0);
    double margin = part->noise * sqrt(1 + fit_leverage(&part->law.fit, point.x));

    /* What looks flat may grow by less than the noise. */
    return part->law.power > 0 ? margin
                               : fmax(margin, part->noise * shape.size / part->largest.size *
                                                  part->largest.hosts / shape.hosts);
}

static enum term main_term(const struct part *part, const struct term_sum *sum, struct shape shape)
{
    struct fit_point point = point_of(part, sum, shape, 0);
    double whole = value_at(part, sum, shape), bytes[TERMS] = {0};

    for (size_t i = 0; i < sum->count; i++) {
        enum term term = sum->terms[i].term;

        term = term == TERM_FIXED ? TERM_WHOLE : term >= TERM_HOST ? TERM_RANK : term;
        bytes[term] += sum->fit.coefficients[i].value * point.x[i];
        if (bytes[term] > MAIN_SHARE * whole)
            return term;
    }
    return TERMS;
}

enum term part_main_term(const struct part *part, struct shape shape)
{
    /* With one rank, nothing is held for peers. */
    shape.ranks = fmax(shape.ranks, 2);
    enum term term = main_term(part, &part->law, shape);

    for (size_t i = 0; i < part->sum_count; i++)
        if (main_term(part, &part->sums[i], shape) != term)
            return TERMS;
    return term;
}
