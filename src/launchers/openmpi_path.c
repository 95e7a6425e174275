#include "launchers/openmpi_path.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/install.h"

/* A current PMIx adds its own folders to the path. An old one needs them named. */
#define SYSTEM_FOLDER "SYS_DEFAULT"
#define BOTH_FOLDERS SYSTEM_FOLDER ":USER_DEFAULT"

enum pmix_age openmpi_pmix_age(const char *version)
{
    char *at = strpbrk(version, "0123456789");
    long number = 0;

    if (!at)
        return PMIX_AGE_UNSUPPORTED;
    for (int part = 0; part < 3; part++) {
        number = number * 100 + clamp64(strtol(at, &at, 10), 0, 99);
        at += *at == '.';
    }
    return number < 30200    ? PMIX_AGE_UNSUPPORTED
           : number <= 40200 ? PMIX_AGE_OLD
                             : PMIX_AGE_CURRENT;
}

/* PMIx 4.2.0 crashes if it is told to search the user's folder, and there is none. */
static const char *default_folders(void)
{
    const char *home = getenv("HOME");
    char folder[PATH_MAX];

    snprintf(folder, sizeof folder, "%s/.pmix/components", home ? home : "");
    return access(folder, F_OK) == 0 ? BOTH_FOLDERS : SYSTEM_FOLDER;
}

char *openmpi_path_with(const char *folder, enum pmix_age age, const char *users)
{
    const char *rest = users && *users ? users : age == PMIX_AGE_OLD ? default_folders() : "";
    char *path;

    return asprintf(&path, "%s%s%s", folder, *rest ? ":" : "", rest) < 0 ? NULL : path;
}

static bool ends_with(const char *text, size_t length, const char *end)
{
    return length >= strlen(end) && memcmp(text + length - strlen(end), end, strlen(end)) == 0;
}

const char *openmpi_path_without(const char *path)
{
    size_t length = path ? strcspn(path, ":") : 0;

    if (!ends_with(path, length, "/memprofile/" COMPONENT_FOLDER) &&
        !ends_with(path, length, "/memprofile/" OLD_COMPONENT_FOLDER))
        return path;
    const char *rest = path + length + (path[length] == ':');
    return *rest && strcmp(rest, SYSTEM_FOLDER) != 0 && strcmp(rest, BOTH_FOLDERS) != 0 ? rest
                                                                                        : NULL;
}
