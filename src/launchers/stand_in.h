/* Which commands have a stand-in, and what it does with each use of one. */
#ifndef LAUNCHERS_STAND_IN_H
#define LAUNCHERS_STAND_IN_H

#include "base/words.h"

/* Add the name of each command that has one. */
void stand_in_names(struct words *names);

/* Whether this command, in our own environment, starts a job that has no profile yet. */
bool stand_in_profiles(char *const *command);

/* Whether the launcher at this path would go wrong if it found a stand-in under its own name. */
bool stand_in_must_give_path(const char *launcher);

#endif
