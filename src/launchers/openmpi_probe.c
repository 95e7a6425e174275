#include "launchers/openmpi_probe.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/capture.h"
#include "base/install.h"
#include "base/probe.h"
#include "base/shell.h"
#include "base/text.h"
#include "base/variables.h"
#include "launchers/environment.h"
#include "launchers/launch.h"

#define PATH_VARIABLE "PMIX_MCA_mca_base_component_path"
enum {
    PROBE_TIMEOUT_MS = 20000
};

bool openmpi_may_be(const char *command)
{
    struct launch launch;

    return launch_of_command(&launch, (char *const[]){(char *)command, NULL}) && *launch.program &&
           (launch.launcher->prepare == openmpi_prepare_agents ||
            strcmp(text_basename(launch.program), "mpirun") == 0);
}

const char *openmpi_agent_variable(bool is_prrte)
{
    return is_prrte ? "PRTE_MCA_prte_launch_agent" : "OMPI_MCA_orte_launch_agent";
}

/* PRRTE finds its daemon by itself only when the agent is left alone. */
void openmpi_default_agent(bool is_prrte, const char *program, char agent[static PATH_MAX])
{
    if (is_prrte)
        snprintf(agent, PATH_MAX, "%.*sprted", (int)(text_basename(program) - program), program);
    else
        snprintf(agent, PATH_MAX, "orted");
}

/* NAME=VALUE that adds our folder to the user's search path; PMIx adds its own. To be freed. */
static char *path_setting(struct error *error)
{
    const char *users = getenv(PATH_VARIABLE);
    char folder[PATH_MAX];

    if (install_find_private(COMPONENT_FOLDER, folder, error) < 0)
        return NULL;
    if (strpbrk(folder, ":;@")) {
        error_set(error, "PMIx cannot search %s, because of the ':', ';' or '@' in it", folder);
        return NULL;
    }
    return xasprintf(PATH_VARIABLE "=%s%s%s", folder, users && *users ? ":" : "",
                     users ? users : "");
}

static int remove_one(const char *path, const struct stat *status, int type, struct FTW *where)
{
    (void)status, (void)type, (void)where;
    remove(path);
    return 0;
}

static const char *copy_line(const char *text, char *out, size_t size)
{
    size_t length = strcspn(text, "\n");

    snprintf(out, size, "%.*s", (int)length, text);
    return text + length + (text[length] == '\n');
}

static int read_answer(const char *output, struct openmpi *found, struct error *error)
{
    const char *at = strstr(output, PROBE_ANSWER);
    char program[PATH_MAX];

    if (!at)
        return fail(error, "it does not load PMIx components from outside; that takes Open MPI "
                           "with PMIx 4.2 or later");
    at = copy_line(at + strlen(PROBE_ANSWER), program, sizeof program);
    at = copy_line(at, found->pmix_version, sizeof found->pmix_version);
    copy_line(at, found->agent, sizeof found->agent);
    found->is_prrte = strcmp(text_basename(program), "orterun") != 0;
    if (!*found->agent || strcmp(found->agent, "prted") == 0)
        openmpi_default_agent(found->is_prrte, program, found->agent);
    return 0;
}

int openmpi_probe(const char *launcher, bool lend, struct openmpi *found, struct error *error)
{
    const char *temporary = getenv("TMPDIR");
    char *path = lend ? path_setting(error) : NULL;

    if (lend && !path)
        return -1;
    /* The launcher is cut short before it can tidy its session folder, so it gets one of ours. */
    char *scratch =
        xasprintf("TMPDIR=%s/memprofile.XXXXXX", temporary && *temporary ? temporary : "/tmp");
    char *folder = mkdtemp(strchr(scratch, '=') + 1);
    char *argv[] = {(char *)launcher, "--host", "localhost", "-n", "1", "true", NULL};
    char *settings[] = {scratch,
                        (PROBE_VARIABLE "=1"),
                        "MEMPROFILE=",
                        "OMPI_ALLOW_RUN_AS_ROOT=1",
                        "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                        "PRTE_ALLOW_RUN_AS_ROOT=1",
                        "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM=1",
                        path,
                        NULL};
    struct buffer output = {0};

    capture(argv, folder ? settings : settings + 1, PROBE_TIMEOUT_MS, &output);
    int result = read_answer(buffer_text(&output), found, error);
    if (folder)
        nftw(folder, remove_one, 8, FTW_DEPTH | FTW_PHYS);
    buffer_release(&output);
    free(scratch);
    free(path);
    return result;
}

/* Where the command line gives a launch agent, or NULL. */
static char **agent_argument(char **argv)
{
    static const char *const flags[] = {"--launch-agent", "-launch-agent", NULL};
    static const char *const parameters[] = {"orte_launch_agent", "prte_launch_agent", NULL};

    for (char **word = argv + 1; word[0] && word[1]; word++)
        if (text_is_one_of(*word, flags) ||
            (text_is_one_of(*word, parameters) && strstr(word[-1], "mca")))
            return word + 1;
    return NULL;
}

int openmpi_lend_component(const struct openmpi *found, char **argv, struct arena *arena,
                           struct error *error)
{
    char *path = path_setting(error);
    char **given = agent_argument(argv);
    struct buffer agent = {0};

    if (!path)
        return -1;
    /* Remote daemons get no environment, so the path rides on the command that starts them. */
    buffer_add_text(&agent, "env ");
    shell_quote(&agent, path);
    buffer_printf(&agent, " %s", given ? *given : found->agent);
    if (given)
        *given = must((void *)arena_text(arena, buffer_text(&agent)));
    else
        setenv(openmpi_agent_variable(found->is_prrte), buffer_text(&agent), 1);
    setenv(PATH_VARIABLE, strchr(path, '=') + 1, 1);
    buffer_release(&agent);
    free(path);
    return 0;
}

/* Open MPI passes remote ranks only their daemon's environment, so the hook rides on the command
 * that starts the daemon. That is a command line: it names the file and does not hold the secret.
 */
void openmpi_prepare_agents(const struct launch *launch, struct buffer *settings)
{
    bool is_prrte = text_starts_with(text_basename(launch->program), "prte");
    const char *variable = openmpi_agent_variable(is_prrte);
    const char *users = environment_get(launch->environment, variable);
    char usual[PATH_MAX];

    if (!launch->contact_file || !*launch->program)
        return;
    buffer_printf(settings, "%s=env ASAN_OPTIONS=" ASAN_ANY_ORDER " LD_PRELOAD=", variable);
    shell_quote(settings, launch->preload);
    buffer_add_text(settings, " " CONTACT_FILE_VARIABLE "=");
    shell_quote(settings, launch->contact_file);
    openmpi_default_agent(is_prrte, launch->program, usual);
    launch_set(settings, " %s", users && *users ? users : usual);
}
