#include "record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/keyed_list.h"
#include "base/progress.h"
#include "base/text.h"
#include "base/words.h"
#include "record/parts.h"
#include "record/reader.h"
#include "record/spool.h"

#define SUFFIX ".jsonl"

/* Old records are seldom cached, and waiting for each in turn takes longer than parsing them. So
 * the kernel is asked for the start of several ahead of their turn. */
enum {
    FILES_AHEAD = 32,
    BYTES_AHEAD = 1024 * 1024
};

struct owner {
    uid_t uid;
    struct words paths; /* up to one more than the limit */
};

/* The folder is listed first, and then read. */
struct walk {
    const char *top;
    const struct folder_visitor *visitor;
    size_t *passed_over;
    struct progress progress;
    struct keyed_list owners; /* by uid */
    size_t found, seen;
    struct part_list parts; /* merged once all have been found */
};

bool is_folder(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISDIR(status.st_mode);
}

uid_t file_owner(const char *path)
{
    struct stat status;

    return strcmp(path, "-") != 0 && stat(path, &status) == 0 ? status.st_uid : geteuid();
}

static void tell_unread(const struct walk *walk, const char *path, const char *cause)
{
    struct error message;

    error_set(&message, "%.800s: %s", path, cause);
    walk->visitor->unread(walk->visitor->context, message.text);
}

static void list_file(struct walk *walk, int folder, const char *name, const char *path)
{
    struct stat status;

    if (fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0) {
        tell_unread(walk, path, strerror(errno));
    } else if (!S_ISREG(status.st_mode)) {
        tell_unread(walk, path,
                    S_ISLNK(status.st_mode) ? "a symlink, which is not followed"
                                            : "not a regular file");
    } else {
        struct owner *owner =
            keyed_item(&walk->owners, &status.st_uid, sizeof(uid_t), sizeof *owner);

        owner->uid = status.st_uid;
        if (owner->paths.count <= FOLDER_MAX_RECORDS)
            words_add(&owner->paths, "%s", path);
        walk->found++;
    }
    if (progress_is_due(&walk->progress))
        progress_show(&walk->progress, walk->top, "%zu records found", walk->found);
}

/* Some file systems do not list types. */
static bool is_subfolder(int folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type == DT_DIR;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0 &&
           S_ISDIR(status.st_mode);
}

/* Returns 0 or an errno. */
static int list_folder(struct walk *walk, int parent, const char *name, const char *path, int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (depth ? O_NOFOLLOW : 0));
    int cause;

    if (fd < 0)
        return errno;
    DIR *folder = must(fdopendir(fd));
    for (const struct dirent *entry; errno = 0, (entry = readdir(folder));) {
        if (text_equal(entry->d_name, ".") || text_equal(entry->d_name, ".."))
            continue;
        char *inner = xasprintf("%s%s%s", path, *text_basename(path) ? "/" : "", entry->d_name);
        bool is_file = !is_subfolder(fd, entry);

        if (is_file && text_equal(strrchr(entry->d_name, '.'), SUFFIX))
            list_file(walk, fd, entry->d_name, inner);
        else if (is_file)
            ++*walk->passed_over;
        else if (depth == FOLDER_MAX_DEPTH)
            tell_unread(walk, inner, "deeper than the limit of 32 folders");
        else if ((cause = list_folder(walk, fd, entry->d_name, inner, depth + 1)))
            tell_unread(walk, inner, strerror(cause));
        free(inner);
    }
    cause = errno;
    closedir(folder);
    return cause;
}

static void read_file(struct walk *walk, const char *path, uid_t owner)
{
    SCOPED(record) record = {0};
    struct error error;
    int fd = open_listed(path, owner, &error);
    int as_part = fd < 0 ? -1
                  : strstr(text_basename(path), "." SPOOL_PART)
                      ? part_list_add(&walk->parts, fd, path, owner, &error)
                      : 0;

    if (as_part < 0)
        tell_unread(walk, path, error.text);
    else if (!as_part && record_read(&record, fd, path, &error) < 0)
        walk->visitor->unread(walk->visitor->context, error.text);
    else if (!as_part)
        walk->visitor->record(walk->visitor->context, path, owner, &record);
    if (fd >= 0)
        close(fd);
    walk->seen++;
    if (progress_is_due(&walk->progress))
        progress_show(&walk->progress, walk->top, "%zu of %zu records", walk->seen, walk->found);
}

static void read_files(struct walk *walk, const struct owner *owner)
{
    const struct words *paths = &owner->paths;

    if (paths->count > FOLDER_MAX_RECORDS) {
        tell_unread(walk, paths->list[0],
                    "its owner has more than the limit of 1,000,000 records here, so none of them "
                    "was read");
        return;
    }
    for (size_t i = 0; i < paths->count + FILES_AHEAD; i++) {
        int ahead = i < paths->count ? open_listed(paths->list[i], owner->uid, NULL) : -1;

        if (ahead >= 0) {
            posix_fadvise(ahead, 0, BYTES_AHEAD, POSIX_FADV_WILLNEED);
            close(ahead);
        }
        if (i >= FILES_AHEAD)
            read_file(walk, paths->list[i - FILES_AHEAD], owner->uid);
    }
}

static void merge_parts(struct walk *walk)
{
    struct record record = {0};

    for (const struct part *first; (first = part_list_merge(&walk->parts, &record));) {
        if (record.run.format_version)
            walk->visitor->record(walk->visitor->context, first->path, first->owner, &record);
        else
            tell_unread(walk, first->path, "it has been removed or replaced");
        record_release(&record);
        if (progress_is_due(&walk->progress))
            progress_show(&walk->progress, walk->top, "%zu of %zu parts merged", walk->parts.merged,
                          walk->parts.count);
    }
    part_list_release(&walk->parts);
}

int folder_read(const char *path, const struct folder_visitor *visitor, size_t *passed_over,
                struct error *error)
{
    struct walk walk = {path, visitor, passed_over, .progress = progress_start()};
    int cause = list_folder(&walk, AT_FDCWD, path, path, 0);

    for (size_t i = 0; i < walk.owners.count; i++) {
        struct owner *owner = walk.owners.items[i];

        if (!cause)
            read_files(&walk, owner);
        words_release(&owner->paths);
    }
    merge_parts(&walk);
    progress_end(&walk.progress);
    keyed_list_release(&walk.owners);
    return cause ? fail(error, "cannot read %s: %s", path, strerror(cause)) : 0;
}
