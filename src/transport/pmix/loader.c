/* mca_pstat_memprofile.so: the way in where PMIx is old and wants the component's old name.
 *
 * That name cannot go in the user's folder, which current versions read too. But Open MPI 4's
 * launcher and daemons, and no rank, open their own pstat framework just before they start PMIx.
 * If a profile is asked for, this component of it puts the old name's folder on the path. */
#include <stdlib.h>

#include "base/install.h"
#include "launchers/openmpi_inside.h"
#include "transport/pmix/descriptor.h"
#include "transport/pmix/workarounds/old_pmix.h"
#include "transport/pmix/workarounds/workaround.h"

enum {
    NOT_AVAILABLE = -16 /* has the framework drop a component in silence */
};

static int open_loader(void)
{
    const char *when = getenv("MEMPROFILE");
    bool asked = (when && *when) || component_profiles_job() || getenv(PROBE_VARIABLE);
    char folder[PATH_MAX];

    workarounds_load(NULL);
    if (!asked || getenv(INJECTED_VARIABLE) || !old_pmix_is_coming() ||
        install_find_private(OLD_COMPONENT_FOLDER, folder, NULL) < 0)
        return NOT_AVAILABLE;
    char *path = openmpi_path_with(folder, PMIX_AGE_OLD, getenv(COMPONENT_PATH_VARIABLE));
    if (path)
        setenv(COMPONENT_PATH_VARIABLE, path, 1);
    free(path);
    return NOT_AVAILABLE;
}

__attribute__((visibility("default"))) struct descriptor mca_pstat_memprofile_component = {
    .mca_version = {2, 1, 0},
    .project = "opal",
    .project_version = {4, 1, 0},
    .framework = "pstat",
    .framework_version = {2, 0, 0},
    .name = "memprofile",
    .version = {1, 0, 0},
    .open = open_loader,
};
