/* C++'s new and delete, by their names in the 64-bit Itanium ABI. The runtime's own call malloc and
 * free, and are left to it. Those of an allocator such as jemalloc do not, and are sampled here.
 * An exception may pass through, as nothing is held across the next definition. */
#include <dlfcn.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"
#include "rank/allocations/samples.h"
#include "rank/allocations/sampling.h"

#if __SIZEOF_SIZE_T__ == 8

/* clang-format off */
#define EACH_NEW(DO) \
    DO(_Znwm) DO(_ZnwmRKSt9nothrow_t) DO(_ZnwmSt11align_val_t) DO(_ZnwmSt11align_val_tRKSt9nothrow_t) \
    DO(_Znam) DO(_ZnamRKSt9nothrow_t) DO(_ZnamSt11align_val_t) DO(_ZnamSt11align_val_tRKSt9nothrow_t)
#define EACH_DELETE(DO) \
    DO(_ZdlPv) DO(_ZdlPvm) DO(_ZdlPvRKSt9nothrow_t) \
    DO(_ZdaPv) DO(_ZdaPvm) DO(_ZdaPvRKSt9nothrow_t) \
    DO(_ZdlPvSt11align_val_t) DO(_ZdlPvmSt11align_val_t) DO(_ZdlPvSt11align_val_tRKSt9nothrow_t) \
    DO(_ZdaPvSt11align_val_t) DO(_ZdaPvmSt11align_val_t) DO(_ZdaPvSt11align_val_tRKSt9nothrow_t)
/* clang-format on */

/* Each form has at most two more arguments, all passed as integers; it ignores those it lacks. */
typedef void *new_function(size_t, uintptr_t, uintptr_t);
typedef void delete_function(void *, uintptr_t, uintptr_t);

struct new_form {
    const char *name;
    new_function *plain;   /* the next definition, if it calls malloc */
    new_function *sampled; /* or if it does not */
};

/* Finds the next definitions, once. It must be done before main: dlsym waits for any dlopen in
 * another thread, and frees the text that dlerror last gave. */
__attribute__((constructor)) static void new_start(void);

/* The C++ runtime came with a library that was opened privately, as Python opens its modules. Only
 * a failure needs it, to call the handler and to throw. */
static void *new_without_next(const struct new_form *form, size_t size, uintptr_t second,
                              uintptr_t third)
{
    static const char *const runtimes[] = {"libstdc++.so.6", "libc++.so.1"};
    size_t bytes = size ? size : 1;
    void *block = NULL;

    if (!strstr(form->name, "align_val"))
        block = malloc(bytes);
    else if (posix_memalign(&block, second < sizeof block ? sizeof block : second, bytes) != 0)
        block = NULL;
    if (block)
        return block;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++) {
        new_function *function = (new_function *)next_symbol_in(runtimes[i], form->name);

        if (function)
            return function(size, second, third);
    }
    if (!strstr(form->name, "nothrow"))
        abort();
    return NULL;
}

__attribute__((noinline)) static void *new_slowly(size_t size, uintptr_t second, uintptr_t third,
                                                  const struct new_form *form)
{
    new_start();
    if (form->plain)
        return form->plain(size, second, third);
    if (!form->sampled)
        return new_without_next(form, size, second, third);
    if (sampling_skips(size))
        return form->sampled(size, second, third);
    return sampling_consider(form->sampled(size, second, third), size);
}

#define DEFINE_NEW(symbol)                                                                         \
    static struct new_form next##symbol = {.name = #symbol};                                       \
    EXPORTED new_function symbol;                                                                  \
    void *symbol(size_t size, uintptr_t second, uintptr_t third)                                   \
    {                                                                                              \
        if (next##symbol.plain)                                                                    \
            return next##symbol.plain(size, second, third);                                        \
        if (next##symbol.sampled && sampling_skips(size))                                          \
            return next##symbol.sampled(size, second, third);                                      \
        return new_slowly(size, second, third, &next##symbol);                                     \
    }

EACH_NEW(DEFINE_NEW)

__attribute__((noinline)) static void delete_slowly(void *block, uintptr_t second, uintptr_t third,
                                                    delete_function *const *function)
{
    new_start();
    if (*function) {
        uint64_t size = sampling_forget(block).size;

        (*function)(block, second, third);
        samples_note_return(size);
    } else {
        free(block);
    }
}

#define DEFINE_DELETE(symbol)                                                                      \
    static delete_function *next##symbol;                                                          \
    EXPORTED delete_function symbol;                                                               \
    void symbol(void *block, uintptr_t second, uintptr_t third)                                    \
    {                                                                                              \
        if (next##symbol && !samples_may_have(block))                                              \
            next##symbol(block, second, third);                                                    \
        else                                                                                       \
            delete_slowly(block, second, third, &next##symbol);                                    \
    }

EACH_DELETE(DEFINE_DELETE)

/* The allocator may lack some forms, which are then the runtime's. */
static void find_new(struct new_form *form, const struct module *allocator)
{
    new_function *function = (new_function *)next_symbol(RTLD_NEXT, form->name);

    if (module_has(allocator, (uintptr_t)function))
        form->sampled = function;
    else
        form->plain = function;
}

#define FIND_NEW(symbol) find_new(&next##symbol, &allocator);
#define FIND_DELETE(symbol) next##symbol = (delete_function *)next_symbol(RTLD_NEXT, #symbol);

static void find_all(void)
{
    void *(*plain_new)(size_t) = (void *(*)(size_t))next_symbol(RTLD_NEXT, "_Znwm");
    void (*plain_delete)(void *) = (void (*)(void *))next_symbol(RTLD_NEXT, "_ZdlPv");
    struct module allocator = {0};

    if (!plain_new || !plain_delete)
        return;
    if (!next_is_sanitizer() && sampling_sees(malloc, free) &&
        !sampling_sees(plain_new, plain_delete))
        allocator = module_at((uintptr_t)plain_new);
    EACH_NEW(FIND_NEW)
    EACH_DELETE(FIND_DELETE)
}

static void new_start(void)
{
    static bool found;

    if (!__atomic_load_n(&found, __ATOMIC_ACQUIRE) && next_find()) {
        int saved = errno;

        find_all();
        errno = saved;
        __atomic_store_n(&found, true, __ATOMIC_RELEASE);
    }
}

#endif
