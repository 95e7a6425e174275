/* An axis fitted to its data: where values fall on it, its ticks, and how values read. */
#ifndef VIEW_HTML_RULER_H
#define VIEW_HTML_RULER_H

#include "base/units.h"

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

enum {
    RULER_MAX_TICKS = 24
};

struct ruler {
    struct axis axis;
    double low; /* above `high` until a value is included */
    double high;
    double start; /* the pixels of `low` and `high` */
    double end;
    double ticks[RULER_MAX_TICKS];
    size_t tick_count;
    double tick_unit; /* of every label on a linear axis: 1024 for KiB */
};

struct ruler ruler_create(struct axis axis);

/* Whether the value has a place: it is finite and, on a log axis, above 0. Others are ignored. */
bool ruler_accepts(const struct ruler *ruler, double value);
void ruler_include(struct ruler *ruler, double value);

/* Choose about `ticks` round ticks. The range widens to the ticks around it, unless it is time
 * or only just crosses 0. */
void ruler_fit(struct ruler *ruler, double start, double end, int ticks);
double ruler_place(const struct ruler *ruler, double value);
struct label ruler_tick_label(const struct ruler *ruler, size_t tick);

/* A value as the tables would give it; "-" if it is not finite. */
struct label format_value(enum axis_unit unit, double value);

#endif
