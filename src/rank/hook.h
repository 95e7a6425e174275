/* What a process does to be profiled: it finds out which rank it is, and joins its node's agent,
 * starting one if it is the first. This runs inside ranks, before main. It prints nothing and
 * leaves no descriptor, signal or child behind. */
#ifndef RANK_HOOK_H
#define RANK_HOOK_H

#include "launchers/launcher.h"
#include "rank/rank_protocol.h"

/* In place of getenv and putenv. Shells have functions of those names, which do not work before
 * main. `setting` is NAME=VALUE, and is copied. */
const char *hook_getenv(const char *name);
void hook_putenv(const char *setting);

/* Whether this process, or one that it descends from, has joined as this rank. */
bool hook_has_joined(const struct rank_identity *rank);

/* Join, and leave the rank of an outer step that this process was part of. `agent` is the agent's
 * path, and `command` the rank's words, or NULL. */
void hook_join(const char *agent, const struct rank_identity *rank, char *const *command);

#endif
