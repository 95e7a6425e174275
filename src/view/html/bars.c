/* Horizontal bars, from top to bottom, each with its value. */
#include "view/html/chart.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/html/svg.h"
#include "view/phrase.h"
#include "view/plain.h"

enum {
    BAR_HEIGHT = 16,
    LABEL_LETTERS = 44,
    VALUE_WIDTH = 64
};

struct bars {
    enum axis_unit unit;
    const struct bar *each;
    const char **labels;
    size_t count;
};

/* A narrow drawing has the label above the bar, and a wide one to its left. */
static void write_bar(struct svg *svg, const struct ruler *x, const struct bars *bars, size_t index,
                      int bottom)
{
    const struct bar *bar = &bars->each[index];
    char *label = plain_clip_among(bars->labels, bars->count, index, LABEL_LETTERS);
    double zero = ruler_place(x, 0);
    double tip = isfinite(bar->value) ? ruler_place(x, bar->value) : zero;

    struct phrase value =
        phrase_of("%s%s", qualifier_of(bar->estimated && isfinite(bar->value), false),
                  format_value(x->axis.unit, bar->value).text);
    svg_open_group(svg, bar->colour, bar->label, value.text);
    if (svg->narrow)
        svg_text(svg, x->start, bottom - BAR_HEIGHT - 7, "label halo", label, LABEL_LETTERS);
    else
        svg_text(svg, x->start - 10, bottom - 7, "label end", label, LABEL_LETTERS);
    fprintf(svg->out,
            "<rect class=\"bar\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>",
            fmin(zero, tip), bottom - BAR_HEIGHT - 3, fabs(tip - zero), BAR_HEIGHT);
    svg_text(svg, fmax(zero, tip) + 6, bottom - 7, "label", value.text, sizeof value.text);
    fputs("</g>\n", svg->out);
    free(label);
}

static void paint(struct svg *svg, const void *chart)
{
    const struct bars *bars = chart;
    struct ruler x = ruler_create((struct axis){.unit = bars->unit, .from_zero = true});
    struct legend legend = {0};
    double left = svg->left;
    int row = svg->narrow ? 38 : 22;

    for (size_t i = 0; i < bars->count; i++) {
        const struct bar *bar = &bars->each[i];

        left = fmax(left, 24 + SVG_LETTER_WIDTH * (double)strnlen(bars->labels[i], LABEL_LETTERS));
        ruler_include(&x, bar->value);
        legend_add(&legend, svg, bar->group, bar->colour, SERIES_DOTS);
    }
    svg_fit_x(svg, &x, svg->narrow ? 14 : left, svg->right - VALUE_WIDTH);

    int top = svg->top + legend.height + 4;
    int bottom = top + (int)bars->count * row;
    svg_open(svg, bottom + 30);
    legend_write(&legend, svg);
    svg_x_axis(svg, &x, top, bottom);
    for (size_t i = 0; i < bars->count; i++)
        write_bar(svg, &x, bars, i, top + (int)(i + 1) * row);
}

void bars_write(FILE *out, const char *title, enum axis_unit unit, const struct bar *each,
                size_t count)
{
    struct bars bars = {unit, each, xcalloc(count, sizeof *bars.labels), count};

    for (size_t i = 0; i < count; i++)
        bars.labels[i] = each[i].label ? each[i].label : "";
    svg_write_figure(out, title, paint, &bars);
    free(bars.labels);
}
