/* IBM's Job Step Manager, under LSF. */
#include "launchers/flags.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"

static const struct flag_table flags = {
    .joins_short = true,
    .one_value = "n nrs a tasks_per_rs c cpu_per_rs g gpu_per_rs r rs_per_host p np b bind d "
                 "launch_distribution l latency_priority E env h chdir",
    .redirects = "o stdio_stdout k stdio_stderr",
    .names_programs = "f appfile",
    .starts_nothing = "help V version",
};

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_rank(environment, identity, "JSM_NAMESPACE_RANK", "JSM_NAMESPACE_SIZE",
                            "jsrun", STEP_VARIABLE);
}

const struct launcher jsrun_launcher = {
    .commands = {[ROLE_LAUNCH] = "jsrun"},
    .stand_ins = "jsrun",
    .daemons = "jsmd",
    .flags = OUTSIDE_HOOK(&flags),
    .identify = identify,
};
