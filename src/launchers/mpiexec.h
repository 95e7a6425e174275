/* What the launchers that go by the name mpiexec have in common. */
#ifndef LAUNCHERS_MPIEXEC_H
#define LAUNCHERS_MPIEXEC_H

#include "base/words.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"

extern const struct flag_table mpiexec_flags;

/* A rank by PMI's variables. */
bool mpiexec_identify(char *const *environment, struct rank_identity *identity);

/* The `prepare` of both of Open MPI's runtimes, whose remote ranks get only their daemon's
 * environment: it brings the hook to those daemons. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings);

/* Whether a running launcher is Open MPI's or Hydra's, which the rest of this header is for. */
bool mpiexec_is_known(const struct launch *launch);

/* Whether it starts the ranks of its own host itself. */
bool mpiexec_is_own_daemon(const struct launch *launch);

/* Add the hosts that it was told to use, or else those that have connected to it. A host may be
 * listed more than once, and this one may be among them. */
void mpiexec_hosts(const struct launch *launch, struct procfs *fs, struct words *hosts);

/* Add the words that, followed by a host and a line for its shell, run a command there. */
void mpiexec_remote_shell(const struct launch *launch, struct procfs *fs, struct words *command);

#endif
