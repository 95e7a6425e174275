#include "proc/shmem.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#include "base/mounts.h"
#include "base/text.h"

enum {
    MOST_ENTRIES = 4096, /* of one mount, or of one process's descriptors */
    DEEPEST = 8,
    BLOCK_BYTES = 512
};

/* Columns of /proc/sysvipc/shm. */
enum {
    SEGMENT_ID = 1,
    SEGMENT_CREATOR = 4,
    SEGMENT_LAST_USER = 5,
    SEGMENT_ATTACHED = 6,
    SEGMENT_USER = 9,
    SEGMENT_CHANGED = 13,
    SEGMENT_RSS = 14
};

/* The mount that a path is in, or NULL. */
static const struct mount_point *mount_of(const struct mount_table *mounts, const char *path)
{
    const struct mount_point *found = NULL;

    for (size_t i = 0; i < mounts->count; i++)
        if (path_is_within(path, mounts->points[i].path) &&
            (!found || strlen(mounts->points[i].path) >= strlen(found->path)))
            found = &mounts->points[i];
    return found;
}

static void visit_mount(void *context, const struct mount *mount)
{
    struct mount_table *mounts = context;
    const char *path = arena_text(mounts->arena, mount->point);
    struct mount_point *point = path && strcmp(path, "/") != 0
                                    ? ARENA_APPEND(mounts->arena, mounts->points, mounts->count)
                                    : NULL;

    if (point)
        *point = (struct mount_point){
            path,
            text_equal(mount->type, "tmpfs") && text_starts_with(mount->options, "rw") &&
                !path_is_within(path, "/sys") && !path_is_within(path, "/proc"),
            !text_has_word("tmpfs devtmpfs ext2 ext3 ext4 xfs btrfs zfs", mount->type,
                           strlen(mount->type))};
}

struct mount_table mount_table_read(struct procfs *fs, struct arena *arena)
{
    struct mount_table mounts = {.arena = arena};

    mounts_each(fs->root, visit_mount, &mounts);
    for (size_t i = 0; i < mounts.count; i++) {
        struct mount_point *point = &mounts.points[i];

        /* Not one that a later mount covers, or that is reached through a remote one. */
        for (size_t j = 0; point->searched && j < mounts.count; j++)
            point->searched = !((j > i || mounts.points[j].remote) &&
                                path_is_within(point->path, mounts.points[j].path));
    }
    return mounts;
}

int64_t shmem_total(struct procfs *fs)
{
    return procfs_kib(procfs_reread(fs, &fs->meminfo, "/proc/meminfo"), "Shmem:");
}

int64_t hugetlb_total(struct procfs *fs)
{
    const char *text = procfs_reread(fs, &fs->meminfo, "/proc/meminfo");
    int64_t pool = procfs_kib(text, "Hugetlb:");
    int64_t page = max64(procfs_kib(text, "Hugepagesize:"), 1);

    return pool < 0 ? UNKNOWN
                    : pool - page * clamp64(procfs_value(text, "HugePages_Free:"), 0, pool / page);
}

struct search {
    struct procfs *fs;
    const struct mount_table *mounts;
    const struct mount_point *mount; /* the one that is being searched */
    shmem_visitor *visit;
    void *context;
    int entries_left;
    bool incomplete;
    char path[PATH_MAX];
};

static void visit_file(const struct search *search, int folder, const char *name, int flags)
{
    struct statx file;

    if (statx(folder, name, flags | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
              STATX_BASIC_STATS | STATX_BTIME, &file) < 0 ||
        !S_ISREG(file.stx_mode))
        return;
    struct statx_timestamp made = file.stx_mask & STATX_BTIME ? file.stx_btime : file.stx_ctime;
    search->visit(search->context,
                  &(struct shmem_object){
                      .id = {makedev(file.stx_dev_major, file.stx_dev_minor), file.stx_ino},
                      .bytes = (int64_t)file.stx_blocks * BLOCK_BYTES,
                      .made_unix_ms = made.tv_sec * 1000 + made.tv_nsec / 1000000,
                      .user = file.stx_uid});
}

static void search_folder(struct search *search, int depth)
{
    size_t length = strlen(search->path);
    size_t room = sizeof search->path - length;

    FOR_EACH_NAME (entry, search->fs, "%s", search->path) {
        if ((size_t)snprintf(search->path + length, room, "/%s", entry.name) < room &&
            mount_of(search->mounts, search->path) == search->mount) {
            if (!entry.is_folder)
                visit_file(search, entry.fd, entry.name, AT_SYMLINK_NOFOLLOW);
            else if (depth < DEEPEST)
                search_folder(search, depth + 1);
            else
                search->incomplete = true;
        }
        search->incomplete |= --search->entries_left <= 0;
        if (search->entries_left <= 0)
            return;
    }
}

bool shmem_each_file(struct procfs *fs, const struct mount_table *mounts, shmem_visitor *visit,
                     void *context)
{
    struct search search = {.fs = fs, .mounts = mounts, .visit = visit, .context = context};

    for (size_t i = 0; i < mounts->count; i++) {
        if (!mounts->points[i].searched)
            continue;
        search.mount = &mounts->points[i];
        search.entries_left = MOST_ENTRIES;
        snprintf(search.path, sizeof search.path, "%s", mounts->points[i].path);
        search_folder(&search, 0);
    }
    return !search.incomplete;
}

void shmem_each_segment(struct procfs *fs, shmem_visitor *visit, void *context)
{
    FOR_EACH_LINE (line, fs, "/proc/sysvipc/shm") {
        int64_t columns[SEGMENT_RSS + 1];

        for (size_t i = 0; i < COUNT_OF(columns); i++) {
            line.text += strspn(line.text, " ");
            columns[i] = procfs_number(line.text);
            line.text += strcspn(line.text, " ");
        }
        if (columns[SEGMENT_ID] != UNKNOWN && columns[SEGMENT_RSS] != UNKNOWN)
            visit(context, &(struct shmem_object){
                               .id = {0, (uint64_t)columns[SEGMENT_ID]},
                               .bytes = columns[SEGMENT_RSS],
                               .made_unix_ms = columns[SEGMENT_CHANGED] * 1000 + 999,
                               .user = columns[SEGMENT_USER],
                               .creator = (pid_t)clamp64(columns[SEGMENT_CREATOR], 0, INT_MAX),
                               .last_user = (pid_t)clamp64(columns[SEGMENT_LAST_USER], 0, INT_MAX),
                               .attached = columns[SEGMENT_ATTACHED] > 0});
    }
}

/* The link's text tells where the file is without asking its file system. */
void shmem_each_open(struct procfs *fs, const struct mount_table *mounts, pid_t pid,
                     shmem_visitor *visit, void *context)
{
    struct search search = {.visit = visit, .context = context, .entries_left = MOST_ENTRIES};

    FOR_EACH_NAME (entry, fs, "/proc/%d/fd", pid) {
        ssize_t length = readlinkat(entry.fd, entry.name, search.path, sizeof search.path - 1);

        search.path[max64(length, 0)] = '\0';
        const struct mount_point *mount = mount_of(mounts, search.path);
        if (mount ? mount->searched : text_starts_with(search.path, "/memfd:"))
            visit_file(&search, entry.fd, entry.name, 0);
        if (--search.entries_left == 0)
            return;
    }
}

/* "start-end permissions offset major:minor inode path". A tmpfs has the major number 0. */
void shmem_each_mapped(struct procfs *fs, pid_t pid, shmem_visitor *visit, void *context)
{
    FOR_EACH_LINE (line, fs, "/proc/%d/maps", pid) {
        char *at = strstr(line.text, " 00:");
        unsigned minor_number = at ? (unsigned)strtoul(at + strlen(" 00:"), &at, 16) : 0;

        if (minor_number)
            visit(context,
                  &(struct shmem_object){.id = {makedev(0, minor_number), strtoull(at, NULL, 10)}});
    }
}
