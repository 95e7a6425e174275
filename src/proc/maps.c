#include "proc/maps.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

enum {
    LARGEST_GUARD = 64 * 1024
};

struct smaps_reader {
    region_visitor *visit;
    void *context;
    struct region region;
    bool is_guard;
    char path[256];
};

/* "START-END PERMISSIONS OFFSET DEVICE INODE   PATH", where the path may hold spaces. */
static void read_header(struct smaps_reader *reader, const char *line)
{
    char *at;
    uint64_t start = strtoull(line, &at, 16);

    if (*at != '-')
        return;
    uint64_t end = strtoull(at + 1, &at, 16);
    if (strnlen(at, 5) < 5)
        return;
    reader->region = (struct region){start,
                                     end,
                                     at[4] == 's',
                                     at[2] == 'w',
                                     reader->is_guard && reader->region.end == start,
                                     reader->path,
                                     0};
    reader->is_guard = text_starts_with(at, " ---") && end - start <= LARGEST_GUARD;
    for (int field = 0; field < 4; field++) {
        at += strspn(at, " ");
        at += strcspn(at, " ");
    }
    at += strspn(at, " ");
    size_t length = strlen(at);
    snprintf(reader->path, sizeof reader->path, "%s",
             length < sizeof reader->path ? at : at + length - sizeof reader->path + 1);
}

static void visit_smaps_line(void *context, char *line)
{
    struct smaps_reader *reader = context;

    if (text_starts_with(line, "Pss:")) {
        reader->region.pss = procfs_kib(line, "Pss:");
        if (reader->region.pss >= 0 && reader->region.path)
            reader->visit(reader->context, &reader->region);
    } else if (*line && strchr("0123456789abcdef", *line)) {
        read_header(reader, line);
    }
}

int maps_each(struct procfs *fs, pid_t task, region_visitor *visit, void *context)
{
    struct smaps_reader reader = {.visit = visit, .context = context};
    return procfs_each_line(fs, visit_smaps_line, &reader, "/proc/%d/smaps", task);
}

struct numa_reader {
    numa_visitor *visit;
    void *context;
};

/* "... N0=12 N1=3 kernelpagesize_kB=4". The kernel escapes spaces and '=' in the path. */
static void visit_numa_line(void *context, char *line)
{
    static const char size_key[] = " kernelpagesize_kB=";
    const struct numa_reader *reader = context;
    const char *size = strstr(line, size_key);
    int64_t page_kib = size ? procfs_number(size + strlen(size_key)) : UNKNOWN;

    for (const char *at = line; page_kib > 0 && page_kib <= 16 * MIB && (at = strstr(at, " N"));
         at++) {
        const char *equals = at + 2 + strspn(at + 2, "0123456789");
        int64_t node = procfs_number(at + 2);
        int64_t pages = *equals == '=' ? procfs_number(equals + 1) : UNKNOWN;

        if (node >= 0 && node <= INT16_MAX && pages > 0 && pages <= TIB / page_kib)
            reader->visit(reader->context, (int32_t)node, pages * page_kib * KIB);
    }
}

int maps_each_numa(struct procfs *fs, pid_t task, numa_visitor *visit, void *context)
{
    struct numa_reader reader = {visit, context};
    return procfs_each_line(fs, visit_numa_line, &reader, "/proc/%d/numa_maps", task);
}
