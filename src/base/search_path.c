#include "base/search_path.h"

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

bool search_path_behind(const char *stand_in, const char *wrapper, char path[static PATH_MAX])
{
    const char *name = text_basename(stand_in);
    const char *folders =
        folders_after(folders_after(search_path(), name, stand_in), name, wrapper);

    while (search_path_next(&folders, name, path))
        if (!is_same_entry(path, stand_in) && !is_same_entry(path, wrapper) && !is_stand_in(path))
            return true;
    return false;
}

char *find_command(const char *name)
{
    const char *folders = search_path();
    char first[PATH_MAX];
    char hidden[PATH_MAX];

    if (!strchr(name, '/') && !search_path_next(&folders, name, first))
        return NULL;
    const char *path = strchr(name, '/') ? name : first;
    if (!is_stand_in(path))
        return realpath(path, NULL);
    return search_path_behind(path, NULL, hidden) ? realpath(hidden, NULL) : NULL;
}

bool command_is_runnable(const char *name)
{
    char *path = find_command(name);
    bool runs = path && is_executable_file(path);

    free(path);
    return runs;
}
