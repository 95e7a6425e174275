/* What a user would call the program that a command line runs. This runs in the hook too. */
#ifndef LAUNCHERS_PROGRAM_NAME_H
#define LAUNCHERS_PROGRAM_NAME_H

#include "base/common.h"

/* A part of one of the words, without its folder; NULL if there are none. It looks through
 * `memprofile exec` and `env`, and gives an interpreter's script or module. Where flags leave that
 * in doubt, it gives the outer program. */
const char *program_name(char *const *words);

/* Whether the name may be among this program's arguments. */
bool program_runs_another(const char *path);

/* Whether a program of this name is an interpreter or a common wrapper, and so may run a launcher.
 */
bool program_may_launch(const char *name);

/* Whether it is a container's runtime, whose command may not see this host's files. */
bool program_starts_container(const char *name);

#endif
