/* Horizontal bars, from top to bottom, each with its value. */
#ifndef VIEW_HTML_BARS_H
#define VIEW_HTML_BARS_H

#include "view/html/chart.h"

struct bar {
    const char *label;
    double value; /* below 0 it points left; NAN shows as "-" */
    enum colour colour;
    const char *group; /* the colour's name in the legend; may be NULL */
    bool estimated;
};

struct bars;

/* It copies the bars and their strings. */
struct bars *bars_create(const char *title, enum axis_unit unit, const struct bar *bars,
                         size_t count);
void bars_free(struct bars *bars);
void bars_write(const struct bars *bars, FILE *out);

#endif
