/* A timeline in one line of a terminal. */
#ifndef VIEW_SPARKLINE_H
#define VIEW_SPARKLINE_H

#include <stdio.h>

#include "analysis/curve.h"

/* PSS from launch to `end_ms`, on a scale from 0 to its peak, with the times on a second line.
 * Each cell shows its highest value. Block characters need a UTF-8 locale; others get ASCII. */
void sparkline_print(FILE *out, const char *label, const struct curve *curve, int64_t end_ms);

#endif
