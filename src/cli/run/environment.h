/* The variables that bring the preload hook, and through it the agents, into a job. */
#ifndef CLI_RUN_ENVIRONMENT_H
#define CLI_RUN_ENVIRONMENT_H

#include <limits.h>

#include "base/error.h"

/* Remove what would start a second profile inside the command, or belongs to an outer one. */
void environment_clear(void);

/* Add the hook to our LD_PRELOAD, after the user's own, and leave its path in `preload`. */
int environment_add_preload(char preload[static PATH_MAX], struct error *error);

/* Add the library that samples allocations, before the user's own, which may hold an allocator. */
int environment_add_stacks(struct error *error);

#endif
