/* mmap, mremap, munmap, shmat, shmdt and mlockall. Every anonymous mapping is kept, and every
 * shared one that can be written.
 *
 * Open MPI and UCX find the first five with dlsym and overwrite their code, to learn of memory
 * that leaves their registration caches. If they found ours, they would miss what free unmaps
 * inside the C library. So ours have a version that is not the default: a program's calls bind to
 * it, and dlsym passes it by. */
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "rank/allocations/linkage.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/python_objects.h"
#include "rank/allocations/samples.h"

EXPORTED int mlockall(int flags)
{
    if (!next_find())
        return -1;
    samples_start(); /* a table that is made later would be locked */
    return samples_lock_others(flags);
}

#ifdef FIRST_GLIBC

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

EXPORTED __typeof__(mmap) sampled_mmap;
EXPORTED __typeof__(mmap) sampled_mmap64 __attribute__((alias("sampled_mmap")));
EXPORTED __typeof__(mremap) sampled_mremap;
EXPORTED __typeof__(munmap) sampled_munmap;
EXPORTED __typeof__(shmat) sampled_shmat;
EXPORTED __typeof__(shmdt) sampled_shmdt;
__asm__(".symver sampled_mmap,mmap@" FIRST_GLIBC "\n.symver sampled_mmap64,mmap64@" FIRST_GLIBC
        "\n.symver sampled_mremap,mremap@" FIRST_GLIBC
        "\n.symver sampled_munmap,munmap@" FIRST_GLIBC "\n.symver sampled_shmat,shmat@" FIRST_GLIBC
        "\n.symver sampled_shmdt,shmdt@" FIRST_GLIBC);

static size_t whole_pages(size_t size)
{
    size_t page = (size_t)getpagesize();

    return (size + page - 1) & ~(page - 1);
}

/* What a mapping is that this code makes, or 0 if it is of no use to know. */
static enum table_kind kind_made_by(uintptr_t caller, size_t size, int flags)
{
    static struct module behind, ahead; /* allocators, by their place in the order of search */
    static bool known;

    if (!__atomic_load_n(&known, __ATOMIC_ACQUIRE)) {
        struct module first = module_at((uintptr_t)malloc);

        behind = module_at((uintptr_t)next.malloc);
        /* A program that takes malloc's address seems to define it. */
        if (!module_has(&first, getauxval(AT_PHDR)))
            ahead = first;
        __atomic_store_n(&known, true, __ATOMIC_RELEASE);
    }
    /* We see none of the blocks in what an allocator ahead of us maps. */
    if (module_has(&ahead, caller))
        return 0;
    return module_has(&behind, caller) ? TABLE_ALLOCATOR : python_mapping_kind(caller, size, flags);
}

static void note(struct table_sample sample, const void *start, size_t size)
{
    sample.address = (uintptr_t)start;
    sample.size = whole_pages(size);
    if (sample.kind && size > 0)
        samples_add(sample);
    else if (size > 0)
        samples_remove_range(sample.address, sample.size);
}

/* Before the call: afterwards, another thread may have the addresses. */
static struct table_sample forget(const void *start, size_t size)
{
    uintptr_t address = (uintptr_t)start;
    bool is_valid = whole_pages(address) == address && size > 0 && size < SIZE_MAX >> 8;

    if (!is_valid || !samples_start())
        return (struct table_sample){0};
    return samples_remove_range(address, whole_pages(size));
}

void *sampled_mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    uintptr_t caller = (uintptr_t)__builtin_return_address(0);
    void *start =
        next_find() ? next.mmap(address, size, protection, flags, fd, offset) : MAP_FAILED;
    bool is_writable = protection & PROT_WRITE;

    if (!next.mmap || !samples_start())
        return start;
    enum table_kind kind = flags & MAP_ANONYMOUS               ? kind_made_by(caller, size, flags)
                           : flags & MAP_SHARED && is_writable ? TABLE_SHARED
                                                               : 0;
    /* Programs try for huge pages and for address space, and do without. */
    if (start != MAP_FAILED)
        note((struct table_sample){.kind = kind}, start, size);
    else if (errno == ENOMEM && kind == TABLE_MMAP && is_writable &&
             !(flags & (MAP_HUGETLB | MAP_NORESERVE)))
        samples_note_refusal(kind, size);
    return start;
}

void *sampled_mremap(void *old, size_t old_size, size_t size, int flags, ...)
{
    void *wanted = NULL;
    va_list arguments;

    va_start(arguments, flags);
    if (flags & (MREMAP_FIXED | MREMAP_DONTUNMAP))
        wanted = va_arg(arguments, void *);
    va_end(arguments);
    if (!next_find())
        return MAP_FAILED;
    struct table_sample sample = forget(old, old_size);
    void *start = next.mremap(old, old_size, size, flags, wanted);
    if (sample.kind && (start == MAP_FAILED || flags & MREMAP_DONTUNMAP))
        note(sample, old, old_size);
    if (start != MAP_FAILED && samples_start())
        note((struct table_sample){.kind = sample.kind}, start, size);
    return start;
}

int sampled_munmap(void *start, size_t size)
{
    if (!next_find())
        return -1;
    forget(start, size);
    int result = next.munmap(start, size);
    samples_note_return(size);
    return result;
}

void *sampled_shmat(int id, const void *address, int flags)
{
    void *start = next_find() ? next.shmat(id, address, flags) : MAP_FAILED;
    struct shmid_ds status;

    /* In a daemon, our own sampler attaches the ranks' tables. */
    if (start != MAP_FAILED && samples_start() && shmctl(id, IPC_STAT, &status) == 0 &&
        status.shm_segsz != sizeof(struct allocation_table))
        note((struct table_sample){.kind = TABLE_SHARED}, start, status.shm_segsz);
    return start;
}

int sampled_shmdt(const void *start)
{
    if (!next_find())
        return -1;
    struct table_sample sample = forget(start, 1);
    if (sample.kind == TABLE_SHARED)
        forget(start, sample.size);
    return next.shmdt(start);
}

#endif
