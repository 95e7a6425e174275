/* Workarounds that get our settings into the processes that Open MPI starts. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_ENVIRONMENT_H
#define TRANSPORT_PMIX_WORKAROUNDS_ENVIRONMENT_H

/* launch-environment, for ORTE 4 and PRRTE 3 and 4: each copies the environment before it loads us,
 * and gives its children that private copy. */

/* Set a variable, or with NULL remove it, for this process and for those that it will start. */
void launch_environment_set(const char *name, const char *value);

/* Preload the hook in those processes, after what this host has there. */
void launch_environment_add_hook(void);

/* launch-agent, for ORTE 4 and PRRTE 3 and 4: only the runtime knows its launch agent, which may
 * come from any of several files, so we change its private copy. In a variable the new agent would
 * also be forwarded from daemon to daemon, and PRRTE cuts such a value at its first '='. */

/* Have the daemons that this process starts run with `settings`, which are from shell_assign, in
 * front of whatever launch agent the job has. */
void launch_agent_prepend(const char *settings);

/* rank-environment, for PMIx 3.2 to 6: a job's -x LD_PRELOAD=... replaces the daemon's own, and
 * what is in the daemon's own reaches other daemons too. PMIx is shown each rank's final
 * environment just before the fork, so this wraps an entry in its private table of network
 * handlers. */

/* Put the library that samples allocations first in the LD_PRELOAD of this daemon's ranks, if this
 * host has it. The hook goes last, to keep both out of containers and of other jobs. Call it before
 * any rank starts. */
void rank_environment_add_stacks(void);

#endif
