/* CSV written as a stream. Start with `struct csv csv = {.out = file};`. The caller checks the
 * stream for errors. NULL and UNKNOWN give an empty cell. */
#ifndef VIEW_CSV_H
#define VIEW_CSV_H

#include <stdio.h>

#include "base/common.h"

struct csv {
    FILE *out;
    bool in_row;
};

/* Control characters become \xNN, as for a terminal, so a row is always one line. Text that a
 * spreadsheet would run as a formula gets an apostrophe in front. */
void csv_text(struct csv *csv, const char *text);
void csv_known(struct csv *csv, int64_t value);
void csv_seconds(struct csv *csv, int64_t milliseconds);
void csv_end_row(struct csv *csv);

/* A whole row, from a NULL-terminated list. */
void csv_heading(struct csv *csv, const char *const *names);

#endif
