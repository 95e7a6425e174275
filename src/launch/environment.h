/* The variables that bring the preload hook, and through it the agents, into a job. */
#ifndef LAUNCH_ENVIRONMENT_H
#define LAUNCH_ENVIRONMENT_H

#include <limits.h>

#include "base/error.h"
#include "proc/procfs.h"

/* Remove what would start a second profile inside the command, or belongs to an outer one. */
void environment_clear(void);

/* Add the hook to our LD_PRELOAD, after the user's own, and leave its path in `preload`. */
int environment_add_preload(char preload[static PATH_MAX], struct error *error);

/* Append, each ended by a NUL, the NAME=VALUE strings that the running launcher `pid` needs besides
 * the contact. `serial` tells its step from others. `contact_file` may be NULL. */
void environment_for_launcher(struct buffer *out, pid_t pid, const char *name, unsigned serial,
                              const char *preload, const char *contact_file);

#endif
