/* The bar charts of chart.h. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "view/html/markup.h"
#include "view/html/svg.h"
#include "view/phrase.h"

enum {
    ROW_HEIGHT = 22,
    LABEL_LETTERS = 44,
    VALUE_WIDTH = 64
};

static void write_bar(FILE *out, const struct ruler *x, const struct bar *bar, int top)
{
    struct phrase value;
    double zero = ruler_place(x, 0);
    double tip = isfinite(bar->value) ? ruler_place(x, bar->value) : zero;

    snprintf(value.text, sizeof value.text, "%s%s",
             qualifier_of(bar->estimated && isfinite(bar->value), false),
             format_value(x->axis.unit, bar->value).text);
    fprintf(out, "<g class=\"c%d\"><title>", bar->colour);
    markup_text(out, bar->label);
    fprintf(out, "\n%s</title>", value.text);
    svg_text(out, x->start - 10, top + 15, "label end", bar->label, LABEL_LETTERS);
    fprintf(out, "<rect class=\"bar\" x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"%d\" rx=\"2\"/>",
            fmin(zero, tip), top + 3, fabs(tip - zero), ROW_HEIGHT - 6);
    svg_text(out, fmax(zero, tip) + 6, top + 15, "label", value.text, sizeof value.text);
    fputs("</g>\n", out);
}

void chart_bars(FILE *out, enum chart_target target, const char *title, enum axis_unit unit,
                const struct bar *bars, size_t count)
{
    struct ruler x = ruler_create((struct axis){.unit = unit, .from_zero = true});
    struct legend legend = {0};
    double left = SVG_LEFT;

    if (count == 0 && target == CHART_IN_PAGE)
        return;
    for (size_t i = 0; i < count; i++) {
        size_t letters = bars[i].label ? strnlen(bars[i].label, LABEL_LETTERS) : 0;

        left = fmax(left, 24 + SVG_LETTER_WIDTH * (double)letters);
        ruler_include(&x, bars[i].value);
        legend_add(&legend, bars[i].group, bars[i].colour, SERIES_DOTS);
    }
    ruler_fit(&x, left, SVG_RIGHT - VALUE_WIDTH, 6);

    int top = SVG_TITLE_HEIGHT + legend_height(&legend) + 4;
    int bottom = top + (int)count * ROW_HEIGHT;
    svg_open(out, target, title, bottom + 30);
    legend_write(&legend, out);
    svg_x_axis(out, &x, top, bottom);
    for (size_t i = 0; i < count; i++)
        write_bar(out, &x, &bars[i], top + (int)i * ROW_HEIGHT);
    svg_close(out);
}

struct bars {
    char *title;
    enum axis_unit unit;
    size_t count;
    struct bar each[];
};

struct bars *bars_create(const char *title, enum axis_unit unit, const struct bar *bars,
                         size_t count)
{
    struct bars *copy = xcalloc(1, sizeof *copy + count * sizeof *bars);

    *copy = (struct bars){xstrdup(title), unit, count};
    for (size_t i = 0; i < count; i++) {
        copy->each[i] = bars[i];
        copy->each[i].label = xstrdup(bars[i].label ? bars[i].label : "");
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
    free(bars->title);
    free(bars);
}

void bars_write(const struct bars *bars, FILE *out)
{
    chart_bars(out, CHART_IN_PAGE, bars->title, bars->unit, bars->each, bars->count);
}
