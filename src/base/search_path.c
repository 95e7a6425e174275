#include "base/search_path.h"

#include <libgen.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/install.h"
#include "base/text.h"

static bool is_executable_file(const char *path)
{
    struct stat status;

    return stat(path, &status) == 0 && S_ISREG(status.st_mode) && access(path, X_OK) == 0;
}

const char *search_path(void)
{
    const char *folders = getenv("PATH");

    return folders ? folders : "/bin:/usr/bin";
}

bool search_path_next(const char **folders, const char *name, char path[static PATH_MAX])
{
    while (*folders) {
        const char *folder = *folders;
        int length = (int)strcspn(folder, ":");

        *folders = folder[length] ? folder + length + 1 : NULL;
        if (snprintf(path, PATH_MAX, "%.*s%s/%s", length, folder, length ? "" : ".", name) <
                PATH_MAX &&
            is_executable_file(path))
            return true;
    }
    return false;
}

bool is_stand_in(const char *path)
{
    char real[PATH_MAX];

    return realpath(path, real) && text_equal(text_basename(real), STAND_IN_FILE);
}

/* A link is not the same as its target, but a folder may be reached through one. */
static bool is_same_entry(const char *path, const char *other)
{
    struct stat a;
    struct stat b;

    return other && lstat(path, &a) == 0 && lstat(other, &b) == 0 && a.st_dev == b.st_dev &&
           a.st_ino == b.st_ino;
}

/* All of `folders` if the file is in none of them. */
static const char *folders_after(const char *folders, const char *name, const char *file)
{
    char path[PATH_MAX];

    for (const char *rest = folders; file && search_path_next(&rest, name, path);)
        if (is_same_entry(path, file))
            return rest;
    return folders;
}

void stand_in_name(const char *stand_in, char name[static NAME_MAX + 1])
{
    char real[PATH_MAX];

    if (text_equal(text_basename(stand_in), STAND_IN_FILE) && realpath(stand_in, real))
        stand_in = dirname(real);
    snprintf(name, NAME_MAX + 1, "%s", text_basename(stand_in));
}

bool search_path_behind(const char *stand_in, const char *wrapper, char path[static PATH_MAX])
{
    char name[NAME_MAX + 1];

    stand_in_name(stand_in, name);
    const char *folders =
        folders_after(folders_after(search_path(), name, stand_in), name, wrapper);

    while (search_path_next(&folders, name, path))
        if (!is_same_entry(path, stand_in) && !is_same_entry(path, wrapper) && !is_stand_in(path))
            return true;
    return false;
}

bool search_path_gives(const char *file)
{
    char path[PATH_MAX];

    for (const char *rest = search_path(); search_path_next(&rest, text_basename(file), path);)
        if (text_equal(path, file))
            return true;
    return false;
}

/* The dots must lead to the root: other paths have them by chance, as in bin/../lib. */
static bool read_launcher(const char *stand_in, const char *name, char path[static PATH_MAX])
{
    const char *dots = strstr(stand_in, "/../");
    const char *rest = dots;

    if (!dots || *stand_in != '/')
        return false;
    while (text_starts_with(rest, "/../"))
        rest += strlen("/..");
    snprintf(path, PATH_MAX, "%.*s/%s", (int)(dots - stand_in), stand_in, name);
    return is_same_entry(rest, stand_in) && !is_stand_in(path);
}

bool stand_in_launcher(const char *stand_in, char path[static PATH_MAX])
{
    const char *noted = getenv(STAND_INS_VARIABLE);
    char name[NAME_MAX + 1];
    char other[PATH_MAX];

    stand_in_name(stand_in, name);
    if (read_launcher(stand_in, name, path))
        return true;
    for (const char *folders = search_path(); search_path_next(&folders, name, other);)
        if (is_stand_in(other))
            return search_path_behind(other, NULL, path);
    return search_path_next(&noted, name, other) && read_launcher(other, name, path);
}

bool find_command(const char *name, char real[static PATH_MAX])
{
    const char *folders = search_path();
    char first[PATH_MAX];
    char hidden[PATH_MAX];

    if (!strchr(name, '/') && !search_path_next(&folders, name, first))
        return false;
    const char *path = strchr(name, '/') ? name : first;
    if (!is_stand_in(path))
        return realpath(path, real);
    bool found =
        path == first ? search_path_behind(path, NULL, hidden) : stand_in_launcher(path, hidden);
    return found && realpath(hidden, real);
}

bool command_is_runnable(const char *name)
{
    char path[PATH_MAX];

    return find_command(name, path) && is_executable_file(path);
}

char *list_with(const char *list, const char *item, bool first)
{
    char *longer;

    if (!list || !*list)
        return strdup(item);
    if (first ? text_starts_with(list, item) : strstr(list, item) != NULL)
        return NULL;
    return asprintf(&longer, "%s:%s", first ? item : list, first ? list : item) < 0 ? NULL : longer;
}
