/* Open MPI 4, whose runtime is ORTE. */
#include "launchers/launcher.h"
#include "launchers/mpiexec.h"

/* Later versions give their ranks the same variables. */
static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_rank(environment, identity, "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE",
                            environment_get(environment, "PMIX_NAMESPACE") ? "" : "mpirun",
                            "PMIX_NAMESPACE");
}

const struct launcher openmpi_launcher = {
    .commands = {[ROLE_LAUNCH] = "orterun*"},
    .programs = "orterun",
    .daemons = "orted",
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .identify = identify,
    .prepare = OUTSIDE_HOOK(openmpi_prepare_agents),
};
