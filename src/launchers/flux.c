/* Flux. */
#include "launchers/flags.h"
#include "launchers/launcher.h"

static const struct flag_table flags = {
    .joins_short = true,
    .no_value = "l label-io u unbuffered x exclusive v verbose",
    .one_value = "N nodes n ntasks c cores-per-task g gpus-per-task t time-limit q queue B bank o "
                 "setopt S setattr requires job-name env cwd tasks-per-node tasks-per-core",
    .redirects = "output error",
    .starts_nothing = "h help dry-run",
};

static bool identify(char *const *environment, struct rank_identity *identity)
{
    return environment_rank(environment, identity, "FLUX_TASK_RANK", "FLUX_JOB_SIZE", "flux",
                            "FLUX_JOB_ID");
}

const struct launcher flux_launcher = {
    .commands = {[ROLE_LAUNCH] = "flux:run flux:submit flux:bulksubmit",
                 [ROLE_ALLOCATE] = "flux:start flux:alloc",
                 [ROLE_SUBMIT] = "flux:batch"},
    .stand_ins = "flux:run",
    .daemons = "flux-shell",
    .flags = OUTSIDE_HOOK(&flags),
    .queues = true,
    .names_steps = true,
    .identify = identify,
    .name = "Flux",
    .job_marks = "FLUX_JOB_ID FLUX_URI",
    .request_words = {"", "M", "G"}, /* it has no flag for memory */
};
