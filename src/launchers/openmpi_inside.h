/* Open MPI, as code that is loaded into its launcher or one of its daemons sees it. Version 4's
 * runtime is ORTE, and that of later versions is PRRTE. */
#ifndef LAUNCHERS_OPENMPI_INSIDE_H
#define LAUNCHERS_OPENMPI_INSIDE_H

#include "base/common.h"
#include "launchers/openmpi_path.h"

/* How `run` and `doctor` learn whether a launcher loads the component. With this variable set, the
 * component prints the answer and PMIx's version, and the launcher exits before it starts anything.
 */
#define PROBE_VARIABLE "MEMPROFILE_PROBE"
#define PROBE_ANSWER "memprofile component loaded by "

#define OPENMPI_COMMAND "mpirun"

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

/* The variable that Open MPI 4 acts on itself; NULL there. */
const char *openmpi_legacy_variable(void);

/* ssh passes no environment, but each runtime forwards variables of its own prefix to its daemons.
 * `name` is a short word that follows the prefix. Ranks have these variables too. NULL if unset. */
const char *openmpi_forwarded(const char *name);
void openmpi_forward(const char *name, const char *text);

/* The sampling settings, which mark every process of a job that the component profiles; and the
 * scheduler's job, as one that a rank submits inherits them too. */
#define FORWARDED_SAMPLING "sampling"
#define FORWARDED_JOB "job"

bool openmpi_job_is_profiled(void);

/* From the environment of one of its ranks; or UNKNOWN. */
int32_t openmpi_job_size(char *const *environment);

/* Launcher or daemon: how many lookups the launcher can hold for us without harm to the job; or
 * UNKNOWN for any. */
int64_t openmpi_most_lookups(void);

/* The name that the user gave the launcher which now has `name`, in its own environment. */
const char *openmpi_typed_name(const char *name);

#endif
