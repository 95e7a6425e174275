#include "transport/pmix/injection.h"

#include <stdlib.h>
#include <string.h>

#include "base/buffer.h"
#include "base/install.h"
#include "base/shell.h"
#include "launchers/openmpi_inside.h"
#include "launchers/variables.h"
#include "transport/pmix/workarounds/launch_agent.h"
#include "transport/pmix/workarounds/launch_environment.h"
#include "transport/pmix/workarounds/rank_environment.h"
#include "transport/pmix/workarounds/workaround.h"

static void add_setting(struct buffer *out, const char *name)
{
    const char *value = getenv(name);

    if (!value)
        return;
    buffer_printf(out, "%s%s=", out->length ? " " : "", name);
    shell_quote(out, value);
}

/* Remote daemons get no environment, so this rides on the command that starts them. That names the
 * credentials' file, and does not hold the secret. A host without memprofile still starts its
 * daemon.
 */
static void give_daemons(void)
{
    struct buffer settings = {0};

    add_setting(&settings, COMPONENT_PATH_VARIABLE);
    add_setting(&settings, INJECTED_VARIABLE);
    add_setting(&settings, CREDENTIALS_FILE_VARIABLE);
    add_setting(&settings, STACKS_VARIABLE);
    if (!settings.failed)
        launch_agent_prepend(buffer_text(&settings));
    buffer_release(&settings);
}

/* After what this host has there. */
static void add_to_list(const char *name, const char *item)
{
    const char *old = getenv(name);
    struct buffer list = {0};

    if (old && strstr(old, item))
        return;
    buffer_printf(&list, "%s%s%s", old ? old : "", old && *old ? ":" : "", item);
    if (!list.failed)
        launch_environment_set(name, buffer_text(&list));
    buffer_release(&list);
}

static void give_ranks_hook(void)
{
    char hook[PATH_MAX];

    if (install_find_beside_library("../" PRELOAD_FILE, hook, NULL) < 0 || strpbrk(hook, " :"))
        return;
    add_to_list("LD_PRELOAD", hook);
    add_to_list("ASAN_OPTIONS", ASAN_ANY_ORDER);
}

void injection_pass_on(void)
{
    if (getenv(INJECTED_VARIABLE)) {
        workarounds_forward();
        give_daemons();
        if (getenv(CREDENTIALS_FILE_VARIABLE) && openmpi_own_role() == OPENMPI_DAEMON)
            give_ranks_hook();
        if (getenv(CREDENTIALS_FILE_VARIABLE) && getenv(STACKS_VARIABLE))
            rank_environment_add_stacks();
        launch_environment_set(INJECTED_VARIABLE, NULL);
    }
    const char *path = getenv(COMPONENT_PATH_VARIABLE);
    if (openmpi_path_without(path) != path)
        launch_environment_set(COMPONENT_PATH_VARIABLE, openmpi_path_without(path));
}
