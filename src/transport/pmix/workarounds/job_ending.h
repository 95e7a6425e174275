/* Workarounds for the way in which Open MPI ends a job. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_JOB_ENDING_H
#define TRANSPORT_PMIX_WORKAROUNDS_JOB_ENDING_H

#include "base/common.h"

/* freeze-ranks, for ORTE 4 and PRRTE 3 and 4. A daemon sleeps between its signals, and takes any
 * SIGCHLD for the end of the ranks' time. So before we stop a rank, its handler gets SA_NOCLDSTOP.
 */
void freeze_ranks_prepare(void);

/* kill-timeout, for ORTE 4: the length of that sleep is a setting, which may have come from any of
 * several places, so we ask the runtime's private registry. */
int64_t kill_timeout_ms(void);

/* late-orders, for ORTE 4: it fails a job that has finished well if it cannot write to a daemon,
 * even one that it has told to exit. Its private flag says whether it has told them. */
bool late_orders_would_harm(void);

/* quiet-termination, for ORTE 4: set the flag that it sets itself on Ctrl-C. Without it, it treats
 * the ranks that it has just killed as failures, and prints an internal error while trying to tell
 * the others. */
void quiet_termination_begin(void);

#endif
