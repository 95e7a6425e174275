/* --fail-above: whether a figure grew too much. */
#include "analysis/compare/comparison.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"

enum {
    FIGURES_NAMED = 3
};

const struct gate gate_default = {
    .ppm = UNKNOWN,
    .bytes = UNKNOWN,
    .rank_noise = MIB,
    .daemon_noise = 4 * MIB,
    .figures = {[FIGURE_JOB] = true, [FIGURE_LARGEST_RANK] = true, [FIGURE_LARGEST_DAEMON] = true}};

int gate_parse_threshold(struct gate *gate, const char *text, struct error *error)
{
    gate->ppm = gate->bytes = UNKNOWN;
    if (strchr(text, '%'))
        return parse_percent(text, &gate->ppm, error);
    if (parse_size(text, &gate->bytes, NULL) < 0)
        return fail(error, "'%.60s' is not a percentage or a size; write it like 5%% or 200M",
                    text);
    if (gate->bytes < KIB && !strpbrk(text, "bBkKmMgGtTpP") && strpbrk(text, "123456789"))
        return fail(error, "'%.20s' needs a unit: %.20s%% or %.20sM, for example", text, text,
                    text);
    return 0;
}

int gate_parse_figures(struct gate *gate, const char *text, struct error *error)
{
    memset(gate->figures, 0, sizeof gate->figures);
    do {
        size_t length = strcspn(text, ",");
        enum figure figure = 0;

        while (figure < FIGURES && (strlen(figure_key(figure)) != length ||
                                    strncmp(text, figure_key(figure), length) != 0))
            figure++;
        if (figure == FIGURES)
            return fail(error,
                        "'%.*s' is not one of job, mean, rank, daemons, daemon, gpu, gpu_rank",
                        (int)min64((int64_t)length, 60), text);
        gate->figures[figure] = true;
        text += length;
    } while (*text++);
    return 0;
}

static bool is_set(const struct gate *gate)
{
    return gate->ppm != UNKNOWN || gate->bytes != UNKNOWN;
}

static bool is_above(const struct gate *gate, int64_t old, int64_t growth)
{
    if (gate->ppm == UNKNOWN)
        return growth > gate->bytes;
    return (long double)growth * 1000000 > (long double)old * (long double)gate->ppm;
}

static enum ruling rule(const struct gate *gate, const struct pair *pair, enum figure figure)
{
    const struct amount *amounts = pair->figures[figure];
    const struct amount *old = &amounts[SIDE_OLD];
    int64_t growth;

    if (!is_set(gate) || !gate->figures[figure] || !pair_has_figure(pair, figure))
        return RULING_NONE;
    if (!change_bytes(amounts, &growth) || old->partial)
        return RULING_UNDECIDED;

    /* A new figure that lacks a part can prove growth, but not its absence. */
    int64_t noise = figure_is_of_daemons(figure) ? gate->daemon_noise : gate->rank_noise;
    bool above = is_above(gate, old->bytes, growth);
    if (above && (gate->ppm == UNKNOWN || growth > noise))
        return RULING_FAILED;
    if (amounts[SIDE_NEW].partial)
        return RULING_UNDECIDED;
    return above ? RULING_NOISE : RULING_PASSED;
}

static void add_change(struct buffer *text, const struct pair *pair, enum figure figure)
{
    const struct amount *amounts = pair->figures[figure];

    buffer_printf(text, "%s at %s went from %s to %s", figure_label(pair, figure), pair->name,
                  format_amount(&amounts[SIDE_OLD]).text, format_amount(&amounts[SIDE_NEW]).text);
    if (strcmp(format_change_percent(amounts).text, "-") != 0)
        buffer_printf(text, " (%s)", format_change_percent(amounts).text);
    buffer_add_text(text, ".");
}

static void name_figures(struct comparison *comparison, enum ruling ruling)
{
    struct buffer *text = &comparison->verdict;
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        for (enum figure figure = 0; figure < FIGURES; figure++) {
            if (pair->rulings[figure] != ruling || count++ >= FIGURES_NAMED)
                continue;
            buffer_add_text(text, " ");
            if (ruling == RULING_UNDECIDED)
                buffer_printf(text, "%s at %s cannot be compared.", figure_label(pair, figure),
                              pair->name);
            else
                add_change(text, pair, figure);
        }
    }
    if (count > FIGURES_NAMED)
        buffer_printf(text, " And %zu more.", count - FIGURES_NAMED);
}

/* Where a figure changed most, or grew most. NULL if there is no such point. */
static const struct pair *changed_most(const struct comparison *comparison, enum figure figure,
                                       bool only_growth)
{
    const struct pair *chosen = NULL;
    int64_t most = UNKNOWN;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        int64_t bytes;

        if (change_bytes(pair->figures[figure], &bytes) && llabs(bytes) > most &&
            (bytes > 0 || !only_growth)) {
            most = llabs(bytes);
            chosen = pair;
        }
    }
    return chosen;
}

static bool is_whole(const struct job *job)
{
    return job_is_complete(job) && !job->cut_short;
}

static enum ruling judge(const struct gate *gate, struct comparison *comparison, enum ruling worst)
{
    struct buffer *text = &comparison->verdict;
    bool whole = is_whole(&comparison->jobs[SIDE_OLD]) && is_whole(&comparison->jobs[SIDE_NEW]);
    struct label threshold = format_size(gate->bytes);

    if (gate->ppm != UNKNOWN)
        snprintf(threshold.text, sizeof threshold.text, "%.10g%%", (double)gate->ppm / 10000);
    if (worst == RULING_FAILED) {
        buffer_printf(text, "Failed: memory grew by more than %s.", threshold.text);
        name_figures(comparison, worst);
        return worst;
    }
    if (worst == RULING_UNDECIDED || worst == RULING_NONE || !whole) {
        buffer_printf(text, "Undecided: growth above %s is neither shown nor ruled out.",
                      threshold.text);
        if (!whole)
            buffer_add_text(text, " A record is incomplete, or its job was cut short.");
        if (worst == RULING_NONE)
            buffer_add_text(text, " The runs have no gated figure.");
        name_figures(comparison, RULING_UNDECIDED);
        return RULING_UNDECIDED;
    }
    buffer_printf(text, "Passed: no gated figure grew by more than %s%s.", threshold.text,
                  worst == RULING_NOISE ? ", leaving aside what is within --noise" : "");
    name_figures(comparison, RULING_NOISE);
    return RULING_PASSED;
}

static int compare_interest(const void *left, const void *right)
{
    const struct pair *a = *(void *const *)left, *b = *(void *const *)right;
    int order = compare64(llabs(change_or_zero(b->figures[FIGURE_JOB])),
                          llabs(change_or_zero(a->figures[FIGURE_JOB])));

    if (a->worst != b->worst)
        return compare64(b->worst, a->worst);
    return order ? order : compare64(a - b, 0);
}

/* Give each pair its rulings and its place. Returns the worst ruling. */
static enum ruling rule_pairs(const struct gate *gate, struct comparison *comparison)
{
    void **matched = NULL;
    size_t count = 0;
    enum ruling worst = RULING_NONE;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        struct pair *pair = &comparison->pairs[i];

        for (enum figure figure = 0; figure < FIGURES; figure++) {
            pair->rulings[figure] = rule(gate, pair, figure);
            pair->worst = (enum ruling)max64(pair->worst, pair->rulings[figure]);
        }
        worst = (enum ruling)max64(worst, pair->worst);
        pair->place = SIZE_MAX;
        if (pair_is_matched(pair))
            *XAPPEND(matched, count) = pair;
    }
    SORT(matched, count, compare_interest);
    for (size_t i = 0; i < count; i++)
        ((struct pair *)matched[i])->place = i;
    free((void *)matched);
    return worst;
}

void gate_judge(const struct gate *gate, struct comparison *comparison)
{
    const struct pair *changed = changed_most(comparison, FIGURE_JOB, false);
    const struct pair *gpu = changed_most(comparison, FIGURE_GPU, false);
    struct buffer *text = &comparison->verdict;
    enum ruling worst = rule_pairs(gate, comparison);

    if (is_set(gate))
        comparison->ruling = judge(gate, comparison, worst);
    else if (changed)
        add_change(text, changed, FIGURE_JOB);
    else
        buffer_add_text(text, "The jobs' totals cannot be compared.");
    if (!is_set(gate) && gpu && pair_has_figure(gpu, FIGURE_GPU)) {
        buffer_add_text(text, " ");
        add_change(text, gpu, FIGURE_GPU);
    }
    comparison->grown = changed_most(comparison, FIGURE_JOB, true);
    if (comparison->grown && comparison->grown != changed)
        add_change(&comparison->growth, comparison->grown, FIGURE_JOB);
    if (text->failed || comparison->growth.failed)
        out_of_memory();
}
