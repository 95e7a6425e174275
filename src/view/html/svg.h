/* The parts that every kind of chart has: its frame, title, legend, axes and labels. */
#ifndef VIEW_HTML_SVG_H
#define VIEW_HTML_SVG_H

#include <stdio.h>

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

enum rule_kind {
    RULE_HORIZONTAL, /* the axes stretch to include these two */
    RULE_VERTICAL,
    RULE_DIAGONAL /* y = value * x, as far as it lies within the axes: both linear, or both log */
};

enum {
    SVG_WIDE = 960,
    SVG_NARROW = 360,
    SVG_AXIS_HEIGHT = 46,
    SVG_LETTER_WIDTH = 7, /* enough for most letters */
    SVG_LINE_HEIGHT = 15,
    SVG_RULE_LINES = 3, /* for the labels of upright rules */
    SVG_MAX_LABELS = 256
};

struct label_place {
    double left;
    double right;
    double y;
};

/* One drawing of a chart. Lengths are in its own units, which are about a pixel on a screen. */
struct svg {
    FILE *out;
    const char *title;
    bool is_file;
    bool narrow;
    int width;
    int left; /* of the plot, so that charts above each other line up */
    int right;
    int top; /* of what comes under the title */
    struct label_place labels[SVG_MAX_LABELS];
    size_t label_count;
};

/* It calls svg_open, and draws. */
typedef void svg_painter(struct svg *svg, const void *chart);

/* A page holds a chart twice, and its style shows the narrow drawing on a phone. The wide one,
 * scaled down, could not be read there. */
void svg_write_figure(FILE *out, const char *title, svg_painter *paint, const void *chart);

/* A whole .svg document, with its style. */
void svg_write_file(FILE *out, const char *title, svg_painter *paint, const void *chart);

void svg_open(struct svg *svg, int height);

/* `classes` are ours and are not escaped. The text is cut to `letters`. */
void svg_text(struct svg *svg, double x, double y, const char *classes, const char *text,
              size_t letters);

/* Start a <g> of one colour, which gives its name and value when pointed at. The value is ours and
 * is not escaped. Either may be NULL. */
void svg_open_group(struct svg *svg, enum colour colour, const char *name, const char *value);

/* Beside a place: on either side, and on the first of `lines` from `y` down where no other label
 * is. Returns false if there is no room, which leaves it to the pointer and the keyboard. */
bool svg_label(struct svg *svg, double x, double y, int lines, const char *label);

/* Fit an axis across the plot, with as many ticks as can be read. */
void svg_fit_x(const struct svg *svg, struct ruler *x, double start, double end);

/* Ticks and the title, with grid lines that reach across to the other axis's far end. */
void svg_x_axis(struct svg *svg, const struct ruler *x, double top, double bottom);
void svg_y_axis(struct svg *svg, const struct ruler *y);

enum {
    LEGEND_ENTRIES = 24
};

/* A zeroed struct is empty. It borrows the names. */
struct legend {
    const char *names[LEGEND_ENTRIES];
    struct {
        enum colour colour;
        enum series_style style;
        int x;
        int y;
    } entries[LEGEND_ENTRIES];
    size_t count;
    int next_x;
    int height; /* it goes under the title */
};

/* NULL, a name that is there already, and names past the last entry are passed over. */
void legend_add(struct legend *legend, const struct svg *svg, const char *name, enum colour colour,
                enum series_style style);
void legend_write(const struct legend *legend, struct svg *svg);

#endif
