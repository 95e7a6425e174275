/* A process's memory, mapping by mapping and by NUMA node. Each costs a walk of its page tables. */
#ifndef PROC_MAPS_H
#define PROC_MAPS_H

#include "base/arena.h"
#include "proc/procfs.h"
#include "record/entry.h"

struct region {
    uint64_t start;
    uint64_t end;
    bool shared;
    bool writable;
    bool guarded; /* it lies just above a small mapping that allows no access, as a stack does */
    const char *path; /* "" if anonymous */
    int64_t pss;
    int64_t shared_rss; /* resident pages that are mapped elsewhere too, each counted in full */
    int64_t rss;
    int64_t anon;
    int64_t outside_pss; /* its share of swap, and hugetlb that no other process maps */
    bool executable;
    bool accessible;
    uint64_t offset; /* in the file */
    uint64_t inode;
};

/* Made by mmap without a file, whether private or shared. */
bool region_is_anonymous(const struct region *region);

/* Visit each mapping of smaps. Returns -1, with errno, if the file could not be read. */
typedef void region_visitor(void *context, const struct region *region);
int maps_each(struct procfs *fs, pid_t task, region_visitor *visit, void *context);

/* The same from `maps`, which walks no page tables: the sizes are 0. */
int maps_each_unmeasured(struct procfs *fs, pid_t task, region_visitor *visit, void *context);

/* Add what numa_maps says is resident on each NUMA node to the usage's list, in the arena. */
void maps_add_numa(struct procfs *fs, pid_t task, struct usage *usage, struct arena *arena);

#endif
