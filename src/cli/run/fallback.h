/* Under the spool, what `run` does in place of failing: the job runs, and keeps its status. */
#ifndef CLI_RUN_FALLBACK_H
#define CLI_RUN_FALLBACK_H

#include "cli/run/child.h"

/* From here on at most one line is said. cli_die or a lack of memory then makes this process become
 * `command`, with the environment as it is now, but for a MEMPROFILE that would only fail again. */
void fallback_enable(char **command);

/* The command has started. If the fallback is on, those failures or a crash from here on leave a
 * process that only waits for it. */
void fallback_follow(struct child *child);

/* The job is over, and its status is settled. */
void fallback_disable(void);

#endif
