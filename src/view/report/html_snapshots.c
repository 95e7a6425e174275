/* The sections of a record's page that show its snapshots, on timers and at marks. */
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "view/html/chart.h"
#include "view/html/heatmap.h"
#include "view/html/page.h"
#include "view/report/html_outliers.h"
#include "view/report/html_sections.h"
#include "view/report/mark_table.h"

struct phrase snapshot_name(const struct snapshot *snapshot)
{
    const struct round *round = &snapshot->round;
    struct label time = format_duration(round->time_ms);
    struct phrase name;

    if (snapshot_is_mark(snapshot))
        snprintf(name.text, sizeof name.text, "%.255s%s at %s", round->mark,
                 mark_suffix(round).text, time.text);
    else
        snprintf(name.text, sizeof name.text, "%s%s",
                 snapshot_is_near_peak(snapshot) ? "near the peak, at " : "", time.text);
    return name;
}

static void write_totals(const struct view *view)
{
    struct chart *chart = chart_create("The job at each snapshot",
                                       (struct axis){"Time", AXIS_MILLISECONDS, .from_zero = true},
                                       (struct axis){"PSS", AXIS_BYTES, .from_zero = true});
    bool few = view->summary_count <= SECTION_TABLE_ROWS;

    chart_series(chart, few ? SERIES_DOTS : SERIES_LINE, COLOUR_BLUE, NULL);
    for (size_t i = 0; i < view->summary_count; i++) {
        const struct summary *summary = &view->summaries[i];
        const struct round *round = &summary->snapshot->round;

        chart_qualify(chart, qualifier_of(false, summary->ranks.partial));
        chart_labelled_point(chart, plottable(round->time_ms), plottable(summary->ranks.total),
                             summary->ranks.partial ? "incomplete" : round->mark,
                             view->summary_count <= 8);
    }
    chart_finish(chart, view->out, CHART_IN_PAGE);
}

void section_snapshots(const struct view *view)
{
    if (view->summary_count == 0)
        return;
    page_section(view->out, "Snapshots and marks");
    if (view->summary_count > 1 && !view->has_curves)
        write_totals(view);
    struct page_table table = page_table_open(
        view->out, (const char *const[]){"Snapshot", ">Ranks", ">Job total", ">Mean rank",
                                         ">Smallest", ">Largest", ">Daemons", NULL});

    for (size_t i = 0; i < view->summary_count && i < SECTION_TABLE_ROWS; i++) {
        const struct summary *summary = &view->summaries[i];
        const struct rank_figures *ranks = &summary->ranks;

        page_cell(&table, snapshot_name(summary->snapshot).text);
        page_cell_count(&table, (int64_t)ranks->count);
        page_cell(&table, format_figure(ranks->total, false, ranks->partial).text);
        page_cell_size(&table, ranks->mean);
        page_cell_size(&table, ranks->min);
        page_cell_size(&table, ranks->max);
        page_cell(
            &table,
            format_figure(summary->daemons.total, false, summary_lacks_daemons(summary)).text);
    }
    page_table_close(&table);
    if (view->summary_count > SECTION_TABLE_ROWS)
        page_note(view->out, "These are the first %d of %zu; --format csv gives all.",
                  SECTION_TABLE_ROWS, view->summary_count);
}

/* One rank in one snapshot. */
struct sighting {
    struct member rank; /* first, for member_compare */
    size_t snapshot;
};

struct census {
    struct sighting *sightings;
    size_t count;
    struct outliers outliers;
};

static void count_snapshot(struct census *census, const struct view *view, size_t index)
{
    const struct summary *summary = &view->summaries[index];
    struct member *peers = NULL;
    size_t peer_count = 0;

    for (size_t i = 0; i < summary->answer_count; i++) {
        const struct answer *answer = &summary->answers[i];

        for (size_t j = 0; j < answer->reading->rank_count; j++) {
            const struct usage *usage = &answer->reading->ranks[j];
            bool named = view->record->step_count > 1 || summary->step_count > 1;
            struct member rank = {answer->node->host, named ? usage->step : NULL, usage->rank,
                                  usage_memory(usage).pss, false};

            *XAPPEND(census->sightings, census->count) = (struct sighting){rank, index};
            if (rank.pss >= 0 &&
                !(summary->has_launched_steps && text_equal(usage->step, STEP_COMMAND)))
                *XAPPEND(peers, peer_count) = rank;
        }
    }
    outliers_find(&census->outliers, peers, peer_count, snapshot_name(summary->snapshot).text);
    free(peers);
}

static bool is_new_rank(const struct census *census, size_t i)
{
    return i == 0 || member_compare(&census->sightings[i - 1], &census->sightings[i]) != 0;
}

static void write_heatmap(const struct view *view, struct census *census)
{
    size_t stride = (view->summary_count + HEATMAP_COLUMNS - 1) / HEATMAP_COLUMNS;
    size_t columns = (view->summary_count + stride - 1) / stride;
    struct member *ranks = NULL;
    size_t rank_count = 0;

    SORT(census->sightings, census->count, member_compare);
    for (size_t i = 0; i < census->count; i++)
        if (is_new_rank(census, i))
            *XAPPEND(ranks, rank_count) = census->sightings[i].rank;
    struct heatmap *map = heatmap_create(ranks, rank_count, columns);

    for (size_t column = 0; column < columns; column++) {
        char *name = xasprintf("%s%s", stride > 1 ? "from " : "",
                               snapshot_name(view->summaries[column * stride].snapshot).text);

        heatmap_name_column(map, column, name);
        free(name);
    }
    for (size_t i = 0, seen = 0; i < census->count; i++) {
        seen += is_new_rank(census, i);
        heatmap_add(map, seen - 1, census->sightings[i].snapshot / stride,
                    census->sightings[i].rank.pss, false);
    }
    heatmap_finish(map, view->out, "Each rank's PSS in each snapshot", UNKNOWN);
    free(ranks);
}

void section_ranks_in_snapshots(const struct view *view)
{
    struct census census = {0};

    if (view->has_curves)
        return;
    for (size_t i = 0; i < view->summary_count; i++)
        count_snapshot(&census, view, i);
    if (census.count > 0) {
        page_section(view->out, "Ranks");
        write_heatmap(view, &census);
    }
    outliers_finish(&census.outliers, view->out, "rank");
    free(census.sightings);
}
