/* Views of a job. The collector and `memprofile report` both print through here. The caller checks
 * the stream for errors. */
#ifndef VIEW_REPORT_REPORT_H
#define VIEW_REPORT_REPORT_H

#include "analysis/job.h"
#include "base/buffer.h"
#include "view/report/options.h"
#include "view/writer.h"

/* The first or the last mark that the user means by `name`: "step" is each of that name, and
 * "step #2" or "step#2" is one. NULL if there is none. */
const struct snapshot *mark_find(const struct record *record, const char *name, bool last,
                                 struct error *error);

void report_write(FILE *out, const struct job *job, enum document_format format,
                  const struct report_options *options);
void report_legacy(FILE *out, const struct job *job, const struct report_options *options);
void report_json(FILE *file, const struct job *job, const struct report_options *options);
void report_csv(FILE *file, const struct job *job);
void report_trace(FILE *out, const struct job *job);

/* `path`, which may be NULL, is that of the record's file; it helps to tell this run's series from
 * another's. */
void report_prometheus(FILE *out, const struct job *job, const char *path);

/* If the job ran out of memory, add the cause to `text` as one line, without its newline. */
bool report_memory_kill(struct buffer *text, const struct record *record);

#endif
