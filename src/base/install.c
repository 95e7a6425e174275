#include "base/install.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static int find_beside(const char *file, const char *folder, const char *name,
                       char path[static PATH_MAX], struct error *error)
{
    char base[PATH_MAX];
    char joined[2 * PATH_MAX];

    if (!realpath(file, base))
        return fail(error, "cannot locate %s: %s", file, strerror(errno));
    *strrchr(base, '/') = '\0';
    snprintf(joined, sizeof joined, "%s/%s/%s", base, folder, name);
    if (!realpath(joined, path))
        return fail(error, "cannot find %s: %s; is memprofile fully installed (make install)?",
                    joined, strerror(errno));
    return 0;
}

int install_find_beside_program(const char *name, char path[static PATH_MAX], struct error *error)
{
    return find_beside("/proc/self/exe", ".", name, path, error);
}

int install_find_private(const char *name, char path[static PATH_MAX], struct error *error)
{
    return find_beside("/proc/self/exe", LIB_FROM_BIN, name, path, error);
}

int install_find_beside_library(const char *name, char path[static PATH_MAX], struct error *error)
{
    static const char inside_this_file;
    Dl_info self;

    if (!dladdr(&inside_this_file, &self))
        return fail(error, "cannot locate %s", COMPONENT_FILE);
    return find_beside(self.dli_fname, ".", name, path, error);
}

int install_find_for_sampler(const char *name, char path[static PATH_MAX], struct error *error)
{
    static const char inside_this_file;
    Dl_info self;

    /* The component's two names both end in this one. */
    if (dladdr(&inside_this_file, &self) && strstr(self.dli_fname, OLD_COMPONENT_FILE))
        return find_beside(self.dli_fname, "..", name, path, error);
    if (install_find_beside_program(name, path, NULL) == 0)
        return 0;
    return install_find_private(name, path, error);
}

int install_find_command(char path[static PATH_MAX], struct error *error)
{
    return install_find_beside_library("../" BIN_FROM_LIB "/memprofile", path, error);
}
