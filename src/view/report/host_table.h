/* The tables of a snapshot. */
#ifndef VIEW_REPORT_HOST_TABLE_H
#define VIEW_REPORT_HOST_TABLE_H

#include <stdio.h>

#include "analysis/summary.h"

/* A row for each host. Unless `in_full`, many hosts shrink to the extremes and the spread. */
void host_table_print(FILE *out, const struct summary *summary, bool in_full);

/* A row for each step. Unless `in_full`, only the first few. */
void step_table_print(FILE *out, const struct summary *summary, bool in_full);

#endif
