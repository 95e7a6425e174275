/* Whether a process comes from a job that the component profiles. */
#ifndef LAUNCHERS_OPENMPI_ANCESTORS_H
#define LAUNCHERS_OPENMPI_ANCESTORS_H

#include "base/common.h"

/* The component's thread in a launcher or daemon. */
#define WORKER_NAME "memprofile"

/* Of this process. Its ancestors are searched for that thread, as a rank must clear Open MPI's
 * variables before it can start a launcher. */
bool openmpi_is_inside_profile(void);

#endif
