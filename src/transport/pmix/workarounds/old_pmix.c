#include "transport/pmix/workarounds/old_pmix.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>

#include "launchers/openmpi_inside.h"
#include "transport/pmix/workarounds/workaround.h"

static enum pmix_age age_in(void *library)
{
    const char *(*version)(void) = (const char *(*)(void))dlsym(library, "PMIx_Get_version");

    return version ? openmpi_pmix_age(version()) : PMIX_AGE_UNSUPPORTED;
}

/* Its PMIx is linked in, or comes with a component: one for the bundled, and one for any other. */
static enum pmix_age coming_age(void)
{
    static const char *const components[] = {"pmix3x", "ext3x"};
    char *const *folder = dlsym(RTLD_DEFAULT, "mca_base_system_default_path");
    enum pmix_age age = age_in(RTLD_DEFAULT);

    for (size_t i = 0; age == PMIX_AGE_UNSUPPORTED && folder && *folder && i < COUNT_OF(components);
         i++) {
        char file[PATH_MAX];

        snprintf(file, sizeof file, "%s/mca_pmix_%s.so", *folder, components[i]);
        void *library = dlopen(file, RTLD_LAZY | RTLD_LOCAL);
        if (library) {
            age = age_in(library);
            dlclose(library);
        }
    }
    return age;
}

bool old_pmix_is_coming(void)
{
    return workaround_is_on(WORKAROUND_OLD_PMIX) && coming_age() == PMIX_AGE_OLD;
}

const pmix_proc_t *old_pmix_own_name(void)
{
    /* This is how its globals begin. */
    const struct {
        int times_initialized;
        pmix_proc_t name;
    } *globals = dlsym(RTLD_DEFAULT, "pmix_globals");

    return globals && workaround_is_on(WORKAROUND_OLD_PMIX) ? &globals->name : NULL;
}
