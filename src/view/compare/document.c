/* A comparison for people. */
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/compare/compare.h"
#include "view/phrase.h"
#include "view/stacks/labels.h"

enum {
    POINTS_SHOWN = 4,
    RANKS_SHOWN = 5,
    MAPPINGS_SHOWN = 8,
    GROWN_SITES = 8,
    SHRUNK_SITES = 3,
    MOST_SITES = 500,
    BRIEF_SITE = 46,
    HEADLINE_SITE = 100,
    TRIFLE_KIB = 256,
    MAX_BARS = 24,
    MAX_DOTS = 1000
};

struct draft {
    struct document *document;
    const struct compare_view *view;
    bool is_comment; /* on a pull request, so it is kept short */
    bool has_bound;
    bool has_estimate;
    bool has_sampled;
};

static const struct {
    const char *word;
    enum tone tone;
} rulings[] = {[RULING_NONE] = {"-", TONE_PLAIN},
               [RULING_PASSED] = {"passed", TONE_GOOD},
               [RULING_NOISE] = {"noise", TONE_GOOD},
               [RULING_UNDECIDED] = {"undecided", TONE_WARNING},
               [RULING_FAILED] = {"FAILED", TONE_BAD}};

static void chart_timelines(struct document *document, const struct comparison *comparison)
{
    if (!comparison->jobs[SIDE_OLD].watched || !comparison->jobs[SIDE_NEW].watched)
        return;
    struct chart *chart = chart_create(
        "Job total", (struct axis){"Time since launch", AXIS_MILLISECONDS, false, true},
        (struct axis){"PSS", AXIS_BYTES, false, true});
    for (enum side side = 0; side < SIDES; side++) {
        const struct curve *curve = &comparison->jobs[side].series[SERIES_RANKS].curve;

        chart_series(chart, SERIES_STEP, colour_of(side), side_name(side));
        chart_curve(chart, curve, curve->ended_ms >= 0 ? curve->ended_ms : curve->known_ms);
    }
    document_heading(document, "Over time")->detail = true;
    document_chart(document, chart);
}

/* A change that is only a bound has no length. */
static struct bar bar_of(const char *name, const struct amount *amounts)
{
    int64_t bytes = 0;
    bool known =
        !amounts[SIDE_OLD].partial && !amounts[SIDE_NEW].partial && change_bytes(amounts, &bytes);

    return (struct bar){.label = name,
                        .value = known ? (double)bytes : NAN,
                        .colour = bytes > 0 ? COLOUR_ORANGE : COLOUR_BLUE,
                        .estimated = amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated};
}

static void chart_points(struct document *document, const struct comparison *comparison)
{
    struct bar bars[MAX_BARS];

    if (comparison->pair_count > MAX_BARS)
        return;
    for (size_t i = 0; i < comparison->pair_count; i++)
        bars[i] = bar_of(comparison->pairs[i].name, comparison->pairs[i].figures[FIGURE_JOB]);
    document_bars(document, "Change in the job's total", AXIS_BYTES, bars, comparison->pair_count);
}

static void chart_mappings(struct document *document, const char *title,
                           const struct mapping_changes *highlights)
{
    struct bar bars[MAX_BARS];
    size_t count = 0;

    for (; count < highlights->count && count < MAX_BARS; count++) {
        const struct mapping_change *change = &highlights->items[count];

        bars[count] = bar_of(change->name ? change->name : "(the rest)", change->amounts);
    }
    document_bars(document, title, AXIS_BYTES, bars, count);
}

static void chart_ranks(struct document *document, const struct pair *pair)
{
    const struct rank_change *grown = rank_that_grew_most(pair);

    if (pair->rank_count < 2)
        return;
    struct chart *chart =
        chart_create(pair->rank_count > MAX_DOTS ? "The most changed ranks, new against old"
                                                 : "Each rank, new against old",
                     (struct axis){"Old PSS", AXIS_BYTES, false, true},
                     (struct axis){"New PSS", AXIS_BYTES, false, true});
    chart_series(chart, SERIES_DOTS, COLOUR_ORANGE, NULL);
    for (size_t i = 0; i < pair->rank_count; i++) {
        const struct rank_change *rank = &pair->ranks[i];
        int64_t old = rank->amounts[SIDE_OLD].bytes, new = rank->amounts[SIDE_NEW].bytes;

        if (old < 0 || new < 0 || (i >= MAX_DOTS && rank != grown))
            continue;
        char *name = rank_name(pair, rank);
        char *label = xasprintf("rank %s: %s", name, format_change(rank->amounts).text);
        chart_labelled_point(chart, (double)old, (double)new, label, rank == grown);
        free(label);
        free(name);
    }
    chart_diagonal(chart, 1, "no change");
    document_chart(document, chart);
}

static bool is_gated(const struct draft *draft)
{
    return draft->view->verdict.ruling != RULING_NONE;
}

static bool is_trifle(const struct draft *draft, const struct amount amounts[SIDES])
{
    int64_t bytes;

    return draft->is_comment && change_bytes(amounts, &bytes) && llabs(bytes) < TRIFLE_KIB * KIB;
}

/* Further headings follow those of add_amounts. */
#define add_table(draft, first, ...)                                                               \
    (document_gap((draft)->document),                                                              \
     document_table((draft)->document, first, ">Old", ">New", ">Change", ">%", __VA_ARGS__))

static void add_amounts(struct draft *draft, struct grid *table, const struct amount *amounts)
{
    int64_t bytes;

    for (int side = 0; side < SIDES; side++) {
        grid_keyed(table, amounts[side].bytes, format_amount(&amounts[side]).text);
        draft->has_bound |= amounts[side].partial && amounts[side].bytes >= 0;
        draft->has_estimate |= amounts[side].estimated;
    }
    struct grid_cell *change = grid_text(table, format_change(amounts).text);
    if (change_bytes(amounts, &bytes))
        change->key = (double)bytes;
    grid_text(table, format_change_percent(amounts).text)->key = change_percent(amounts);
}

static void add_ruling(const struct draft *draft, struct grid *table, enum ruling ruling)
{
    if (is_gated(draft))
        grid_text(table, rulings[ruling].word)->tone = rulings[ruling].tone;
}

/* Small print, after an empty line. */
#define add_note(draft, ...)                                                                       \
    (document_gap((draft)->document), document_note((draft)->document, __VA_ARGS__))

static void add_figures(struct draft *draft, const struct pair *pair)
{
    struct grid *table = add_table(draft, "PSS", is_gated(draft) ? "Gate" : NULL);

    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (!pair_has_figure(pair, figure))
            continue;
        if (figure == FIGURE_GPU)
            table = add_table(draft, "GPU memory", is_gated(draft) ? "Gate" : NULL);
        enum ruling ruling = gate_rule(draft->view->gate, pair, figure);

        table->detail = figure != FIGURE_JOB && ruling < RULING_UNDECIDED &&
                        is_trifle(draft, pair->figures[figure]);
        grid_text(table, figure_label(pair, figure));
        add_amounts(draft, table, pair->figures[figure]);
        add_ruling(draft, table, ruling);
    }
}

static void add_mappings(struct draft *draft, const char *heading, const char *title,
                         const struct mapping_changes *all)
{
    struct mapping_changes highlights = highlight_mappings(all, MAPPINGS_SHOWN);
    const struct mapping_changes *shown = draft->view->everything ? all : &highlights;

    if (shown->count == 0)
        return;
    chart_mappings(draft->document, title, &highlights);
    struct grid *table = add_table(draft, heading, "Kind");
    for (size_t i = 0; i < shown->count; i++) {
        const struct mapping_change *change = &shown->items[i];

        table->detail = is_trifle(draft, change->amounts);
        table->role = change->name ? ROW_PLAIN : ROW_REST;
        if (change->name)
            grid_text(table, change->name);
        else
            grid_printf(table, "(%zu other%s)", all->count - i, plural(all->count - i));
        add_amounts(draft, table, change->amounts);
        grid_text(table, change->name ? mapping_kind_name(change->kind) : NULL);
    }
    free(highlights.items);
}

static void add_ranks(struct draft *draft, const struct pair *pair)
{
    const struct rank_change *grown = rank_that_grew_most(pair);
    size_t shown = 0;

    if (pair->rank_count == 0 || draft->is_comment)
        return;
    chart_ranks(draft->document, pair);
    struct grid *table = add_table(draft, "Rank", "Old host", "New host");
    for (size_t i = 0; i < pair->rank_count; i++) {
        const struct rank_change *rank = &pair->ranks[i];

        if (i >= RANKS_SHOWN && rank != grown && !draft->view->every_rank)
            continue;
        char *name = rank_name(pair, rank);
        grid_keyed(table, pair->several_steps ? UNKNOWN : rank->rank, name);
        free(name);
        add_amounts(draft, table, rank->amounts);
        for (int side = 0; side < SIDES; side++)
            grid_text(table, rank->hosts[side]);
        shown++;
    }
    if (shown == pair->rank_count)
        return;
    add_note(draft, "These are the %d most changed of %zu ranks%s; --ranks shows all.", RANKS_SHOWN,
             pair->rank_count, shown > RANKS_SHOWN ? ", and the one that grew most" : "");
}

/* The notable changes from one end of the list. Returns the new count of `chosen`. */
static size_t choose_sites(const struct site_changes *changes, bool grown, size_t most,
                           size_t *chosen, size_t count)
{
    for (size_t i = 0, end = count + most; i < changes->count && count < end; i++) {
        size_t index = grown ? i : changes->count - 1 - i;

        if ((site_change_bytes(&changes->items[index]) > 0) == grown &&
            site_change_is_notable(&changes->items[index]))
            chosen[count++] = index;
    }
    return count;
}

static struct site_figures changed_row(const struct site_change *change)
{
    struct site_figures row = *change->row;

    row.own.line = change->joined ? (int32_t)UNKNOWN : row.own.line;
    return row;
}

static void add_sizes(struct grid *table, const struct amount *amounts)
{
    for (enum side side = 0; side < SIDES; side++)
        grid_keyed(table, amounts[side].bytes, format_amount(&amounts[side]).text);
    grid_text(table, format_change(amounts).text)->key =
        (double)(amounts[SIDE_NEW].bytes - amounts[SIDE_OLD].bytes);
}

static void add_site_caveats(struct document *document, const struct pair *pair, bool none_grew)
{
    const struct stacks *stacks[SIDES] = {pair->sites.lists[SIDE_OLD].stacks,
                                          pair->sites.lists[SIDE_NEW].stacks};

    document_gap(document);
    if (none_grew)
        document_note(document, "No site grew by 256 KiB and by more than sampling explains.");
    if (pair->kind == MATCH_PEAK)
        document_note(document, "The sites were read at %s and at %s.",
                      format_duration(stacks[SIDE_OLD]->time_ms).text,
                      format_duration(stacks[SIDE_NEW]->time_ms).text);
    for (enum side side = 0; side < SIDES; side++)
        if (stacks[side]->problem)
            document_notice(document, TONE_WARNING, "Warning", "The %s sites are incomplete: %s",
                            side_name(side), stacks[side]->problem);
}

static void add_sites(struct draft *draft, const struct pair *pair)
{
    struct document *document = draft->document;
    bool everything = draft->view->everything;
    const struct site_changes *changes = &pair->sites;
    size_t chosen[2 * MOST_SITES];
    struct amount rest[SIDES] = {0};

    if (changes->count == 0)
        return;
    size_t grown = choose_sites(changes, true, everything ? MOST_SITES : GROWN_SITES, chosen, 0);
    size_t count =
        choose_sites(changes, false, everything ? MOST_SITES : SHRUNK_SITES, chosen, grown);
    enum site_grouping by = changes->lists[SIDE_NEW].by;
    bool ranks_differ = pair->samples[SIDE_OLD].rank_count != pair->samples[SIDE_NEW].rank_count;
    struct site_change *means = ranks_differ ? site_changes_per_rank(changes) : NULL;

    for (enum side side = 0; side < SIDES; side++)
        rest[side].bytes = means ? per_rank(changes, side, changes->lists[side].total)
                                 : changes->lists[side].total;
    document_gap(document);
    if (means)
        count = (size_t)min64((int64_t)changes->count, everything ? MOST_SITES : GROWN_SITES);
    struct grid *table = means ? document_table(document, ">Old/rank", ">New/rank", ">Change",
                                                "Ranks", site_noun(by))
                               : document_table(document, ">Old", ">New", ">Change", site_noun(by));

    for (size_t i = 0; i < count; i++) {
        const struct site_change *change = means ? &means[i] : &changes->items[chosen[i]];
        const struct amount *amounts = change->amounts;
        struct site_figures row = changed_row(change);

        table->detail = is_trifle(draft, amounts);
        add_sizes(table, amounts);
        draft->has_sampled |= amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated;
        if (means) {
            char *holders = site_holders(&draft->view->comparison->jobs[change->side], row.site);

            grid_text(table, holders)->brief = brief_holders(holders);
            free(holders);
        }
        grid_site(table, &changes->lists[change->side], &row,
                  means ? BRIEF_SITE - BRIEF_RANKS - 2 : BRIEF_SITE);
        for (enum side side = 0; side < SIDES; side++)
            rest[side].bytes = max64(rest[side].bytes - amounts[side].bytes, 0);
    }
    if (count < changes->count && by != BY_FUNCTION) { /* whose rows overlap */
        table->detail = is_trifle(draft, rest);
        table->role = ROW_REST;
        add_sizes(table, rest);
        if (means)
            grid_text(table, "");
        grid_printf(table, "(%zu %ssite%s)", changes->count - count, count ? "other " : "",
                    plural(changes->count - count));
    }
    add_site_caveats(document, pair, !means && grown == 0);
    free(means);
}

static void add_pair(struct draft *draft, const struct pair *pair)
{
    const struct sample *old = &pair->samples[SIDE_OLD];
    const struct sample *new = &pair->samples[SIDE_NEW];
    bool same =
        old->rank_count == new->rank_count && old->hosts_with_ranks == new->hosts_with_ranks;

    document_gap(draft->document);
    document_heading(draft->document, "At %s: %s%s%s", pair->name,
                     format_shape(old->rank_count, old->hosts_with_ranks).text,
                     same ? "" : "; then ",
                     same ? "" : format_shape(new->rank_count, new->hosts_with_ranks).text);
    add_figures(draft, pair);
    add_sites(draft, pair);
    if (draft->is_comment && pair->sites.count > 0)
        return;
    add_mappings(draft, "Ranks' mappings", "Change in the ranks' mappings", &pair->rank_mappings);
    add_mappings(draft, "Daemons' mappings", "Change in the daemons' mappings",
                 &pair->daemon_mappings);
    if (pair->kind == MATCH_PEAK && pair->rank_mappings.count)
        add_note(draft,
                 "The mappings were read near each peak, at %s and at %s, so their sums can "
                 "differ from the peaks.",
                 format_duration(old->snapshot->round.time_ms).text,
                 format_duration(new->snapshot->round.time_ms).text);
    add_ranks(draft, pair);
}

static void add_overview(struct draft *draft)
{
    const struct comparison *comparison = draft->view->comparison;

    document_gap(draft->document);
    document_heading(draft->document, "Job total at each point");
    chart_points(draft->document, comparison);
    struct grid *table = add_table(draft, "At", is_gated(draft) ? "Gate, on any figure" : NULL);
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        grid_keyed(table, (int64_t)i, pair->name);
        add_amounts(draft, table, pair->figures[FIGURE_JOB]);
        add_ruling(draft, table, gate_rule_pair(draft->view->gate, pair));
    }
}

static void add_pairs(struct draft *draft)
{
    const struct compare_view *view = draft->view;
    size_t most = view->everything ? SIZE_MAX : draft->is_comment ? 1 : POINTS_SHOWN;
    bool *chosen = highlight_pairs(view->comparison, view->gate, most);
    size_t matched = 0, shown = 0;
    bool has_mappings = false;

    for (size_t i = 0; i < view->comparison->pair_count; i++) {
        const struct pair *pair = &view->comparison->pairs[i];

        has_mappings |= pair->rank_mappings.count > 0 || pair->sites.count > 0;
        matched += pair_is_matched(pair);
        shown += chosen[i];
        if (chosen[i])
            add_pair(draft, pair);
    }
    free(chosen);
    if (shown < matched)
        add_note(draft, "%zu of %zu points are shown in detail; --all shows all.", shown, matched);
    if (matched && !has_mappings)
        add_note(draft, "To see which mappings changed, record both runs with --detail.");
}

/* The site that moved furthest the way that the job's total did, where the verdict was made. */
static struct phrase name_largest_change(const struct compare_view *view)
{
    bool *chosen = highlight_pairs(view->comparison, view->gate, 1);
    struct phrase sentence = {""};
    int64_t most = 0;

    for (size_t i = 0; i < view->comparison->pair_count; i++) {
        const struct pair *pair = &view->comparison->pairs[i];
        int64_t total = 0;
        size_t index;

        change_bytes(pair->figures[FIGURE_JOB], &total);
        bool grown = total >= 0 || view->verdict.ruling == RULING_FAILED;
        if (!chosen[i] || choose_sites(&pair->sites, grown, 1, &index, 0) == 0 ||
            llabs(site_change_bytes(&pair->sites.items[index])) <= most)
            continue;
        const struct site_change *change = &pair->sites.items[index];
        struct site_figures row = changed_row(change);
        char *label = site_label(&pair->sites.lists[change->side], &row, HEADLINE_SITE);

        most = llabs(site_change_bytes(change));
        sentence =
            phrase_of(" Largest change: %s, %s.", label, format_change(change->amounts).text);
        free(label);
    }
    free(chosen);
    return sentence;
}

void compare_write(FILE *out, enum document_format format, const struct compare_view *view)
{
    const struct comparison *comparison = view->comparison;
    struct document *document = document_create("Memory comparison", NULL);
    struct draft draft = {.document = document, .view = view};

    draft.is_comment = format == DOCUMENT_MARKDOWN && !view->everything && !view->every_rank;
    document_verdict(document, rulings[view->verdict.ruling].tone, "%s%s", view->verdict.text,
                     name_largest_change(view).text);
    if (view->verdict.growth)
        document_notice(document, TONE_PLAIN, NULL, "The largest growth: %s", view->verdict.growth);
    document_gap(document);
    document_fact(document, "Old", "%s", comparison->paths[SIDE_OLD]);
    document_fact(document, "New", "%s", comparison->paths[SIDE_NEW]);
    for (size_t i = 0; i < comparison->warning_count; i++)
        document_notice(document, TONE_WARNING, "Warning", "%s", comparison->warnings[i]);
    if (document_shows_detail(format))
        chart_timelines(document, comparison);
    if ((comparison->pair_count > 1 && !draft.is_comment) ||
        (comparison->pair_count == 1 && !pair_is_matched(&comparison->pairs[0])))
        add_overview(&draft);
    add_pairs(&draft);
    if (draft.has_bound)
        add_note(&draft, "The signs >= and <= mark bounds: a part of the run was not seen.");
    if (draft.has_estimate)
        add_note(&draft, "The sign ~ marks an estimate: PSS was not read at that very time.");
    if (draft.has_sampled)
        add_note(&draft, "The sign ~ marks a site's size that is estimated from samples.");
    if (draft.is_comment)
        add_note(&draft, "Single ranks and changes under %d KiB are left out; --all shows them.",
                 TRIFLE_KIB);
    document_finish(document, format, out);
}
