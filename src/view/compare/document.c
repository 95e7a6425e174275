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
    const struct comparison *comparison;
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
    bool known = amount_is_whole(amounts[SIDE_OLD]) && amount_is_whole(amounts[SIDE_NEW]);
    int64_t bytes = known ? change_or_zero(amounts) : 0;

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

/* "3", "3 of step 2" or "command". */
static struct phrase rank_name(const struct changes *ranks, const struct change *rank)
{
    bool with_step = ranks->has_several_groups && rank->step_label;

    if (rank->group == 0)
        return phrase_of(STEP_COMMAND);
    return phrase_of("%d%s%.300s", rank->rank, with_step ? " of " : "",
                     with_step ? rank->step_label : "");
}

static void chart_ranks(struct document *document, const struct changes *ranks)
{
    struct chart *chart =
        chart_create(ranks->count > MAX_DOTS ? "The most changed ranks, new against old"
                                             : "Each rank, new against old",
                     (struct axis){"Old PSS", AXIS_BYTES, false, true},
                     (struct axis){"New PSS", AXIS_BYTES, false, true});

    chart_series(chart, SERIES_DOTS, COLOUR_ORANGE, NULL);
    for (const struct change *rank = ranks->items; rank < ranks->items + ranks->count; rank++)
        if (rank - ranks->items < MAX_DOTS || rank == ranks->grown)
            chart_labelled_point(chart, plottable(rank->amounts[SIDE_OLD].bytes),
                                 plottable(rank->amounts[SIDE_NEW].bytes),
                                 phrase_of("rank %s: %s", rank_name(ranks, rank).text,
                                           format_change(rank->amounts).text)
                                     .text,
                                 rank == ranks->grown);
    chart_diagonal(chart, 1, "no change");
    document_chart(document, chart);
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

static void add_sizes(struct grid *table, const struct amount *amounts)
{
    int64_t bytes;

    for (enum side side = 0; side < SIDES; side++)
        grid_keyed(table, amounts[side].bytes, format_amount(&amounts[side]).text);
    grid_text(table, format_change(amounts).text)->key =
        change_bytes(amounts, &bytes) ? (double)bytes : NAN;
}

static void add_amounts(struct draft *draft, struct grid *table, const struct amount *amounts)
{
    for (enum side side = 0; side < SIDES; side++) {
        draft->has_bound |= amounts[side].partial && amounts[side].bytes >= 0;
        draft->has_estimate |= amounts[side].estimated;
    }
    add_sizes(table, amounts);
    grid_text(table, format_change_percent(amounts).text)->key = change_percent(amounts);
}

static void add_ruling(struct grid *table, enum ruling ruling)
{
    grid_text(table, rulings[ruling].word)->tone = rulings[ruling].tone;
}

/* Small print, after an empty line. */
#define add_note(draft, ...)                                                                       \
    (document_gap((draft)->document), document_note((draft)->document, __VA_ARGS__))

static void add_figures(struct draft *draft, const struct pair *pair)
{
    struct grid *table = add_table(draft, "PSS", "?Gate");

    for (enum figure figure = 0; figure < FIGURES; figure++) {
        if (!pair_has_figure(pair, figure))
            continue;
        if (figure == FIGURE_GPU)
            table = add_table(draft, "GPU memory", "?Gate");
        table->detail = figure != FIGURE_JOB && pair->rulings[figure] < RULING_UNDECIDED &&
                        is_trifle(draft, pair->figures[figure]);
        grid_text(table, figure_label(pair, figure));
        add_amounts(draft, table, pair->figures[figure]);
        add_ruling(table, pair->rulings[figure]);
    }
}

/* The largest changes, and with them the largest growth, however much else shrank. If any others
 * are left, a last item without a name is their sum. Returns the count: 0 if nothing changed. */
static size_t choose_mappings(const struct changes *all, struct change chosen[MAPPINGS_SHOWN + 2])
{
    struct change rest = {0};
    size_t count = 0;

    for (size_t i = 0; i < all->count; i++) {
        const struct amount *amounts = all->items[i].amounts;

        if (i < MAPPINGS_SHOWN ? amounts[SIDE_OLD].bytes != amounts[SIDE_NEW].bytes
                               : &all->items[i] == all->grown)
            chosen[count++] = all->items[i];
        else
            for (enum side side = 0; side < SIDES; side++)
                amount_add(&rest.amounts[side], amounts[side]);
    }
    if (count > 0 && count < all->count)
        chosen[count++] = rest;
    return count;
}

static void add_mappings(struct draft *draft, const char *heading, const char *title,
                         const struct changes *all)
{
    struct change chosen[MAPPINGS_SHOWN + 2];
    struct bar bars[COUNT_OF(chosen)] = {0};
    size_t count = choose_mappings(all, chosen);

    for (size_t i = 0; i < count; i++)
        bars[i] = bar_of(chosen[i].name ? chosen[i].name : "(the rest)", chosen[i].amounts);
    document_bars(draft->document, title, AXIS_BYTES, bars, count);
    if ((count = draft->view->everything ? all->count : count) == 0)
        return;
    struct grid *table = add_table(draft, heading, "Kind");
    for (size_t i = 0; i < count; i++) {
        const struct change *change = draft->view->everything ? &all->items[i] : &chosen[i];

        table->detail = is_trifle(draft, change->amounts);
        table->role = change->name ? ROW_PLAIN : ROW_REST;
        if (change->name)
            grid_text(table, change->name);
        else
            grid_printf(table, "(%zu other%s)", all->count - i, plural(all->count - i));
        add_amounts(draft, table, change->amounts);
        grid_text(table, change->name ? mapping_kind_name((enum mapping_kind)change->group) : NULL);
    }
}

static void add_ranks(struct draft *draft, const struct changes *ranks)
{
    size_t shown = 0;

    if (ranks->count > 1)
        chart_ranks(draft->document, ranks);
    struct grid *table = add_table(draft, "Rank", "Old host", "New host");
    for (const struct change *rank = ranks->items; rank < ranks->items + ranks->count; rank++) {
        if (shown >= RANKS_SHOWN && rank != ranks->grown && !draft->view->every_rank)
            continue;
        grid_keyed(table, ranks->has_several_groups ? UNKNOWN : rank->rank,
                   rank_name(ranks, rank).text);
        add_amounts(draft, table, rank->amounts);
        for (enum side side = 0; side < SIDES; side++)
            grid_text(table, rank->hosts[side]);
        shown++;
    }
    if (shown < ranks->count)
        add_note(draft, "These are the %d most changed of %zu ranks%s; --ranks shows all.",
                 RANKS_SHOWN, ranks->count,
                 shown > RANKS_SHOWN ? ", and the one that grew most" : "");
}

/* Copy the notable changes from one end of the list, and return how many. */
static size_t choose_sites(const struct site_changes *changes, bool grown, size_t most,
                           struct site_change *chosen)
{
    size_t count = 0;

    for (size_t i = 0; i < changes->count && count < most; i++) {
        const struct site_change *change = &changes->items[grown ? i : changes->count - 1 - i];

        if ((site_change_bytes(change) > 0) == grown && site_change_is_notable(change))
            chosen[count++] = *change;
    }
    return count;
}

static int compare_sizes(const void *left, const void *right)
{
    const struct amount *a = ((const struct site_change *)left)->amounts;
    const struct amount *b = ((const struct site_change *)right)->amounts;

    return compare64(max64(b[SIDE_OLD].bytes, b[SIDE_NEW].bytes),
                     max64(a[SIDE_OLD].bytes, a[SIDE_NEW].bytes));
}

/* Copy every site with the mean rank's part as its amounts, the largest first. */
static size_t choose_means(const struct site_changes *changes, struct site_change *chosen)
{
    for (size_t i = 0; i < changes->count; i++) {
        chosen[i] = changes->items[i];
        for (enum side side = 0; side < SIDES; side++)
            chosen[i].amounts[side].bytes = per_rank(changes, side, chosen[i].amounts[side].bytes);
    }
    SORT(chosen, changes->count, compare_sizes);
    return changes->count;
}

static struct site_figures changed_row(const struct site_change *change)
{
    struct site_figures row = *change->row;

    row.own.line = change->joined ? (int32_t)UNKNOWN : row.own.line;
    return row;
}

static void add_site_caveats(struct document *document, const struct pair *pair, bool none_grew)
{
    const struct stacks *stacks[SIDES] = {pair->sites.lists[SIDE_OLD].stacks,
                                          pair->sites.lists[SIDE_NEW].stacks};

    document_gap(document);
    if (none_grew)
        document_note(document, "No site grew by 256 KiB and by more than sampling explains.");
    if (pair->kind == PAIR_PEAK)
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
    const struct site_changes *changes = &pair->sites;
    enum site_grouping by = changes->lists[SIDE_NEW].by;
    bool means = pair->samples[SIDE_OLD].rank_count != pair->samples[SIDE_NEW].rank_count;
    struct site_change *chosen = xcalloc(changes->count, sizeof *chosen);
    size_t most = draft->view->everything ? MOST_SITES : GROWN_SITES;
    size_t count = means ? (size_t)min64((int64_t)choose_means(changes, chosen), (int64_t)most)
                         : choose_sites(changes, true, most, chosen);
    bool none_grew = count == 0;
    struct amount rest[SIDES] = {0};

    if (!means)
        count += choose_sites(changes, false, draft->view->everything ? MOST_SITES : SHRUNK_SITES,
                              chosen + count);
    for (enum side side = 0; side < SIDES; side++)
        rest[side].bytes = means ? per_rank(changes, side, changes->lists[side].total)
                                 : changes->lists[side].total;
    document_gap(document);
    struct grid *table = means ? document_table(document, ">Old/rank", ">New/rank", ">Change",
                                                "Ranks", site_noun(by))
                               : document_table(document, ">Old", ">New", ">Change", site_noun(by));

    for (const struct site_change *change = chosen; change < chosen + count; change++) {
        const struct amount *amounts = change->amounts;
        struct site_figures row = changed_row(change);

        table->detail = is_trifle(draft, amounts);
        add_sizes(table, amounts);
        draft->has_sampled |= amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated;
        if (means)
            grid_holders(table,
                         site_holders(&draft->comparison->jobs[change->side], row.site).text);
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
    add_site_caveats(document, pair, none_grew);
    free(chosen);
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
    if (pair->sites.count > 0)
        add_sites(draft, pair);
    if (draft->is_comment && pair->sites.count > 0)
        return;
    add_mappings(draft, "Ranks' mappings", "Change in the ranks' mappings", &pair->rank_mappings);
    add_mappings(draft, "Daemons' mappings", "Change in the daemons' mappings",
                 &pair->daemon_mappings);
    if (pair->kind == PAIR_PEAK && pair->rank_mappings.count)
        add_note(draft,
                 "The mappings were read near each peak, at %s and at %s, so their sums can "
                 "differ from the peaks.",
                 format_duration(old->snapshot->round.time_ms).text,
                 format_duration(new->snapshot->round.time_ms).text);
    if (pair->ranks.count > 0 && !draft->is_comment)
        add_ranks(draft, &pair->ranks);
}

static void add_overview(struct draft *draft)
{
    const struct comparison *comparison = draft->comparison;

    document_gap(draft->document);
    document_heading(draft->document, "Job total at each point");
    chart_points(draft->document, comparison);
    struct grid *table = add_table(draft, "At", "?Gate, on any figure");
    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];

        grid_keyed(table, (int64_t)i, pair->name);
        add_amounts(draft, table, pair->figures[FIGURE_JOB]);
        add_ruling(table, pair->worst);
    }
}

static bool is_among(const struct comparison *comparison, const struct pair *pair, size_t most)
{
    return pair->place < most || pair == comparison->grown;
}

static void add_pairs(struct draft *draft)
{
    size_t most = draft->view->everything ? SIZE_MAX : draft->is_comment ? 1 : POINTS_SHOWN;
    size_t matched = 0, shown = 0;
    bool has_mappings = false;

    for (size_t i = 0; i < draft->comparison->pair_count; i++) {
        const struct pair *pair = &draft->comparison->pairs[i];

        has_mappings |= pair->rank_mappings.count > 0 || pair->sites.count > 0;
        matched += pair_is_matched(pair);
        if (is_among(draft->comparison, pair, most)) {
            add_pair(draft, pair);
            shown++;
        }
    }
    if (shown < matched)
        add_note(draft, "%zu of %zu points are shown in detail; --all shows all.", shown, matched);
    if (matched && !has_mappings)
        add_note(draft, "To see which mappings changed, record both runs with --detail.");
}

/* The site that moved furthest the way that the job's total did, where the verdict was made. */
static struct phrase name_largest_change(const struct comparison *comparison)
{
    struct phrase sentence = {""};
    int64_t most = 0;

    for (size_t i = 0; i < comparison->pair_count; i++) {
        const struct pair *pair = &comparison->pairs[i];
        bool grown =
            change_or_zero(pair->figures[FIGURE_JOB]) >= 0 || comparison->ruling == RULING_FAILED;
        struct site_change change;

        if (!is_among(comparison, pair, 1) || !choose_sites(&pair->sites, grown, 1, &change) ||
            llabs(site_change_bytes(&change)) <= most)
            continue;
        struct site_figures row = changed_row(&change);
        struct phrase label = site_label(&pair->sites.lists[change.side], &row, HEADLINE_SITE);

        most = llabs(site_change_bytes(&change));
        sentence =
            phrase_of(" Largest change: %s, %s.", label.text, format_change(change.amounts).text);
    }
    return sentence;
}

void compare_write(FILE *out, enum document_format format, const struct compare_view *view)
{
    const struct comparison *comparison = view->comparison;
    struct document *document = document_create("Memory comparison", NULL);
    struct draft draft = {.document = document, .view = view, .comparison = comparison};

    draft.is_comment = format == DOCUMENT_MARKDOWN && !view->everything && !view->every_rank;
    document_verdict(document, rulings[comparison->ruling].tone, "%s%s", comparison->verdict.data,
                     name_largest_change(comparison).text);
    if (comparison->growth.data)
        document_notice(document, TONE_PLAIN, NULL, "The largest growth: %s",
                        comparison->growth.data);
    document_gap(document);
    document_fact(document, "Old", "%s", view->paths[SIDE_OLD]);
    document_fact(document, "New", "%s", view->paths[SIDE_NEW]);
    for (size_t i = 0; i < comparison->warnings.count; i++)
        document_notice(document, TONE_WARNING, "Warning", "%s", comparison->warnings.list[i]);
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
