/* prun, which starts a job in a standing PRRTE; and any rank that speaks only PMIx. */
#include "launchers/environment.h"
#include "launchers/mpiexec.h"

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_get(environment, "PMIX_NAMESPACE") &&
           environment_rank(environment, identity, "PMIX_RANK", NULL, "", "PMIX_NAMESPACE");
}

const struct launcher prun_launcher = {
    .commands = {[ROLE_LAUNCH] = "prun"},
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .passes_term = true,
    .identify = identify,
};
