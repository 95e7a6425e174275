#include "transport/pmix/workarounds/launch_environment.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "launchers/openmpi_inside.h"
#include "transport/pmix/workarounds/workaround.h"

void launch_environment_set_in(char ***copy, const char *name, const char *value)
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
        launch_environment_set_in(copy, name, value);
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}
