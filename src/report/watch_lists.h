/* The tables of a watched run that have a row for every rank or host. */
#ifndef REPORT_WATCH_LISTS_H
#define REPORT_WATCH_LISTS_H

#include <stdio.h>

#include "report/timeline.h"

/* Each ends with an empty line, and returns whether it marked a figure as an estimate. */
bool watch_list_ranks(FILE *out, const struct timeline *timeline);
bool watch_list_hosts(FILE *out, const struct timeline *timeline);

#endif
