#include "proc/pagemap.h"

#include <sys/ioctl.h>
#include <unistd.h>

#define PAGE_PRESENT (UINT64_C(1) << 63)
#define PAGE_SWAPPED (UINT64_C(1) << 62)
#define PAGE_EXCLUSIVE (UINT64_C(1) << 56)

/* An empty page takes a few nanoseconds to read. */
#define SPARE_PAGES (16 * MIB)

/* PAGEMAP_SCAN of <linux/fs.h>, which older headers lack. */
struct scan_request {
    uint64_t size, flags, start, end, walk_end, runs, run_count, max_pages;
    uint64_t inverted, required, any_of, returned;
};

struct scan_run {
    uint64_t start, end, categories;
};

#define SCAN_PAGES _IOWR('f', 16, struct scan_request)

enum {
    SCAN_PRESENT = 1 << 3,
    SCAN_SWAPPED = 1 << 4,
    SCAN_ZERO_PAGE = 1 << 5
};

/* Bytes that are resident or in swap. */
struct residency {
    int64_t own;
    int64_t shared;
};

void pagemap_open(struct pagemap *map, const struct procfs *fs, pid_t task, int64_t rss)
{
    int64_t page_size = sysconf(_SC_PAGESIZE);

    *map = (struct pagemap){.fd = procfs_open(fs, 0, "/proc/%d/pagemap", task),
                            .page_size = (uint64_t)page_size,
                            .can_scan = true,
                            .spare_pages = SPARE_PAGES + rss / page_size * 16};
}

void pagemap_close(struct pagemap *map)
{
    if (map->fd >= 0)
        close(map->fd);
    map->fd = -1;
}

static int64_t overlap(uint64_t start, uint64_t end, uint64_t low, uint64_t high)
{
    return (int64_t)((end < high ? end : high) - (start > low ? start : low));
}

static int read_pages(struct pagemap *map, uint64_t start, uint64_t end, struct residency *sum)
{
    uint64_t entries[1024];
    uint64_t size = map->page_size;
    uint64_t page = start / size;
    int64_t left = (int64_t)((end - 1) / size - page + 1);

    if (left > (int64_t)COUNT_OF(entries)) {
        if (left > map->spare_pages)
            return -1;
        map->spare_pages -= left;
    }
    while (left > 0) {
        size_t wanted = (size_t)min64(left, COUNT_OF(entries)) * sizeof *entries;
        ssize_t got =
            TEMP_FAILURE_RETRY(pread(map->fd, entries, wanted, (off_t)(page * sizeof *entries)));

        if (got < (ssize_t)sizeof *entries)
            return -1;
        for (size_t i = 0; i < (size_t)got / sizeof *entries; i++, page++, left--)
            if (entries[i] & (PAGE_PRESENT | PAGE_SWAPPED))
                *(entries[i] & (PAGE_EXCLUSIVE | PAGE_SWAPPED) ? &sum->own : &sum->shared) +=
                    overlap(start, end, page * size, (page + 1) * size);
    }
    return 0;
}

static int scan_pages(struct pagemap *map, const struct region *region, uint64_t start,
                      uint64_t end, struct residency *sum)
{
    struct scan_run runs[128] = {0};
    struct scan_request request = {.size = sizeof request,
                                   .start = start - start % map->page_size,
                                   .end = end + -end % map->page_size,
                                   .runs = (uintptr_t)runs,
                                   .run_count = COUNT_OF(runs),
                                   .inverted = SCAN_ZERO_PAGE,
                                   .required = SCAN_ZERO_PAGE,
                                   .any_of = SCAN_PRESENT | SCAN_SWAPPED,
                                   .returned = SCAN_ZERO_PAGE};

    while (request.start < request.end) {
        int count = ioctl(map->fd, SCAN_PAGES, &request);

        if (count < 0 || request.walk_end <= request.start)
            return -1;
        for (int i = 0; i < count; i++) {
            uint64_t low = runs[i].start > start ? runs[i].start : start;
            uint64_t high = runs[i].end < end ? runs[i].end : end;

            if (region->shared_rss == 0)
                sum->own += (int64_t)(high - low);
            else if (read_pages(map, low, high, sum) < 0)
                return -1;
        }
        request.start = request.walk_end;
    }
    return 0;
}

static int64_t measure(struct pagemap *map, const struct region *region, uint64_t start,
                       uint64_t end)
{
    struct residency sum = {0};

    if (start >= end)
        return 0;
    if (map->fd < 0)
        return UNKNOWN;
    map->can_scan = map->can_scan && scan_pages(map, region, start, end, &sum) == 0;
    if (!map->can_scan) {
        sum = (struct residency){0};
        if (read_pages(map, start, end, &sum) < 0)
            return UNKNOWN;
    }
    /* Without a scan the zero page looks shared, and is told apart only where nothing else is. */
    if (region->shared_rss == 0)
        return sum.own;
    int64_t shared_pss = clamp64(region->pss - (region->rss - region->shared_rss), 0, region->pss);
    return sum.own + (int64_t)((double)min64(sum.shared, region->shared_rss) * (double)shared_pss /
                               (double)region->shared_rss);
}

int64_t pagemap_pss(struct pagemap *map, const struct region *region, uint64_t start, uint64_t end)
{
    uint64_t size = region->end - region->start;

    if (region->pss == 0)
        return 0;
    if ((uint64_t)region->pss == size)
        return (int64_t)(end - start);
    if (end - start <= size / 2) {
        int64_t inside = measure(map, region, start, end);
        return min64(inside, region->pss);
    }
    /* The rest is less to read, and for a vast reservation it is often nothing. */
    int64_t outside = sum_known(measure(map, region, region->start, start),
                                measure(map, region, end, region->end));
    return outside < 0 ? UNKNOWN : clamp64(region->pss - outside, 0, (int64_t)(end - start));
}
