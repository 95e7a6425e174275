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

enum openmpi_role {
    OPENMPI_NONE,
    OPENMPI_LAUNCHER,
    OPENMPI_DAEMON
};

/* Of a program, by the real path of its file and the name that it was called by. */
enum openmpi_role openmpi_role(const char *file, const char *called);
enum openmpi_role openmpi_own_role(void);

/* The variable that Open MPI 4 acts on itself; NULL there. */
const char *openmpi_legacy_variable(void);

/* ssh passes no environment, but each runtime forwards variables of its own prefix to its daemons.
 * The signal is such a variable, with the sampling settings. Ranks have it too. NULL if unset. */
const char *openmpi_signal(void);
void openmpi_set_signal(const char *text);

/* In Open MPI 4, before it has started PMIx: which it will be. */
enum pmix_age openmpi_coming_pmix_age(void);

/* Set a variable, or with NULL remove it, for this process and for those that it will start. */
void openmpi_export(const char *name, const char *value);

/* Have the daemons that this process starts run with `settings`, which are NAME=VALUE words for a
 * shell, in front of whatever launch agent the job has. */
void openmpi_give_daemons(const char *settings);

/* From the environment of one of its ranks; or UNKNOWN. */
int32_t openmpi_job_size(char *const *environment);

/* Launcher: how many lookups it can hold for us without harm to the job; or UNKNOWN for any. */
int64_t openmpi_most_lookups(void);

/* Launcher: we are about to end the job. */
void openmpi_expect_termination(void);

/* The name that the user gave the launcher which now has `name`, in its own environment. */
const char *openmpi_typed_name(const char *name);

#endif
