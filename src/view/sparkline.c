#include "view/sparkline.h"

#include <langinfo.h>
#include <math.h>
#include <string.h>

#include "base/units.h"
#include "view/prose.h"

enum {
    CELLS = 60,
    LEVELS = 8
};

void sparkline_print(FILE *out, const char *label, const struct curve *curve, int64_t end_ms)
{
    static const char *const blocks[LEVELS] = {"\u2581", "\u2582", "\u2583", "\u2584",
                                               "\u2585", "\u2586", "\u2587", "\u2588"};
    static const char *const ascii[LEVELS] = {"_", ".", ":", "-", "=", "+", "*", "#"};
    const char *const *marks = strcmp(nl_langinfo(CODESET), "UTF-8") == 0 ? blocks : ascii;
    int64_t peak = curve_peak(curve).pss;
    const struct moment *cells[CELLS];

    if (peak <= 0 || end_ms <= 0)
        return;
    curve_maxima(curve, end_ms, cells, CELLS);
    fprintf(out, "%-*s|", LABEL_WIDTH, label);
    for (size_t i = 0; i < CELLS; i++) {
        int64_t pss = cells[i] ? cells[i]->pss : UNKNOWN;
        int64_t level = (int64_t)ceil(LEVELS * (double)pss / (double)peak);

        fputs(pss > 0 ? marks[clamp64(level, 1, LEVELS) - 1] : " ", out);
    }
    fprintf(out, "|\n%*s0%*s\n", LABEL_WIDTH, "", CELLS + 1, format_duration(end_ms).text);
}
