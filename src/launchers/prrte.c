/* PRRTE, the runtime of Open MPI from version 5. Version 6 gives its programs a prefix. */
#include "launchers/mpiexec.h"

const struct launcher prrte_launcher = {
    .commands = {[ROLE_LAUNCH] = "prterun* ompi-prterun"},
    .programs = "prte prterun ompi-prte ompi-prterun",
    .daemons = "prted prte ompi-prted ompi-prte",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .prepare = OUTSIDE_HOOK(openmpi_prepare_agents),
};
