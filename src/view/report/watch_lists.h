/* The tables of a watched run that have a row for every rank or host. */
#ifndef VIEW_REPORT_WATCH_LISTS_H
#define VIEW_REPORT_WATCH_LISTS_H

#include <stdio.h>

#include "analysis/timeline.h"

/* Each ends with an empty line, and returns whether it marked a figure as an estimate. */
bool watch_list_ranks(FILE *out, const struct timeline *timeline);
bool watch_list_hosts(FILE *out, const struct timeline *timeline);

#endif
