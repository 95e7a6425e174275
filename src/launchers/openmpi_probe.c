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
    char *real = replacement ? realpath(replacement, NULL) : NULL;
    bool is = text_starts_with(text_basename(file), "mpirun") && file_is_compiled(file) &&
              file_holds(file, "PRTE_MCA_schizo_proxy") &&
              (!replacement || (real && is_runtime_launcher(real, "prterun")));

    free(real);
    return is;
}

bool component_fits(const char *command)
{
    char *file = find_command(command);
    bool is = file && (is_runtime_launcher(file, command) || is_front_end(file));

    free(file);
    return is;
}

bool component_may_fit_script(char *const *command)
{
    struct launch launch;

    return launch_of_command(&launch, command) && launch.launcher->flags == &mpiexec_flags &&
           !*launch.program;
}

/* Add the settings that make a launcher with this environment load the component, and pass it on to
 * its daemons. */
static int add_injection(bool has_old_name, char *const *environment, struct buffer *settings,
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
    launch_set(settings, COMPONENT_PATH_VARIABLE "=%s", path);
    launch_set(settings, INJECTED_VARIABLE "=1");
    free(path);
    return 0;
}

int component_inject(const struct component_answer *found, struct error *error)
{
    static struct buffer settings; /* it becomes part of the environment */

    if (add_injection(found->has_old_name, environ, &settings, error) < 0)
        return -1;
    for (size_t at = 0; at < settings.length; at += strlen(settings.data + at) + 1)
        putenv(settings.data + at);
    return 0;
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    remove(path);
    return 0;
}

enum answer {
    LOADS,
    DOES_NOT_LOAD,
    TOO_SLOW
};

/* `injected` holds settings as add_injection makes them. */
static enum answer ask(const char *launcher, char *const *environment,
                       const struct buffer *injected, int64_t timeout_ms,
                       struct component_answer *found)
{
    static const char *const fixed[] = {(PROBE_VARIABLE "=1"),
                                        "MEMPROFILE=",
                                        "LD_PRELOAD=",
                                        "OMPI_ALLOW_RUN_AS_ROOT=1",
                                        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                                        "PRTE_ALLOW_RUN_AS_ROOT=1",
                                        "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1"};
    const char *temporary = environment_get(environment, "TMPDIR");
    /* The launcher is cut short before it can tidy its session folder, so it gets one of ours. */
    char *scratch =
        xasprintf("TMPDIR=%s/memprofile.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    char *folder = mkdtemp(strchr(scratch, '=') + 1);
    char *argv[] = {(char *)launcher, "--host", "localhost", "true", NULL};
    struct buffer output = {0};
    char **settings = NULL;
    size_t count = 0;

    for (; environment && *environment; environment++)
        *XAPPEND(settings, count) = *environment;
    for (size_t i = 0; i < COUNT_OF(fixed); i++)
        *XAPPEND(settings, count) = (char *)fixed[i];
    for (size_t at = 0; at < injected->length; at += strlen(injected->data + at) + 1)
        *XAPPEND(settings, count) = injected->data + at;
    *XAPPEND(settings, count) = folder ? scratch : NULL;
    XAPPEND(settings, count);
    int status = capture(argv, settings, timeout_ms, &output);
    const char *answer = strstr(buffer_text(&output), PROBE_ANSWER);
    if (answer) {
        answer += strlen(PROBE_ANSWER);
        snprintf(found->pmix_version, sizeof found->pmix_version, "%.*s",
                 (int)strcspn(answer, "\n"), answer);
    }
    if (folder)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    buffer_release(&output);
    free(settings);
    free(scratch);
    return answer ? LOADS : status == UNKNOWN ? TOO_SLOW : DOES_NOT_LOAD;
}

/* Nothing but a try tells which PMIx a launcher has. */
static int probe(const char *launcher, char *const *environment, bool inject, int64_t timeout_ms,
                 struct component_answer *found, struct error *error)
{
    enum answer answer = DOES_NOT_LOAD;

    if (!component_fits(launcher))
        return fail(error, "it is not Open MPI's launcher");
    for (int is_old = 0; answer == DOES_NOT_LOAD && is_old <= inject; is_old++) {
        struct buffer injected = {0};

        if (inject && add_injection(is_old, environment, &injected, error) < 0)
            return -1;
        found->has_old_name = is_old;
        answer = ask(launcher, environment, &injected, timeout_ms, found);
        buffer_release(&injected);
    }
    if (answer == TOO_SLOW)
        return fail(error, "it did not start within %d seconds", (int)(timeout_ms / 1000));
    if (answer == DOES_NOT_LOAD)
        return fail(error, "it does not load PMIx components from outside; that takes Open MPI "
                           "with PMIx 3.2 or later");
    return 0;
}

int component_probe(const char *launcher, bool inject, struct component_answer *found,
                    struct error *error)
{
    return probe(launcher, environ, inject, PROBE_TIMEOUT_MS, found, error);
}

/* For a launcher that has started, and is waiting for us. */
static int probe_running(const struct launch *launch, struct component_answer *found)
{
    /* A script may launch a thousand times. */
    static char *known_launcher;
    static struct component_answer known;

    /* Called by its file's name, prte would start a standing virtual machine. */
    bool is_prte = openmpi_role(launch->program, launch->program) != OPENMPI_LAUNCHER;
    char *launcher = xasprintf("%s%s", launch->program, is_prte ? "run" : "");
    if (!text_equal(launcher, known_launcher) &&
        probe(launcher, launch->environment, true, RUNNING_PROBE_TIMEOUT_MS, &known, NULL) < 0) {
        free(launcher);
        launcher = NULL;
    }
    free(known_launcher);
    known_launcher = launcher;
    *found = known;
    return launcher ? 0 : -1;
}

#define AGENT_PARAMETER "launch_agent"

static bool sets_agent(const char *folder, int length, const char *file)
{
    char path[2 * PATH_MAX];

    snprintf(path, sizeof path, "%.*s%s", length, folder, file);
    return file_holds(path, AGENT_PARAMETER);
}

/* Whether the job may have a launch agent that a variable of ours would displace. */
static bool files_may_set_agent(const struct launch *launch, int folder_length)
{
    static const char *const flags[] = {"-tune", "--tune", "-am", "--am", NULL};
    const char *home = environment_get(launch->environment, "HOME");
    int home_length = home ? (int)strlen(home) : 0;

    for (char *const *word = launch->arguments; *word; word++)
        if (text_is_one_of(*word, flags))
            return true;
    return (home && (sets_agent(home, home_length, "/.openmpi/mca-params.conf") ||
                     sets_agent(home, home_length, "/.prte/mca-params.conf"))) ||
           sets_agent(launch->program, folder_length, "../etc/openmpi-mca-params.conf") ||
           sets_agent(launch->program, folder_length, "../etc/prte-mca-params.conf") ||
           file_holds("/etc/openmpi/openmpi-mca-params.conf", AGENT_PARAMETER);
}

/* For a launcher that loads no component. The command names the credentials' file, and does not
 * hold the secret. */
static void set_launch_agent(const struct launch *launch, struct buffer *settings)
{
    const char *name = text_basename(launch->program);
    const char *prte = strstr(name, "prte");
    const char *variable =
        prte ? "PRTE_MCA_prte_" AGENT_PARAMETER : "OMPI_MCA_orte_" AGENT_PARAMETER;
    const char *users = environment_get(launch->environment, variable);
    const char *stacks = environment_get(launch->environment, STACKS_VARIABLE);

    if (!users && files_may_set_agent(launch, (int)(name - launch->program))) {
        say("warning: %s loads no component and may have a launch agent of its own, so ranks on "
            "other hosts are seen only through 'memprofile exec', or if %s names that agent",
            launch->name, variable);
        return;
    }
    buffer_printf(settings, "%s=env ", variable);
    if (stacks && environment_get(launch->environment, DAEMON_STACKS_VARIABLE)) {
        buffer_add_text(settings, DAEMON_STACKS_VARIABLE "=1 LD_PRELOAD=");
        shell_quote(settings, stacks);
        buffer_add_text(settings, ":");
    } else {
        buffer_add_text(settings, "LD_PRELOAD=");
    }
    shell_quote(settings, launch->preload);
    buffer_add_text(settings, " " CREDENTIALS_FILE_VARIABLE "=");
    shell_quote(settings, launch->credentials_file);
    if (stacks) {
        buffer_add_text(settings, " " STACKS_VARIABLE "=");
        shell_quote(settings, stacks);
    }
    if (users && *users)
        launch_set(settings, " %s", users);
    else if (prte)
        launch_set(settings, " %.*sprted", (int)(prte - launch->program), launch->program);
    else
        launch_set(settings, " orted");
    /* PRRTE cuts the agent at its first '=' when one daemon starts another. */
    if (prte)
        launch_set(settings, "PRTE_MCA_plm_ssh_no_tree_spawn=1");
}

/* The component is injected only to carry the hook: see transport/pmix/component.c. */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings)
{
    struct component_answer found;

    if (!launch->credentials_file || !launch->preload || !*launch->preload ||
        openmpi_role(launch->program, launch->name) != OPENMPI_LAUNCHER)
        return;
    launch_keep_preload(launch, settings);
    if (probe_running(launch, &found) < 0 ||
        add_injection(found.has_old_name, launch->environment, settings, NULL) < 0)
        set_launch_agent(launch, settings);
}
