/* ALPS, on Cray XC machines. */
#include "launchers/flags.h"
#include "launchers/launcher.h"

static const struct flag_table flags = {
    .no_value = "b B q ss T",
    .one_value = "N S d j cc e m r t F L",
    .ranks = "n pes",
    .starts_nothing = "h help version",
};

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_rank(environment, identity, "ALPS_APP_PE", NULL, "alps", "ALPS_APP_ID");
}

const struct launcher aprun_launcher = {
    .commands = {[ROLE_LAUNCH] = "aprun"},
    .stand_ins = "aprun",
    .daemons = "apinit apshepherd",
    .flags = OUTSIDE_HOOK(&flags),
    .root_daemons = true,
    .identify = identify,
};
