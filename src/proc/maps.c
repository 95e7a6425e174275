#include "proc/maps.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

enum {
    LARGEST_GUARD = 64 * 1024
};

struct smaps_reader {
    const struct procfs *fs;
    pid_t task;
    region_visitor *visit;
    void *context;
    int64_t initial_pss; /* UNKNOWN where a line must give it */
    struct region region;
    char path[PATH_MAX];
};

static const char *next_field(const char *at)
{
    at += strcspn(at, " ");
    return at + strspn(at, " ");
}

/* A stack is filled from its top, and a buffer with a guard page from its bottom. */
static bool starts_resident(const struct smaps_reader *reader)
{
    uint64_t entry = 0;
    int fd = procfs_open(reader->fs, 0, "/proc/%d/pagemap", reader->task);

    if (fd < 0)
        return false;
    off_t at = (off_t)(reader->region.start / (uint64_t)getpagesize() * sizeof entry);
    bool is_resident = pread(fd, &entry, sizeof entry, at) == sizeof entry && entry >> 63;
    close(fd);
    return is_resident;
}

static void finish_region(struct smaps_reader *reader)
{
    if (reader->region.guarded && reader->region.anon > 0 && starts_resident(reader))
        reader->region.guarded = false;
    if (reader->region.path && reader->region.pss >= 0)
        reader->visit(reader->context, &reader->region);
}

/* "START-END PERMISSIONS OFFSET DEVICE INODE   PATH", where the path may hold spaces. */
static void read_header(struct smaps_reader *reader, const char *line)
{
    const struct region below = reader->region;
    char *dash;
    uint64_t start = strtoull(line, &dash, 16);
    const char *mode = next_field(line);

    if (*dash != '-' || strnlen(mode, 4) < 4)
        return;
    const char *offset = next_field(mode);
    const char *inode = next_field(next_field(offset));
    const char *path = next_field(inode);
    size_t length = strlen(path);

    finish_region(reader);
    reader->region =
        (struct region){.start = start,
                        .end = strtoull(dash + 1, NULL, 16),
                        .shared = mode[3] == 's',
                        .writable = mode[1] == 'w',
                        .guarded = below.path && !below.accessible && below.end == start &&
                                   below.end - below.start <= LARGEST_GUARD,
                        .path = reader->path,
                        .pss = reader->initial_pss,
                        .executable = mode[2] == 'x',
                        .accessible = !text_starts_with(mode, "---"),
                        .offset = strtoull(offset, NULL, 16),
                        .inode = strtoull(inode, NULL, 10)};
    snprintf(reader->path, sizeof reader->path, "%s",
             length < sizeof reader->path ? path : path + length - sizeof reader->path + 1);
}

static void read_line(struct smaps_reader *reader, const char *line)
{
    struct region *region = &reader->region;

    if (text_starts_with(line, "Pss:"))
        region->pss = procfs_kib(line, "Pss:");
    else if (text_starts_with(line, "Rss:"))
        region->rss = max64(procfs_kib(line, "Rss:"), 0);
    else if (text_starts_with(line, "Shared_Clean:"))
        region->shared_rss = max64(procfs_kib(line, "Shared_Clean:"), 0);
    else if (text_starts_with(line, "Shared_Dirty:"))
        region->shared_rss =
            sum_known(region->shared_rss, max64(procfs_kib(line, "Shared_Dirty:"), 0));
    else if (text_starts_with(line, "Anonymous:"))
        region->anon = procfs_kib(line, "Anonymous:");
    else if (text_starts_with(line, "SwapPss:") || text_starts_with(line, "Private_Hugetlb:"))
        region->outside_pss =
            sum_known(region->outside_pss,
                      max64(procfs_kib(line, line[0] == 'S' ? "SwapPss:" : "Private_Hugetlb:"), 0));
    else if (*line && strchr("0123456789abcdef", *line))
        read_header(reader, line);
}

static int read_regions(struct procfs *fs, const char *file, struct smaps_reader *reader)
{
    FOR_EACH_LINE (line, fs, "/proc/%d/%s", reader->task, file)
        read_line(reader, line.text);
    if (errno)
        return -1;
    finish_region(reader);
    return 0;
}

int maps_each(struct procfs *fs, pid_t task, region_visitor *visit, void *context)
{
    return read_regions(fs, "smaps",
                        &(struct smaps_reader){fs, task, visit, context, .initial_pss = UNKNOWN});
}

int maps_each_unmeasured(struct procfs *fs, pid_t task, region_visitor *visit, void *context)
{
    return read_regions(fs, "maps",
                        &(struct smaps_reader){fs, task, visit, context, .initial_pss = 0});
}

bool region_is_anonymous(const struct region *region)
{
    const char *path = region->path;

    return !*path || text_starts_with(path, "[anon") || text_starts_with(path, "/dev/zero") ||
           text_starts_with(path, "/anon_hugepage");
}

/* "... N0=12 N1=3 kernelpagesize_kB=4". The kernel escapes spaces and '=' in the path. */
void maps_add_numa(struct procfs *fs, pid_t task, struct usage *usage, struct arena *arena)
{
    static const char size_key[] = " kernelpagesize_kB=";

    FOR_EACH_LINE (line, fs, "/proc/%d/numa_maps", task) {
        const char *size = strstr(line.text, size_key);
        int64_t page_kib = size ? procfs_number(size + strlen(size_key)) : UNKNOWN;

        for (const char *at = line.text;
             page_kib > 0 && page_kib <= 16 * MIB && (at = strstr(at, " N")); at++) {
            const char *equals = at + 2 + strspn(at + 2, "0123456789");
            int64_t node = procfs_number(at + 2);
            int64_t pages = *equals == '=' ? procfs_number(equals + 1) : UNKNOWN;
            size_t i = 0;

            if (node < 0 || node > INT16_MAX || pages <= 0 || pages > TIB / page_kib)
                continue;
            while (i < usage->numa_count && usage->numa[i].index != node)
                i++;
            if (i < usage->numa_count || ARENA_APPEND(arena, usage->numa, usage->numa_count))
                usage->numa[i] =
                    (struct numa_use){(int32_t)node, sum_known(usage->numa[i].resident_bytes,
                                                               pages * page_kib * KIB)};
        }
    }
}
