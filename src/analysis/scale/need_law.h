/* How need grows with a problem's size: a fixed part and one or two whole powers of the size.
 * docs/scale.md has the method. Running out of memory is fatal. */
#ifndef ANALYSIS_SCALE_NEED_LAW_H
#define ANALYSIS_SCALE_NEED_LAW_H

#include "analysis/scale/fit.h"

enum {
    NEED_CURVES = 10,
    NEED_STEEPEST_POWER = 4 /* steeper curves are tried only to notice such growth */
};

struct need_point {
    double size;
    double bytes;
};

struct need_curve {
    int power;
    int lower_power; /* 0 if it has one power alone */
    struct fit fit;
    double miss; /* of the point farthest from it; INFINITY if it cannot be the law */
};

struct need_law {
    struct need_curve curves[NEED_CURVES]; /* all that fit, the simplest first: that is the law */
    size_t curve_count;
    double largest_size;
    double noise; /* how far one run's need may be from the law */
    bool holds;   /* it is near the points, and not too steep */
};

struct need_range {
    double low;
    double expected;
    double high;
};

/* The points are in the order of their sizes, of which there are `sizes`, and at least two. */
void need_law_fit(struct need_law *law, const struct need_point *points, size_t count,
                  size_t sizes);

/* The range holds the law with its noise, and every other curve that fits. */
struct need_range need_law_at(const struct need_law *law, double size);

#endif
