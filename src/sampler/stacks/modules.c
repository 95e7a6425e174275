#include "sampler/stacks/modules.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/process.h"

#define ARENA_SIZE UINT64_C(0x4000000)
#define DELETED " (deleted)"

enum {
    MAX_AREAS = 65536,
    MAX_MODULES = 4096
};

struct module_file {
    struct file_name {
        const char *path; /* interned; another container may have another file there */
        uint64_t inode;
    } name;
    bool is_read;
    struct elf_layout layout;
};

static void add_area(void *context, const struct region *region)
{
    struct address_space *space = context;
    struct area *area = NULL;

    /* A mapping that grows while smaps is read is listed again, and the newer line stands. */
    while (space->count > 0 && space->areas[space->count - 1].region.end > region->start) {
        if (space->areas[space->count - 1].region.start < region->start)
            return;
        space->count--;
    }
    const char *path = space->count < MAX_AREAS ? arena_text(&space->arena, region->path) : NULL;
    if (!path || region->end <= region->start || !(area = APPEND(space->areas, space->count))) {
        space->unlisted = sum_known(space->unlisted, region->pss);
        return;
    }
    bool is_heap = strcmp(path, "[heap]") == 0;
    *area = (struct area){.region = *region,
                          .anonymous = is_heap || region_is_anonymous(region),
                          .is_heap = is_heap,
                          .unclaimed = region->pss};
    area->region.path = path;
}

/* glibc reserves an aligned 64 MiB, and allows access to as much of it as it has needed. */
static bool is_arena(const struct area *area, const struct area *next)
{
    const struct region *region = &area->region;

    if (!area->anonymous || region->shared || !region->writable || region->start % ARENA_SIZE != 0)
        return false;
    return region->end % ARENA_SIZE == 0 ||
           (next && next->anonymous && !next->region.accessible &&
            next->region.start == region->end &&
            next->region.end >= region->end + -region->end % ARENA_SIZE);
}

int address_space_read(struct address_space *space, struct procfs *fs, pid_t task, bool with_sizes)
{
    struct counters counters;
    pid_t live_task;

    *space = (struct address_space){
        .task = task, .read_us = clock_us(CLOCK_MONOTONIC), .pagemap.fd = -1};
    /* smaps just stops, with no error, when its process exits half-way. */
    bool read = (with_sizes ? maps_each : maps_each_unmeasured)(fs, task, add_area, space) == 0 &&
                process_count(fs, task, &counters, &live_task) == 0;
    if (!read || space->count == 0) {
        int problem = read || errno == ENOENT ? ESRCH : errno;

        address_space_release(space);
        errno = problem;
        return -1;
    }
    for (size_t i = 0; i < space->count; i++)
        space->areas[i].is_heap |=
            is_arena(&space->areas[i], i + 1 < space->count ? &space->areas[i + 1] : NULL);
    pagemap_open(&space->pagemap, fs, task, counters.rss);
    return 0;
}

void address_space_release(struct address_space *space)
{
    pagemap_close(&space->pagemap);
    arena_release(&space->arena);
    free(space->areas);
}

struct area *address_space_from(const struct address_space *space, uint64_t address)
{
    size_t low = 0;

    for (size_t high = space->count; low < high;) {
        size_t middle = (low + high) / 2;

        if (space->areas[middle].region.end > address)
            high = middle;
        else
            low = middle + 1;
    }
    return space->areas + low;
}

int64_t address_space_claim(struct address_space *space, enum claim_scope scope, uint64_t start,
                            uint64_t end)
{
    int64_t claimed = 0;

    for (struct area *area = address_space_from(space, start);
         start < end && area < space->areas + space->count && area->region.start < end; area++) {
        const struct region *region = &area->region;

        if (area->unclaimed == 0 ||
            !(scope == CLAIM_ANONYMOUS ? area->anonymous : region->writable))
            continue;
        int64_t pss =
            pagemap_pss(&space->pagemap, region, start > region->start ? start : region->start,
                        end < region->end ? end : region->end);
        area->unmeasured |= pss == UNKNOWN;
        pss = clamp64(pss, 0, area->unclaimed);
        area->unclaimed -= pss;
        claimed += pss;
    }
    return claimed;
}

void module_files_release(struct module_files *files)
{
    table_release(&files->by_name);
    arena_release(&files->arena);
}

/* Takes a descriptor opened with O_PATH, which does not wake a device or wait for a pipe, and opens
 * it for reading if it is the region's file. Otherwise returns -1. */
static int reopen_if_mapped(const struct procfs *fs, const struct region *region, int located)
{
    struct stat status;
    int fd = -1;

    if (located < 0)
        return -1;
    if (fstat(located, &status) == 0 && S_ISREG(status.st_mode) && status.st_ino == region->inode)
        fd = procfs_open(fs, O_NONBLOCK, "/proc/self/fd/%d", located);
    close(located);
    return fd;
}

/* The path is from the root of a container, but from ours after a mere chroot. A deleted program
 * is still its process's `exe`; only root can open a deleted library. */
static int open_mapped(const struct procfs *fs, pid_t task, const struct region *region)
{
    int fd = reopen_if_mapped(fs, region,
                              procfs_open(fs, O_PATH, "/proc/%d/root%s", task, region->path));

    if (fd < 0)
        fd = reopen_if_mapped(fs, region, procfs_open(fs, O_PATH, "%s", region->path));
    if (fd < 0)
        fd = reopen_if_mapped(fs, region, procfs_open(fs, O_PATH, "/proc/%d/exe", task));
    if (fd < 0)
        fd = reopen_if_mapped(fs, region,
                              procfs_open(fs, O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64,
                                          task, region->start, region->end));
    return fd;
}

static void read_layout(struct module_file *file, int fd, uint64_t origin, struct arena *arena)
{
    file->is_read = fd >= 0 && elf_layout_read(fd, origin, arena, &file->layout) == 0;
    if (fd >= 0)
        close(fd);
}

/* NULL if memory ran out. */
static struct module_file *file_of(struct module_files *files, const struct procfs *fs, pid_t task,
                                   const struct region *region)
{
    struct file_name name = {arena_text(&files->arena, region->path), region->inode};
    struct module_file *file = table_get(&files->by_name, &name, sizeof name);

    if (file || !name.path || !(file = arena_alloc(&files->arena, 1, sizeof *file)))
        return file;
    file->name = name;
    read_layout(file, open_mapped(fs, task, region), 0, &files->arena);
    if (!file->is_read)
        read_layout(file, procfs_open(fs, 0, "/proc/%d/mem", task), region->start, &files->arena);
    return table_put(&files->by_name, &file->name, sizeof name, file) < 0 ? NULL : file;
}

/* Moves `next` past the mappings of the file that starts there. True if one of them holds code. */
static bool skip_file(const struct address_space *space, struct area **next)
{
    const char *path = (*next)->region.path;
    bool has_code = false;

    for (; *next < space->areas + space->count && (*next)->region.path == path; ++*next)
        has_code |= (*next)->region.executable;
    return has_code;
}

static const char *plain_path(struct address_space *space, const struct module *module)
{
    size_t length = strlen(module->path);
    size_t kept = length - strlen(DELETED);

    if (!module->layout || !*module->layout->build_id || length <= strlen(DELETED) ||
        strcmp(module->path + kept, DELETED) != 0)
        return module->path;
    return arena_intern(&space->arena, module->path, kept);
}

/* A file that is also mapped whole, to be read, may lie just below its loaded self. */
static struct area *first_loaded(struct area *area, const struct area *end)
{
    struct area *first = area;

    for (; area < end && !(area > first && area[-1].region.executable); area++)
        if (area->region.offset == 0 && area > first &&
            area[-1].region.end - area[-1].region.start > 64 * KIB)
            first = area;
    return first;
}

int address_space_find_modules(struct address_space *space, const struct procfs *fs,
                               struct module_files *files)
{
    struct area *end = space->areas + space->count;
    size_t count = 0;

    for (struct area *area = space->areas, *next; area < end && count < MAX_MODULES; area = next) {
        next = area + 1;
        if (*area->region.path != '/' || area->anonymous || area->region.shared ||
            area->region.offset != 0 || area->module)
            continue;
        next = area;
        if (!skip_file(space, &next))
            continue;
        area = first_loaded(area, next);
        struct module_file *file = file_of(files, fs, space->task, &area->region);
        struct module *module = arena_alloc(&space->arena, 1, sizeof *module);

        if (!file || !module)
            return -1;
        *module = (struct module){.path = area->region.path,
                                  .loaded = {area->region.start, next[-1].region.end}};
        if (file->is_read) {
            module->layout = &file->layout;
            module->bias = area->region.start - file->layout.image.start;
            module->loaded.end = module->bias + file->layout.image.end;
        }
        if (!(module->path = plain_path(space, module)))
            return -1;
        for (count++; area < end && area->region.start < module->loaded.end; area++)
            area->module = module;
    }
    return 0;
}
