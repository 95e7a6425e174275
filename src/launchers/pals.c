/* PALS, on HPE Cray EX machines. Its commands are named mpiexec and aprun. */
#include "launchers/launcher.h"

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_rank(environment, identity, "PALS_RANKID", "PMI_SIZE", "pals", "PALS_APID");
}

const struct launcher pals_launcher = {
    .daemons = "palsd",
    .root_daemons = true,
    .identify = identify,
};
