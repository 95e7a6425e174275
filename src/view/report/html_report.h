/* The HTML view of a record. */
#ifndef VIEW_REPORT_HTML_REPORT_H
#define VIEW_REPORT_HTML_REPORT_H

#include <stdio.h>

#include "record/record.h"

/* One page, of under 5 MiB for 100,000 ranks. The caller checks the stream for errors. */
void report_html(FILE *out, const struct record *record);

#endif
