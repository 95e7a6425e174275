#include "record/folder.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/progress.h"
#include "base/text.h"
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

struct open_file {
    char *path; /* NULL if there is none */
    int fd;
    uid_t owner;
};

struct owner {
    uid_t uid;
    size_t files;
    bool told;
};

/* A folder is walked twice: to count its records, and to read them. */
struct walk {
    const char *top;
    const struct folder_visitor *visitor; /* NULL while counting */
    struct progress progress;
    size_t total;
    size_t seen;
    size_t passed_over;
    struct open_file ahead[FILES_AHEAD];
    size_t opened;
    struct table owners; /* by uid */
    struct arena arena;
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
    if (walk->visitor)
        walk->visitor->unread(walk->visitor->context, message.text);
}

/* Read the file that has waited longest, and give its place to `next`. */
static void read_ahead(struct walk *walk, struct open_file next)
{
    struct open_file *place = &walk->ahead[walk->opened++ % FILES_AHEAD], file = *place;
    struct record record = {0};
    struct error error;

    *place = next;
    if (!file.path)
        return;
    FILE *in = must(fdopen(file.fd, "r"));
    int as_part = strstr(text_basename(file.path), "." SPOOL_PART)
                      ? part_list_add(&walk->parts, file.fd, file.path, file.owner, &error)
                      : 0;

    if (as_part < 0)
        tell_unread(walk, file.path, error.text);
    else if (!as_part && record_read(&record, in, file.path, &error) < 0)
        walk->visitor->unread(walk->visitor->context, error.text);
    else if (!as_part)
        walk->visitor->record(walk->visitor->context, file.path, file.owner, &record);
    record_release(&record);
    fclose(in);
    free(file.path);
}

/* It was listed as a regular file, but may have been replaced since. */
static void open_file(struct walk *walk, int folder, const char *name, const char *path)
{
    int fd = openat(folder, name, O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
    struct stat status;

    if (fd < 0) {
        tell_unread(walk, path, strerror(errno));
    } else if (fstat(fd, &status) == 0 && S_ISREG(status.st_mode)) {
        posix_fadvise(fd, 0, BYTES_AHEAD, POSIX_FADV_WILLNEED);
        read_ahead(walk, (struct open_file){xstrdup(path), fd, status.st_uid});
    } else {
        tell_unread(walk, path, "not a regular file");
        close(fd);
    }
}

/* The first walk counts an owner's files, and the second tells of too many once. */
static bool owner_has_too_many(struct walk *walk, int folder, const char *name, const char *path)
{
    struct stat status;

    if ((walk->visitor && walk->total <= FOLDER_MAX_RECORDS) ||
        fstatat(folder, name, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return false;
    struct owner *owner = table_get(&walk->owners, &status.st_uid, sizeof(uid_t));
    if (!owner) {
        owner = must(arena_alloc(&walk->arena, 1, sizeof *owner));
        owner->uid = status.st_uid;
        xtable_put(&walk->owners, &owner->uid, sizeof(uid_t), owner);
    }
    owner->files += !walk->visitor;
    if (walk->visitor && owner->files > FOLDER_MAX_RECORDS && !owner->told) {
        tell_unread(walk, path,
                    "its owner has more than the limit of 1,000,000 records here, so none of them "
                    "was read");
        owner->told = true;
    }
    return owner->files > FOLDER_MAX_RECORDS;
}

static void take_file(struct walk *walk, int folder, const char *name, int type, const char *path)
{
    if (type == DT_LNK)
        tell_unread(walk, path, "a symlink, which is not followed");
    else if (type != DT_REG)
        tell_unread(walk, path, "not a regular file");
    else if (walk->visitor)
        open_file(walk, folder, name, path);
}

static void count_file(struct walk *walk)
{
    walk->seen++;
    if (!progress_is_due(&walk->progress))
        return;
    if (walk->visitor)
        progress_show(&walk->progress, walk->top, "%zu of %zu records", walk->seen, walk->total);
    else
        progress_show(&walk->progress, walk->top, "%zu records found", walk->seen);
}

/* Some file systems do not list types. Where it cannot be had, opening the file will say why. */
static int type_of(int folder, const struct dirent *entry)
{
    struct stat status;

    if (entry->d_type != DT_UNKNOWN)
        return entry->d_type;
    return fstatat(folder, entry->d_name, &status, AT_SYMLINK_NOFOLLOW) == 0
               ? (int)IFTODT(status.st_mode)
               : DT_REG;
}

static bool is_record_name(const char *name)
{
    const char *dot = strrchr(name, '.');

    return dot && strcmp(dot, SUFFIX) == 0;
}

static int walk_folder(struct walk *walk, int parent, const char *name, const char *path,
                       int depth);

static void take_entry(struct walk *walk, int folder, const struct dirent *entry,
                       const char *folder_path, int depth)
{
    const char *name = entry->d_name;
    int type = type_of(folder, entry);
    char *path = xasprintf("%s%s%s", folder_path, *text_basename(folder_path) ? "/" : "", name);

    if (type != DT_DIR && is_record_name(name)) {
        if (!owner_has_too_many(walk, folder, name, path))
            take_file(walk, folder, name, type, path);
        count_file(walk);
    } else if (type != DT_DIR) {
        walk->passed_over++;
    } else if (depth == FOLDER_MAX_DEPTH) {
        tell_unread(walk, path, "deeper than the limit of 32 folders");
    } else if (walk_folder(walk, folder, name, path, depth + 1) < 0) {
        tell_unread(walk, path, strerror(errno));
    }
    free(path);
}

/* A failure leaves its cause in errno. */
static int walk_folder(struct walk *walk, int parent, const char *name, const char *path, int depth)
{
    int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC | (depth ? O_NOFOLLOW : 0));
    int cause = 0;

    if (fd < 0)
        return -1;
    DIR *folder = must(fdopendir(fd));
    for (;;) {
        errno = 0;
        const struct dirent *entry = readdir(folder);

        cause = entry ? 0 : errno;
        if (!entry)
            break;
        if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0)
            take_entry(walk, fd, entry, path, depth);
    }
    closedir(folder);
    errno = cause;
    return cause ? -1 : 0;
}

static int walk_top(struct walk *walk, struct error *error)
{
    if (walk_folder(walk, AT_FDCWD, walk->top, walk->top, 0) < 0)
        return fail(error, "cannot read %s: %s", walk->top, strerror(errno));
    return 0;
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
    struct walk walk = {.top = path, .progress = progress_start()};
    int result = walk_top(&walk, error);

    if (result == 0) {
        walk.visitor = visitor;
        walk.total = walk.seen;
        walk.seen = walk.passed_over = 0;
        result = walk_top(&walk, error);
        for (int i = 0; i < FILES_AHEAD; i++)
            read_ahead(&walk, (struct open_file){0});
        merge_parts(&walk);
        *passed_over += walk.passed_over;
    }
    progress_end(&walk.progress);
    table_release(&walk.owners);
    arena_release(&walk.arena);
    return result;
}
