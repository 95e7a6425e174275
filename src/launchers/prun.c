/* prun, which starts a job in a standing PRRTE; and any rank that speaks only PMIx. */
#include "launchers/environment.h"
#include "launchers/mpiexec.h"
#include "launchers/prun_agents.h"

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_get(environment, "PMIX_NAMESPACE") &&
           environment_rank(environment, identity, "PMIX_RANK", NULL, "", "PMIX_NAMESPACE");
}

/* SIGTERM would leave its ranks running, and a file that keeps the next prun from finding prte. */
const struct launcher prun_launcher = {
    .commands = {[ROLE_LAUNCH] = "prun ompi-prun"},
    .flags = OUTSIDE_HOOK(&mpiexec_flags),
    .names_steps = true,
    .prepare = OUTSIDE_HOOK(prun_prepare_agents),
};

/* Such a rank cannot tell prun from prterun, which does pass SIGTERM on when it is sent one. */
const struct launcher pmix_launcher = {
    .passes_term = true,
    .identify = identify,
};
