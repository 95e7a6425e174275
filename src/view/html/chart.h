/* Charts in SVG, for a page or as files of their own. Axes fit the data. Pointing gives values:
 * everywhere in a page, and at dots and rules in a file.
 *
 * Strings are plain text; they are copied and escaped here. The caller checks the stream for
 * errors. Running out of memory is fatal. */
#ifndef VIEW_HTML_CHART_H
#define VIEW_HTML_CHART_H

#include <math.h>
#include <stdio.h>

#include "record/curve.h"
#include "view/html/svg.h"

/* For a chart: NAN if UNKNOWN. */
static inline double plottable(int64_t value)
{
    return value < 0 ? NAN : (double)value;
}

enum rule_kind {
    RULE_HORIZONTAL, /* the axes stretch to include these two */
    RULE_VERTICAL,
    RULE_DIAGONAL /* y = value * x, as far as it lies within the axes: both linear, or both log */
};

struct chart;

struct chart *chart_create(const char *title, struct axis x, struct axis y);

/* Start a series, drawn over the earlier ones. The legend lists each name once; NULL has no entry.
 */
void chart_series(struct chart *chart, enum series_style style, enum colour colour,
                  const char *name);

/* Add to the last series; but for dots, in the order of x. A y of NAN breaks a line. However many
 * points a line has, it takes bounded space and keeps its highs and lows. */
void chart_point(struct chart *chart, double x, double y);

/* The PSS of a curve, against milliseconds. Its last value holds until `until_ms`. */
void chart_curve(struct chart *chart, const struct curve *curve, int64_t until_ms);

/* Pointing at the points that the last series gets from now on shows this before their y. It comes
 * from qualifier_of, so it is neither copied nor escaped. */
void chart_qualify(struct chart *chart, const char *qualifier);

/* A dot that gives `label` when pointed at and, if `shown`, has it written beside it. */
void chart_labelled_point(struct chart *chart, double x, double y, const char *label, bool shown);

/* Dots that overlap show their count. The last one added counts for `others` as well as itself. */
void chart_stand_for(struct chart *chart, size_t others);

void chart_band_point(struct chart *chart, double x, double low, double high);

/* A dashed line. `label` may be NULL. */
void chart_rule(struct chart *chart, enum rule_kind kind, double value, enum colour colour,
                const char *label);
#define chart_diagonal(chart, slope, label)                                                        \
    chart_rule(chart, RULE_DIAGONAL, slope, COLOUR_GREY, label)

/* Stretch the axes to include a place. Either may be NAN. */
void chart_include(struct chart *chart, double x, double y);

/* As a figure of a page, or as a whole .svg file. */
void chart_write(const struct chart *chart, bool is_file, FILE *out);

/* For a chart that no document takes. NULL can be freed. */
void chart_free(struct chart *chart);

struct bar {
    const char *label;
    double value; /* below 0 it points left; NAN shows as "-" */
    enum colour colour;
    const char *group; /* the colour's name in the legend; may be NULL */
    bool estimated;
};

/* A chart of horizontal bars, for a page. */
void bars_write(FILE *out, const char *title, enum axis_unit unit, const struct bar *each,
                size_t count);

#endif
