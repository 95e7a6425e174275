#include "view/html/ruler.h"

#include <math.h>
#include <stdio.h>

struct unit {
    double size;
    const char *suffix;
};

static const struct unit byte_units[] = {{1, " B"},        {0x1p10, " KiB"}, {0x1p20, " MiB"},
                                         {0x1p30, " GiB"}, {0x1p40, " TiB"}, {0x1p50, " PiB"},
                                         {0x1p60, " EiB"}, {0, NULL}};
static const struct unit time_units[] = {{1, " ms"},   {1e3, " s"},   {6e4, " min"},
                                         {36e5, " h"}, {864e5, " d"}, {0, NULL}};
static const struct unit percent_units[] = {{1, "%"}, {0, NULL}};
static const struct unit plain_units[] = {{1, ""}, {0, NULL}};

/* The largest unit that is no larger than `value`. */
static const struct unit *unit_for(enum axis_unit kind, double value)
{
    const struct unit *unit = kind == AXIS_BYTES          ? byte_units
                              : kind == AXIS_MILLISECONDS ? time_units
                              : kind == AXIS_PERCENT      ? percent_units
                                                          : plain_units;

    while (unit[1].suffix && unit[1].size <= value)
        unit++;
    return unit;
}

/* A linear axis has one unit, in which its far end is at least 3. */
static const struct unit *linear_unit(const struct ruler *ruler)
{
    return unit_for(ruler->axis.unit, fmax(fabs(ruler->low), fabs(ruler->high)) / 3);
}

static bool is_whole(enum axis_unit unit)
{
    return unit != AXIS_NUMBER && unit != AXIS_PERCENT;
}

struct ruler ruler_create(struct axis axis)
{
    return (struct ruler){.axis = axis, .low = INFINITY, .high = -INFINITY};
}

bool ruler_accepts(const struct ruler *ruler, double value)
{
    return isfinite(value) && (!ruler->axis.log || value > 0);
}

void ruler_include(struct ruler *ruler, double value)
{
    if (!ruler_accepts(ruler, value))
        return;
    ruler->low = fmin(ruler->low, value);
    ruler->high = fmax(ruler->high, value);
}

static void add_ticks(struct ruler *ruler, double first, double last, double step)
{
    for (size_t i = 0; i < RULER_MAX_TICKS && first + (double)i <= last; i++)
        ruler->ticks[ruler->tick_count++] = (first + (double)i) * step;
}

/* The first of 1, 2, 5, 10, 20... that is at least `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    double digit = least / power;

    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static void fit_linear(struct ruler *ruler, int ticks)
{
    if (ruler->axis.from_zero)
        ruler_include(ruler, 0);
    if (ruler->high - ruler->low <= fabs(ruler->high) * 1e-9) {
        double room = ruler->high == 0 ? 1 : fabs(ruler->high) / 10;

        ruler->low -= ruler->low == 0 ? 0 : room;
        ruler->high += room;
    }
    double unit = linear_unit(ruler)->size;
    double step = unit * round_step((ruler->high - ruler->low) / ticks / unit);

    if (is_whole(ruler->axis.unit))
        step = fmax(step, 1);
    if (ruler->axis.unit == AXIS_MILLISECONDS) {
        add_ticks(ruler, ceil(ruler->low / step), floor(ruler->high / step), step);
    } else {
        /* Values that only just cross 0 do not earn a whole step on that side. */
        bool crosses = ruler->low < 0 && ruler->high > 0;
        double first = crosses && ruler->low > -step / 2 ? 0 : floor(ruler->low / step);
        double last = crosses && ruler->high < step / 2 ? 0 : ceil(ruler->high / step);

        add_ticks(ruler, first, last, step);
        ruler->low = fmin(ruler->low, ruler->ticks[0]);
        ruler->high = fmax(ruler->high, ruler->ticks[ruler->tick_count - 1]);
    }
    ruler->tick_unit = unit;
}

static void fit_log(struct ruler *ruler, int ticks)
{
    /* Sizes, and counts over a short range, are round in powers of two. */
    bool binary = ruler->axis.unit == AXIS_BYTES || ruler->high / ruler->low <= 256;
    double low = binary ? log2(ruler->low) : log10(ruler->low);
    double high = binary ? log2(ruler->high) : log10(ruler->high);
    double stride = fmax(1, ceil((high - low) / (ticks + 1)));
    double first = floor(low / stride);

    add_ticks(ruler, first, fmax(first + 1, ceil(high / stride)), stride);
    for (size_t i = 0; i < ruler->tick_count; i++)
        ruler->ticks[i] = pow(binary ? 2 : 10, ruler->ticks[i]);
    ruler->low = ruler->ticks[0];
    ruler->high = ruler->ticks[ruler->tick_count - 1];
}

void ruler_fit(struct ruler *ruler, double start, double end, int ticks)
{
    ruler->start = start;
    ruler->end = end;
    if (ruler->low > ruler->high)
        ruler_include(ruler, 1);
    if (ruler->axis.log)
        fit_log(ruler, ticks);
    else
        fit_linear(ruler, ticks);
}

double ruler_place(const struct ruler *ruler, double value)
{
    double part = ruler->axis.log ? log(value / ruler->low) / log(ruler->high / ruler->low)
                                  : (value - ruler->low) / (ruler->high - ruler->low);

    return ruler->start + part * (ruler->end - ruler->start);
}

struct label ruler_tick_label(const struct ruler *ruler, size_t tick)
{
    double value = ruler->ticks[tick];
    const struct unit *unit =
        unit_for(ruler->axis.unit, ruler->axis.log ? value : ruler->tick_unit);
    struct label label = {"0"};

    if (ruler->axis.unit == AXIS_COUNT && value >= 1e6 && fmod(value, 1e4) == 0)
        snprintf(label.text, sizeof label.text, "%.10gM", value / 1e6);
    else if (value != 0)
        snprintf(label.text, sizeof label.text, "%.*g%s",
                 ruler->axis.log && ruler->axis.unit == AXIS_MILLISECONDS ? 3 : 10,
                 value / unit->size, unit->suffix);
    return label;
}

struct label format_value(enum axis_unit unit, double value)
{
    struct label label = {"-"};
    double size = fabs(value);

    if (!isfinite(value))
        return label;
    if ((unit == AXIS_BYTES || unit == AXIS_MILLISECONDS) && size < 0x1p63)
        snprintf(label.text, sizeof label.text, "%s%.30s", value <= -0.5 ? "-" : "",
                 (unit == AXIS_BYTES ? format_size : format_duration)(llround(size)).text);
    else
        snprintf(label.text, sizeof label.text, size >= 1000 && size < 1e15 ? "%.0f%s" : "%.3g%s",
                 value, unit_for(unit, 1)->suffix);
    return label;
}
