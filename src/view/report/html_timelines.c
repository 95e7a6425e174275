/* The sections of a record's page that show memory over time. */
#include <math.h>
#include <stdlib.h>

#include "analysis/advice.h"
#include "base/alloc.h"
#include "view/html/chart.h"
#include "view/html/heatmap.h"
#include "view/html/page.h"
#include "view/html/ruler.h"
#include "view/report/html_outliers.h"
#include "view/report/html_sections.h"
#include "view/report/incidents.h"

enum {
    NAMED_HOSTS = 6, /* one for each colour */
    ENVELOPE_CELLS = 400,
    MAX_RULES = 200,
    FAR_LIMIT = 4 /* times the peak: drawing a higher limit would flatten the curve */
};

static int64_t end_of(const struct timeline *timeline)
{
    const struct curve *curve = &timeline->curve;

    return max64(max64(timeline->duration_ms, 1), curve->moments[curve->count - 1].time_ms);
}

static void add_curve(struct chart *chart, const struct curve *curve, int64_t end_ms)
{
    chart_curve(chart, curve, min64(curve->known_ms, end_ms));
}

static void add_events(struct chart *chart, const struct view *view)
{
    size_t count;
    const struct incident **incidents = incidents_select(view->record, &count);
    size_t stride = view->summary_count / MAX_RULES + 1;

    for (size_t i = 0; i < count && i < MAX_RULES; i++)
        chart_vertical_rule(chart, plottable(incidents[i]->time_ms), COLOUR_RED,
                            incidents[i]->kind == INCIDENT_OOM      ? "out of memory"
                            : incidents[i]->kind == INCIDENT_KILLED ? "killed"
                                                                    : "limit passed");
    for (size_t i = 0; i < view->summary_count; i += stride) {
        const struct round *round = &view->summaries[i].snapshot->round;

        chart_vertical_rule(chart, plottable(round->time_ms), COLOUR_GREY,
                            round->mark ? round->mark : "snapshot");
    }
    free(incidents);
}

/* A limit that is too high to draw goes in the legend. */
static void add_limit(struct chart *chart, const char *name, int64_t limit, int64_t peak)
{
    if (limit <= 0)
        return;
    bool far = limit / FAR_LIMIT > peak;
    char *label =
        xasprintf("%s: %s%s", name, format_size(limit).text, far ? ", off the scale" : "");

    if (far) {
        chart_series(chart, SERIES_DASHED, COLOUR_RED, label);
        chart_point(chart, 0, NAN);
    } else {
        chart_horizontal_rule(chart, (double)limit, COLOUR_RED, label);
        chart_include(chart, NAN, (double)limit * 1.1); /* room for the marks' names */
    }
    free(label);
}

static struct chart *create_chart(const struct view *view, const char *title)
{
    struct chart *chart =
        chart_create(title, (struct axis){"Time", AXIS_MILLISECONDS, .from_zero = true},
                     (struct axis){"PSS", AXIS_BYTES, .from_zero = true});

    chart_include(chart, (double)end_of(&view->timeline), NAN);
    add_events(chart, view);
    return chart;
}

static void write_job(const struct view *view)
{
    const struct timeline *timeline = &view->timeline;
    const struct moment *peak = &timeline->peak;
    struct chart *chart = create_chart(view, "The job: all ranks together");
    char *label = xasprintf("peak %s", format_moment(peak).text);

    chart_series(chart, SERIES_AREA, COLOUR_BLUE, NULL);
    add_curve(chart, &timeline->curve, end_of(timeline));
    chart_series(chart, SERIES_DOTS, COLOUR_BLUE, NULL);
    chart_qualify(chart, moment_qualifier(peak));
    chart_labelled_point(chart, (double)peak->time_ms, (double)peak->pss, label, true);
    add_limit(chart, "job limit", view->record->run.sampling.limits.job, peak->pss);
    chart_finish(chart, view->out, CHART_IN_PAGE);
    free(label);
}

/* The highest and the lowest of all hosts at each time, so that none lies outside what is drawn. */
static void add_envelope(struct chart *chart, const struct host_history **hosts, size_t count,
                         int64_t end_ms)
{
    const struct moment *cells[ENVELOPE_CELLS];
    double low[ENVELOPE_CELLS], high[ENVELOPE_CELLS];
    bool estimated[ENVELOPE_CELLS] = {false};

    for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++)
        low[cell] = high[cell] = NAN;
    for (size_t i = 0; i < count; i++) {
        curve_maxima(&hosts[i]->curve, end_ms, cells, ENVELOPE_CELLS);
        for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++) {
            if (!cells[cell])
                continue;
            low[cell] = fmin(low[cell], (double)cells[cell]->pss);
            high[cell] = fmax(high[cell], (double)cells[cell]->pss);
            estimated[cell] |= moment_is_estimate(cells[cell]);
        }
    }
    chart_series(chart, SERIES_BAND, COLOUR_GREY, "all hosts");
    for (size_t cell = 0; cell < ENVELOPE_CELLS; cell++) {
        chart_qualify(chart, qualifier_of(estimated[cell], false));
        for (size_t edge = cell; edge <= cell + 1; edge++)
            chart_band_point(chart, (double)end_ms * (double)edge / ENVELOPE_CELLS, low[cell],
                             high[cell]);
    }
}

static int compare_peaks(const void *left, const void *right)
{
    const struct host_history *a = *(const struct host_history *const *)left;
    const struct host_history *b = *(const struct host_history *const *)right;

    return a->peak.pss != b->peak.pss ? compare64(b->peak.pss, a->peak.pss) : (a > b) - (a < b);
}

static void write_hosts(const struct view *view)
{
    const struct timeline *timeline = &view->timeline;
    const struct host_history **hosts = xcalloc(timeline->host_count, sizeof(void *));
    struct advice advice = advice_of(timeline);
    size_t count = 0;

    for (size_t i = 0; i < timeline->host_count; i++)
        if (timeline->hosts[i].peak.pss >= 0)
            hosts[count++] = &timeline->hosts[i];
    bool many = count > NAMED_HOSTS;
    struct chart *chart =
        create_chart(view, many ? "The hosts with the highest and the lowest peaks"
                                : "Each host: its ranks together");

    if (many) {
        array_sort(hosts, count, sizeof(void *), compare_peaks);
        add_envelope(chart, hosts, count, end_of(timeline));
    }
    int64_t peak = 0;
    for (size_t i = 0; i < count && i < NAMED_HOSTS; i++) {
        const struct host_history *host =
            hosts[many && i >= NAMED_HOSTS / 2 ? count - NAMED_HOSTS + i : i];

        chart_series(chart, SERIES_STEP, colour_of(i), host->name);
        add_curve(chart, &host->curve, end_of(timeline));
        peak = max64(peak, host->peak.pss);
    }
    add_limit(chart, "node limit", view->record->run.sampling.limits.node, peak);
    if (advice.reserved.host)
        add_limit(chart, "reserved", advice.reserved.limit, peak);
    if (advice.headroom.host &&
        !(advice.reserved.host && advice.reserved.limit == advice.headroom.limit))
        add_limit(chart, advice.headroom.is_cgroup ? "tightest cgroup" : "fullest host's memory",
                  advice.headroom.limit, peak);
    chart_finish(chart, view->out, CHART_IN_PAGE);
    free(hosts);
}

void section_timelines(const struct view *view)
{
    if (!view->has_curves)
        return;
    page_section(view->out, "Over time");
    write_job(view);
    write_hosts(view);
    if (view->summary_count >= MAX_RULES)
        page_note(view->out, "Only some of the %zu marks and snapshots are drawn.",
                  view->summary_count);
}

static void write_heatmap(const struct view *view, const struct member *ranks)
{
    const struct timeline *timeline = &view->timeline;
    struct heatmap *map = heatmap_create(ranks, timeline->rank_count, HEATMAP_COLUMNS);
    int64_t end_ms = end_of(timeline);
    double width_ms = (double)end_ms / HEATMAP_COLUMNS;
    const struct moment *cells[HEATMAP_COLUMNS];

    for (size_t column = 0; column < HEATMAP_COLUMNS; column++) {
        char *name =
            xasprintf("%s to %s", format_value(AXIS_MILLISECONDS, width_ms * (double)column).text,
                      format_value(AXIS_MILLISECONDS, width_ms * (double)(column + 1)).text);

        heatmap_name_column(map, column, name);
        free(name);
    }
    for (size_t i = 0; i < timeline->rank_count; i++) {
        curve_maxima(&timeline->ranks[i]->curve, end_ms, cells, HEATMAP_COLUMNS);
        for (size_t column = 0; column < HEATMAP_COLUMNS; column++)
            if (cells[column])
                heatmap_add(map, i, column, cells[column]->pss, moment_is_estimate(cells[column]));
    }
    heatmap_finish(map, view->out, "Each rank's highest PSS in each stretch of time", end_ms);
}

/* A rank that took its memory early, or gave it back, has a usual peak but an unusual mean. */
static void write_outliers(const struct view *view, const struct member *ranks)
{
    const struct timeline *timeline = &view->timeline;
    struct member *peaks = NULL, *means = NULL;
    size_t peak_count = 0, mean_count = 0;
    struct outliers outliers = {0};

    for (size_t i = 0; i < timeline->rank_count; i++) {
        struct member mean = ranks[i];

        if (!timeline_compares(timeline, timeline->ranks[i]))
            continue;
        *XAPPEND(peaks, peak_count) = ranks[i];
        mean.pss = timeline->ranks[i]->statistics.pss.mean;
        mean.estimated = false;
        if (mean.pss >= 0)
            *XAPPEND(means, mean_count) = mean;
    }
    outliers_find(&outliers, peaks, peak_count, "peak");
    outliers_find(&outliers, means, mean_count, "mean over time");
    outliers_finish(&outliers, view->out, "rank");
    free(peaks);
    free(means);
}

void section_ranks_in_time(const struct view *view)
{
    const struct timeline *timeline = &view->timeline;
    int64_t limit = view->record->run.sampling.limits.rank;

    if (!view->has_curves || timeline->rank_count == 0)
        return;
    struct member *ranks = xcalloc(timeline->rank_count, sizeof *ranks);

    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];

        ranks[i] = (struct member){rank->node->host, timeline->several_steps ? rank->step : NULL,
                                   rank->rank, rank->peak.pss, moment_is_estimate(&rank->peak)};
    }
    page_section(view->out, "Ranks");
    write_heatmap(view, ranks);
    if (limit > 0)
        page_paragraph(view->out, "The limit for each rank was %s.", format_size(limit).text);
    write_outliers(view, ranks);
    page_note(view->out, "Between readings of PSS, curves follow the kernel's cheaper counters. A "
                         "figure marked ~ is such an estimate.");
    free(ranks);
}
