#include "view/compare/charts.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/compare/highlights.h"
#include "analysis/compare/labels.h"
#include "base/alloc.h"

enum {
    MAX_BARS = 24,
    MAX_DOTS = 1000
};

void compare_chart_timelines(struct document *document, const struct comparison *comparison)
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
static struct bar bar_of(const char *name, const struct amount amounts[SIDES])
{
    int64_t bytes = 0;
    bool known =
        !amounts[SIDE_OLD].partial && !amounts[SIDE_NEW].partial && change_bytes(amounts, &bytes);

    return (struct bar){.label = name,
                        .value = known ? (double)bytes : NAN,
                        .colour = bytes > 0 ? COLOUR_ORANGE : COLOUR_BLUE,
                        .estimated = amounts[SIDE_OLD].estimated || amounts[SIDE_NEW].estimated};
}

void compare_chart_points(struct document *document, const struct comparison *comparison)
{
    struct bar bars[MAX_BARS];

    if (comparison->pair_count > MAX_BARS)
        return;
    for (size_t i = 0; i < comparison->pair_count; i++)
        bars[i] = bar_of(comparison->pairs[i].name,
                         pair_figure(&comparison->pairs[i], FIGURE_JOB).amounts);
    document_bars(document, "Change in the job's total", AXIS_BYTES, bars, comparison->pair_count);
}

void compare_chart_mappings(struct document *document, const char *title,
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

void compare_chart_ranks(struct document *document, const struct pair *pair)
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
