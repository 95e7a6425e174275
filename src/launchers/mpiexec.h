/* What the launchers that go by the name mpiexec have in common. */
#ifndef LAUNCHERS_MPIEXEC_H
#define LAUNCHERS_MPIEXEC_H

#include "base/words.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"

extern const struct flag_table mpiexec_flags;

/* The `prepare` of both of Open MPI's runtimes, and of prun. Their remote ranks get only their
 * daemon's environment, so these bring the hook there. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings);
void prun_prepare_agents(const struct launch *launch, struct buffer *settings);

/* Add the files from which Open MPI's launcher may take parameters, the strongest first. */
void openmpi_parameter_files(const struct launch *launch, struct words *files);

/* The rest is for a running launcher of Open MPI or Hydra. */

/* Add the hosts that it was told to use, or else those that have connected to it. A host may be
 * listed more than once, and this one may be among them. */
void mpiexec_hosts(const struct launch *launch, struct procfs *fs, struct words *hosts);

/* Add the words that, followed by a host and a line for its shell, run a command there. */
void mpiexec_remote_shell(const struct launch *launch, struct procfs *fs, struct words *command);

#endif
