#include "rank/allocations/segment.h"

#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KEY_TRIES = 16
};

static struct allocation_table *as_table(long address)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    struct allocation_table *table = address == -1 ? NULL : (void *)address;

    if (table)
        syscall(SYS_madvise, table, sizeof *table, MADV_NOHUGEPAGE);
    return table;
}

/* A machine has only so many segments, and the job may want some. It is left half of them. */
static bool can_spare_one(void)
{
    struct shminfo limits;
    struct shm_info use;

    return shmctl(0, IPC_INFO, (void *)&limits) >= 0 && shmctl(0, SHM_INFO, (void *)&use) >= 0 &&
           (unsigned long)use.used_ids < limits.shmmni / 2;
}

struct allocation_table *segment_create(void)
{
    int id = -1;

    if (!can_spare_one())
        return NULL;
    /* The key names the mapping, and is free again once the segment is marked for removal. */
    for (int i = 0; i < KEY_TRIES && id < 0; i++)
        id = shmget(TABLE_KEY | ((getpid() + i * 4099) & 0xffff), sizeof(struct allocation_table),
                    IPC_CREAT | IPC_EXCL | SHM_NORESERVE | 0600);
    if (id < 0)
        return NULL;
    long address = syscall(SYS_shmat, id, NULL, 0);
    shmctl(id, IPC_RMID, NULL);
    struct allocation_table *table = as_table(address);
    if (table)
        syscall(SYS_madvise, table, sizeof *table, MADV_DONTFORK);
    return table;
}

void segment_copy(struct allocation_table *to, const struct allocation_table *from)
{
    struct table_header header = from->header;

    header.magic = 0;
    to->header = header;
    memcpy(to->blocks, from->blocks, header.block_count * sizeof *to->blocks);
    memcpy(to->mappings, from->mappings, header.mapping_count * sizeof *to->mappings);
    memcpy(to->frames, from->frames, header.frame_count * sizeof *to->frames);
    memcpy(to->text, from->text, header.text_size);
}

struct allocation_table *segment_save(const struct allocation_table *table)
{
    struct allocation_table *saved =
        as_table(syscall(SYS_mmap, NULL, sizeof *table, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L));

    if (saved)
        segment_copy(saved, table);
    return saved;
}

void segment_discard(struct allocation_table *saved)
{
    if (saved)
        syscall(SYS_munmap, saved, sizeof *saved);
}
