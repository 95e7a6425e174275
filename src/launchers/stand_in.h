/* Which commands have a stand-in, and what it does with each use of one. */
#ifndef LAUNCHERS_STAND_IN_H
#define LAUNCHERS_STAND_IN_H

#include "base/common.h"

/* "PID FILE": a stand-in in that process became FILE, which may call a stand-in again. That is
 * `memprofile run`, or a site's script that looks for the real launcher on PATH. */
#define STAND_IN_VARIABLE "MEMPROFILE_STAND_IN"

/* Whether this command, in our own environment, starts a job that has no profile yet. */
bool stand_in_profiles(char *const *command);

/* Whether the launcher at this path would go wrong if it found a stand-in under its own name. */
bool stand_in_must_give_path(const char *launcher);

#endif
