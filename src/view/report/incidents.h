/* Limits that were passed and ranks that were killed. */
#ifndef VIEW_REPORT_INCIDENTS_H
#define VIEW_REPORT_INCIDENTS_H

#include <stdio.h>

#include "record/record.h"

/* Whether one of our limits or the out-of-memory killer struck. */
bool incidents_stopped_job(const struct record *record);

/* Those worth telling, by time, in an array that the caller frees. A launcher kills the other ranks
 * once one has died, so a SIGKILL is told only if it came first and we did not end the job. */
const struct incident **incidents_select(const struct record *record, size_t *count);

/* A paragraph for each, then an empty line; nothing if there are none. Unless `in_full`, only the
 * first few. */
void incidents_print(FILE *out, const struct record *record, bool in_full);

#endif
