/* PyTorch's torchrun. One runs on each host, often as a rank of another launcher. */
#include "launchers/launcher.h"
#include "launchers/variables.h"

/* Its own name for a run is "none" by default. */
static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_get(environment, "TORCHELASTIC_RUN_ID") &&
           environment_rank(environment, identity, "RANK", "WORLD_SIZE", "torchrun",
                            LAUNCH_VARIABLE " TORCHELASTIC_RESTART_COUNT");
}

const struct launcher torchrun_launcher = {
    .commands = {[ROLE_LAUNCH] = "torchrun"},
    .names_steps = true,
    .passes_term = true,
    .identify = identify,
};
