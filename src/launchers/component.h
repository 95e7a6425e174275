/* What the commands need to know of the launchers that can load our PMIx component: Open MPI's.
 * The code is in openmpi_probe.c and openmpi_inside.c. */
#ifndef LAUNCHERS_COMPONENT_H
#define LAUNCHERS_COMPONENT_H

#include "base/error.h"

#define COMPONENT_LAUNCHER "mpirun"

/* Below the home folder: where PMIx finds COMPONENT_FILE, and Open MPI 4 finds LOADER_FILE. */
#define USER_COMPONENT_FOLDER "/.pmix/components"
#define LOADER_FOLDER "/.openmpi/components"

/* Set by `run` beside the search path, for the component to pass both on to the daemons. */
#define INJECTED_VARIABLE "MEMPROFILE_LENT"

/* What the component reported from inside the launcher. */
struct component_answer {
    char pmix_version[128];
    bool has_old_name; /* it was found as OLD_COMPONENT_FILE */
};

/* Whether a command is such a launcher, judged by reading its file. A script is not, and nor is
 * another program with such a name. Nothing else may be run to learn about it. */
bool component_fits(const char *command);

/* Whether a command is a script with such a launcher's name, which may start one. */
bool component_may_fit_script(char *const *command);

/* Start the launcher, with no job, to see whether it loads the component. With `inject` it is
 * offered ours; without, it must find one that was enabled. The error says why not. */
int component_probe(const char *launcher, bool inject, struct component_answer *found,
                    struct error *error);

/* Change our own environment, so that the launcher loads the component and passes it on. */
int component_inject(const struct component_answer *found, struct error *error);

/* Whether our environment is that of a job which the component profiles. */
bool component_profiles_job(void);

/* Whether this process comes from such a job. Its ancestors are searched for the component's
 * thread, as a rank must clear Open MPI's variables before it can start a launcher. */
bool component_profiles_ancestor(void);

/* The name that the user gave the launcher which now has `name`, in its own environment. */
const char *component_launcher_name(const char *name);

#endif
