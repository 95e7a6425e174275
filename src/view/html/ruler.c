#include "view/html/ruler.h"

#include <math.h>
#include <stdio.h>

struct unit {
    double size;
    const char *suffix;
};

/* Each list ends with an empty one. */
static const struct unit units[][8] = {
    [AXIS_COUNT] = {{1, ""}, {1e6, "M"}},
    [AXIS_BYTES] = {{1, " B"},
                    {0x1p10, " KiB"},
                    {0x1p20, " MiB"},
                    {0x1p30, " GiB"},
                    {0x1p40, " TiB"},
                    {0x1p50, " PiB"},
                    {0x1p60, " EiB"}},
    [AXIS_MILLISECONDS] = {{1, " ms"}, {1e3, " s"}, {6e4, " min"}, {36e5, " h"}, {864e5, " d"}}};

/* For a tick. A linear axis has one unit, in which its far end is at least 3. */
static const struct unit *unit_for(const struct ruler *ruler, double value)
{
    const struct unit *unit = units[ruler->axis.unit];

    if (!ruler->axis.log)
        value = fmax(fabs(ruler->low), fabs(ruler->high)) / 3;
    while (unit[1].suffix && unit[1].size <= value)
        unit++;
    return unit;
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

/* The first of 1, 2, 5, 10, 20... that is at least `least`. */
static double round_step(double least)
{
    double power = pow(10, floor(log10(least)));
    double digit = least / power;

    return power * (digit <= 1 ? 1 : digit <= 2 ? 2 : digit <= 5 ? 5 : 10);
}

static double tick_value(const struct ruler *ruler, int64_t tick)
{
    return ruler->axis.log ? pow(ruler->step, (double)tick) : ruler->step * (double)tick;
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
    double unit = (ruler->unit = unit_for(ruler, 0))->size;
    bool widens = ruler->axis.unit != AXIS_MILLISECONDS;

    ruler->step = fmax(unit * round_step((ruler->high - ruler->low) / ticks / unit), 1);
    ruler->first_tick = (int64_t)(widens ? floor : ceil)(ruler->low / ruler->step);
    ruler->last_tick = (int64_t)(widens ? ceil : floor)(ruler->high / ruler->step);
    /* Values that only just cross 0 do not earn a whole step on that side. */
    if (ruler->low < 0 && ruler->high > 0) {
        ruler->first_tick += ruler->low > -ruler->step / 2;
        ruler->last_tick -= ruler->high < ruler->step / 2;
    }
}

static void fit_log(struct ruler *ruler, int ticks)
{
    /* Sizes, and counts over a short range, are round in powers of two. */
    bool binary = ruler->axis.unit == AXIS_BYTES || ruler->high / ruler->low <= 256;
    double low = binary ? log2(ruler->low) : log10(ruler->low);
    double high = binary ? log2(ruler->high) : log10(ruler->high);
    double stride = fmax(1, ceil((high - low) / (ticks + 1)));

    ruler->step = pow(binary ? 2 : 10, stride);
    ruler->first_tick = (int64_t)floor(low / stride);
    ruler->last_tick = max64(ruler->first_tick + 1, (int64_t)ceil(high / stride));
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
    ruler->low = fmin(ruler->low, tick_value(ruler, ruler->first_tick));
    ruler->high = fmax(ruler->high, tick_value(ruler, ruler->last_tick));
}

double ruler_place(const struct ruler *ruler, double value)
{
    double part = ruler->axis.log ? log(value / ruler->low) / log(ruler->high / ruler->low)
                                  : (value - ruler->low) / (ruler->high - ruler->low);

    return ruler->start + part * (ruler->end - ruler->start);
}

double ruler_tick_place(const struct ruler *ruler, int64_t tick)
{
    return ruler_place(ruler, tick_value(ruler, tick));
}

struct label ruler_tick_label(const struct ruler *ruler, int64_t tick)
{
    double value = tick_value(ruler, tick);
    const struct unit *unit = ruler->axis.log ? unit_for(ruler, value) : ruler->unit;
    struct label label = {"0"};

    if (value != 0)
        snprintf(label.text, sizeof label.text, "%.*g%s",
                 ruler->axis.log && unit->size > 1 ? 3 : 10, value / unit->size, unit->suffix);
    return label;
}

struct label format_value(enum axis_unit unit, double value)
{
    struct label label = {"-"};
    double size = fabs(value);

    if (!isfinite(value))
        return label;
    if (unit != AXIS_COUNT && size < 0x1p63)
        snprintf(label.text, sizeof label.text, "%s%.30s", value <= -0.5 ? "-" : "",
                 (unit == AXIS_BYTES ? format_size : format_duration)(llround(size)).text);
    else
        snprintf(label.text, sizeof label.text, size >= 1000 && size < 1e15 ? "%.0f" : "%.3g",
                 value);
    return label;
}
