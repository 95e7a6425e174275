/* Getting the component into an Open MPI for one run, with nothing enabled beforehand. */
#ifndef LAUNCHERS_OPENMPI_PROBE_H
#define LAUNCHERS_OPENMPI_PROBE_H

#include <limits.h>

#include "base/arena.h"
#include "base/error.h"
#include "launchers/launcher.h"

/* What the component reported from inside the launcher. */
struct openmpi {
    bool is_prrte; /* Open MPI 5 */
    char pmix_version[128];
    char agent[PATH_MAX]; /* the command that starts a daemon, from the user's or site's settings */
};

/* Whether a command exists, has a name that Open MPI's launcher goes by, and is not Hydra. */
bool openmpi_may_be(const char *command);

/* The variable that holds the command that starts a daemon, and what the launcher at the path
 * `program` uses without it. */
const char *openmpi_agent_variable(bool is_prrte);
void openmpi_default_agent(bool is_prrte, const char *program, char agent[static PATH_MAX]);

/* Start the launcher, with no job, to see whether it loads the component. With `lend` it is
 * offered ours; without, it must find one that was enabled. The error says why not. */
int openmpi_probe(const char *launcher, bool lend, struct openmpi *found, struct error *error);

/* Set our environment so that `argv`'s launcher and daemons load the component. The user's
 * component path and launch agent are kept; an agent given in `argv` is replaced by a string in
 * the arena. */
int openmpi_lend_component(const struct openmpi *found, char **argv, struct arena *arena,
                           struct error *error);

/* The `prepare` of both runtimes: bring the hook to remote daemons, and so to their ranks. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings);

#endif
