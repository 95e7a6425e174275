/* What the output of bjobs and lsb.acct have in common. */
#ifndef ACCOUNTING_LSF_H
#define ACCOUNTING_LSF_H

#include "accounting/format.h"

/* Set the job's `cpus` (its slots) and `nodes` (its distinct hosts) from a list such as
 * "4*n01:4*n02" or "n01 n01 n02". An empty list, "-" or a malformed one changes nothing. */
void lsf_count_hosts(const char *list, struct accounted_job *job);

/* Set the job's `reserved` from the mem= of a resource requirement's rusage[], using its `cpus`
 * and `nodes`, which becomes 1 if it was unknown and can be no more. A scope or unit that was
 * assumed is noted in the list. If the requirement reserves memory but the total cannot be known,
 * `skipped` says why, unless it was already set. Returns false, changing nothing, if the
 * requirement reserves no memory. */
bool lsf_read_reservation(const char *requirement, const struct source *source,
                          struct accounted_job *job);

#endif
