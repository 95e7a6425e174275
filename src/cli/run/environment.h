/* The variables that bring the preload hook, and through it the agents, into a job. */
#ifndef CLI_RUN_ENVIRONMENT_H
#define CLI_RUN_ENVIRONMENT_H

#include "base/error.h"

/* Remove what would start a second profile inside the command, or belongs to an outer one. */
void environment_clear(void);

/* Add PRELOAD_FILE to our LD_PRELOAD after the user's own, or STACKS_FILE before it, as that may
 * hold an allocator. Returns the library's path, or NULL. */
const char *environment_preload(const char *file, struct error *error);

#endif
