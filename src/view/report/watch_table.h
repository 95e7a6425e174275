/* The summary of a watched run. */
#ifndef VIEW_REPORT_WATCH_TABLE_H
#define VIEW_REPORT_WATCH_TABLE_H

#include "analysis/timeline.h"
#include "view/report/report.h"

/* One screen, however large the job, unless the options ask for every host or rank. */
void watch_table_print(FILE *out, const struct timeline *timeline,
                       const struct report_options *options);

#endif
