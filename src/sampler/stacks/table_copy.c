#include "sampler/stacks/table_copy.h"

#include <fnmatch.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "launchers/variables.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 57)
#define UNDER_SANITIZER "the program runs under a sanitizer"

static size_t load_count(const uint32_t *count, int64_t limit)
{
    return (size_t)min64(__atomic_load_n(count, __ATOMIC_ACQUIRE), limit);
}

static int by_address(const void *a, const void *b)
{
    const struct table_sample *x = a, *y = b;
    return compare64((int64_t)x->address, (int64_t)y->address);
}

/* Each slot is read once, so that a sample that dies meanwhile is not both live and dead. */
static void copy_slots(const struct table_sample *slots, size_t count, struct sample_array *out)
{
    for (size_t i = 0; i < count; i++) {
        struct table_sample *sample = &out->items[out->count];

        out->count += table_copy_sample(&slots[i], sample) && sample->kind <= TABLE_SHARED &&
                      sample->size > 0 && sample->address < ADDRESS_LIMIT &&
                      sample->size < ADDRESS_LIMIT;
    }
}

/* Moves the live samples of these kinds out of `all`. */
static void take_live(struct sample_array *all, unsigned kinds, struct sample_array *out)
{
    struct table_sample *items = all->items;
    size_t valid = 0;

    for (size_t i = 0; i < all->count; i++) {
        struct table_sample sample = items[i];

        if (sample.died_us || !(kinds & 1U << sample.kind))
            continue;
        items[i] = items[valid];
        items[valid++] = sample;
    }
    *all = (struct sample_array){items + valid, all->count - valid};
    /* Two overlap if memory was freed and used again during the copy. */
    SORT(items, valid, by_address);
    *out = (struct sample_array){items, 0};
    for (uint64_t i = 0, end = 0; i < valid; i++) {
        if (items[i].address < end)
            continue;
        end = items[i].address + items[i].size;
        items[out->count++] = items[i];
    }
}

static int by_time(const void *a, const void *b)
{
    const struct table_level *x = a, *y = b;
    return compare64(x->time_us, y->time_us);
}

static int copy_history(struct table_copy *copy, const struct allocation_table *table,
                        struct table_level counted, struct arena *arena)
{
    const struct table_history *history = &table->history;
    uint64_t count = __atomic_load_n(&history->level_count, __ATOMIC_ACQUIRE);
    size_t in_ring = count < TABLE_LEVELS ? count : TABLE_LEVELS;

    copy->levels = arena_alloc(arena, in_ring + 2, sizeof *copy->levels);
    copy->freed = arena_alloc(arena, 1, sizeof table->freed);
    if (!copy->levels || !copy->freed)
        return -1;
    memcpy(copy->freed, table->freed, sizeof table->freed);
    for (size_t i = 0; i <= in_ring; i++) {
        struct table_level level = i < in_ring ? history->levels[i] : history->high;

        if (level.time_us > 0 && (uint64_t)(level.anon | level.other) < ADDRESS_LIMIT)
            copy->levels[copy->level_count++] = level;
    }
    SORT(copy->levels, copy->level_count, by_time);
    if (copy->level_count > 0 && counted.time_us > copy->levels->time_us) {
        copy->levels[copy->level_count++] = counted;
        SORT(copy->levels, copy->level_count, by_time);
    }
    copy->swept_us = history->swept_us;
    copy->forgotten_us = history->forgotten_us;
    return 0;
}

static const char *problem_of(const struct table_header *header)
{
    switch (header->state) {
    case TABLE_SAMPLING:
        return header->dropped ? "the table of samples was full" : NULL;
    case TABLE_SANITIZER:
        return UNDER_SANITIZER;
    case TABLE_OTHER_MALLOC:
        return "the program's malloc is its own, or was preloaded before " STACKS_FILE;
    case TABLE_OTHER_LIBC:
        return "the program's C library is not glibc";
    default:
        return "the table of samples was overwritten";
    }
}

int table_copy_from(struct table_copy *copy, const struct allocation_table *table,
                    struct table_level counted, struct arena *arena)
{
    const struct table_header *header = &table->header;

    if (__atomic_load_n(&header->magic, __ATOMIC_ACQUIRE) != TABLE_MAGIC) {
        copy->problem = "the table of samples is not ready, or is another version's";
        return 0;
    }
    size_t mappings = load_count(&header->mapping_count, TABLE_MAPPINGS);
    size_t blocks = load_count(&header->block_count, TABLE_BLOCKS);
    if (!(copy->others.items = arena_alloc(arena, mappings + blocks, sizeof *table->blocks)))
        return -1;
    copy_slots(table->mappings, mappings, &copy->others);
    copy_slots(table->blocks, blocks, &copy->others);
    if (copy_history(copy, table, counted, arena) < 0)
        return -1;
    take_live(&copy->others, 1U << TABLE_MMAP | 1U << TABLE_ALLOCATOR, &copy->mappings);
    take_live(&copy->others, 1U << TABLE_HEAP, &copy->blocks);
    if (!table_copy_sample(&header->refused, &copy->refused))
        copy->refused.kind = 0;
    copy->started_us = header->started_us;
    copy->frame_count = load_count(&header->frame_count, TABLE_FRAMES);
    size_t text_size = load_count(&header->text_size, TABLE_TEXT);
    copy->frames = arena_alloc(arena, copy->frame_count, sizeof *copy->frames);
    copy->text = arena_alloc(arena, text_size + 3, 1);
    copy->frame_numbers = arena_alloc(arena, copy->frame_count, sizeof *copy->frame_numbers);
    if (!copy->frames || !copy->text || !copy->frame_numbers)
        return -1;
    memcpy(copy->frames, table->frames, copy->frame_count * sizeof *copy->frames);
    memcpy(copy->text, table->text, text_size);
    for (size_t i = 0; i < copy->frame_count; i++) {
        struct table_frame *frame = &copy->frames[i];

        if (frame->caller >= i)
            frame->caller = 0;
        if (frame->text && frame->text >= text_size)
            *frame = (struct table_frame){.caller = frame->caller};
    }
    memcpy(copy->unknown_python, header->unknown_python, TABLE_VERSION_SIZE - 1);
    copy->found = true;
    copy->problem = problem_of(header);
    return 0;
}

/* Elsewhere, the id would name some other segment. A kernel may have no namespaces at all. */
static bool shares_segments(const struct procfs *fs, pid_t task)
{
    struct stat ours, theirs;
    char path[64];

    snprintf(path, sizeof path, "/proc/%d/ns/ipc", task);
    return !fs->root && (stat("/proc/self/ns/ipc", &ours) < 0 ||
                         (stat(path, &theirs) == 0 && theirs.st_ino == ours.st_ino));
}

static int copy_segment(struct table_copy *copy, int id, struct table_level counted,
                        struct arena *arena)
{
    struct shmid_ds status;
    const void *table = shmat(id, NULL, SHM_RDONLY);
    int result = 0;

    if ((intptr_t)table == -1)
        return 0;
    /* The size is asked for now, when the id cannot pass to another segment. */
    if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_segsz == sizeof(struct allocation_table))
        result = table_copy_from(copy, table, counted, arena);
    shmdt(table);
    return result;
}

static bool maps_file(const struct address_space *space, const char *pattern)
{
    for (size_t i = 0; i < space->count; i++)
        if (fnmatch(pattern, text_basename(space->areas[i].region.path), 0) == 0)
            return true;
    return false;
}

static const char *why_no_table(const struct address_space *space)
{
    if (maps_file(space, "lib*san.so*"))
        return UNDER_SANITIZER;
    if (maps_file(space, STACKS_FILE "*"))
        return STACKS_FILE " got no System V segment for its samples (see ipcs -l)";
    return maps_file(space, "ld-*") || maps_file(space, "ld64.so*")
               ? "the program did not load " STACKS_FILE " (LD_PRELOAD was lost)"
               : "the program is statically linked";
}

int table_copy_take(struct table_copy *copy, const struct procfs *fs, struct address_space *space,
                    struct table_level counted)
{
    *copy = (struct table_copy){0};
    for (size_t i = 0; i < space->count && !copy->found; i++) {
        const struct region *region = &space->areas[i].region;

        if (!text_starts_with(region->path, TABLE_PATH_PREFIX) || region->offset != 0 ||
            region->inode > INT_MAX)
            continue;
        /* It is gone if the process has called exec since. */
        copy->problem = "the table of samples could not be read";
        if (!shares_segments(fs, space->task))
            copy->problem = "the program runs in another IPC namespace, as in some containers";
        else if (copy_segment(copy, (int)region->inode, counted, &space->arena) < 0)
            return -1;
    }
    if (!copy->found && !copy->problem)
        copy->problem = why_no_table(space);
    return 0;
}

enum {
    /* Over a longer gap between two levels, the pages were probably touched long before its end. */
    LONGEST_RAMP_US = 250000,
    SAME_MOMENT_US = 2000,
};

static int64_t between(int64_t from, int64_t to, double share)
{
    return from + (int64_t)((double)(to - from) * share);
}

struct table_level past_level(const struct table_copy *table, struct period period,
                              struct table_level now)
{
    const struct table_level *at = table->levels, *end = at + table->level_count, *highest = NULL;

    if (!period.to_us || table->level_count == 0 || period.to_us >= now.time_us)
        return now;
    for (; at < end && at->time_us <= period.to_us; at++)
        if (at->time_us >= period.from_us &&
            (!highest || at->anon + at->other > highest->anon + highest->other +
                                                    (highest->anon + highest->other) / 1000))
            highest = at;
    if (highest)
        return *highest;
    if (at == end)
        return now;
    struct table_level next = *at;
    if (at == table->levels || next.time_us - at[-1].time_us > LONGEST_RAMP_US) {
        next.time_us--; /* before the birth at which it may have been taken */
        return next;
    }
    double share =
        (double)(period.to_us - at[-1].time_us) / (double)(next.time_us - at[-1].time_us);
    return (struct table_level){period.to_us, between(at[-1].anon, next.anon, share),
                                between(at[-1].other, next.other, share)};
}

int64_t past_resident(const struct table_copy *table, const struct table_sample *sample,
                      int64_t time_us, int64_t later, bool *was_measured)
{
    bool was_swept = sample->swept_kib != TABLE_UNMEASURED &&
                     table->swept_us > time_us - SAME_MOMENT_US &&
                     table_lived_at(sample, table->swept_us);

    if (was_swept && table->swept_us < time_us + SAME_MOMENT_US) {
        *was_measured = true;
        return min64(sample->swept_kib * KIB, (int64_t)sample->size);
    }
    *was_measured = sample->died_us == time_us && sample->resident_kib != TABLE_UNMEASURED;
    return was_swept ? min64(later, sample->swept_kib * KIB) : later;
}
