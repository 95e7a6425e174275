/* The charts that have two axes: their data, and then their drawing. */
#include "view/html/chart.h"

#include <assert.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/arena.h"
#include "view/phrase.h"

enum {
    PLOT_HEIGHT = 220,
    DOTS_PLOT_HEIGHT = 340,
    COUNT_WIDTH = 40,
    COUNT_HEIGHT = 14,
    LINE_SLICES = 840,     /* one for each pixel of a wide plot */
    MOST_SAMPLES = 1 << 13 /* of a line, as a large job's day has millions of moments */
};

struct sample {
    double x;
    double y;
    double low; /* of a band; else as y */
    const char *label;
    bool shown;
    size_t others;         /* that a dot stands for */
    const char *qualifier; /* of y; never NULL */
};

struct series {
    enum series_style style;
    enum colour colour;
    const char *name;
    struct sample *samples;
    size_t count;
    const char *qualifier; /* for the samples to come */
};

struct rule {
    enum rule_kind kind;
    double value;
    enum colour colour;
    const char *label;
};

struct chart {
    const char *title;
    struct ruler x;
    struct ruler y;
    struct series *series;
    size_t series_count;
    struct rule *rules;
    size_t rule_count;
    struct arena strings;
    bool has_points;
};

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

static bool is_line(const struct series *series)
{
    return series->style < SERIES_DOTS;
}

/* Keep only the highest, the lowest and the last of the samples that share a slice of a line. */
static void thin(struct series *series)
{
    struct sample *samples = series->samples;
    double slice = (samples[series->count - 1].x - samples[0].x) / LINE_SLICES;
    size_t kept = 0;

    for (size_t first = 0, end = 0; first < series->count; first = end) {
        size_t high = first, low = first;

        for (end++; end < series->count && samples[end].x - samples[first].x <= slice; end++) {
            high = isnan(samples[high].y) || samples[end].y > samples[high].y ? end : high;
            low = isnan(samples[low].y) || samples[end].y < samples[low].y ? end : low;
        }
        for (size_t i = first; i < end; i++)
            if (i == high || i == low || i == end - 1)
                samples[kept++] = samples[i];
    }
    series->count = kept;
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
    } else if (!is_line(series)) {
        return;
    } else {
        chart_include(chart, sample.x, NAN);
        sample.y = NAN;
    }
    *XAPPEND(series->samples, series->count) = sample;
    if (is_line(series) && series->count == MOST_SAMPLES)
        thin(series);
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

void chart_curve(struct chart *chart, const struct curve *curve, int64_t until_ms)
{
    struct moment held = MOMENT_UNKNOWN;

    for (size_t i = 0; i < curve->count; i++) {
        const struct moment *moment = &curve->moments[i];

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

static bool holds(const struct series *series)
{
    return series->style == SERIES_STEP || series->style == SERIES_AREA;
}

/* With `shaded`, each unbroken stretch is closed along the bottom of the plot. */
static void write_line(struct svg *svg, const struct series *series, bool shaded)
{
    FILE *out = svg->out;
    bool steps = holds(series), drawing = false;

    fprintf(out, "<path class=\"%s%s\" d=\"", shaded ? "shade" : "line",
            series->style == SERIES_DASHED ? " dashed" : "");
    for (size_t i = 0; i < series->count; i++) {
        double x = ruler_place(&svg->x, series->samples[i].x);
        double y = ruler_place(&svg->y, series->samples[i].y);

        if (drawing && steps)
            fprintf(out, "H%.1f", x);
        if (isnan(y)) {
            if (drawing && shaded)
                fprintf(out, "V%.0fz", svg->y.start);
        } else if (!drawing) {
            fprintf(out, "M%.1f %.1fV%.1f", x, shaded ? svg->y.start : y, y);
        } else if (steps) {
            fprintf(out, "V%.1f", y);
        } else {
            fprintf(out, "L%.1f %.1f", x, y);
        }
        drawing = !isnan(y);
    }
    if (drawing && shaded)
        fprintf(out, "V%.0fz", svg->y.start);
    fputs("\"/>", out);
}

static void write_band(struct svg *svg, const struct series *series)
{
    fputs("<path class=\"shade\" d=\"", svg->out);
    for (size_t i = 0; i < 2 * series->count; i++) {
        bool back = i >= series->count;
        const struct sample *sample = &series->samples[back ? 2 * series->count - 1 - i : i];
        double y = back ? fmax(sample->low, svg->y.low) : sample->y;

        fprintf(svg->out, "%c%.1f %.1f", i ? 'L' : 'M', ruler_place(&svg->x, sample->x),
                ruler_place(&svg->y, y));
    }
    fputs("\"/>", svg->out);
}

static void write_series(struct svg *svg, const struct series *series)
{
    enum axis_unit unit = svg->y.axis.unit;

    fprintf(svg->out, "<g class=\"c%d%s\">", series->colour,
            series->style == SERIES_LAYER ? " layer" : "");
    if (series->style == SERIES_AREA)
        write_line(svg, series, true);
    if (is_line(series))
        write_line(svg, series, false);
    else
        write_band(svg, series);
    fputs("</g>\n", svg->out);
    svg_start_row(svg, holds(series) ? "steps" : "line",
                  series->name ? series->name : svg->y.axis.title);
    for (const struct sample *at = series->samples; at < series->samples + series->count; at++) {
        bool is_range = series->style == SERIES_BAND;
        struct phrase text = phrase_of(
            "%s%s%s%s (%s %s)", at->qualifier, is_range ? format_value(unit, at->low).text : "",
            is_range ? " to " : "",
            format_value(unit, at->y - (series->style == SERIES_LAYER ? at->low : 0)).text,
            holds(series) ? "from" : "at", format_value(svg->x.axis.unit, at->x).text);

        svg_value(svg, ruler_place(&svg->x, at->x),
                  isnan(at->y) ? svg->bottom : ruler_place(&svg->y, at->y),
                  (struct tip){{text.text}});
    }
}

/* Dots that hide each other. */
struct pile {
    double x;
    double y;
    size_t count;
};

struct piles {
    struct pile *items;
    size_t count;
};

/* Add to the first pile within reach, or start one. */
static void pile_up(struct piles *piles, struct pile more, double across, double up)
{
    for (size_t i = 0; i < piles->count; i++) {
        if (fabs(piles->items[i].x - more.x) < across && fabs(piles->items[i].y - more.y) < up) {
            piles->items[i].count += more.count;
            return;
        }
    }
    *XAPPEND(piles->items, piles->count) = more;
}

static struct phrase value_text(const struct axis *axis, const char *qualifier, double value)
{
    return phrase_of("%.300s%s%s%s", axis->title ? axis->title : "", axis->title ? ": " : "",
                     qualifier, format_value(axis->unit, value).text);
}

static void write_dots(struct svg *svg, const struct series *series, struct piles *piles)
{
    int radius = series->count > 200 ? 3 : 5;

    fprintf(svg->out, "<g class=\"c%d\">", series->colour);
    for (const struct sample *dot = series->samples; dot < series->samples + series->count; dot++) {
        double x = ruler_place(&svg->x, dot->x), y = ruler_place(&svg->y, dot->y);
        struct phrase across = value_text(&svg->x.axis, "", dot->x);
        struct phrase up = value_text(&svg->y.axis, dot->qualifier, dot->y);
        struct tip tip = {{dot->label ? dot->label : series->name, across.text, up.text}};

        fprintf(svg->out, "<circle class=\"dot\" cx=\"%.1f\" cy=\"%.1f\" r=\"%d\">", x, y, radius);
        if (!svg->values && !svg->narrow)
            svg_title(svg, tip);
        fputs("</circle>\n", svg->out);
        svg_value(svg, x, y, tip);
        if (dot->shown)
            svg_label(svg, x, y - 8, 2, dot->label);
        pile_up(piles, (struct pile){x, y, 1 + dot->others}, radius, radius);
    }
    fputs("</g>\n", svg->out);
}

/* Piles too close for a number each share one. */
static void write_counts(struct svg *svg, const struct piles *piles)
{
    struct piles shown = {0};

    for (size_t i = 0; i < piles->count; i++)
        if (piles->items[i].count > 1)
            pile_up(&shown, piles->items[i], COUNT_WIDTH, COUNT_HEIGHT);
    fputs("<g class=\"counts\">", svg->out);
    for (size_t i = 0; i < shown.count; i++) {
        struct pile pile = shown.items[i];
        struct phrase label = phrase_of("×%zu", pile.count);

        if (!svg_label(svg, pile.x, pile.y + 5, 1, label.text))
            svg_text(svg, pile.x, pile.y + 5, "label halo middle", label.text, sizeof label.text);
    }
    fputs("</g>\n", svg->out);
    free(shown.items);
}

static void write_rule(struct svg *svg, const struct rule *rule)
{
    const struct ruler *x = &svg->x, *y = &svg->y;
    double at = rule->value, from = fmax(x->low, y->low / at), to = fmin(x->high, y->high / at);
    struct label value = format_value((rule->kind == RULE_VERTICAL ? x : y)->axis.unit, at);
    struct tip tip = {{rule->label, rule->kind == RULE_DIAGONAL ? NULL : value.text}};

    if (rule->kind == RULE_HORIZONTAL)
        svg_rule(svg, rule->colour, x->start, ruler_place(y, at), x->end, ruler_place(y, at), tip);
    else if (rule->kind == RULE_VERTICAL)
        svg_rule(svg, rule->colour, ruler_place(x, at), y->start, ruler_place(x, at), y->end, tip);
    else if (from < to)
        svg_rule(svg, rule->colour, ruler_place(x, from), ruler_place(y, from * at),
                 ruler_place(x, to), ruler_place(y, to * at), tip);
}

static void paint(struct svg *svg, const void *gathered)
{
    const struct chart *chart = gathered;
    struct piles piles = {0};
    int height = PLOT_HEIGHT;

    if (!chart->has_points) {
        svg->bottom = svg->top;
        svg_text(svg, 14, svg->top + 24, "tick", "There is nothing to plot.", 80);
        return;
    }
    const struct series *end = chart->series + chart->series_count;

    for (const struct series *series = chart->series; series < end; series++) {
        if (series->count > 0)
            svg_add_key(svg, series->name, series->colour, series->style);
        if (series->style == SERIES_DOTS && chart->x.axis.unit != AXIS_MILLISECONDS && !svg->narrow)
            height = DOTS_PLOT_HEIGHT;
    }
    svg_legend(svg);
    svg->top += svg->narrow ? 32 : 20;
    svg->bottom = svg->top + height;
    svg_x_axis(svg, &chart->x);
    svg_y_axis(svg, &chart->y);
    for (const struct series *series = chart->series; series < end; series++)
        if (series->count > 0 && series->style != SERIES_DOTS)
            write_series(svg, series);
    svg_start_row(svg, "dots", NULL);
    for (const struct series *series = chart->series; series < end; series++)
        if (series->count > 0 && series->style == SERIES_DOTS)
            write_dots(svg, series, &piles);
    write_counts(svg, &piles);
    free(piles.items);
    /* The upright rules go last, so that no line crosses out their labels. */
    svg_start_row(svg, "rules", NULL);
    for (int upright = 0; upright < 2; upright++)
        for (size_t i = 0; i < chart->rule_count; i++)
            if ((chart->rules[i].kind == RULE_VERTICAL) == upright)
                write_rule(svg, &chart->rules[i]);
}

void chart_write(const struct chart *chart, bool is_file, FILE *out)
{
    for (size_t i = 0; i < chart->series_count; i++)
        if (is_line(&chart->series[i]) && chart->series[i].count > LINE_SLICES)
            thin(&chart->series[i]);
    svg_write(out, is_file, chart->title, paint, chart);
}
