/* malloc and its kin. Fortran's allocate, and usually C++'s new, come here too. The common case
 * ends in a jump to the next definition, so the rest is kept in functions of its own. */
#include <errno.h>
#include <malloc.h>
#include <stdlib.h>

#include "rank/allocations/next.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/sampling.h"

#define SELDOM __attribute__((noinline, cold)) static
#define OFTEN __attribute__((aligned(64))) /* within one cache line */

SELDOM void *malloc_and_consider(size_t size)
{
    return next_find() ? sampling_consider(next.malloc(size), size) : NULL;
}

OFTEN EXPORTED void *malloc(size_t size)
{
    return sampling_skips(size) ? next.malloc(size) : malloc_and_consider(size);
}

SELDOM void forget_and_free(void *block)
{
    uint64_t size = sampling_forget(block).size;

    next.free(block);
    samples_note_return(size);
}

OFTEN EXPORTED void free(void *ptr)
{
    if (samples_may_have(ptr))
        forget_and_free(ptr);
    else
        next.free(ptr);
}

/* The body of a function that returns a new block of `size` bytes. */
#define ALLOCATE(size, call)                                                                       \
    (sampling_skips(size) ? (call) : next_find() ? sampling_consider(call, size) : NULL)

/* If the product overflows, the call fails. */
EXPORTED void *calloc(size_t nmemb, size_t size)
{
    return ALLOCATE(nmemb * size, next.calloc(nmemb, size));
}

EXPORTED void *memalign(size_t alignment, size_t size)
{
    return ALLOCATE(size, next.memalign(alignment, size));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t size)
{
    return ALLOCATE(size, next.aligned_alloc(alignment, size));
}

EXPORTED void *valloc(size_t size)
{
    return ALLOCATE(size, next.valloc(size));
}

EXPORTED void *pvalloc(size_t size)
{
    return ALLOCATE(size, next.pvalloc(size));
}

EXPORTED int posix_memalign(void **memptr, size_t alignment, size_t size)
{
    if (sampling_skips(size))
        return next.posix_memalign(memptr, alignment, size);
    int error = next_find() ? next.posix_memalign(memptr, alignment, size) : ENOMEM;
    if (error == 0)
        sampling_consider(*memptr, size);
    else if (error == ENOMEM)
        samples_note_refusal(TABLE_HEAP, size);
    return error;
}

static void *next_realloc(void *context, void *old, size_t size)
{
    (void)context;
    return next.realloc(old, size);
}

EXPORTED void *realloc(void *ptr, size_t size)
{
    if (samples_may_have(ptr))
        return sampling_reallocate(next_realloc, NULL, ptr, size);
    return ALLOCATE(size, next.realloc(ptr, size));
}

/* An old C library has no next one, and a new one's does just this. */
EXPORTED void *reallocarray(void *ptr, size_t nmemb, size_t size)
{
    size_t total;

    if (!__builtin_mul_overflow(nmemb, size, &total))
        return realloc(ptr, total);
    errno = ENOMEM;
    return NULL;
}
