/* The axes, colours and kinds of line that charts choose from. */
#ifndef VIEW_HTML_CHART_STYLE_H
#define VIEW_HTML_CHART_STYLE_H

#include "base/common.h"

enum axis_unit {
    AXIS_COUNT, /* whole numbers */
    AXIS_NUMBER,
    AXIS_BYTES,
    AXIS_MILLISECONDS,
    AXIS_PERCENT /* 100 is the whole */
};

struct axis {
    const char *title; /* may be NULL; the ticks carry the unit */
    enum axis_unit unit;
    bool log;       /* what is not above 0 is left out */
    bool from_zero; /* for a linear axis */
};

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
    SERIES_BAND /* shaded between a low and a high */
};

#endif
