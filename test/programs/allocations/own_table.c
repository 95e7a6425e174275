#include "own_table.h"

#include <dlfcn.h>
#include <string.h>
#include <sys/shm.h>
#include <unistd.h>

#include "rank/allocations/table.h"

const struct allocation_table *own_table(void)
{
    static const struct allocation_table *table;
    static pid_t reader;
    char line[4096];
    int found = 0;

    if (reader == getpid())
        return table;
    if (table)
        shmdt(table);
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps);
    while (fgets(line, sizeof line, maps)) {
        char id[32];

        if (strstr(line, TABLE_PATH_PREFIX) && sscanf(line, "%*s %*s %*s %*s %31s", id) == 1) {
            table = shmat((int)strtol(id, NULL, 10), NULL, SHM_RDONLY);
            found++;
            break;
        }
    }
    fclose(maps);
    reader = getpid();
    CHECK(found && (intptr_t)table != -1);
    CHECK(table->header.magic == TABLE_MAGIC && table->header.pid == reader);
    return table;
}

static bool has_frame(const struct allocation_table *table, uint32_t index, const char *wanted)
{
    for (; index; index = table->frames[index].caller) {
        const struct table_frame *frame = &table->frames[index];
        char name[512] = "";
        Dl_info info;

        if (frame->text)
            snprintf(name, sizeof name, "%s:%d", table->text + frame->text + 1,
                     (int)frame->address);
        /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        else if (!strchr(wanted, ':') && dladdr((void *)frame->address, &info) && info.dli_sname)
            snprintf(name, sizeof name, "%s", info.dli_sname);
        if (strcmp(name, wanted) == 0)
            return true;
    }
    return false;
}

/* 1 - exp(-x), and a square root, without the library that an old system root makes hard to link.
 */
static double chance(double x)
{
    double missed = 1 / (1 + x / (1 << 20));

    for (int i = 0; i < 20; i++)
        missed *= missed;
    return 1 - missed;
}

static double variance;

long held_error(void)
{
    double root = variance + 1;

    for (int i = 0; i < 64; i++)
        root = (root + variance / root) / 2;
    return (long)root;
}

long held_by(const char *frame)
{
    const struct allocation_table *table = own_table();
    uint32_t blocks = table->header.block_count;
    uint32_t last_frame = 0;
    bool matches = !frame;
    double bytes = 0;

    variance = 0;
    for (uint32_t i = 0; i < blocks + table->header.mapping_count; i++) {
        struct table_sample sample;

        if (!table_copy_sample(i < blocks ? &table->blocks[i] : &table->mappings[i - blocks],
                               &sample) ||
            sample.kind == TABLE_ALLOCATOR || sample.died_us)
            continue;
        if (frame && sample.frame != last_frame)
            matches = has_frame(table, last_frame = sample.frame, frame);
        double p = sample.interval ? chance((double)sample.size / sample.interval) : 1;
        double weighted = matches ? (double)sample.size / p : 0;
        bytes += weighted;
        variance += (1 - p) * weighted * weighted;
    }
    return (long)bytes;
}

__attribute__((constructor)) void allocate_early(void)
{
    static void *volatile kept;

    kept = malloc(3 * MIB);
}
