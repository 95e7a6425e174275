#include "base/install.h"

#include <dlfcn.h>
#include <errno.h>
#include <pwd.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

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
    static const char inside_this_file;
    Dl_info self;
    const char *file = dladdr(&inside_this_file, &self) ? self.dli_fname : "";

    /* The component's two names both end in this one. */
    if (strstr(file, OLD_COMPONENT_FILE))
        return find_beside(file, "..", name, path, error);
    if (strstr(file, LOADER_FILE))
        return find_beside(file, ".", name, path, error);
    return find_beside("/proc/self/exe", LIB_FROM_BIN, name, path, error);
}

int install_find_library(const char *name, char path[static PATH_MAX], struct error *error)
{
    if (install_find_private(name, path, error) < 0)
        return -1;
    if (strpbrk(path, " :"))
        return fail(error, "LD_PRELOAD cannot name %s, because of the space or colon in it", path);
    return 0;
}

int install_find_for_sampler(const char *name, char path[static PATH_MAX], struct error *error)
{
    return install_find_private(name, path, error) == 0
               ? 0
               : install_find_beside_program(name, path, NULL);
}

const char *home_folder(void)
{
    const char *home = getenv("HOME");
    const struct passwd *user = home && *home ? NULL : getpwuid(geteuid());

    return user ? user->pw_dir : home ? home : "";
}
