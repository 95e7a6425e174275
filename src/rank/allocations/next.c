#include "rank/allocations/next.h"

#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>

#include "rank/allocations/linkage.h"

#ifdef FIRST_GLIBC
__asm__(".symver dlsym,dlsym@" FIRST_GLIBC "\n.symver dlerror,dlerror@" FIRST_GLIBC
        "\n.symver dlopen,dlopen@" FIRST_GLIBC);
#endif

EXPORTED __attribute__((weak)) extern void __asan_init(void), __hwasan_init(void),
    __lsan_do_leak_check(void), __msan_init(void), __tsan_init(void);

static void free_first(void *block)
{
    if (block && next_find())
        next.free(block);
}

struct next_functions next = {.free = free_first, .getenv = secure_getenv};

#define FIND(name) (next.name = (__typeof__(next.name))dlsym(RTLD_NEXT, #name))

bool next_find(void)
{
    static bool found;
    static PER_THREAD volatile bool finding;

    if (__atomic_load_n(&found, __ATOMIC_ACQUIRE))
        return true;
    if (finding) {
        errno = ENOMEM;
        return false;
    }
    int saved = errno;
    finding = true;
    FIND(malloc);
    FIND(free);
    FIND(calloc);
    FIND(realloc);
    FIND(memalign);
    FIND(aligned_alloc);
    FIND(posix_memalign);
    FIND(valloc);
    FIND(pvalloc);
    FIND(mmap);
    FIND(mremap);
    FIND(munmap);
    FIND(shmat);
    FIND(shmdt);
    FIND(mlockall);
    FIND(dlclose);
    FIND(getenv);
    __atomic_store_n(&found, true, __ATOMIC_RELEASE);
    errno = saved;
    return true;
}

void *next_symbol(void *handle, const char *name)
{
    int saved = errno;
    void *symbol = dlsym(handle, name);

    if (!symbol)
        dlerror();
    errno = saved;
    return symbol;
}

void *next_symbol_in(const char *library, const char *name)
{
    void *handle = dlopen(library, RTLD_LAZY | RTLD_NOLOAD);

    if (handle)
        return next_symbol(handle, name);
    dlerror();
    return NULL;
}

bool next_is_sanitizer(void)
{
    return __asan_init || __hwasan_init || __lsan_do_leak_check || __msan_init || __tsan_init;
}
