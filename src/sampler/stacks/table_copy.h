/* A checked, private copy of a process's table of allocations, and what it tells of the past. */
#ifndef SAMPLER_STACKS_TABLE_COPY_H
#define SAMPLER_STACKS_TABLE_COPY_H

#include "base/arena.h"
#include "proc/procfs.h"
#include "rank/allocations/table.h"

/* In order of address, apart, not empty and not wrapping; each one's `frame` is in the copy. */
struct sample_array {
    struct table_sample *items;
    size_t count;
};

/* A zeroed struct is the copy of no table. */
struct table_copy {
    const char *problem; /* why not every allocation was sampled; NULL if they were */
    char unknown_python[TABLE_VERSION_SIZE];
    bool found;
    uint64_t segment; /* its id */
    struct sample_array blocks;
    struct sample_array mappings;
    struct sample_array dead;   /* of any kind; these are in no order, and may overlap */
    struct table_level *levels; /* in order of time */
    size_t level_count;
    int64_t swept_us;
    int64_t forgotten_us;
    uint32_t *freed; /* by zone; NULL if there is no table */
    struct sample_array devices;
    struct sample_array shared;
    struct table_sample refused; /* its kind is 0 if there is none */
    int64_t started_us;          /* what was born before is inherited */
    struct table_frame *frames;  /* each caller is below its frame, and each text is in `text` */
    size_t frame_count;
    char *text; /* ends in three NULs */
    struct arena arena;
};

/* Find a process's table and copy it. The table is let go of again, as it is part of that process's
 * PSS. Returns -1 if memory ran out; having no table is only a `problem`. */
int table_copy_take(struct table_copy *copy, struct procfs *fs, pid_t task);

/* The same from a table that is at hand. */
int table_copy_from(struct table_copy *copy, const struct allocation_table *table);
void table_copy_release(struct table_copy *copy);

/* There is room for one level that was seen from outside. */
void table_copy_add_level(struct table_copy *copy, struct table_level level);

/* By CLOCK_MONOTONIC. */
struct period {
    int64_t from_us, to_us;
};

#define PRESENT ((struct period){0})

/* Its highest level in a period. If it took none then, one from the levels around that. The result
 * is `now` if nothing has happened since, or there is no history. */
struct table_level past_level(const struct table_copy *table, struct period period,
                              struct table_level now);

/* How much was resident then of a sample that lived at that time, given what a later reading found.
 * It may have been less, unless it `was_measured` then. */
int64_t past_resident(const struct table_copy *table, const struct table_sample *sample,
                      int64_t time_us, int64_t later, bool *was_measured);

#endif
