/* memprofile's own records as accounting, beside the schedulers' files. A record may be a file,
 * one of several that are joined in a file, or below a folder. */
#ifndef ANALYSIS_EFFICIENCY_OWN_RECORD_H
#define ANALYSIS_EFFICIENCY_OWN_RECORD_H

#include "accounting/format.h"
#include "analysis/runs/list.h"

/* A zeroed struct is empty. The caller releases `runs`. */
struct own_records {
    struct run_list runs;
    size_t taken; /* the runs before this are in the job list */
};

/* Whether this file is a record. It consumes nothing. */
bool starts_with_run(struct input *input);

/* Read a folder, a file of any format, or standard input for "-". Records are held back until a
 * scheduler's file or own_records_flush, as more launches of their jobs may follow. After an error,
 * which names the file, what was read before it is kept. */
int own_records_load(struct own_records *records, struct job_list *list, const char *path,
                     const struct read_options *options, struct error *error);
void own_records_flush(struct own_records *records, struct job_list *list);

#endif
