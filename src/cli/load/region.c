#include "cli/load/region.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/units.h"

int region_map(struct region *region, int64_t size, int fd, struct error *error)
{
    *region = (struct region){0};
    if (size == 0)
        return 0;
    void *start = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                       fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return fail(error, "cannot map %s: %s", format_size(size).text, strerror(errno));
    /* Huge pages would make a ramp jump. A kernel without them refuses, which is as good. */
    madvise(start, (size_t)size, MADV_NOHUGEPAGE);
    *region = (struct region){start, size};
    return 0;
}

void region_fill(const struct region *region, int64_t bytes_per_second)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t started_ms = now_ms();

    for (int64_t offset = 0; offset < region->size; offset += page) {
        if (bytes_per_second > 0)
            sleep_until(started_ms + (offset + page) * 1000 / bytes_per_second);
        /* No two pages are alike, so the kernel cannot merge them. */
        *(volatile int64_t *)(void *)(region->start + offset) = offset + 1;
    }
}

void region_release(struct region *region)
{
    if (region->start)
        munmap(region->start, (size_t)region->size);
    *region = (struct region){0};
}

void sleep_until(int64_t deadline_ms)
{
    while (now_ms() < deadline_ms)
        poll(NULL, 0, ms_until(deadline_ms));
}
