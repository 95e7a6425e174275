/* Views of a record. The collector and `memprofile report` both print through here. */
#ifndef VIEW_REPORT_REPORT_H
#define VIEW_REPORT_REPORT_H

#include <stdio.h>

#include "record/record.h"

struct report_options {
    bool every_host; /* and not only a summary and the outliers, when there are many */
    bool every_rank;
    bool every_mapping;
    bool every_mark;
};

/* One snapshot, on a timer or at a mark. A live run prints each on a timer as soon as it is in. */
void report_snapshot_table(FILE *out, const struct record *record, const struct snapshot *snapshot,
                           const struct report_options *options);
void report_snapshot_legacy(FILE *out, const struct record *record,
                            const struct snapshot *snapshot);

/* All that the table says after the timers' snapshots. A live run prints it at the end. */
void report_closing_table(FILE *out, const struct record *record,
                          const struct report_options *options);
void report_closing_legacy(FILE *out, const struct record *record);

/* A whole record. The first two are the timers' snapshots followed by the closing. */
void report_table(FILE *out, const struct record *record, const struct report_options *options);
void report_legacy(FILE *out, const struct record *record);
void report_json(FILE *out, const struct record *record);
void report_csv(FILE *out, const struct record *record);

#endif
