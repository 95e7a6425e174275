/* Which part of a mapping's PSS lies in a range of addresses. */
#ifndef PROC_PAGEMAP_H
#define PROC_PAGEMAP_H

#include "proc/maps.h"

struct pagemap {
    int fd; /* -1 if the kernel has no such file, or refuses it */
    uint64_t page_size;
    bool can_scan;       /* since Linux 6.7, the kernel skips holes and the zero page for us */
    int64_t spare_pages; /* how many more may be read one by one */
};

/* `rss` is the process's: the work that is allowed grows with it. */
void pagemap_open(struct pagemap *map, const struct procfs *fs, pid_t task, int64_t rss);
void pagemap_close(struct pagemap *map);

/* The PSS of [start, end), which lies in `region`. A page counts for the bytes that the range has
 * of it, and a shared one at the mean share of the region's shared pages. UNKNOWN if pagemap cannot
 * be read, or the range is too vast to read. */
int64_t pagemap_pss(struct pagemap *map, const struct region *region, uint64_t start, uint64_t end);

#endif
