/* Gathers the data of the charts that have two axes; plot.c draws them. */
#include "view/html/chart.h"

#include <assert.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/html/plot.h"
#include "view/phrase.h"

static const char *keep(struct chart *chart, const char *text)
{
    return text ? must((void *)arena_text(&chart->strings, text)) : NULL;
}

struct chart *chart_create(const char *title, struct axis x, struct axis y)
{
    struct chart *chart = xcalloc(1, sizeof *chart);

    chart->title = keep(chart, title);
    x.title = keep(chart, x.title);
    y.title = keep(chart, y.title);
    chart->x = ruler_create(x);
    chart->y = ruler_create(y);
    return chart;
}

void chart_free(struct chart *chart)
{
    if (!chart)
        return;
    for (size_t i = 0; i < chart->series_count; i++)
        free(chart->series[i].samples);
    free(chart->series);
    free(chart->rules);
    arena_release(&chart->strings);
    free(chart);
}

void chart_series(struct chart *chart, enum series_style style, enum colour colour,
                  const char *name)
{
    *XAPPEND(chart->series, chart->series_count) = (struct series){
        .style = style, .colour = colour, .name = keep(chart, name), .qualifier = ""};
}

void chart_include(struct chart *chart, double x, double y)
{
    ruler_include(&chart->x, x);
    ruler_include(&chart->y, y);
}

static struct series *last_series(const struct chart *chart)
{
    assert(chart->series_count > 0);
    return &chart->series[chart->series_count - 1];
}

void chart_qualify(struct chart *chart, const char *qualifier)
{
    last_series(chart)->qualifier = qualifier;
}

static void add_sample(struct chart *chart, struct sample sample)
{
    struct series *series = last_series(chart);

    sample.qualifier = isfinite(sample.y) ? series->qualifier : "";
    if (!ruler_accepts(&chart->x, sample.x))
        return;
    if (ruler_accepts(&chart->y, sample.y)) {
        chart_include(chart, sample.x, sample.y);
        chart_include(chart, sample.x, sample.low);
        chart->has_points = true;
    } else if (series->style == SERIES_DOTS || series->style >= SERIES_BAND) {
        return;
    } else {
        chart_include(chart, sample.x, NAN);
        sample.y = NAN;
    }
    *XAPPEND(series->samples, series->count) = sample;
}

void chart_point(struct chart *chart, double x, double y)
{
    add_sample(chart, (struct sample){.x = x, .y = y, .low = y});
}

void chart_labelled_point(struct chart *chart, double x, double y, const char *label, bool shown)
{
    add_sample(chart, (struct sample){
                          .x = x, .y = y, .low = y, .label = keep(chart, label), .shown = shown});
}

void chart_stand_for(struct chart *chart, size_t others)
{
    struct series *series = last_series(chart);

    if (series->count > 0)
        series->samples[series->count - 1].others = others;
}

void chart_band_point(struct chart *chart, double x, double low, double high)
{
    add_sample(chart, (struct sample){.x = x, .y = high, .low = low});
}

static void add_moment(struct chart *chart, int64_t time_ms, const struct moment *moment)
{
    chart_qualify(chart, moment_qualifier(moment));
    chart_point(chart, (double)time_ms, plottable(moment->pss));
}

enum {
    CURVE_SLICES = 1 << 15
};

void chart_curve(struct chart *chart, const struct curve *curve, int64_t until_ms)
{
    /* A large job's day has millions of moments. These slices are far finer than a pixel. */
    int64_t slice_ms =
        curve->count > CURVE_SLICES ? curve->moments[curve->count - 1].time_ms / CURVE_SLICES : 0;
    struct series *series = last_series(chart);
    struct moment held = MOMENT_UNKNOWN;
    size_t first = series->count;

    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

        if (slice_ms > 0 && series->count > first &&
            (double)(moment->time_ms - slice_ms) > series->samples[first].x) {
            struct sample *slice = series->samples + first;

            first += samples_keep_extremes(slice, slice, series->count - first);
            series->count = first;
        }
        add_moment(chart, moment->time_ms, moment);
        if (moment->brief)
            add_moment(chart, moment->time_ms, &held);
        else
            held = *moment;
    }
    if (curve->count > 0)
        add_moment(chart, max64(curve->moments[curve->count - 1].time_ms, until_ms), &held);
}

void chart_rule(struct chart *chart, enum rule_kind kind, double value, enum colour colour,
                const char *label)
{
    struct ruler *ruler = kind == RULE_VERTICAL ? &chart->x : &chart->y;

    if (!ruler_accepts(ruler, value))
        return;
    if (kind != RULE_DIAGONAL)
        ruler_include(ruler, value);
    *XAPPEND(chart->rules, chart->rule_count) =
        (struct rule){kind, value, colour, keep(chart, label)};
}

void chart_write_file(const struct chart *chart, FILE *out)
{
    svg_write_file(out, chart->title, plot_paint, chart);
}
