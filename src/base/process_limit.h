/* `ulimit -u` counts all of a user's processes and threads on a host, so ours take from the job's.
 */
#ifndef BASE_PROCESS_LIMIT_H
#define BASE_PROCESS_LIMIT_H

#include "base/error.h"

/* Fails if so few are left that we must start none. */
int process_limit_check(struct error *error);

#endif
