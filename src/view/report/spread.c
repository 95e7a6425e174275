/* How a page shows the spread of the ranks, hosts and daemons: a heat map or bars, and the
 * outliers. */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/extremes.h"
#include "base/alloc.h"
#include "base/text.h"
#include "view/html/ruler.h"
#include "view/report/sections.h"

enum {
    MAX_MARKS = 40,
    MAX_BARS = 16,
    OUTLIER_ROWS = 100 /* for each side */
};

/* Those that have no row go by number or name alone, so that even half of a large job fits. */
static void add_side(struct document *document, struct grid *grid, struct outlier *items,
                     size_t count, const char *side, enum tone tone)
{
    for (size_t i = 0; i < count && i < OUTLIER_ROWS; i++) {
        const struct chart_member *member = &items[i].member;

        grid_text(grid, member_name(member).text);
        grid_text(grid, side)->tone = tone;
        grid_text(grid, items[i].measure);
        grid_keyed(grid, member->pss, format_figure(member->pss, member->estimated, false).text);
        grid_size(grid, items[i].median);
    }
    if (count <= OUTLIER_ROWS)
        return;
    items += OUTLIER_ROWS;
    count -= OUTLIER_ROWS;
    SORT(items, count, member_compare);
    document_note(document, "%zu more %s outlier%s:", count, side, plural(count));
    for (size_t i = 0; i < count; i++) {
        const struct chart_member *member = &items[i].member;

        if (member->step && (i == 0 || !text_equal(member->step, items[i - 1].member.step)))
            document_append(document, " of %.100s:", member->step);
        document_append(document, " %.255s%s",
                        member->rank == UNKNOWN ? member->host
                                                : phrase_of("%" PRId32, member->rank).text,
                        i + 1 < count ? "," : "");
    }
}

/* Name every one, and release them. `noun` is singular. */
static void add_outliers(struct outliers *outliers, struct document *document, const char *noun)
{
    if (outliers->count == 0) {
        if (outliers->searched)
            document_note(document, "No %s is far from the others.", noun);
        return;
    }
    size_t high = outliers_sort(outliers), low = outliers->count - high;

    document_paragraph(document, "Outliers among the %ss: %zu high, %zu low.", noun, high, low);
    struct grid *grid = document_table(document, "Outlier", "Side", "Measure", ">PSS", ">Median");
    document_note(document,
                  "An outlier differs from the median by more than %d%%, %d KiB and %d times the "
                  "median deviation.",
                  FAR_PERCENT, FAR_KIB, FAR_DEVIATIONS);
    add_side(document, grid, outliers->items, high, "high", TONE_BAD);
    add_side(document, grid, outliers->items + high, low, "low", TONE_WARNING);
    free(outliers->items);
}

void add_host_spread(struct report *report, const struct figures *figures, enum series_name series)
{
    bool of_daemons = series == SERIES_DAEMONS, in_time = !figures->snapshot && !of_daemons;
    struct phrase measure =
        figures->snapshot ? snapshot_name(figures->snapshot) : phrase_of("peak");
    struct outliers outliers = {0};
    size_t count, peer_count = 0, shown = 0;
    struct placing *order = hosts_by_size(figures, series, &count);
    struct chart_member *peers = xcalloc(count, sizeof *peers);
    struct bar bars[MAX_BARS];
    struct phrase labels[MAX_BARS];

    for (size_t i = 0; i < count; i++) {
        const struct host_figures *host = &figures->hosts[order[i].index];
        struct amount amount = host_amount(host, series);
        const char *daemon = of_daemons ? host->daemons.read_name : NULL;

        /* A launcher that runs no ranks is no peer of the daemons that do. */
        if (host->ranks.count > 0 && !amount.partial)
            peers[peer_count++] =
                (struct chart_member){host->name, NULL, UNKNOWN, amount.bytes, amount.estimated};
        if (i != from_both_ends(shown, count, MAX_BARS))
            continue;
        labels[shown] = phrase_of("%s%s%s%s", daemon ? daemon : "", daemon ? " on " : "",
                                  host->name, amount.partial ? " (at least)" : "");
        bars[shown] =
            (struct bar){labels[shown].text, plottable(amount.bytes),
                         of_daemons ? COLOUR_PURPLE : COLOUR_BLUE, NULL, amount.estimated};
        shown++;
    }
    if (count > 0)
        document_heading(report->document, "%s", of_daemons ? "Daemons" : "Hosts");
    if (count > 0 && in_time && job_has_curves(report->job))
        document_chart(report->document, hosts_chart(figures));
    document_bars(report->document,
                  phrase_of("PSS of %s (%s)%s", of_daemons ? "each daemon" : "each host's ranks",
                            measure.text, shown < count ? ": the largest and the smallest" : "")
                      .text,
                  AXIS_BYTES, bars, shown);
    outliers_find(&outliers, peers, peer_count, measure.text);
    add_outliers(&outliers, report->document, of_daemons ? "daemon" : "host");
    if (in_time && !report->in_full)
        add_host_table(report, figures);
    free(peers);
    free(order);
}

static struct chart_member member_of(const struct rank_amount *rank, const char *step)
{
    return (struct chart_member){rank->node->host, step, rank->rank, rank->pss.bytes,
                                 rank->pss.estimated};
}

static void add_map_in_time(struct report *report, const struct rank_amount *ranks,
                            const struct chart_member *members, size_t count)
{
    const struct record *record = report->job->record;
    struct heatmap *map = heatmap_create(members, count, HEATMAP_COLUMNS);
    int64_t end_ms = chart_end_ms(report->job);
    double width_ms = (double)end_ms / HEATMAP_COLUMNS;
    const struct moment *cells[HEATMAP_COLUMNS];

    for (size_t column = 0; column < HEATMAP_COLUMNS; column++)
        heatmap_name_column(
            map, column,
            phrase_of("%s to %s", format_value(AXIS_MILLISECONDS, width_ms * (double)column).text,
                      format_value(AXIS_MILLISECONDS, width_ms * (double)(column + 1)).text)
                .text);
    for (size_t i = 0; i < count; i++) {
        SCOPED(curve) curve = history_curve(ranks[i].history);

        curve_maxima(&curve, end_ms, cells, HEATMAP_COLUMNS);
        for (size_t column = 0; column < HEATMAP_COLUMNS; column++)
            if (cells[column])
                heatmap_add(map, i, column, cells[column]->pss, moment_is_estimate(cells[column]));
        if (ranks[i].history->growth > 0)
            heatmap_mark_rank(map, i, "growing");
    }
    for (size_t i = 0; record->snapshot_count <= MAX_MARKS && i < record->snapshot_count; i++)
        if (snapshot_is_mark(&record->snapshots[i]))
            heatmap_mark_time(map, record->snapshots[i].round.time_ms,
                              record->snapshots[i].round.mark);
    document_heatmap(report->document, map, "Each rank's highest PSS in each stretch of time",
                     end_ms);
}

/* A rank that took its memory early, or gave it back, has a usual peak but an unusual mean. */
static void add_in_time(struct report *report, const struct figures *peak,
                        struct outliers *outliers)
{
    size_t count, peers = 0, means = 0;
    struct rank_amount *ranks = figures_list_ranks(peak, peak->nodes, peak->node_count, &count);
    struct chart_member *members = xcalloc(count, sizeof *members);
    struct chart_member *by_mean = xcalloc(count, sizeof *by_mean);

    for (size_t i = 0; i < count; i++)
        members[i] = member_of(&ranks[i], figures_step_label(peak, ranks[i].step));
    add_map_in_time(report, ranks, members, count);
    for (size_t i = 0; i < count; i++) {
        if (!ranks[i].is_peer || ranks[i].pss.bytes < 0)
            continue;
        members[peers++] = by_mean[means] = members[i];
        by_mean[means].pss = ranks[i].history->statistics.pss.mean;
        by_mean[means].estimated = false;
        means += by_mean[means].pss >= 0;
    }
    outliers_find(outliers, members, peers, "peak");
    outliers_find(outliers, by_mean, means, "mean over time");
    document_note(report->document, "Between readings of PSS, curves follow the kernel's cheaper "
                                    "counters. A figure marked ~ is such an estimate.");
    free(by_mean);
    free(members);
    free(ranks);
}

/* One rank in one snapshot. */
struct sighting {
    struct chart_member rank; /* first, for member_compare */
    size_t snapshot;
};

static bool is_new_rank(const struct sighting *sightings, size_t i)
{
    return i == 0 || member_compare(&sightings[i - 1], &sightings[i]) != 0;
}

static void add_map_of_snapshots(struct report *report, struct sighting *sightings, size_t count)
{
    const struct record *record = report->job->record;
    size_t stride = (record->snapshot_count + HEATMAP_COLUMNS - 1) / HEATMAP_COLUMNS;
    size_t columns = (record->snapshot_count + stride - 1) / stride;
    struct chart_member *ranks = NULL;
    size_t rank_count = 0;

    SORT(sightings, count, member_compare);
    for (size_t i = 0; i < count; i++)
        if (is_new_rank(sightings, i))
            *XAPPEND(ranks, rank_count) = sightings[i].rank;
    struct heatmap *map = heatmap_create(ranks, rank_count, columns);

    for (size_t column = 0; column < columns; column++)
        heatmap_name_column(map, column,
                            phrase_of("%s%s", stride > 1 ? "from " : "",
                                      snapshot_name(&record->snapshots[column * stride]).text)
                                .text);
    for (size_t i = 0, seen = 0; i < count; i++) {
        seen += is_new_rank(sightings, i);
        heatmap_add(map, seen - 1, sightings[i].snapshot / stride, sightings[i].rank.pss, false);
    }
    document_heatmap(report->document, map, "Each rank's PSS in each snapshot", UNKNOWN);
    free(ranks);
}

static void add_in_snapshots(struct report *report, struct outliers *outliers)
{
    const struct record *record = report->job->record;
    struct sighting *sightings = NULL;
    size_t sighting_count = 0;

    for (size_t i = 0; i < record->snapshot_count; i++) {
        size_t count, peer_count = 0;
        SCOPED(figures) figures = figures_at(report->job, &record->snapshots[i]);
        struct rank_amount *ranks =
            figures_list_ranks(&figures, figures.nodes, figures.node_count, &count);
        struct chart_member *peers = xcalloc(count, sizeof *peers);
        bool named = record->step_count > 1 || figures.step_count > 1;

        for (size_t j = 0; j < count; j++) {
            struct chart_member rank =
                member_of(&ranks[j], named ? report_step(report, ranks[j].step) : NULL);

            *XAPPEND(sightings, sighting_count) = (struct sighting){rank, i};
            if (ranks[j].is_peer && rank.pss >= 0)
                peers[peer_count++] = rank;
        }
        outliers_find(outliers, peers, peer_count, snapshot_name(figures.snapshot).text);
        free(peers);
        free(ranks);
    }
    if (sighting_count > 0)
        add_map_of_snapshots(report, sightings, sighting_count);
    free(sightings);
}

void add_rank_spread(struct report *report, const struct figures *figures)
{
    int64_t limit = report->job->record->run.sampling.limits.rank;
    struct outliers outliers = {0};

    if (figures->snapshot)
        add_in_snapshots(report, &outliers);
    else if (job_has_curves(report->job))
        add_in_time(report, figures, &outliers);
    if (limit > 0)
        document_paragraph(report->document, "The limit for each rank was %s.",
                           format_size(limit).text);
    add_outliers(&outliers, report->document, "rank");
}
