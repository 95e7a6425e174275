#include "rank/allocations/segment.h"

#include <alloca.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    KEY_TRIES = 16,
    STACK_SIZE = 64 << 10,
    HEADROOM = 512, /* for what alloca rounds, and what a function may write above its frame */
    MOST_IDLE = 64
};

static char *idle[MOST_IDLE]; /* side stacks */

/* What a system call has mapped, or NULL. */
static void *mapped(long address, size_t size)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    void *start = address == -1 ? NULL : (void *)address;

    if (start)
        syscall(SYS_madvise, start, size, MADV_NOHUGEPAGE);
    return start;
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
    struct allocation_table *table = mapped(address, sizeof *table);
    if (table)
        syscall(SYS_madvise, table, sizeof *table, MADV_DONTFORK);
    return table;
}

void segment_copy(struct allocation_table *to, const struct allocation_table *from)
{
    struct table_header header = from->header;

    header.magic = 0;
    to->header = header;
    memcpy(to->freed, from->freed, sizeof to->freed);
    memcpy(to->blocks, from->blocks, header.block_count * sizeof *to->blocks);
    memcpy(to->mappings, from->mappings, header.mapping_count * sizeof *to->mappings);
    memcpy(to->frames, from->frames, header.frame_count * sizeof *to->frames);
    memcpy(to->text, from->text, header.text_size);
}

void *segment_map(size_t size)
{
    void *page = mapped(syscall(SYS_mmap, NULL, 1L, PROT_READ | PROT_WRITE,
                                MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1L, 0L),
                        1);

    return page ? segment_extend(page, size) : NULL;
}

void segment_unmap(void *start, size_t size)
{
    if (start)
        syscall(SYS_munmap, start, size);
}

void segment_shrink(struct allocation_table *table)
{
    syscall(SYS_mremap, table, sizeof *table, 1L, 0L);
}

void *segment_extend(void *page, size_t size)
{
    syscall(SYS_munlock, page, 1L);
    void *start = mapped(syscall(SYS_mremap, page, 1L, size, (long)MREMAP_MAYMOVE), size);
    if (!start)
        segment_unmap(page, 1);
    return start;
}

static char *take_idle(void)
{
    char *stack = NULL;

    for (int i = 0; i < MOST_IDLE && !stack; i++)
        if (__atomic_load_n(&idle[i], __ATOMIC_RELAXED))
            stack = __atomic_exchange_n(&idle[i], NULL, __ATOMIC_ACQUIRE);
    return stack;
}

static void put_back(char *stack)
{
    for (int i = 0; i < MOST_IDLE; i++)
        if (__sync_bool_compare_and_swap(&idle[i], NULL, stack))
            return;
    segment_unmap(stack, STACK_SIZE);
}

/* An alloca of the distance, which may wrap around, moves the stack pointer there. That needs no
 * assembly for each processor, and the compiler writes the unwind table. It must not probe the
 * pages between, so Makemodule.am turns that off. */
__attribute__((noinline)) static void call_at(uintptr_t top, void (*function)(void *),
                                              void *argument)
{
    void *gap = alloca((uintptr_t)__builtin_frame_address(0) - top);

    function(argument);
    __asm__ volatile("" : : "r"(gap) : "memory");
}

bool side_stack_call(void (*function)(void *), void *argument)
{
    char *stack = take_idle();

    if (!stack && !(stack = segment_map(STACK_SIZE)))
        return false;
    call_at((uintptr_t)stack + STACK_SIZE - HEADROOM, function, argument);
    put_back(stack);
    return true;
}

void side_stack_trim(void)
{
    for (char *stack; (stack = take_idle());)
        segment_unmap(stack, STACK_SIZE);
}
