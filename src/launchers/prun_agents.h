/* The agent transport under prun, whose ranks get the environment of daemons older than the run. */
#ifndef LAUNCHERS_PRUN_AGENTS_H
#define LAUNCHERS_PRUN_AGENTS_H

#include "launchers/launcher.h"

/* Its `prepare`: add the flags that give the hook and the credentials to this job's ranks alone. */
void prun_prepare_agents(const struct launch *launch, struct buffer *settings);

#endif
