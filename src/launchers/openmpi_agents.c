#include "launchers/openmpi_agents.h"

#include <stdio.h>
#include <string.h>

#include "base/shell.h"
#include "base/text.h"
#include "launchers/environment.h"
#include "launchers/file_text.h"
#include "launchers/openmpi_inside.h"
#include "launchers/openmpi_probe.h"
#include "launchers/preload_flags.h"
#include "launchers/variables.h"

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
    buffer_printf(settings, "%s=env LD_PRELOAD=", variable);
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
    struct openmpi found;

    if (!launch->credentials_file || !launch->preload || !*launch->preload ||
        openmpi_role(launch->program, launch->name) != OPENMPI_LAUNCHER)
        return;
    preload_flags_edit(launch, settings);
    if (openmpi_probe_running(launch, &found) < 0 ||
        openmpi_inject(found.injected_as, launch->environment, settings, NULL) < 0)
        set_launch_agent(launch, settings);
}
