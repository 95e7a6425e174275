/* What `run` does in place of failing: the job runs, and keeps its status. */
#ifndef CLI_RUN_FALLBACK_H
#define CLI_RUN_FALLBACK_H

#include "base/common.h"

/* From here on, a failure of ours or a lack of memory makes this process become `command`, with the
 * environment as it is now, but for a MEMPROFILE that would only fail again. So does cli_die if
 * `is_quiet`. */
void fallback_enable(char **command, bool is_quiet);

/* We have failed. `reason` is NULL if it has been said. It returns only while the fallback is off.
 */
void fallback_take(const char *reason);

/* The command has started. Those failures or a crash from here on leave a process that only waits
 * for it, as our death would kill it. */
void fallback_follow(void);

/* The job is over, and its status is settled. */
void fallback_disable(void);

#endif
