/* A timeline in one line of a terminal. */
#ifndef REPORT_SPARKLINE_H
#define REPORT_SPARKLINE_H

#include <stdio.h>

#include "report/curve.h"

/* PSS from launch to `end_ms`, on a scale from 0 to its peak, with the times on a second line.
 * Each cell shows its highest value. Block characters need a UTF-8 locale; others get ASCII. */
void sparkline_print(FILE *out, const char *label, const struct curve *curve, int64_t end_ms);

#endif
