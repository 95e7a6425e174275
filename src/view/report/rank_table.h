/* Every figure of every process of a snapshot. */
#ifndef VIEW_REPORT_RANK_TABLE_H
#define VIEW_REPORT_RANK_TABLE_H

#include <stdio.h>

#include "analysis/summary.h"

/* One table for each host, after an empty line, so that a million ranks need little memory. */
void rank_table_print(FILE *out, const struct summary *summary);

#endif
