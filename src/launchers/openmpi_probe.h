/* Getting the component into an Open MPI for one run, with nothing enabled beforehand. */
#ifndef LAUNCHERS_OPENMPI_PROBE_H
#define LAUNCHERS_OPENMPI_PROBE_H

#include "base/error.h"
#include "launchers/launch.h"
#include "launchers/openmpi_path.h"

/* What the component reported from inside the launcher. */
struct openmpi {
    char pmix_version[128];
    enum pmix_age injected_as; /* which of its names it was found by */
};

/* Whether a command is Open MPI's own launcher, judged by reading its file. A script is not, and
 * nor is another program with such a name. Nothing else may be run to learn about it. */
bool openmpi_is_launcher(const char *command);

/* Start the launcher, with no job, to see whether it loads the component. With `inject` it is
 * offered ours; without, it must find one that was enabled. The error says why not. */
int openmpi_probe(const char *launcher, bool inject, struct openmpi *found, struct error *error);

/* The same with `inject`, for a launcher that has started and is waiting for us. */
int openmpi_probe_running(const struct launch *launch, struct openmpi *found);

/* Add the NAME=VALUE strings, each with its NUL, that make a launcher with this environment load
 * the component, and pass it on to its daemons. */
int openmpi_inject(enum pmix_age age, char *const *environment, struct buffer *settings,
                   struct error *error);

/* Put them in our own environment. */
int openmpi_inject_component(const struct openmpi *found, struct error *error);

#endif
