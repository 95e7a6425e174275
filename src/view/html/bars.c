#include "view/html/bars.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "view/html/markup.h"
#include "view/html/svg.h"
#include "view/phrase.h"
#include "view/plain.h"

enum {
    BAR_HEIGHT = 16,
    LABEL_LETTERS = 44,
    VALUE_WIDTH = 64
};

struct bars {
    char *title;
    enum axis_unit unit;
    size_t count;
    const char **labels;
    struct bar each[];
};

struct bars *bars_create(const char *title, enum axis_unit unit, const struct bar *bars,
                         size_t count)
{
    struct bars *copy = xcalloc(1, sizeof *copy + count * sizeof *bars);

    *copy = (struct bars){xstrdup(title), unit, count, xcalloc(count, sizeof *copy->labels)};
    for (size_t i = 0; i < count; i++) {
        copy->each[i] = bars[i];
        copy->each[i].label = copy->labels[i] = xstrdup(bars[i].label ? bars[i].label : "");
        copy->each[i].group = bars[i].group ? xstrdup(bars[i].group) : NULL;
    }
    return copy;
}

void bars_free(struct bars *bars)
{
    if (!bars)
        return;
    for (size_t i = 0; i < bars->count; i++) {
        free((char *)bars->each[i].label);
        free((char *)bars->each[i].group);
    }
    free(bars->labels);
    free(bars->title);
    free(bars);
}

/* A narrow drawing has the label above the bar, and a wide one to its left. */
static void write_bar(struct svg *svg, const struct ruler *x, const struct bars *bars, size_t index,
                      int bottom)
{
    const struct bar *bar = &bars->each[index];
    char *label = plain_clip_among(bars->labels, bars->count, index, LABEL_LETTERS);
    struct phrase value;
    double zero = ruler_place(x, 0);
    double tip = isfinite(bar->value) ? ruler_place(x, bar->value) : zero;

    snprintf(value.text, sizeof value.text, "%s%s",
             qualifier_of(bar->estimated && isfinite(bar->value), false),
             format_value(x->axis.unit, bar->value).text);
    fprintf(svg->out, "<g class=\"c%d\"><title>", bar->colour);
    markup_text(svg->out, bar->label);
    fprintf(svg->out, "\n%s</title>", value.text);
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

    for (const struct bar *bar = bars->each; bar < bars->each + bars->count; bar++) {
        left = fmax(left, 24 + SVG_LETTER_WIDTH * (double)strnlen(bar->label, LABEL_LETTERS));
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

void bars_write(const struct bars *bars, FILE *out)
{
    svg_write_figure(out, bars->title, paint, bars);
}
