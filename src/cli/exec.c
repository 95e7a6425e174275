/* memprofile exec: join the node's agent, then become the program. */
#include <errno.h>
#include <getopt.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/install.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "cli/commands.h"
#include "cli/run/environment.h"
#include "launchers/component.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "rank/hook.h"
#include "transport/tcp/credentials.h"

static const struct cli_flag flags[] = {
    {"contact", 0, "FILE", "the run's private file; 'run' adds this by itself"},
    {NULL, 0, NULL, NULL},
};

static int join(const struct rank_identity *rank, char *const *command, struct error *error)
{
    struct credentials credentials;
    char agent[PATH_MAX];

    if (hook_has_joined(rank))
        return 0;
    hook_leave_outer_rank();
    if (!getenv(CREDENTIALS_VARIABLE) && !getenv(CREDENTIALS_FILE_VARIABLE)) {
        char *file = credentials_find_file(error);

        if (!file)
            return -1;
        setenv(CREDENTIALS_FILE_VARIABLE, file, 1);
        free(file);
    }
    if (credentials_load(&credentials, error) < 0 ||
        install_find_private(AGENT_FILE, agent, error) < 0)
        return -1;
    hook_join(agent, rank, command);
    /* Where the library is lacking, the agent reports the rank as not sampled. */
    if (credentials.sampling.stacks && !program_starts_container(text_basename(*command)))
        environment_preload(STACKS_FILE, NULL);
    return 0;
}

static int exec(int argc, char **argv)
{
    struct rank_identity rank;
    struct error error;

    while (cli_next_flag(&exec_command, argc, argv) >= 0)
        setenv(CREDENTIALS_FILE_VARIABLE, optarg, 1);
    if (optind == argc)
        cli_usage_error(&exec_command, "no program to run");
    /* The program runs whatever happens, and one rank speaks for all. */
    if (launcher_of_rank(environ, &rank) && !component_profiles_job() &&
        join(&rank, argv + optind, &error) < 0 && rank.rank == 0)
        say("warning: %s; %s runs without a profile", error.text, argv[optind]);
    execvp(argv[optind], argv + optind);
    return say_cannot_run(argv[optind], errno);
}

const struct command exec_command = {
    .name = "exec",
    .arguments = "[FLAGS] -- PROGRAM...",
    .summary = "Start one rank of a static program under 'run'",
    .details = "Static programs, and launches that export no environment, are out of the preload\n"
               "hook's reach. Put this before the program, with memprofile's full path:\n\n"
               "  memprofile run -- srun -n 8 \"$(command -v memprofile)\" exec -- ./app\n",
    .flags = flags,
    .wraps_command = true,
    .run = exec,
};
