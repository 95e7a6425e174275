#include "rank/allocations/python_objects.h"

#include <string.h>
#include <sys/mman.h>

#include "rank/allocations/call_stack.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/python.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/sampling.h"

enum {
    FIRST_DOMAIN = 1, /* PYMEM_DOMAIN_MEM, then PYMEM_DOMAIN_OBJ */
    DOMAINS = 2,
    LARGEST_SMALL = 512, /* pymalloc leaves larger objects to malloc */
    GRAIN = 16,
    OLD_ARENA = 256 << 10,
    ARENA = 1 << 20, /* from 3.10 */
};

/* PyMemAllocatorEx. */
struct allocator {
    void *context;
    void *(*malloc)(void *, size_t);
    void *(*calloc)(void *, size_t, size_t);
    void *(*realloc)(void *, void *, size_t);
    void (*free)(void *, void *);
};

static struct module interpreter;
static void (*get_allocator)(int domain, struct allocator *);
static void (*set_allocator)(int domain, struct allocator *);
static struct allocator wrapped[DOMAINS];
static size_t largest; /* of the objects in arenas */

/* What an object takes of an arena. */
static size_t share(size_t size)
{
    return size > largest ? 0 : (size + GRAIN - 1) & ~(size_t)(GRAIN - 1);
}

/* The body of a function that returns a new object of `size` bytes. */
#define ALLOCATE(size, call)                                                                       \
    (!share(size) || sampling_skips(share(size)) ? (call) : sampling_consider(call, share(size)))

static void *object_malloc(void *context, size_t size)
{
    const struct allocator *own = context;

    return ALLOCATE(size, own->malloc(own->context, size));
}

static void *object_calloc(void *context, size_t count, size_t size)
{
    const struct allocator *own = context;

    return ALLOCATE(count * size, own->calloc(own->context, count, size));
}

static void *object_realloc(void *context, void *old, size_t size)
{
    const struct allocator *own = context;

    if (!samples_may_have(old))
        return ALLOCATE(size, own->realloc(own->context, old, size));
    if (share(size))
        return sampling_reallocate(own->realloc, own->context, old, size);
    if (!sampling_recent_size(old)) /* a large block of malloc's is left to realloc */
        sampling_forget(old);
    return own->realloc(own->context, old, size);
}

__attribute__((noinline, cold)) static void forget_and_free(const struct allocator *own,
                                                            void *object)
{
    uint64_t size = sampling_forget(object).size;

    own->free(own->context, object);
    samples_note_return(size);
}

static void object_free(void *context, void *object)
{
    const struct allocator *own = context;

    if (samples_may_have(object))
        forget_and_free(own, object);
    else
        own->free(own->context, object);
}

/* At the first arena, Python has chosen its allocators, and has only one thread. An interpreter
 * that is started again may have put them back. Not inlined, to spare the stack of every mmap. */
__attribute__((noinline)) static void wrap_allocators(void)
{
    for (int i = 0; i < DOMAINS; i++) {
        struct allocator present;

        get_allocator(FIRST_DOMAIN + i, &present);
        if (wrapped[i].malloc && present.malloc != wrapped[i].malloc)
            continue;
        wrapped[i] = present;
        set_allocator(FIRST_DOMAIN + i,
                      &(struct allocator){&wrapped[i], object_malloc, object_calloc, object_realloc,
                                          object_free});
    }
}

void python_objects_start(const char *library)
{
    uintptr_t inside = interpreter.end ? 0 : python_start(library);

    if (!inside)
        return;
    samples_note_unknown_python(python_unknown_version());
    /* Before 3.5, the allocator's struct was another. */
    if (next_symbol_in(library, "PyObject_Calloc")) {
        get_allocator = (__typeof__(get_allocator))next_symbol_in(library, "PyMem_GetAllocator");
        set_allocator = (__typeof__(set_allocator))next_symbol_in(library, "PyMem_SetAllocator");
    }
    interpreter = module_at(inside);
}

enum table_kind python_mapping_kind(uintptr_t caller, size_t size, int flags)
{
    bool suits_pymalloc = size == ARENA || size == OLD_ARENA;

    if (!(flags & MAP_PRIVATE))
        return TABLE_MMAP;
    if (!interpreter.end) {
        const char *library = call_stack_library_at(caller);

        if (library && strstr(library, "libpython"))
            python_objects_start(library);
    }
    bool suits_mimalloc = flags & MAP_NORESERVE || python_is_free_threaded();
    if (!module_has(&interpreter, caller) || !(suits_pymalloc || suits_mimalloc))
        return TABLE_MMAP;
    if (!get_allocator || !set_allocator)
        return 0;
    if (!python_is_running()) {
        largest = suits_mimalloc ? SIZE_MAX / 2 : LARGEST_SMALL;
        wrap_allocators();
    }
    return largest ? TABLE_ALLOCATOR : 0;
}
