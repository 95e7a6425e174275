#include "record/spool_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MAX_LINKS = 40
};

/* In a user namespace, root's files have another owner; "/" shows which. */
static bool is_trusted(uid_t owner)
{
    struct stat root;

    return owner == 0 || owner == geteuid() || (stat("/", &root) == 0 && owner == root.st_uid);
}

/* An access list that lets others write shows in the group's bits. */
static int check_one(const char *path, struct stat *status, struct error *error)
{
    if (lstat(path, status) < 0)
        return fail(error, "%s", strerror(errno));
    if (!is_trusted(status->st_uid))
        return fail(error, "%s belongs to another user, who could replace records", path);
    if (S_ISDIR(status->st_mode) && status->st_mode & (S_IWGRP | S_IWOTH) &&
        !(status->st_mode & S_ISVTX))
        return fail(error, "others can rename files in %s, which lacks the sticky bit", path);
    return 0;
}

/* Check all that the kernel passes on its way along `path`, which starts at `from` unless it is
 * absolute. What has passed is out of others' reach, so it still holds when the path is used. */
static int check_path(const char *from, const char *path, int *links, struct error *error)
{
    char whole[PATH_MAX];
    char target[PATH_MAX];
    struct stat status;
    int start = snprintf(whole, sizeof whole, "%s/", *path == '/' ? "" : from);

    if ((size_t)start + strlen(path) >= sizeof whole)
        return fail(error, "%s", strerror(ENAMETOOLONG));
    for (char *end = whole + start; *(path += strspn(path, "/")); *end++ = '/') {
        size_t length = strcspn(path, "/");
        char *name = end;

        end = mempcpy(name, path, length);
        *end = '\0';
        path += length;
        if (check_one(whole, &status, error) < 0)
            return -1;
        if (!S_ISLNK(status.st_mode))
            continue;
        ssize_t size = readlink(whole, target, sizeof target - 1);
        if (size < 0 || ++*links > MAX_LINKS)
            return fail(error, "%s", strerror(size < 0 ? errno : ELOOP));
        target[size] = name[-1] = '\0';
        if (check_path(whole, target, links, error) < 0)
            return -1;
        name[-1] = '/';
    }
    return 0;
}

int spool_folder_open(const char *path, struct error *error)
{
    char here[PATH_MAX] = "";
    int links = 0;

    if (*path != '/' && !getcwd(here, sizeof here))
        return fail(error, "%s", strerror(errno));
    if (check_path("", here, &links, error) < 0 || check_path(here, path, &links, error) < 0)
        return -1;
    /* A site may keep users from listing it. */
    int folder = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);

    return folder < 0 ? fail(error, "%s", strerror(errno)) : folder;
}

int spool_folder_new_name(const char *stem, char name[static NAME_MAX + 1])
{
    uint64_t random;

    if (getrandom(&random, sizeof random, 0) < 0)
        return -1;
    snprintf(name, NAME_MAX + 1, "%.200s.%016" PRIx64 ".jsonl", stem, random);
    return 0;
}
