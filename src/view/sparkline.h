/* A timeline in one line of text. */
#ifndef VIEW_SPARKLINE_H
#define VIEW_SPARKLINE_H

#include <stdio.h>

#include "record/curve.h"

enum {
    SPARKLINE_CELLS = 60
};

struct sparkline {
    int64_t end_ms; /* 0 if there is nothing to show */
    uint8_t levels[SPARKLINE_CELLS];
};

/* PSS from launch to `end_ms`, on a scale from 0 to its peak. Each of the first `count`
 * cells has its highest value. */
struct sparkline sparkline_of(const struct curve *curve, int64_t end_ms, size_t count);
const char *sparkline_glyph(uint8_t level, bool utf8);

/* In block characters, or else ASCII. The times go on a second line, after `indent` spaces. */
void sparkline_write(const struct sparkline *line, bool utf8, int indent, FILE *out);

#endif
