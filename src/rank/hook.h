/* What a process does to be profiled: it finds out which rank it is, and joins its node's agent,
 * starting one if it is the first. This runs inside ranks, before main. It prints nothing and
 * leaves no descriptor, signal or child behind. */
#ifndef RANK_HOOK_H
#define RANK_HOOK_H

#include "launchers/launcher.h"
#include "rank/rank_protocol.h"

/* Whether this process, or one that it descends from, has joined as this rank. */
bool hook_has_joined(const struct rank_identity *rank);

/* Tell `run`, or an agent, that this process is the launcher `command`, and take on the settings in
 * the reply. With `words`, the reply may also start it anew with other flags. `socket_name` may be
 * NULL. Returns whether there was a reply. */
bool hook_ask(const char *socket_name, const char *command, char *const *words);

/* Before joining: leave the rank of an outer step, if any, whose sampler hands over the key. */
void hook_leave_outer_rank(void);

/* Join, and forget the key. `agent` is the agent's path, and `command` the rank's words, or NULL.
 */
void hook_join(const char *agent, const struct rank_identity *rank, char *const *command);

#endif
