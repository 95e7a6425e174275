#include "view/compare/document.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/compare/wording.h"
#include "view/prose.h"

enum {
    POINTS_SHOWN = 4,
    RANKS_SHOWN = 5,
    MAPPINGS_SHOWN = 8
};

#define CHANGE_HEADINGS ">Old", ">New", ">Change", ">%"

struct document {
    FILE *out;
    const struct typesetter *type;
    const struct compare_view *view;
    bool has_bound;
    bool has_estimate;
};

static const char *const ruling_words[] = {[RULING_NONE] = "-",
                                           [RULING_PASSED] = "passed",
                                           [RULING_NOISE] = "noise",
                                           [RULING_UNDECIDED] = "undecided",
                                           [RULING_FAILED] = "FAILED"};

/* These functions take over the text that they are given. */
static void set(const struct document *document, void (*part)(FILE *, const char *), char *text)
{
    part(document->out, text);
    free(text);
}

static void add_cell(struct sheet_row *row, char *text)
{
    size_t column = 0;

    while (row->cells[column])
        column++;
    row->cells[column] = text;
}

static struct sheet_row *add_row(struct document *document, struct sheet *sheet, char *name,
                                 const struct amount *amounts)
{
    struct sheet_row *row = XAPPEND(sheet->rows, sheet->row_count);
    bool partial = false;
    int64_t bytes;

    add_cell(row, name);
    for (int side = 0; side < SIDES; side++) {
        add_cell(row, xstrdup(format_amount(&amounts[side]).text));
        partial |= amounts[side].partial && amounts[side].bytes >= 0;
        document->has_estimate |= amounts[side].estimated;
    }
    add_cell(row, xstrdup(format_change(amounts).text));
    add_cell(row, xstrdup(format_change_percent(amounts).text));
    row->change = !partial && change_bytes(amounts, &bytes) ? (double)bytes : NAN;
    document->has_bound |= partial;
    return row;
}

static void add_ruling(const struct document *document, struct sheet_row *row, enum ruling ruling)
{
    row->ruling = ruling;
    if (document->view->verdict.ruling != RULING_NONE)
        add_cell(row, xstrdup(ruling_words[ruling]));
}

static const char *gate_heading(const struct document *document)
{
    return document->view->verdict.ruling != RULING_NONE ? "Gate" : NULL;
}

static void finish_sheet(const struct document *document, struct sheet *sheet, const char *plot)
{
    if (sheet->row_count && plot && document->type->plot_changes)
        document->type->plot_changes(document->out, plot, sheet);
    if (sheet->row_count)
        document->type->table(document->out, sheet);
    for (size_t i = 0; i < sheet->row_count; i++)
        for (size_t column = 0; column < SHEET_COLUMNS; column++)
            free(sheet->rows[i].cells[column]);
    free(sheet->rows);
}

static void show_figures(struct document *document, const struct pair *pair)
{
    struct sheet sheet = {.headings = {"PSS", CHANGE_HEADINGS, gate_heading(document)}};

    for (enum figure figure = 0; figure < FIGURES; figure++)
        if (pair_has_figure(pair, figure))
            add_ruling(document,
                       add_row(document, &sheet, xstrdup(figure_label(pair, figure)),
                               pair_figure(pair, figure).amounts),
                       gate_rule(document->view->gate, pair, figure));
    finish_sheet(document, &sheet, NULL);
}

static void show_ranks(struct document *document, const struct pair *pair)
{
    struct sheet sheet = {.headings = {"Rank", CHANGE_HEADINGS, "Old host", "New host"}};
    bool all = document->view->every_rank || pair->rank_count <= RANKS_SHOWN;

    for (size_t i = 0; i < (all ? pair->rank_count : RANKS_SHOWN); i++) {
        const struct rank_change *rank = &pair->ranks[i];
        struct sheet_row *row = add_row(document, &sheet, rank_name(pair, rank), rank->amounts);

        for (int side = 0; side < SIDES; side++)
            add_cell(row, xstrdup(rank->hosts[side] ? rank->hosts[side] : "-"));
    }
    if (pair->rank_count > 1 && document->type->plot_ranks)
        document->type->plot_ranks(document->out, pair);
    finish_sheet(document, &sheet, NULL);
    if (!all)
        set(document, document->type->note,
            xasprintf("These are the %d most changed of %zu ranks; --ranks shows all.", RANKS_SHOWN,
                      pair->rank_count));
}

static void show_mappings(struct document *document, const char *heading, const char *plot,
                          const struct mapping_changes *changes)
{
    struct sheet sheet = {.headings = {heading, CHANGE_HEADINGS, "Kind"}};
    struct amount rest[SIDES] = {{0}, {0}};
    size_t rest_count = 0;

    for (size_t i = 0; i < changes->count; i++) {
        const struct mapping_change *change = &changes->items[i];
        bool changed = change->amounts[SIDE_OLD].bytes != change->amounts[SIDE_NEW].bytes;

        if (document->view->everything || (changed && i < MAPPINGS_SHOWN)) {
            add_cell(add_row(document, &sheet, xstrdup(change->name), change->amounts),
                     xstrdup(mapping_kind_name(change->kind)));
            continue;
        }
        rest_count++;
        for (int side = 0; side < SIDES; side++) {
            rest[side].bytes = sum_known(rest[side].bytes, change->amounts[side].bytes);
            rest[side].partial |= change->amounts[side].partial;
        }
    }
    if (rest_count && sheet.row_count)
        add_cell(add_row(document, &sheet,
                         xasprintf("(%zu other%s)", rest_count, plural(rest_count)), rest),
                 xstrdup("-"));
    finish_sheet(document, &sheet, plot);
}

static void show_pair(struct document *document, const struct pair *pair)
{
    const struct sample *old = &pair->samples[SIDE_OLD];
    const struct sample *new = &pair->samples[SIDE_NEW];
    bool same = old->rank_count == new->rank_count && old->host_count == new->host_count;
    char *shape = xasprintf("%zu rank%s, %zu host%s", old->rank_count, plural(old->rank_count),
                            old->host_count, plural(old->host_count));

    set(document, document->type->heading,
        same ? xasprintf("At %s: %s", pair->name, shape)
             : xasprintf("At %s: %s; then %zu rank%s, %zu host%s", pair->name, shape,
                         new->rank_count, plural(new->rank_count), new->host_count,
                         plural(new->host_count)));
    free(shape);
    show_figures(document, pair);
    show_mappings(document, "Ranks' mappings", "Change in the ranks' mappings",
                  &pair->rank_mappings);
    show_mappings(document, "Daemons' mappings", "Change in the daemons' mappings",
                  &pair->daemon_mappings);
    if (pair->kind == MATCH_PEAK && pair->rank_mappings.count)
        set(document, document->type->note,
            xasprintf("The mappings were read near each peak, at %s and at %s, so their sums can "
                      "differ from the peaks.",
                      format_duration(old->snapshot->round.time_ms).text,
                      format_duration(new->snapshot->round.time_ms).text));
    show_ranks(document, pair);
}

static void show_overview(struct document *document)
{
    const struct comparison *comparison = document->view->comparison;
    struct sheet sheet = {
        .headings = {"At", CHANGE_HEADINGS, gate_heading(document) ? "Gate, on any figure" : NULL}};

    document->type->heading(document->out, "Job total at each point");
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        add_ruling(
            document,
            add_row(document, &sheet, xstrdup(pair->name), pair_figure(pair, FIGURE_JOB).amounts),
            gate_rule_pair(document->view->gate, pair));
    }
    finish_sheet(document, &sheet, "Change in the job's total");
}

struct candidate {
    size_t index;
    enum ruling ruling;
    int64_t change;
};

static int compare_indexes(const void *a, const void *b)
{
    return compare64((int64_t)((const struct candidate *)a)->index,
                     (int64_t)((const struct candidate *)b)->index);
}

static int compare_interest(const void *left, const void *right)
{
    const struct candidate *a = left;
    const struct candidate *b = right;

    if (a->ruling != b->ruling)
        return compare64(b->ruling, a->ruling);
    return a->change != b->change ? compare64(b->change, a->change) : compare_indexes(a, b);
}

/* Of many points, those with the worst ruling and the largest change. */
static void show_pairs(struct document *document)
{
    const struct comparison *comparison = document->view->comparison;
    struct candidate *candidates = NULL;
    size_t count = 0;
    bool has_mappings = false;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        int64_t bytes = 0;

        change_bytes(pair_figure(pair, FIGURE_JOB).amounts, &bytes);
        has_mappings |= pair->rank_mappings.count > 0;
        if (pair_is_matched(pair))
            *XAPPEND(candidates, count) =
                (struct candidate){i, gate_rule_pair(document->view->gate, pair), llabs(bytes)};
    }
    size_t shown = document->view->everything || count < POINTS_SHOWN ? count : POINTS_SHOWN;
    SORT(candidates, count, compare_interest);
    SORT(candidates, shown, compare_indexes);
    for (size_t i = 0; i < shown; i++)
        show_pair(document, &comparison->pairs[candidates[i].index]);
    if (shown < count)
        set(document, document->type->note,
            xasprintf("%zu of %zu points are shown in detail; --all shows all.", shown, count));
    if (count && !has_mappings)
        document->type->note(document->out,
                             "To see which mappings changed, record both runs with --detail.");
    free(candidates);
}

void document_warnings(FILE *out, const struct typesetter *type, const struct compare_view *view)
{
    for (size_t i = 0; i < view->comparison->warning_count; i++)
        type->warning(out, view->comparison->warnings[i]);
}

void document_body(FILE *out, const struct typesetter *type, const struct compare_view *view)
{
    struct document document = {.out = out, .type = type, .view = view};
    const struct comparison *comparison = view->comparison;

    if (comparison->pair_count > 1 ||
        (comparison->pair_count == 1 && !pair_is_matched(&comparison->pairs[0])))
        show_overview(&document);
    show_pairs(&document);
    if (document.has_bound)
        type->note(out, "The signs >= and <= mark bounds: a part of the run was not seen.");
    if (document.has_estimate)
        type->note(out, "The sign ~ marks an estimate: PSS was not read at that very time.");
}
