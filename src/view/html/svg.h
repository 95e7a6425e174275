/* The parts that every kind of chart has: its frame, title, legend, axes and labels. */
#ifndef VIEW_HTML_SVG_H
#define VIEW_HTML_SVG_H

#include <stdio.h>

#include "base/json_writer.h"
#include "view/html/ruler.h"

/* They can be told apart with any colour vision, on light and dark. */
enum colour {
    COLOUR_BLUE,
    COLOUR_ORANGE,
    COLOUR_GREEN,
    COLOUR_PURPLE,
    COLOUR_SKY,
    COLOUR_YELLOW,
    COLOUR_RED, /* for limits, and what is wrong */
    COLOUR_GREY /* for the rest, and what is only a guide */
};

/* For the n-th of several equals: never red or grey. */
static inline enum colour colour_of(size_t n)
{
    return (enum colour)(n % COLOUR_RED);
}

enum series_style {
    SERIES_STEP, /* each value holds until the next */
    SERIES_AREA, /* the same, shaded below */
    SERIES_LINE,
    SERIES_DASHED,
    SERIES_DOTS,
    SERIES_BAND, /* shaded between a low and a high */
    SERIES_LAYER /* a band in a stack of them, whose value is its height */
};

enum {
    SVG_LETTER_WIDTH = 7, /* enough for most letters */
    SVG_LINE_HEIGHT = 15,
    SVG_RULE_LINES = 3, /* for the labels of upright rules */
    SVG_MAX_LABELS = 256,
    SVG_MAX_KEYS = 24
};

/* One drawing of a chart. Lengths are in its own units, which are about a pixel on a screen. */
struct svg {
    FILE *out;
    struct json_writer *values; /* for chart.js; only the wide drawing of a page has it */
    bool narrow;
    int width;
    int left, right, top, bottom; /* of the plot; the first two line charts up with each other */
    struct ruler x, y;
    struct label_place {
        double left, right, y;
    } labels[SVG_MAX_LABELS];
    size_t label_count;
    const char *key_names[SVG_MAX_KEYS];
    struct legend_key {
        enum colour colour;
        enum series_style style;
    } keys[SVG_MAX_KEYS];
    size_t key_count;
};

/* It draws from `top` down, and leaves `top` and `bottom` at those of its plot. */
typedef void svg_painter(struct svg *svg, const void *chart);

/* A whole .svg document with its style, or a figure. A figure holds the chart twice, and a phone
 * shows the narrow drawing: the wide one, scaled down, could not be read there. */
void svg_write(FILE *out, bool is_file, const char *title, svg_painter *paint, const void *chart);

/* `classes` are ours and are not escaped. The text is cut to `letters`. */
void svg_text(struct svg *svg, double x, double y, const char *classes, const char *text,
              size_t letters);

/* Beside a place: on either side, and on the first of `lines` from `y` down where no other label
 * is. Returns false if there is no room, which leaves it to the pointer and the keyboard. */
bool svg_label(struct svg *svg, double x, double y, int lines, const char *label);

/* What is said of one place. Any line may be NULL. */
struct tip {
    const char *lines[3];
};

/* The pointer and the keyboard reach a chart's values, which stand in rows. A row's `kind` is one
 * of those in chart.js, and its name, which may be NULL, starts each of its tips. */
void svg_start_row(struct svg *svg, const char *kind, const char *name);
void svg_value(struct svg *svg, double x, double y, struct tip tip);

/* For the element that is open, where no script gives its value. */
void svg_title(struct svg *svg, struct tip tip);

/* A dashed line that ends to the right of its start, or above it. Its tip starts with its label. */
void svg_rule(struct svg *svg, enum colour colour, double from_x, double from_y, double to_x,
              double to_y, struct tip tip);

/* Fit a copy of the ruler to the plot, as `x` or `y`, and draw its ticks, grid and title. */
void svg_x_axis(struct svg *svg, const struct ruler *ruler);
void svg_y_axis(struct svg *svg, const struct ruler *ruler);

/* It borrows the name. NULL, a name that is there already, and too many are passed over. */
void svg_add_key(struct svg *svg, const char *name, enum colour colour, enum series_style style);

/* Draw the keys, and move `top` below them. */
void svg_legend(struct svg *svg);

#endif
