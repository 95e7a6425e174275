/* Getting the component into an Open MPI for one run, with nothing enabled beforehand. */
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/install.h"
#include "base/search_path.h"
#include "base/shell.h"
#include "base/subprocess.h"
#include "base/text.h"
#include "launchers/component.h"
#include "launchers/launch.h"
#include "launchers/launcher.h"
#include "launchers/mpiexec.h"
#include "launchers/openmpi_inside.h"
#include "launchers/variables.h"

enum {
    PROBE_TIMEOUT_MS = 20000,
    RUNNING_PROBE_TIMEOUT_MS = 8000 /* the hook waits for ten seconds */
};

/* `file` is its real path. Each is known by its name and by a text that its own code holds. */
static bool is_runtime_launcher(const char *file, const char *called)
{
    return openmpi_role(file, called) == OPENMPI_LAUNCHER && file_is_compiled(file) &&
           (file_holds(file, "orte_submit_init") || file_holds(file, "prrte"));
}

/* From version 5, mpirun only replaces itself with prterun, or with what a variable names. */
static bool is_front_end(const char *file)
{
    const char *replacement = getenv("OMPI_PRTERUN");
    char real[PATH_MAX];

    return text_starts_with(text_basename(file), "mpirun") && file_is_compiled(file) &&
           file_holds(file, "PRTE_MCA_schizo_proxy") &&
           (!replacement || (realpath(replacement, real) && is_runtime_launcher(real, "prterun")));
}

bool component_fits(const char *command)
{
    char file[PATH_MAX];

    return find_command(command, file) &&
           (is_runtime_launcher(file, command) || is_front_end(file));
}

bool component_may_fit_script(char *const *command)
{
    struct launch launch;

    return launch_of_command(&launch, command) && launch.launcher->flags == &mpiexec_flags &&
           !*launch.program;
}

/* Add the settings that make a launcher with this environment load the component, and pass it on to
 * its daemons. */
static int add_injection(bool has_old_name, char *const *environment, struct words *settings,
                         struct error *error)
{
    const char *users = openmpi_path_without(environment_get(environment, COMPONENT_PATH_VARIABLE));
    enum pmix_age age = has_old_name ? PMIX_AGE_OLD : PMIX_AGE_CURRENT;
    char folder[PATH_MAX];

    if (install_find_private(has_old_name ? OLD_COMPONENT_FOLDER : COMPONENT_FOLDER, folder,
                             error) < 0)
        return -1;
    if (strpbrk(folder, ":;@"))
        return fail(error, "PMIx cannot search %s, because of the ':', ';' or '@' in it", folder);
    char *path = must(openmpi_path_with(folder, age, users));
    words_add(settings, COMPONENT_PATH_VARIABLE "=%s", path);
    words_add(settings, INJECTED_VARIABLE "=1");
    free(path);
    return 0;
}

int component_inject(const struct component_answer *found, struct error *error)
{
    static struct words settings; /* they become part of the environment */
    int result = add_injection(found->has_old_name, environ, &settings, error);

    for (size_t i = 0; i < settings.count; i++)
        putenv(settings.list[i]);
    return result;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    remove(path);
    return 0;
}

/* Whether the launcher loads the component with these settings: 1, 0, or UNKNOWN if it was too
 * slow. */
static int ask(const char *launcher, struct words *settings, int64_t timeout_ms,
               struct component_answer *found)
{
    const char *temporary = environment_get(settings->list, "TMPDIR");
    SCOPED(buffer) output = {0};
    char folder[PATH_MAX];

    /* The launcher is cut short before it can tidy its session folder, so it gets one of ours. */
    snprintf(folder, sizeof folder, "%s/memprofile.XXXXXX",
             temporary && *temporary ? temporary : "/tmp");
    bool has_folder = mkdtemp(folder);
    if (has_folder)
        words_add(settings, "TMPDIR=%s", folder);
    words_split(settings,
                PROBE_VARIABLE "=1 MEMPROFILE= LD_PRELOAD= "
                               "OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 "
                               "PRTE_ALLOW_RUN_AS_ROOT=1 PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1");
    int status = capture((char *[]){(char *)launcher, "--host", "localhost", "true", NULL},
                         settings->list, timeout_ms, &output);
    if (has_folder)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    const char *answer = strstr(buffer_text(&output), PROBE_ANSWER);
    if (!answer)
        return status == UNKNOWN ? status : 0;
    answer += strlen(PROBE_ANSWER);
    snprintf(found->pmix_version, sizeof found->pmix_version, "%.*s", (int)strcspn(answer, "\n"),
             answer);
    return 1;
}

/* Nothing but a try tells which PMIx a launcher has. */
static int probe(const char *launcher, char *const *environment, bool inject, int64_t timeout_ms,
                 struct component_answer *found, struct error *error)
{
    if (!component_fits(launcher))
        return fail(error, "it is not Open MPI's launcher");
    for (int is_old = 0; is_old <= inject; is_old++) {
        SCOPED(words) settings = {0};

        words_extend(&settings, environment);
        if (inject && add_injection(is_old, environment, &settings, error) < 0)
            return -1;
        found->has_old_name = is_old;
        int loads = ask(launcher, &settings, timeout_ms, found);
        if (loads == UNKNOWN)
            return fail(error, "it did not start within %d seconds", (int)(timeout_ms / 1000));
        if (loads)
            return 0;
    }
    return fail(error, "it does not load PMIx components from outside; that takes Open MPI with "
                       "PMIx 3.2 or later");
}

int component_probe(const char *launcher, bool inject, struct component_answer *found,
                    struct error *error)
{
    return probe(launcher, environ, inject, PROBE_TIMEOUT_MS, found, error);
}

/* For a launcher that has started, and is waiting for us. NULL if it does not load it. */
static const struct component_answer *probe_running(const struct launch *launch)
{
    /* A script may launch a thousand times. */
    static char known[PATH_MAX + sizeof "run"];
    static struct component_answer found;

    /* Called by its file's name, prte would start a standing virtual machine. */
    bool is_prte = openmpi_role(launch->program, launch->program) != OPENMPI_LAUNCHER;
    char launcher[sizeof known];

    snprintf(launcher, sizeof launcher, "%s%s", launch->program, is_prte ? "run" : "");
    bool loads = text_equal(launcher, known) || probe(launcher, launch->environment, true,
                                                      RUNNING_PROBE_TIMEOUT_MS, &found, NULL) == 0;
    snprintf(known, sizeof known, "%s", loads ? launcher : "");
    return loads ? &found : NULL;
}

#define AGENT_PARAMETER "launch_agent"

/* Whether the job may have a launch agent that a variable of ours would displace. */
static bool files_may_set_agent(const struct launch *launch)
{
    static const char *const flags[] = {"-tune", "--tune", "-am", "--am", NULL};
    SCOPED(words) files = {0};

    for (char *const *word = launch->arguments; *word; word++)
        if (text_is_one_of(*word, flags))
            return true;
    openmpi_parameter_files(launch, &files);
    for (size_t i = 0; i < files.count; i++)
        if (file_holds(files.list[i], AGENT_PARAMETER))
            return true;
    return false;
}

/* For a launcher that loads no component. The command names the credentials' file, and does not
 * hold the secret. */
static void set_launch_agent(const struct launch *launch, struct buffer *settings)
{
    const char *prte = strstr(text_basename(launch->program), "prte");
    const char *variable =
        prte ? "PRTE_MCA_prte_" AGENT_PARAMETER : "OMPI_MCA_orte_" AGENT_PARAMETER;
    const char *users = environment_get(launch->environment, variable);
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);

    if (!users && files_may_set_agent(launch)) {
        say("warning: %s loads no component and may have a launch agent of its own, so ranks on "
            "other hosts are seen only through 'memprofile exec', or if %s names that agent",
            launch->name, variable);
        return;
    }
    buffer_printf(settings, "%s=env ", variable);
    bool in_daemons = stacks && environment_get(launch->environment, DAEMON_STACKS_VARIABLE);
    shell_assign(settings, DAEMON_STACKS_VARIABLE, in_daemons ? "1" : NULL);
    shell_assign(settings, "LD_PRELOAD",
                 in_daemons ? lasting("%s:%s", stacks, launch->preload) : launch->preload);
    shell_assign(settings, CREDENTIALS_FILE_VARIABLE, launch->credentials_file);
    shell_assign(settings, STACKS_VARIABLE, stacks);
    if (users && *users)
        launch_set(settings, "%s", users);
    else if (prte)
        launch_set(settings, "%.*sprted", (int)(prte - launch->program), launch->program);
    else
        launch_set(settings, "orted");
    /* PRRTE cuts the agent at its first '=' when one daemon starts another. */
    if (prte)
        launch_set(settings, "PRTE_MCA_plm_ssh_no_tree_spawn=1");
}

/* The component is injected only to carry the hook: see transport/pmix/component.c. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings)
{
    SCOPED(words) injected = {0};

    if (!launch->credentials_file || !launch->preload ||
        openmpi_role(launch->program, launch->name) != OPENMPI_LAUNCHER)
        return;
    launch_keep_preload(launch, settings);
    const struct component_answer *found = probe_running(launch);
    if (!found || add_injection(found->has_old_name, launch->environment, &injected, NULL) < 0)
        set_launch_agent(launch, settings);
    for (size_t i = 0; i < injected.count; i++)
        launch_set(settings, "%s", injected.list[i]);
}
