#include "view/html/plot.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/html/markup.h"

enum {
    PLOT_HEIGHT = 220,
    DOTS_PLOT_HEIGHT = 340,
    COUNT_WIDTH = 40,
    COUNT_HEIGHT = 14
};

size_t samples_keep_extremes(struct sample *to, const struct sample *from, size_t count)
{
    size_t high = 0, low = 0, kept = 0;

    for (size_t i = 0; i < count; i++) {
        if (isnan(from[high].y) || from[i].y > from[high].y)
            high = i;
        if (isnan(from[low].y) || from[i].y < from[low].y)
            low = i;
    }
    for (size_t i = 0; i < count; i++)
        if (i == high || i == low || i == count - 1)
            to[kept++] = from[i];
    return kept;
}

/* Keep only the extremes of the samples that share a column of pixels. */
static void thin(struct series *series, const struct ruler *x)
{
    struct sample *samples = series->samples;
    size_t kept = 0;

    for (size_t first = 0, end = 0; first < series->count; first = end) {
        long column = lround(ruler_place(x, samples[first].x));

        while (end < series->count && lround(ruler_place(x, samples[end].x)) == column)
            end++;
        kept += samples_keep_extremes(samples + kept, samples + first, end - first);
    }
    series->count = kept;
}

/* With `shaded`, each unbroken stretch is closed along the bottom of the plot. */
static void write_line(const struct chart *chart, const struct series *series, bool shaded,
                       FILE *out)
{
    bool steps = series->style == SERIES_STEP || series->style == SERIES_AREA;
    bool drawing = false;

    fprintf(out, "<path class=\"%s%s\" d=\"", shaded ? "shade" : "line",
            series->style == SERIES_DASHED ? " dashed" : "");
    for (size_t i = 0; i < series->count; i++) {
        double x = ruler_place(&chart->x, series->samples[i].x);
        double y = ruler_place(&chart->y, series->samples[i].y);

        if (drawing && steps)
            fprintf(out, "H%.1f", x);
        if (isnan(y)) {
            if (drawing && shaded)
                fprintf(out, "V%.0fz", chart->y.start);
        } else if (!drawing) {
            fprintf(out, "M%.1f %.1fV%.1f", x, shaded ? chart->y.start : y, y);
        } else if (steps) {
            fprintf(out, "V%.1f", y);
        } else {
            fprintf(out, "L%.1f %.1f", x, y);
        }
        drawing = !isnan(y);
    }
    if (drawing && shaded)
        fprintf(out, "V%.0fz", chart->y.start);
    fputs("\"/>", out);
}

static void write_band(const struct chart *chart, const struct series *series, FILE *out)
{
    fputs("<path class=\"shade\" d=\"", out);
    for (size_t i = 0; i < 2 * series->count; i++) {
        bool back = i >= series->count;
        const struct sample *sample = &series->samples[back ? 2 * series->count - 1 - i : i];
        double y = back ? fmax(sample->low, chart->y.low) : sample->y;

        fprintf(out, "%c%.1f %.1f", i ? 'L' : 'M', ruler_place(&chart->x, sample->x),
                ruler_place(&chart->y, y));
    }
    fputs("\"/>", out);
}

static void write_value(FILE *out, const struct ruler *ruler, const char *qualifier, double value)
{
    markup_text(out, ruler->axis.title);
    fprintf(out, "%s%s%s", ruler->axis.title ? ": " : "", qualifier,
            format_value(ruler->axis.unit, value).text);
}

static int dot_radius(const struct series *series)
{
    return series->count > 200 ? 3 : 5;
}

/* A narrow drawing's dots have no titles: chart.js takes those of the wide one. */
static void write_dots(const struct chart *chart, const struct series *series, struct svg *svg)
{
    FILE *out = svg->out;

    for (size_t i = 0; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];
        const char *name = sample->label ? sample->label : series->name;
        double x = ruler_place(&chart->x, sample->x), y = ruler_place(&chart->y, sample->y);

        fprintf(out, "<circle class=\"dot\" cx=\"%.1f\" cy=\"%.1f\" r=\"%d\">", x, y,
                dot_radius(series));
        if (!svg->narrow) {
            fputs("<title>", out);
            markup_text(out, name);
            fputs(name ? "\n" : "", out);
            write_value(out, &chart->x, "", sample->x);
            fputc('\n', out);
            write_value(out, &chart->y, sample->qualifier, sample->y);
            fputs("</title>", out);
        }
        fputs("</circle>\n", out);
        if (sample->shown)
            svg_label(svg, x, y - 8, 2, sample->label);
    }
}

struct pile {
    double x;
    double y;
    size_t count;
};

/* Add to the first pile within reach, or start one. */
static void pile_up(struct pile **piles, size_t *count, struct pile more, double across, double up)
{
    for (size_t i = 0; i < *count; i++) {
        if (fabs((*piles)[i].x - more.x) < across && fabs((*piles)[i].y - more.y) < up) {
            (*piles)[i].count += more.count;
            return;
        }
    }
    *XAPPEND(*piles, *count) = more;
}

/* How many dots hide each other. Piles too close for a number each share one. */
static void write_counts(const struct chart *chart, struct svg *svg)
{
    struct pile *piles = NULL, *shown = NULL;
    size_t pile_count = 0, shown_count = 0;

    for (size_t i = 0; i < chart->series_count; i++) {
        const struct series *series = &chart->series[i];

        for (size_t j = 0; j < series->count && series->style == SERIES_DOTS; j++) {
            const struct sample *dot = &series->samples[j];

            pile_up(&piles, &pile_count,
                    (struct pile){ruler_place(&chart->x, dot->x), ruler_place(&chart->y, dot->y),
                                  1 + dot->others},
                    dot_radius(series), dot_radius(series));
        }
    }
    for (size_t i = 0; i < pile_count; i++)
        if (piles[i].count > 1)
            pile_up(&shown, &shown_count, piles[i], COUNT_WIDTH, COUNT_HEIGHT);
    fputs("<g class=\"counts\">", svg->out);
    for (size_t i = 0; i < shown_count; i++) {
        struct label label;

        snprintf(label.text, sizeof label.text, "×%zu", shown[i].count);
        if (!svg_label(svg, shown[i].x, shown[i].y + 5, 1, label.text))
            svg_text(svg, shown[i].x, shown[i].y + 5, "label halo middle", label.text,
                     sizeof label.text);
    }
    fputs("</g>\n", svg->out);
    free(piles);
    free(shown);
}

/* For chart.js: "LEFT|X|Y|TOP" for each sample, so that only C formats figures. */
static void write_readout(const struct chart *chart, const struct series *series, FILE *out)
{
    enum axis_unit unit = chart->y.axis.unit;

    fputs(" data-name=\"", out);
    markup_text(out, series->name ? series->name : chart->y.axis.title);
    fprintf(out, "\"%s data-values=\"",
            series->style == SERIES_STEP || series->style == SERIES_AREA ? " data-holds=\"\"" : "");
    for (size_t i = 0; i < series->count; i++) {
        const struct sample *sample = &series->samples[i];

        fprintf(out, "%s%.0f|%s|%s", i ? ";" : "", ruler_place(&chart->x, sample->x),
                format_value(chart->x.axis.unit, sample->x).text, sample->qualifier);
        if (series->style == SERIES_BAND)
            fprintf(out, "%s to ", format_value(unit, sample->low).text);
        fprintf(
            out, "%s|%.0f",
            format_value(unit, sample->y - (series->style == SERIES_LAYER ? sample->low : 0)).text,
            isnan(sample->y) ? chart->y.start : ruler_place(&chart->y, sample->y));
    }
    fputc('"', out);
}

static void write_series(const struct chart *chart, struct series *series, struct svg *svg)
{
    FILE *out = svg->out;

    if (series->count == 0)
        return;
    if (series->style != SERIES_DOTS && series->style < SERIES_BAND)
        thin(series, &chart->x);
    fprintf(out, "<g class=\"c%d%s\"", series->colour,
            series->style == SERIES_LAYER ? " layer" : "");
    if (series->style != SERIES_DOTS && !svg->is_file)
        write_readout(chart, series, out);
    fputc('>', out);
    if (series->style == SERIES_AREA)
        write_line(chart, series, true, out);
    if (series->style == SERIES_DOTS)
        write_dots(chart, series, svg);
    else if (series->style >= SERIES_BAND)
        write_band(chart, series, out);
    else
        write_line(chart, series, false, out);
    fputs("</g>\n", out);
}

static void write_rule(const struct chart *chart, const struct rule *rule, struct svg *svg)
{
    FILE *out = svg->out;
    const struct ruler *x = &chart->x, *y = &chart->y;
    double from_x = x->low, to_x = x->high, from_y = y->low, to_y = y->high;

    if (rule->kind == RULE_HORIZONTAL) {
        from_y = to_y = rule->value;
    } else if (rule->kind == RULE_VERTICAL) {
        from_x = to_x = rule->value;
    } else {
        from_x = fmax(x->low, y->low / rule->value);
        to_x = fmin(x->high, y->high / rule->value);
        if (!(from_x < to_x))
            return;
        from_y = from_x * rule->value;
        to_y = to_x * rule->value;
    }
    to_x = ruler_place(x, to_x);
    to_y = ruler_place(y, to_y);
    struct label value =
        format_value((rule->kind == RULE_VERTICAL ? x : y)->axis.unit, rule->value);
    svg_open_group(svg, rule->colour, rule->label, rule->kind == RULE_DIAGONAL ? NULL : value.text);
    fprintf(out, "<path class=\"rule\" d=\"M%.1f %.1fL%.1f %.1f\"/>", ruler_place(x, from_x),
            ruler_place(y, from_y), to_x, to_y);
    if (rule->kind == RULE_HORIZONTAL)
        svg_label(svg, x->start, to_y - 5, 2, rule->label);
    else if (rule->kind == RULE_DIAGONAL)
        svg_label(svg, to_x, to_y - 4, 2, rule->label);
    else
        svg_label(svg, to_x, to_y + 13, SVG_RULE_LINES, rule->label);
    fputs("</g>\n", out);
}

/* The upright ones go last, so that no line crosses out their labels. */
static void write_rules(const struct chart *chart, struct svg *svg)
{
    for (size_t i = 0; i < chart->rule_count; i++)
        if (chart->rules[i].kind != RULE_VERTICAL)
            write_rule(chart, &chart->rules[i], svg);
    for (size_t i = 0; i < chart->rule_count; i++)
        if (chart->rules[i].kind == RULE_VERTICAL)
            write_rule(chart, &chart->rules[i], svg);
}

void plot_paint(struct svg *svg, const void *gathered)
{
    struct chart chart = *(const struct chart *)gathered; /* each drawing fits its own rulers */
    struct legend legend = {0};
    int height = PLOT_HEIGHT;

    if (!chart.has_points) {
        svg_open(svg, svg->top + 34);
        svg_text(svg, 14, svg->top + 18, "tick", "There is nothing to plot.", 80);
        return;
    }
    for (size_t i = 0; i < chart.series_count; i++) {
        const struct series *series = &chart.series[i];

        if (series->count > 0)
            legend_add(&legend, svg, series->name, series->colour, series->style);
        if (series->style == SERIES_DOTS && chart.x.axis.unit != AXIS_MILLISECONDS && !svg->narrow)
            height = DOTS_PLOT_HEIGHT;
    }

    int top = svg->top + legend.height + (svg->narrow ? 32 : 20);
    svg_fit_x(svg, &chart.x, svg->left, svg->right);
    ruler_fit(&chart.y, top + height, top, 6);
    svg_open(svg, top + height + SVG_AXIS_HEIGHT);
    legend_write(&legend, svg);
    svg_x_axis(svg, &chart.x, top, top + height);
    svg_y_axis(svg, &chart.y);
    fprintf(svg->out, "<path class=\"cursor\" d=\"M0 %dv%d\"/>\n", top, height);
    for (size_t i = 0; i < chart.series_count; i++)
        write_series(&chart, &chart.series[i], svg);
    write_counts(&chart, svg);
    write_rules(&chart, svg);
}
