/* The agent transport under Open MPI, whose remote ranks get only their daemon's environment. */
#ifndef LAUNCHERS_OPENMPI_AGENTS_H
#define LAUNCHERS_OPENMPI_AGENTS_H

#include "launchers/launcher.h"

/* The `prepare` of both runtimes: bring the hook to remote daemons, and so to their ranks. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings);

#endif
