#include "analysis/compare/gate.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum {
    FIGURES_NAMED = 3
};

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

enum ruling gate_rule(const struct gate *gate, const struct pair *pair, enum figure figure)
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

enum ruling gate_rule_pair(const struct gate *gate, const struct pair *pair)
{
    enum ruling worst = RULING_NONE;

    for (enum figure figure = 0; figure < FIGURES; figure++) {
        enum ruling ruling = gate_rule(gate, pair, figure);

        worst = ruling > worst ? ruling : worst;
    }
    return worst;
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

static void name_figures(struct buffer *text, const struct gate *gate,
                         const struct comparison *comparison, enum ruling ruling)
{
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        for (enum figure figure = 0; figure < FIGURES; figure++) {
            if (gate_rule(gate, pair, figure) != ruling || count++ >= FIGURES_NAMED)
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

static enum ruling worst_ruling(const struct gate *gate, const struct comparison *comparison)
{
    enum ruling worst = RULING_NONE;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        enum ruling ruling = gate_rule_pair(gate, &comparison->pairs[i]);

        worst = ruling > worst ? ruling : worst;
    }
    return worst;
}

static bool is_whole(const struct job *job)
{
    return job_is_complete(job) && !job->cut_short;
}

static enum ruling judge(struct buffer *text, const struct gate *gate,
                         const struct comparison *comparison)
{
    enum ruling worst = worst_ruling(gate, comparison);
    bool whole = is_whole(&comparison->jobs[SIDE_OLD]) && is_whole(&comparison->jobs[SIDE_NEW]);
    struct label threshold = format_size(gate->bytes);

    if (gate->ppm != UNKNOWN)
        snprintf(threshold.text, sizeof threshold.text, "%.10g%%", (double)gate->ppm / 10000);
    if (worst == RULING_FAILED) {
        buffer_printf(text, "Failed: memory grew by more than %s.", threshold.text);
        name_figures(text, gate, comparison, worst);
        return worst;
    }
    if (worst == RULING_UNDECIDED || worst == RULING_NONE || !whole) {
        buffer_printf(text, "Undecided: growth above %s is neither shown nor ruled out.",
                      threshold.text);
        if (!whole)
            buffer_add_text(text, " A record is incomplete, or its job was cut short.");
        if (worst == RULING_NONE)
            buffer_add_text(text, " The runs have no gated figure.");
        name_figures(text, gate, comparison, RULING_UNDECIDED);
        return RULING_UNDECIDED;
    }
    buffer_printf(text, "Passed: no gated figure grew by more than %s", threshold.text);
    if (worst == RULING_NOISE)
        buffer_add_text(text, ", leaving aside what is within --noise");
    buffer_add_text(text, ".");
    name_figures(text, gate, comparison, RULING_NOISE);
    return RULING_PASSED;
}

struct verdict gate_judge(const struct gate *gate, const struct comparison *comparison)
{
    const struct pair *changed = changed_most(comparison, FIGURE_JOB, false);
    const struct pair *grown = changed_most(comparison, FIGURE_JOB, true);
    const struct pair *gpu = changed_most(comparison, FIGURE_GPU, false);
    struct buffer text = {0}, growth = {0};
    enum ruling ruling = RULING_NONE;

    if (is_set(gate))
        ruling = judge(&text, gate, comparison);
    else if (changed)
        add_change(&text, changed, FIGURE_JOB);
    else
        buffer_add_text(&text, "The jobs' totals cannot be compared.");
    if (!is_set(gate) && gpu && pair_has_figure(gpu, FIGURE_GPU)) {
        buffer_add_text(&text, " ");
        add_change(&text, gpu, FIGURE_GPU);
    }
    if (grown && grown != changed)
        add_change(&growth, grown, FIGURE_JOB);
    if (text.failed || growth.failed)
        out_of_memory();
    return (struct verdict){ruling, text.data, growth.data};
}

struct candidate {
    size_t index;
    enum ruling ruling;
    int64_t change;
};

static int compare_interest(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->ruling != b->ruling)
        return compare64(b->ruling, a->ruling);
    return a->change != b->change ? compare64(b->change, a->change)
                                  : compare64((int64_t)a->index, (int64_t)b->index);
}

bool *highlight_pairs(const struct comparison *comparison, const struct gate *gate, size_t most)
{
    bool *shown = xcalloc(comparison->pair_count + 1, sizeof *shown);
    const struct pair *grown = changed_most(comparison, FIGURE_JOB, true);
    struct candidate *candidates = NULL;
    size_t count = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        int64_t bytes = 0;

        change_bytes(pair->figures[FIGURE_JOB], &bytes);
        if (pair_is_matched(pair))
            *XAPPEND(candidates, count) =
                (struct candidate){i, gate_rule_pair(gate, pair), llabs(bytes)};
        shown[i] = pair == grown;
    }
    SORT(candidates, count, compare_interest);
    for (size_t i = 0; i < count && i < most; i++)
        shown[candidates[i].index] = true;
    free(candidates);
    return shown;
}
