#include "launchers/openmpi_inside.h"

#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "base/units.h"
#include "launchers/environment.h"

#define SIGNAL_ORTE "OMPI_MCA_memprofile_sampling"
#define SIGNAL_PRRTE "PMIX_MCA_memprofile_sampling"

/* Open MPI 6 puts this before the names of PRRTE's programs. */
#define NAME_PREFIX "ompi-"

enum {
    DEFAULT_ROOMS = 4096
};

static const char *plain_name(const char *path)
{
    const char *name = text_basename(path);

    return text_starts_with(name, NAME_PREFIX) ? name + strlen(NAME_PREFIX) : name;
}

enum openmpi_role openmpi_role(const char *file, const char *called)
{
    static const char *const daemons[] = {"orted", "prted", NULL};
    static const char *const launchers[] = {"orterun", "prte", "prterun", NULL};

    if (text_is_one_of(plain_name(file), daemons))
        return OPENMPI_DAEMON;
    /* Under its own name, prte is a standing virtual machine and has no job to time. */
    return text_is_one_of(plain_name(file), launchers) && strcmp(plain_name(called), "prte") != 0
               ? OPENMPI_LAUNCHER
               : OPENMPI_NONE;
}

enum openmpi_role openmpi_own_role(void)
{
    char file[PATH_MAX] = "";

    if (readlink("/proc/self/exe", file, sizeof file - 1) < 0)
        return OPENMPI_NONE;
    return openmpi_role(file, program_invocation_short_name);
}

static bool is_orte(void)
{
    return dlsym(RTLD_DEFAULT, "orte_process_info") != NULL;
}

const char *openmpi_legacy_variable(void)
{
    return is_orte() ? NULL : "OMPI_MEMPROFILE";
}

const char *openmpi_signal(void)
{
    const char *text = getenv(SIGNAL_ORTE);
    return text ? text : getenv(SIGNAL_PRRTE);
}

void openmpi_set_signal(const char *text)
{
    setenv(is_orte() ? SIGNAL_ORTE : SIGNAL_PRRTE, text, 1);
}

static enum pmix_age age_in(void *library)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(library, "PMIx_Get_version");

    return version ? openmpi_pmix_age(version()) : PMIX_AGE_UNSUPPORTED;
}

/* Its PMIx is linked in, or comes with a component: one for the bundled, and one for any other. */
enum pmix_age openmpi_coming_pmix_age(void)
{
    static const char *const components[] = {"pmix3x", "ext3x"};
    char *const *folder = dlsym(RTLD_DEFAULT, "mca_base_system_default_path");
    enum pmix_age age = age_in(RTLD_DEFAULT);

    for (size_t i = 0; age == PMIX_AGE_UNSUPPORTED && folder && *folder && i < COUNT_OF(components);
         i++) {
        char file[PATH_MAX];

        snprintf(file, sizeof file, "%s/mca_pmix_%s.so", *folder, components[i]);
        void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
        if (library) {
            age = age_in(library);
            dlclose(library);
        }
    }
    return age;
}

/* Each runtime copies the environment as it starts, and gives its children the copy. The list and
 * its strings are from malloc. */
static void set_in_copy(char ***copy, const char *name, const char *value)
{
    size_t length = strlen(name);
    size_t kept = 0;
    char *setting = NULL;

    for (char **at = *copy; *at; at++) {
        if (strncmp(*at, name, length) == 0 && (*at)[length] == '=')
            free(*at);
        else
            (*copy)[kept++] = *at;
    }
    (*copy)[kept] = NULL;
    if (!value || asprintf(&setting, "%s=%s", name, value) < 0)
        return;
    char **longer = realloc(*copy, (kept + 2) * sizeof *longer);
    if (!longer) {
        free(setting);
        return;
    }
    longer[kept] = setting;
    longer[kept + 1] = NULL;
    *copy = longer;
}

void openmpi_export(const char *name, const char *value)
{
    char ***copy = dlsym(RTLD_DEFAULT, is_orte() ? "orte_launch_environ" : "prte_launch_environ");

    if (copy && *copy)
        set_in_copy(copy, name, value);
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

/* The runtime gives the daemon its full path when that is the agent's only word or, unless it has
 * the prefix, its last. This is the folder for the other case, or "". */
static void find_daemon_folder(const char *command, char folder[static PATH_MAX])
{
    if (strcmp(command, NAME_PREFIX "prted") == 0 &&
        readlink("/proc/self/exe", folder, PATH_MAX - 1) > 0)
        folder[text_basename(folder) - folder] = '\0';
}

/* Only the runtime knows its launch agent, which may come from any of several files, so we change
 * its own copy. In a variable the new agent would also be forwarded from daemon to daemon, and
 * PRRTE cuts such a value at its first '='. */
void openmpi_give_daemons(const char *settings)
{
    char **agent = dlsym(RTLD_DEFAULT, is_orte() ? "orte_launch_agent" : "prte_launch_agent");
    char folder[PATH_MAX] = "";
    char *changed;

    if (!agent || !*agent)
        return;
    /* It may be a shell's list, as in "module load x; orted". The daemon is its last command. */
    const char *command = *agent;
    for (const char *at = *agent; *at; at++)
        if (*at == ';' || (at > *agent && at[-1] == *at && strchr("&|", *at)))
            command = at + 1;
    command += strspn(command, " ");
    if (text_starts_with(command, "exec "))
        command += strlen("exec ");
    find_daemon_folder(command, folder);
    /* The runtime frees the new text. The old one may not be from malloc. */
    if (asprintf(&changed, "%.*senv %s %s%s", (int)(command - *agent), *agent, settings, folder,
                 command) >= 0)
        *agent = changed;
}

int32_t openmpi_job_size(char *const *environment)
{
    return environment_number(environment, "OMPI_COMM_WORLD_SIZE");
}

/* ORTE keeps pending requests, the job's own included, in a table of fixed size. We take at most
 * half of it. PRRTE's table grows. */
int64_t openmpi_most_lookups(void)
{
    const char *given = getenv("OMPI_MCA_orte_pmix_server_max_reqs");
    int64_t rooms = DEFAULT_ROOMS;

    if (!is_orte())
        return UNKNOWN;
    if (given && parse_count(given, 1, INT32_MAX, &rooms, NULL) < 0)
        rooms = DEFAULT_ROOMS;
    return rooms / 2;
}

/* ORTE sets this itself on Ctrl-C. Without it, it treats the ranks that it has just killed as
 * failures, and prints an internal error while trying to tell the others. */
void openmpi_expect_termination(void)
{
    bool *ordered = dlsym(RTLD_DEFAULT, "orte_job_term_ordered");

    if (ordered)
        *ordered = true;
}

/* From version 5, mpirun replaces itself with prterun. */
const char *openmpi_typed_name(const char *name)
{
    return strcmp(plain_name(name), "prterun") == 0 && getenv("OMPI_VERSION") ? OPENMPI_COMMAND
                                                                              : name;
}
