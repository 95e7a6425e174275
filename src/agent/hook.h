/* What a process does to be profiled: it finds out which rank it is, and joins its node's agent,
 * starting one if it is the first. This runs inside ranks, before main. It prints nothing and
 * leaves no descriptor, signal or child behind. */
#ifndef AGENT_HOOK_H
#define AGENT_HOOK_H

#include "base/knock.h"

/* Fill in a KNOCK_JOIN from the launcher's variables. False if they mark no rank. */
bool hook_identify(struct knock *knock);

/* Join, if this is a rank that has not yet. `agent` is the agent's path. */
void hook_join(const char *agent);

/* Whether a program's name is that of an MPI's own launcher, of any launcher, or of a daemon. */
bool hook_is_mpirun(const char *name);
bool hook_is_launcher(const char *name);
bool hook_is_daemon(const char *name);

#endif
