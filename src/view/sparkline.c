#include "view/sparkline.h"

#include <math.h>

#include "base/units.h"

enum {
    LEVELS = 8
};

struct sparkline sparkline_of(const struct curve *curve, int64_t end_ms, size_t count)
{
    struct sparkline line = {.end_ms = end_ms};
    int64_t peak = curve_peak(curve).pss;
    const struct moment *cells[SPARKLINE_CELLS];

    if (peak <= 0 || end_ms <= 0)
        return (struct sparkline){0};
    curve_maxima(curve, end_ms, cells, count);
    for (size_t i = 0; i < count; i++)
        if (cells[i] && cells[i]->pss > 0)
            line.levels[i] = (uint8_t)clamp64(
                (int64_t)ceil(LEVELS * (double)cells[i]->pss / (double)peak), 1, LEVELS);
    return line;
}

const char *sparkline_glyph(uint8_t level, bool utf8)
{
    static const char *const blocks[] = {" ",      "\u2581", "\u2582", "\u2583", "\u2584",
                                         "\u2585", "\u2586", "\u2587", "\u2588"};
    static const char *const ascii[] = {" ", "_", ".", ":", "-", "=", "+", "*", "#"};

    return (utf8 ? blocks : ascii)[level];
}

void sparkline_write(const struct sparkline *line, bool utf8, int indent, FILE *out)
{
    putc('|', out);
    for (size_t i = 0; i < SPARKLINE_CELLS; i++)
        fputs(sparkline_glyph(line->levels[i], utf8), out);
    fprintf(out, "|\n%*s0%*s\n", indent, "", SPARKLINE_CELLS + 1,
            format_duration(line->end_ms).text);
}
