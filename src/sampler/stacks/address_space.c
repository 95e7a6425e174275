#include "sampler/stacks/address_space.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "proc/process.h"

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

int address_space_read(struct address_space *space, struct procfs *fs, pid_t task)
{
    struct counters counters;
    pid_t live_task;

    *space = (struct address_space){.task = task, .pagemap.fd = -1};
    /* smaps just stops, with no error, when its process exits half-way. */
    bool read = maps_each(fs, task, add_area, space) == 0 &&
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
