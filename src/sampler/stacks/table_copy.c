#include "sampler/stacks/table_copy.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/shm.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/text.h"
#include "launchers/variables.h"
#include "proc/maps.h"

#define ADDRESS_LIMIT (UINT64_C(1) << 57)
#define UNDER_SANITIZER "the program runs under a sanitizer"

struct search {
    int segments[4];
    size_t count;
    bool has_library;
    bool has_loader;
    bool has_sanitizer;
};

static size_t load_count(const uint32_t *count, int64_t limit)
{
    return (size_t)min64(__atomic_load_n(count, __ATOMIC_ACQUIRE), limit);
}

static int by_address(const void *a, const void *b)
{
    const struct table_sample *x = a, *y = b;
    return compare64((int64_t)x->address, (int64_t)y->address);
}

static int copy_samples(struct arena *arena, const struct table_sample *slots, size_t count,
                        unsigned kinds, struct sample_array *out)
{
    struct table_sample *items = arena_alloc(arena, count, sizeof *items);
    size_t valid = 0;

    if (!items)
        return -1;
    for (size_t i = 0; i < count; i++) {
        struct table_sample *sample = &items[valid];

        valid += table_copy_sample(&slots[i], sample) && sample->kind <= TABLE_DEVICE &&
                 kinds & 1U << sample->kind && !sample->died_us && sample->size > 0 &&
                 sample->address < ADDRESS_LIMIT && sample->size < ADDRESS_LIMIT;
    }
    /* Two overlap if memory was freed and used again during the copy. */
    SORT(items, valid, by_address);
    *out = (struct sample_array){items, 0};
    for (uint64_t i = 0, end = 0; i < valid; i++) {
        if (items[i].address < end)
            continue;
        end = items[i].address + items[i].size;
        items[out->count++] = items[i];
    }
    return 0;
}

static void check_frames(struct sample_array *samples, size_t frame_count)
{
    for (size_t i = 0; i < samples->count; i++)
        if (samples->items[i].frame >= frame_count)
            samples->items[i].frame = 0;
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

int table_copy_from(struct table_copy *copy, const struct allocation_table *table)
{
    const struct table_header *header = &table->header;
    struct arena *arena = &copy->arena;

    if (__atomic_load_n(&header->magic, __ATOMIC_ACQUIRE) != TABLE_MAGIC) {
        copy->problem = "the table of samples is not ready, or is another version's";
        return 0;
    }
    size_t block_count = load_count(&header->block_count, TABLE_BLOCKS);
    if (copy_samples(arena, table->blocks, block_count, 1U << TABLE_HEAP, &copy->blocks) < 0 ||
        copy_samples(arena, table->blocks, block_count, 1U << TABLE_DEVICE, &copy->devices) < 0 ||
        copy_samples(arena, table->mappings, load_count(&header->mapping_count, TABLE_MAPPINGS),
                     1U << TABLE_MMAP | 1U << TABLE_ALLOCATOR, &copy->mappings) < 0)
        return -1;
    copy->frame_count = load_count(&header->frame_count, TABLE_FRAMES);
    size_t text_size = load_count(&header->text_size, TABLE_TEXT);
    copy->frames = arena_alloc(arena, copy->frame_count, sizeof *copy->frames);
    copy->text = arena_alloc(arena, text_size + 3, 1);
    if (!copy->frames || !copy->text)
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
    check_frames(&copy->blocks, copy->frame_count);
    check_frames(&copy->devices, copy->frame_count);
    check_frames(&copy->mappings, copy->frame_count);
    memcpy(copy->unknown_python, header->unknown_python, TABLE_VERSION_SIZE - 1);
    copy->found = true;
    copy->problem = problem_of(header);
    return 0;
}

static void look_at(void *context, const struct region *region)
{
    struct search *search = context;
    const char *name = text_basename(region->path);

    if (text_starts_with(region->path, TABLE_PATH_PREFIX) && region->offset == 0 &&
        region->inode <= INT_MAX && search->count < COUNT_OF(search->segments))
        search->segments[search->count++] = (int)region->inode;
    search->has_library |= text_starts_with(name, STACKS_FILE);
    search->has_loader |= text_starts_with(name, "ld-") || text_starts_with(name, "ld64.so");
    search->has_sanitizer |= text_starts_with(name, "lib") && strstr(name, "san.so");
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

static int copy_segment(struct table_copy *copy, int id)
{
    struct shmid_ds status;
    const void *table = shmat(id, NULL, SHM_RDONLY);
    int result = 0;

    if ((intptr_t)table == -1)
        return 0;
    /* The size is asked for now, when the id cannot pass to another segment. */
    if (shmctl(id, IPC_STAT, &status) == 0 && status.shm_segsz == sizeof(struct allocation_table))
        result = table_copy_from(copy, table);
    shmdt(table);
    copy->segment = (uint64_t)id;
    return result;
}

static const char *why_no_table(const struct search *search)
{
    if (search->has_sanitizer)
        return UNDER_SANITIZER;
    if (search->has_library)
        return STACKS_FILE " got no System V segment for its samples (see ipcs -l)";
    return search->has_loader ? "the program did not load " STACKS_FILE " (LD_PRELOAD was lost)"
                              : "the program is statically linked";
}

int table_copy_take(struct table_copy *copy, struct procfs *fs, pid_t task)
{
    struct search search = {0};

    *copy = (struct table_copy){.problem = "the table of samples could not be read"};
    if (maps_each_unmeasured(fs, task, look_at, &search) < 0)
        return 0;
    if (search.count == 0) {
        copy->problem = why_no_table(&search);
        return 0;
    }
    if (!shares_segments(fs, task)) {
        copy->problem = "the program runs in another IPC namespace, as in some containers";
        return 0;
    }
    for (size_t i = 0; i < search.count && !copy->found; i++)
        if (copy_segment(copy, search.segments[i]) < 0)
            return -1;
    return 0;
}

void table_copy_release(struct table_copy *copy)
{
    arena_release(&copy->arena);
    *copy = (struct table_copy){0};
}
