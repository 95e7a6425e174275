/* The parts that every kind of chart has: its frame, title, legend and axes. Lengths are in the
 * units of a picture that is SVG_WIDTH wide. */
#ifndef VIEW_HTML_SVG_H
#define VIEW_HTML_SVG_H

#include "view/html/ruler.h"

enum {
    SVG_WIDTH = 960,
    SVG_LEFT = 92, /* of the plot, so that charts above each other line up */
    SVG_RIGHT = 930,
    SVG_TITLE_HEIGHT = 34,
    SVG_AXIS_HEIGHT = 46,
    SVG_LETTER_WIDTH = 7 /* enough for most letters */
};

void svg_open(FILE *out, enum chart_target target, const char *title, int height);
void svg_close(FILE *out);

/* `classes` are ours and are not escaped. The text is cut to `width` characters. */
void svg_text(FILE *out, double x, double y, const char *classes, const char *text, size_t width);

/* Ticks and the title, with grid lines that reach across to the other axis's far end. */
void svg_x_axis(FILE *out, const struct ruler *x, double top, double bottom);
void svg_y_axis(FILE *out, const struct ruler *y);

enum {
    LEGEND_ENTRIES = 24
};

/* A zeroed struct is empty. It borrows the names. */
struct legend {
    struct {
        const char *name;
        enum colour colour;
        enum series_style style;
        int x;
        int row;
    } entries[LEGEND_ENTRIES];
    size_t count;
    int next_x;
    int rows;
};

/* NULL, a name that is there already, and names past the last entry are passed over. */
void legend_add(struct legend *legend, const char *name, enum colour colour,
                enum series_style style);

/* It goes under the title. */
int legend_height(const struct legend *legend);
void legend_write(const struct legend *legend, FILE *out);

#endif
