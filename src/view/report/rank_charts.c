/* The heat map of the ranks, and their outliers: over time, or else across the snapshots. */
#include <stdlib.h>

#include "base/alloc.h"
#include "view/html/ruler.h"
#include "view/report/sections.h"

enum {
    MAX_MARKS = 40
};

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
        struct curve curve = history_curve(ranks[i].history);

        curve_maxima(&curve, end_ms, cells, HEATMAP_COLUMNS);
        for (size_t column = 0; column < HEATMAP_COLUMNS; column++)
            if (cells[column])
                heatmap_add(map, i, column, cells[column]->pss, moment_is_estimate(cells[column]));
        if (ranks[i].history->growth > 0)
            heatmap_mark_rank(map, i, "growing");
        curve_release(&curve);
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
        struct figures figures = figures_at(report->job, &record->snapshots[i]);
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
        figures_release(&figures);
    }
    if (sighting_count > 0)
        add_map_of_snapshots(report, sightings, sighting_count);
    free(sightings);
}

void add_rank_charts(struct report *report, const struct figures *figures)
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
