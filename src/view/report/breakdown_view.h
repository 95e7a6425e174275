/* A snapshot's breakdown, for a terminal and for programs. */
#ifndef VIEW_REPORT_BREAKDOWN_VIEW_H
#define VIEW_REPORT_BREAKDOWN_VIEW_H

#include "base/json_writer.h"
#include "record/record.h"

/* The largest rows, or every row, with an empty line after each table. Nothing without mappings. */
void breakdown_print(FILE *out, const struct record *record, const struct snapshot *snapshot,
                     bool every_row);

/* The member "breakdown", which is null if `snapshot` is NULL or has no mappings. */
void breakdown_put(struct json_writer *json, const struct record *record,
                   const struct snapshot *snapshot);

#endif
