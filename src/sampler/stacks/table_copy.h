/* A checked, private copy of a process's table of allocations, and what it tells of the past. */
#ifndef SAMPLER_STACKS_TABLE_COPY_H
#define SAMPLER_STACKS_TABLE_COPY_H

#include "rank/allocations/table.h"
#include "sampler/stacks/modules.h"

/* In order of address, apart, not empty and not wrapping. A `frame` may be any number. */
struct sample_array {
    struct table_sample *items;
    size_t count;
};

/* A zeroed struct is the copy of no table. */
struct table_copy {
    const char *problem; /* why not every allocation was sampled; NULL if they were */
    char unknown_python[TABLE_VERSION_SIZE];
    bool found;
    struct sample_array blocks;
    struct sample_array mappings;
    struct sample_array others; /* dead, shared or on a device; in no order, and may overlap */
    struct table_level *levels; /* in order of time */
    size_t level_count;
    int64_t swept_us;
    int64_t forgotten_us;
    uint32_t *freed;             /* by zone; NULL if there is no table */
    struct table_sample refused; /* its kind is 0 if there is none */
    int64_t started_us;          /* what was born before is inherited */
    struct table_frame *frames;  /* each caller is below its frame, and each text is in `text` */
    size_t frame_count;
    int32_t *frame_numbers; /* one for each frame, zeroed, for the caller to fill */
    char *text;             /* ends in three NULs */
};

/* Copy the table that is among these mappings into their arena, and let go of it again, as it is
 * part of its process's PSS. `counted` is a level that was seen from outside, or zeroed. Returns -1
 * if memory ran out; having no table is only a `problem`. */
int table_copy_take(struct table_copy *copy, const struct procfs *fs, struct address_space *space,
                    struct table_level counted);

/* The same from a table that is at hand. */
int table_copy_from(struct table_copy *copy, const struct allocation_table *table,
                    struct table_level counted, struct arena *arena);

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
