/* The summary of a watched run. */
#ifndef REPORT_WATCH_TABLE_H
#define REPORT_WATCH_TABLE_H

#include "report/report.h"
#include "report/timeline.h"

/* One screen, however large the job, unless the options ask for every host or rank. */
void watch_table_print(FILE *out, const struct timeline *timeline,
                       const struct report_options *options);

#endif
