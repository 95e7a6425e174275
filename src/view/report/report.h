/* Views of a record. The collector and `memprofile report` both print through here. */
#ifndef VIEW_REPORT_REPORT_H
#define VIEW_REPORT_REPORT_H

#include <stdio.h>

#include "base/buffer.h"
#include "record/record.h"
#include "view/report/options.h"
#include "view/writer.h"

/* The first or the last mark that the user means by `name`: "step" is each of that name, and
 * "step #2" or "step#2" is one. NULL if there is none. */
const struct snapshot *mark_find(const struct record *record, const char *name, bool last,
                                 struct error *error);

/* One of the record's snapshots. A live run prints each on a timer as soon as it is in. */
void report_snapshot_table(FILE *out, const struct record *record, const struct snapshot *snapshot);
void report_snapshot_legacy(FILE *out, const struct record *record,
                            const struct snapshot *snapshot);

/* All but the timers' snapshots. A live run prints it at the end. */
void report_closing_table(FILE *out, const struct record *record);
void report_closing_legacy(FILE *out, const struct record *record);

/* A whole record. `options` may be NULL. */
void report_write(FILE *out, const struct record *record, enum document_format format,
                  const struct report_options *options);
void report_legacy(FILE *out, const struct record *record);
void report_json(FILE *file, const struct record *record);
void report_json_with(FILE *file, const struct record *record,
                      const struct report_options *options);
void report_csv(FILE *file, const struct record *record);
void report_trace(FILE *out, const struct record *record);

/* If the job ran out of memory, add the cause to `text` as one line, without its newline. */
bool report_memory_kill(struct buffer *text, const struct record *record);

/* Add Prometheus's text format to `text`. `path`, which may be NULL, is the real path of the
 * record's file; it helps to tell this run's series from another's. */
void report_prometheus(struct buffer *text, const struct record *record, const char *path);

#endif
