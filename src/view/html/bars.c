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
static void write_bar(struct svg *svg, const struct bars *bars, size_t index, int bottom)
{
    const struct bar *bar = &bars->each[index];
    char *label = plain_clip_among(bars->labels, bars->count, index, LABEL_LETTERS);
    double zero = ruler_place(&svg->x, 0);
    double tip = isfinite(bar->value) ? ruler_place(&svg->x, bar->value) : zero;
    struct phrase value =
        phrase_of("%s%s", qualifier_of(bar->estimated && isfinite(bar->value), false),
                  format_value(bars->unit, bar->value).text);

    svg_value(svg, (zero + tip) / 2, bottom - 3 - BAR_HEIGHT / 2.0,
              (struct tip){{bar->label, value.text}});
    if (svg->narrow)
        svg_text(svg, svg->left, bottom - BAR_HEIGHT - 7, "label halo", label, LABEL_LETTERS);
    else
        svg_text(svg, svg->left - 10, bottom - 7, "label end", label, LABEL_LETTERS);
    fprintf(svg->out,
            "<rect class=\"bar c%d\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>",
            bar->colour, fmin(zero, tip), bottom - BAR_HEIGHT - 3, fabs(tip - zero), BAR_HEIGHT);
    svg_text(svg, fmax(zero, tip) + 6, bottom - 7, "label", value.text, sizeof value.text);
    free(label);
}

static void paint(struct svg *svg, const void *chart)
{
    const struct bars *bars = chart;
    struct ruler x = ruler_create((struct axis){.unit = bars->unit, .from_zero = true});
    int left = svg->left, row = svg->narrow ? 38 : 22;

    for (size_t i = 0; i < bars->count; i++) {
        const struct bar *bar = &bars->each[i];

        left =
            (int)max64(left, 24 + SVG_LETTER_WIDTH * (int)strnlen(bars->labels[i], LABEL_LETTERS));
        ruler_include(&x, bar->value);
        svg_add_key(svg, bar->group, bar->colour, SERIES_DOTS);
    }
    svg_legend(svg);
    svg->left = svg->narrow ? 14 : left;
    svg->right -= VALUE_WIDTH;
    svg->top += 4;
    svg->bottom = svg->top + (int)bars->count * row;
    svg_x_axis(svg, &x);
    svg_start_row(svg, "cells", NULL);
    for (size_t i = 0; i < bars->count; i++)
        write_bar(svg, bars, i, svg->top + (int)(i + 1) * row);
}

void bars_write(FILE *out, const char *title, enum axis_unit unit, const struct bar *each,
                size_t count)
{
    struct bars bars = {unit, each, xcalloc(count, sizeof *bars.labels), count};

    for (size_t i = 0; i < count; i++)
        bars.labels[i] = each[i].label ? each[i].label : "";
    svg_write(out, false, title, paint, &bars);
    free(bars.labels);
}
