#include "sampler/stacks/modules.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "proc/process.h"
#include <errno.h>

#define ARENA_SIZE UINT64_C(0x4000000)

enum {
    MAX_AREAS = 65536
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
    const char *path = space->count < MAX_AREAS ? arena_text(&space->paths, region->path) : NULL;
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
    arena_release(&space->paths);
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

#define DELETED " (deleted)"

enum {
    MAX_FILES = 4096,
    /* A rebuilt file often has the path and inode of the old one, so it is looked at again. */
    TRUSTED_MS = 500
};

struct module_file {
    struct module_file *next;
    struct module_file *namesake; /* of the same path, in another container or since replaced */
    uint64_t inode;
    int64_t size;
    struct timespec changed;
    int64_t checked_ms;
    bool is_read;
    struct elf_layout layout;
    char path[];
};

struct module_cache {
    struct module_file *files;
    size_t count;
    struct table by_path;
};

void module_cache_destroy(struct module_cache *cache)
{
    if (!cache)
        return;
    for (struct module_file *next; cache->files; cache->files = next) {
        next = cache->files->next;
        elf_layout_release(&cache->files->layout);
        free(cache->files);
    }
    table_release(&cache->by_path);
    free(cache);
}

static struct module_file *cached_file(struct module_cache *cache, const struct region *region)
{
    size_t length = strlen(region->path);
    struct module_file *first = table_get(&cache->by_path, region->path, length);
    struct module_file *file = first;

    while (file && file->inode != region->inode)
        file = file->namesake;
    if (file || !(file = calloc(1, sizeof *file + length + 1)))
        return file;
    *file = (struct module_file){.next = cache->files, .namesake = first, .inode = region->inode};
    memcpy(file->path, region->path, length + 1);
    cache->files = file;
    cache->count++;
    return table_put(&cache->by_path, file->path, length, file) < 0 ? NULL : file;
}

/* Takes a descriptor opened with O_PATH, which does not wake a device or wait for a pipe. */
static bool is_mapped_file(int fd, const struct region *region, struct stat *status)
{
    if (fd < 0)
        return false;
    if (fstat(fd, status) == 0 && S_ISREG(status->st_mode) && status->st_ino == region->inode)
        return true;
    close(fd);
    return false;
}

/* The path is from the root of a container, but from ours after a mere chroot. A deleted program
 * is still its process's `exe`; only root can open a deleted library. */
static int locate(const struct procfs *fs, pid_t task, const struct region *region,
                  struct stat *status)
{
    int fd = procfs_open(fs, O_PATH, "/proc/%d/root%s", task, region->path);

    if (is_mapped_file(fd, region, status))
        return fd;
    fd = procfs_open(fs, O_PATH, "%s", region->path);
    if (is_mapped_file(fd, region, status))
        return fd;
    fd = procfs_open(fs, O_PATH, "/proc/%d/exe", task);
    if (is_mapped_file(fd, region, status))
        return fd;
    fd = procfs_open(fs, O_PATH, "/proc/%d/map_files/%" PRIx64 "-%" PRIx64, task, region->start,
                     region->end);
    return is_mapped_file(fd, region, status) ? fd : -1;
}

static void read_layout(struct module_file *file, int fd, uint64_t origin)
{
    elf_layout_release(&file->layout);
    file->is_read = fd >= 0 && elf_layout_read(fd, origin, &file->layout) == 0;
    if (fd >= 0)
        close(fd);
}

static void refresh(struct module_file *file, const struct procfs *fs, pid_t task,
                    const struct region *region)
{
    struct stat status = {0};
    int located = locate(fs, task, region, &status);

    if (located >= 0) {
        if (!file->is_read || file->size != status.st_size ||
            file->changed.tv_sec != status.st_ctim.tv_sec ||
            file->changed.tv_nsec != status.st_ctim.tv_nsec)
            read_layout(file, procfs_open(fs, O_NONBLOCK, "/proc/self/fd/%d", located), 0);
        close(located);
    }
    if (located < 0 || !file->is_read) {
        status.st_size = UNKNOWN;
        read_layout(file, procfs_open(fs, 0, "/proc/%d/mem", task), region->start);
    }
    file->size = status.st_size;
    file->changed = status.st_ctim;
}

/* Where the mappings of the file that starts in this area end; 0 if none of them holds code. */
static uint64_t end_of_module(const struct address_space *space, const struct area *first,
                              const struct area **next)
{
    bool has_code = false;
    uint64_t end = 0;

    for (*next = first; *next < space->areas + space->count; ++*next) {
        const struct region *region = &(*next)->region;

        if (region->path != first->region.path)
            break;
        has_code |= region->executable;
        end = region->end;
    }
    return has_code ? end : 0;
}

static const char *plain_path(struct address_space *space, const struct module *module)
{
    size_t length = strlen(module->path);
    size_t kept = length - strlen(DELETED);

    if (!module->layout || !*module->layout->build_id || length <= strlen(DELETED) ||
        strcmp(module->path + kept, DELETED) != 0)
        return module->path;
    return arena_intern(&space->paths, module->path, kept);
}

/* A file that is also mapped whole, to be read, may lie just below its loaded self. */
static const struct area *first_loaded(const struct area *area, const struct area *end)
{
    const struct area *first = area;

    for (; area < end && !(area > first && area[-1].region.executable); area++)
        if (area->region.offset == 0 && area > first &&
            area[-1].region.end - area[-1].region.start > 64 * KIB)
            first = area;
    return first;
}

int modules_find(struct module_cache **cache, const struct procfs *fs, struct address_space *space,
                 struct module_list *list)
{
    int64_t now = now_ms();
    uint64_t taken = 0;

    *list = (struct module_list){0};
    if (*cache && (*cache)->count > MAX_FILES) {
        module_cache_destroy(*cache);
        *cache = NULL;
    }
    if (!*cache && !(*cache = calloc(1, sizeof **cache)))
        return -1;
    for (const struct area *area = space->areas, *next;
         area < space->areas + space->count && list->count < MAX_FILES; area = next) {
        next = area + 1;
        if (*area->region.path != '/' || area->anonymous || area->region.shared ||
            area->region.offset != 0 || area->region.start < taken)
            continue;
        uint64_t end = end_of_module(space, area, &next);
        if (end == 0)
            continue;
        const struct region *region = &first_loaded(area, next)->region;
        struct module_file *file = cached_file(*cache, region);
        struct module *module = file ? APPEND(list->items, list->count) : NULL;

        if (!module)
            return -1;
        if (!file->checked_ms || now - file->checked_ms > TRUSTED_MS) {
            refresh(file, fs, space->task, region);
            file->checked_ms = now;
        }
        *module = (struct module){.path = region->path, .loaded = {region->start, end}};
        if (file->is_read) {
            module->layout = &file->layout;
            module->bias = region->start - file->layout.image.start;
            module->loaded.end = module->bias + file->layout.image.end;
        }
        taken = module->loaded.end;
        if (!(module->path = plain_path(space, module)))
            return -1;
    }
    return 0;
}

static int compare_address(const void *key, const void *item)
{
    const struct address_range *loaded = &((const struct module *)item)->loaded;
    uint64_t address = *(const uint64_t *)key;

    return (address >= loaded->end) - (address < loaded->start);
}

const struct module *module_at(const struct module_list *list, uint64_t address)
{
    return list->count
               ? bsearch(&address, list->items, list->count, sizeof *list->items, compare_address)
               : NULL;
}
