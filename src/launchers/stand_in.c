#include "launchers/stand_in.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "launchers/flags.h"
#include "launchers/launch.h"
#include "launchers/openmpi_inside.h"
#include "launchers/variables.h"

static bool is_inside_profile(void)
{
    return getenv(HEAD_VARIABLE) || getenv(JOINED_VARIABLE) || getenv(INJECTED_VARIABLE) ||
           openmpi_is_inside_profile();
}

/* As mpirun does with srun. The daemon may follow a launch agent, such as env. */
static bool starts_daemons(char *const *words)
{
    for (; *words; words++)
        if (launcher_of_daemon(text_basename(*words)))
            return true;
    return false;
}

bool stand_in_profiles(char *const *command)
{
    struct launch launch;

    if (is_inside_profile() || !command[1] ||
        !launcher_has_stand_in(text_basename(command[0]), command[1]) ||
        !launch_of_command(&launch, command))
        return false;
    const struct flag_table *flags = launch.launcher->flags;
    return launch_starts_anything(&launch) && !starts_daemons(launch.arguments) &&
           !(flags && flags_find(flags, launch.arguments, flags->interactive));
}

bool stand_in_must_give_path(const char *launcher)
{
    char real[PATH_MAX];
    enum command_role role;
    const struct launcher *row =
        realpath(launcher, real)
            ? launcher_of_command(text_basename(launcher), false, text_basename(real), NULL, &role)
            : NULL;

    return row && row->seeks_itself;
}
