#include "transport/pmix/workarounds/environment.h"

#include <dlfcn.h>
#include <limits.h>
#include <link.h>
#include <pmix.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"
#include "base/search_path.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "launchers/openmpi_inside.h"
#include "launchers/variables.h"
#include "transport/pmix/workarounds/workaround.h"

/* In one copy of an environment, whose list and strings are from malloc. */
static void set_in(char ***copy, const char *name, const char *value)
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

void launch_environment_set(const char *name, const char *value)
{
    char ***copy =
        dlsym(RTLD_DEFAULT, openmpi_is_orte() ? "orte_launch_environ" : "prte_launch_environ");

    if (copy && *copy && workaround_is_on(WORKAROUND_LAUNCH_ENVIRONMENT))
        set_in(copy, name, value);
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

/* Add to a list in a rank's environment, or with NULL in the launch environment. */
static void add_to_list(char ***rank, const char *name, const char *item, bool first)
{
    char *list = list_with(environment_get(rank ? *rank : environ, name), item, first);

    if (list && rank)
        set_in(rank, name, list);
    else if (list)
        launch_environment_set(name, list);
    free(list);
}

static char library[PATH_MAX];
static char hook[PATH_MAX];

void launch_environment_add_hook(void)
{
    if (install_find_library(PRELOAD_FILE, hook, NULL) < 0)
        return;
    add_to_list(NULL, "LD_PRELOAD", hook, false);
    add_to_list(NULL, "ASAN_OPTIONS", ASAN_ANY_ORDER, false);
}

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
    if (asprintf(&changed, "%.*senv %s%s%s", (int)(command - *agent), *agent, settings, folder,
                 command) >= 0)
        *agent = changed;
}

typedef pmix_status_t setup_fork(const pmix_proc_t *rank, char ***environment);

static setup_fork *pmixs_setup_fork;

static pmix_status_t on_setup_fork(const pmix_proc_t *rank, char ***environment)
{
    if (!environment || !*environment)
        return pmixs_setup_fork(rank, environment);
    add_to_list(environment, "ASAN_OPTIONS", ASAN_ANY_ORDER, false);
    add_to_list(environment, "LD_PRELOAD", library, true);
    const char *list = environment_get(*environment, "LD_PRELOAD");
    if (list && !strstr(list, PRELOAD_FILE))
        add_to_list(environment, "LD_PRELOAD", hook, false);
    return pmixs_setup_fork(rank, environment);
}

/* The table's layout varies, so the entry is known by what it holds. */
void rank_environment_add_stacks(void)
{
    setup_fork **table = dlsym(RTLD_DEFAULT, "pmix_pnet");
    setup_fork *wanted = (setup_fork *)dlsym(RTLD_DEFAULT, "pmix_pnet_base_setup_fork");
    const ElfW(Sym) *symbol = NULL;
    Dl_info unused;

    if (pmixs_setup_fork || !workaround_is_on(WORKAROUND_RANK_ENVIRONMENT) || !table || !wanted ||
        !dladdr1(table, &unused, (void **)&symbol, RTLD_DL_SYMENT) || !symbol ||
        install_find_library(STACKS_FILE, library, NULL) < 0 ||
        install_find_library(PRELOAD_FILE, hook, NULL) < 0)
        return;
    pmixs_setup_fork = wanted;
    for (size_t i = 0; i < symbol->st_size / sizeof *table; i++)
        if (table[i] == wanted)
            table[i] = on_setup_fork;
}
