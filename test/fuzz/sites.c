/* An ELF file, or else a table of allocations as a job might leave it. A table's bytes are spread
 * over its header and the start of each array, and its addresses are moved into our own memory. */
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "fuzz.h"
#include "sampler/stacks/process_sites.h"

enum {
    PART = 256,
    ROOM = 1 << 20
};

static void read_elf(const char *data, size_t size)
{
    struct elf_layout layout;
    struct arena arena = {0};
    int fd = memfd_create("elf", MFD_CLOEXEC);

    REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
    if (elf_layout_read(fd, 0, &arena, &layout) == 0) {
        uint64_t at = layout.data.start;

        REQUIRE(layout.image.start < layout.image.end && layout.variable_count <= MAX_VARIABLES);
        for (size_t i = 0; i < layout.variable_count; at = layout.variables[i++].end)
            REQUIRE(at <= layout.variables[i].start && layout.variables[i].end <= layout.data.end);
    }
    arena_release(&arena);
    close(fd);
}

static void fill(struct allocation_table *table, const char *data, size_t size, uintptr_t room)
{
    void *parts[] = {table, table->blocks, table->mappings, table->frames, table->text};

    for (size_t i = 0; i < COUNT_OF(parts) && i * PART < size; i++)
        memcpy(parts[i], data + i * PART, (size_t)min64(PART, (int64_t)(size - i * PART)));
    table->header.magic = TABLE_MAGIC;
    for (size_t i = 0; i < PART / sizeof(struct table_sample); i++) {
        table->blocks[i].address += room;
        table->mappings[i].address += room;
    }
}

static void check_sites(const struct stacks *stacks)
{
    for (size_t i = 0; i < stacks->site_count; i++) {
        const struct site *site = &stacks->sites[i];

        REQUIRE(site->resident >= 0 && site->error >= 0 && site->requested >= UNKNOWN);
        for (size_t j = 0; j < site->frame_count; j++)
            REQUIRE((size_t)site->frames[j].index < stacks->frame_count);
    }
}

static void read_table(const char *data, size_t size)
{
    struct allocation_table *table = xcalloc(1, sizeof *table);
    char *room = memset(xcalloc(ROOM, 1), 1, ROOM / 2);
    struct arena arena = {0};
    struct stacks_merge sites = {0};
    struct table_copy copy = {0};
    struct procfs fs = {0};
    struct address_space space;
    struct stacks stacks;
    int64_t pss = 0;

    fill(table, data, size, (uintptr_t)room);
    REQUIRE(table_copy_from(&copy, table, (struct table_level){0}, &arena) == 0 &&
            address_space_read(&space, &fs, getpid(), true) == 0);
    for (size_t i = 0; i < space.count; i++)
        pss += space.areas[i].region.pss;
    struct period when = {0, size % 2 && copy.level_count ? copy.levels->time_us : 0};
    process_sites_add(&sites, &space, &copy, when);
    REQUIRE(stacks_merge_finish(&sites, STACKS_BOUNDS_WIDEST, &arena, &stacks) == 0);
    REQUIRE(stacks_resident(&stacks) == pss || when.to_us);
    check_sites(&stacks);
    address_space_release(&space);
    procfs_release(&fs);
    arena_release(&arena);
    free(room);
    free(table);
}

void fuzz_sites(const char *data, size_t size)
{
    if (*data == '\177')
        read_elf(data, size);
    else
        read_table(data, size);
}

/* Four bytes choose a mapping's sharing and a range in it, and the rest is its process's pagemap.
 */
void fuzz_pagemap(const char *data, size_t size)
{
    const uint8_t *choice = (const uint8_t *)data;
    const size_t choices = 4;

    if (size < choices + sizeof(uint64_t))
        return;
    struct pagemap map = {memfd_create("pagemap", MFD_CLOEXEC), 4 * KIB, true, ROOM};
    struct region region = {.end = (size - choices) / sizeof(uint64_t) * map.page_size};
    uint64_t start = region.end / 256 * choice[2];
    uint64_t end = start + (region.end - start) * choice[3] / 255;

    region.rss = (int64_t)region.end * choice[0] / 255;
    region.shared_rss = region.rss * choice[1] / 255;
    region.pss = region.rss - region.shared_rss / 2;
    REQUIRE(write(map.fd, data + choices, size - choices) == (ssize_t)(size - choices));
    int64_t pss = pagemap_pss(&map, &region, start, end);

    REQUIRE(pss >= 0 && pss <= region.pss && (uint64_t)pss <= end - start);
    pagemap_close(&map);
}
