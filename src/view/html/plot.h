/* A chart with two axes as chart.c has gathered it, and its drawing. */
#ifndef VIEW_HTML_PLOT_H
#define VIEW_HTML_PLOT_H

#include "base/arena.h"
#include "view/html/svg.h"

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

/* An svg_painter. It thins the series, so no drawing may be wider than the one before. */
void plot_paint(struct svg *svg, const void *gathered);

/* Move the highest, the lowest and the last of some samples to `to`, which is not after `from`.
 * Returns how many that is. */
size_t samples_keep_extremes(struct sample *to, const struct sample *from, size_t count);

#endif
