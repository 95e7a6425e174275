/* Where a running mpirun or mpiexec has its daemons, and how it got there. */
#ifndef LAUNCHERS_MPIEXEC_REMOTE_H
#define LAUNCHERS_MPIEXEC_REMOTE_H

#include "base/words.h"
#include "launchers/launch.h"

/* Whether it is Open MPI's or Hydra's, which the rest is for. */
bool mpiexec_is_known(const struct launch *launch);

/* Whether it starts the ranks of its own host itself. */
bool mpiexec_is_own_daemon(const struct launch *launch);

/* Add the hosts that it was told to use, or else those that have connected to it. A host may be
 * listed more than once, and this one may be among them. */
void mpiexec_hosts(const struct launch *launch, struct procfs *fs, struct words *hosts);

/* Add the words that, followed by a host and a line for its shell, run a command there. */
void mpiexec_remote_shell(const struct launch *launch, struct procfs *fs, struct words *command);

#endif
