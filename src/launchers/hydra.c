/* Hydra, the launcher of MPICH, Intel MPI and MVAPICH. */
#include "launchers/launch.h"
#include "launchers/launcher.h"
#include "launchers/mpiexec.h"

/* Slurm and Flux set PMI's variables too, and Hydra may run inside either. */
static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_get(environment, "MPI_LOCALRANKID") &&
           mpiexec_identify(environment, identity);
}

const struct launcher hydra_launcher = {
    .stand_ins = "mpiexec.hydra",
    .programs = "mpiexec.hydra",
    .daemons = "hydra_pmi_proxy hydra_bstrap_proxy hydra_bstrap_pr",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .seeks_itself = true,
    .identify = identify,
    .prepare = OUTSIDE_HOOK(launch_keep_preload),
};
