/* An axis fitted to its data: where values fall on it, its ticks, and how values read. */
#ifndef VIEW_HTML_RULER_H
#define VIEW_HTML_RULER_H

#include "base/units.h"

enum axis_unit {
    AXIS_COUNT,
    AXIS_BYTES,
    AXIS_MILLISECONDS
};

struct axis {
    const char *title; /* may be NULL; the ticks carry the unit */
    enum axis_unit unit;
    bool log;       /* what is not above 0 is left out */
    bool from_zero; /* for a linear axis */
};

struct ruler {
    struct axis axis;
    double low; /* above `high` until a value is included */
    double high;
    double start; /* the pixels of `low` and `high` */
    double end;
    int64_t first_tick; /* ticks are the multiples of `step`, or on a log axis its powers */
    int64_t last_tick;
    double step;
    const struct unit *unit; /* of every label on a linear axis */
};

struct ruler ruler_create(struct axis axis);

/* Whether the value has a place: it is finite and, on a log axis, above 0. Others are ignored. */
bool ruler_accepts(const struct ruler *ruler, double value);
void ruler_include(struct ruler *ruler, double value);

/* Choose about `ticks` round ticks. The range widens to the ticks around it, unless it is time
 * or only just crosses 0. */
void ruler_fit(struct ruler *ruler, double start, double end, int ticks);
double ruler_place(const struct ruler *ruler, double value);
double ruler_tick_place(const struct ruler *ruler, int64_t tick);
struct label ruler_tick_label(const struct ruler *ruler, int64_t tick);

/* A value as the tables would give it; "-" if it is not finite. */
struct label format_value(enum axis_unit unit, double value);

#endif
