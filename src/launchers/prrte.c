/* PRRTE, the runtime of Open MPI from version 5. */
#include "launchers/mpiexec.h"
#include "launchers/openmpi_probe.h"

const struct launcher prrte_launcher = {
    .commands = {[ROLE_LAUNCH] = "prterun*"},
    .programs = "prte prterun",
    .daemons = "prted prte",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .prepare = OUTSIDE_HOOK(openmpi_prepare_agents),
};
