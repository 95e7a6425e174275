/* memprofile's own records as accounting, beside the schedulers' files. A record may be a file,
 * one of several that are joined in a file, or below a folder. */
#ifndef ANALYSIS_EFFICIENCY_OWN_RECORD_H
#define ANALYSIS_EFFICIENCY_OWN_RECORD_H

#include "accounting/job_list.h"
#include "analysis/runs/list.h"

/* Whether this file is a record. It consumes nothing. */
bool starts_with_run(struct input *input);

/* Read a folder, a file of any format, or standard input for "-". A scheduler's jobs go to the
 * list, and records to `runs`. After an error, which names the file, what was read is kept. */
int own_records_load(struct run_list *runs, struct job_list *list, const char *path,
                     const struct read_options *options, struct error *error);

/* After the last file: join the records with the scheduler's jobs, and mark those without one. */
void own_records_join(struct run_list *runs, struct job_list *list);

#endif
