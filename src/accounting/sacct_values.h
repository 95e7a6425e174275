/* Times and job ids in the cells of sacct's text. */
#ifndef ACCOUNTING_SACCT_VALUES_H
#define ACCOUNTING_SACCT_VALUES_H

#include "accounting/cells.h"

enum {
    SACCT_ID_DIGITS = 16
};

/* As month_of(), for a cell that starts like "2025-03-04"; or else 0. */
uint16_t sacct_month(struct cell cell);

/* Seconds, good for differences: from "2025-03-04T10:00:00", or from a Unix time, which
 * SLURM_TIME_FORMAT=%s gives. UNKNOWN for anything else. */
int64_t sacct_time(struct cell cell);

/* Split "12_3.batch" into `job` and `step`, undoing what a spreadsheet does to an id that looks
 * like a number: "71,001.1" and "71001,1" are "71001.1". Returns what is wrong, or NULL.
 * `job` may point into `digits`. */
const char *sacct_split_id(struct cell id, char mark, char digits[static SACCT_ID_DIGITS],
                           struct cell *job, struct cell *step);

#endif
