/* Open MPI, as code that is loaded into its launcher or one of its daemons sees it. Version 4's
 * runtime is ORTE, and that of later versions is PRRTE. */
#ifndef LAUNCHERS_OPENMPI_INSIDE_H
#define LAUNCHERS_OPENMPI_INSIDE_H

#include "base/common.h"
#include "launchers/component.h"

/* How `run` and `doctor` learn whether a launcher loads the component. With this variable set, the
 * component prints the answer and PMIx's version, and the launcher exits before it starts anything.
 */
#define PROBE_VARIABLE "MEMPROFILE_PROBE"
#define PROBE_ANSWER "memprofile component loaded by "

/* Open MPI 6 puts this before the names of PRRTE's programs. */
#define OPENMPI_NAME_PREFIX "ompi-"

enum openmpi_role {
    OPENMPI_NONE,
    OPENMPI_LAUNCHER,
    OPENMPI_DAEMON
};

/* Of a program, by the real path of its file and the name that it was called by. */
enum openmpi_role openmpi_role(const char *file, const char *called);
enum openmpi_role openmpi_own_role(void);
bool openmpi_is_orte(void);

/* ssh passes no environment, but each runtime forwards variables of its own prefix to its daemons.
 * `name` is a short word that follows the prefix. Ranks have these variables too. NULL if unset. */
const char *openmpi_forwarded(const char *name);
void openmpi_forward(const char *name, const char *text);

/* The sampling settings, which mark every process of a job that the component profiles; and the
 * scheduler's job, as one that a rank submits inherits them too. */
#define FORWARDED_SAMPLING "sampling"
#define FORWARDED_JOB "job"

/* PMIx's search path for components, onto which one of our folders must get. */
#define COMPONENT_PATH_VARIABLE "PMIX_MCA_mca_base_component_path"

enum pmix_age {
    PMIX_AGE_UNSUPPORTED,
    PMIX_AGE_OLD, /* 3.2 to 4.2.0, which only Open MPI 4 uses */
    PMIX_AGE_CURRENT
};

/* From the text of PMIx_Get_version. */
enum pmix_age openmpi_pmix_age(const char *version);

/* The path with our folder first, then `users` (or NULL). To be freed; NULL without memory. */
char *openmpi_path_with(const char *folder, enum pmix_age age, const char *users);

/* What the user had: a part of `path`, all of it if our folder is not first, or NULL for none. */
const char *openmpi_path_without(const char *path);

/* The component's thread in a launcher or daemon. */
#define WORKER_NAME "memprofile"

#endif
