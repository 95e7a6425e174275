#include "transport/pmix/workarounds/launch_agent.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "launchers/openmpi_inside.h"
#include "transport/pmix/workarounds/workaround.h"

/* The runtime gives the daemon its full path when that is the agent's only word or, unless it has
 * the prefix, its last. This is the folder for the other case, or "". */
static void find_daemon_folder(const char *command, char folder[static PATH_MAX])
{
    if (strcmp(command, OPENMPI_NAME_PREFIX "prted") == 0 &&
        readlink("/proc/self/exe", folder, PATH_MAX - 1) > 0)
        folder[text_basename(folder) - folder] = '\0';
}

void launch_agent_prepend(const char *settings)
{
    char **agent =
        dlsym(RTLD_DEFAULT, openmpi_is_orte() ? "orte_launch_agent" : "prte_launch_agent");
    char folder[PATH_MAX] = "";
    char *changed;

    if (!agent || !*agent || !workaround_is_on(WORKAROUND_LAUNCH_AGENT))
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
