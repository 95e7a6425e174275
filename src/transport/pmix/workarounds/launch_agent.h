/* launch-agent, for ORTE 4 and PRRTE 3 and 4: only the runtime knows its launch agent, which may
 * come from any of several files, so we change its private copy. In a variable the new agent would
 * also be forwarded from daemon to daemon, and PRRTE cuts such a value at its first '='. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_LAUNCH_AGENT_H
#define TRANSPORT_PMIX_WORKAROUNDS_LAUNCH_AGENT_H

/* Have the daemons that this process starts run with `settings`, which are NAME=VALUE words for a
 * shell, in front of whatever launch agent the job has. */
void launch_agent_prepend(const char *settings);

#endif
