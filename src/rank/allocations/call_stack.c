#include "rank/allocations/call_stack.h"

#include <dlfcn.h>
#include <pthread.h>
#include <unwind.h>

#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"

/* The linker's names for where this library's code starts and ends. */
extern const char __ehdr_start[] __attribute__((visibility("hidden")));
extern const char __etext[] __attribute__((visibility("hidden")));

/* Threads that may hold the dynamic linker's lock. It stays locked in a child that is forked then.
 */
static int lock_users;
static bool lock_is_lost;

/* The unwinder is built for this machine's C library. The linker sends here its calls of what an
 * older one lacks. */
int __wrap_pthread_once(pthread_once_t *once, void (*fill_table)(void));
int __wrap_pthread_once(pthread_once_t *once, void (*fill_table)(void))
{
    if (!__atomic_load_n(once, __ATOMIC_ACQUIRE)) {
        fill_table(); /* twice does no harm */
        __atomic_store_n(once, 1, __ATOMIC_RELEASE);
    }
    return 0;
}

/* It only asks whether this exists, to know that there may be threads. */
void __wrap___pthread_key_create(void);
void __wrap___pthread_key_create(void)
{
}

struct dl_find_object;
static int (*find_without_lock)(void *, struct dl_find_object *);

#ifdef DLFO_EH_SEGMENT_TYPE
int __wrap__dl_find_object(void *address, struct dl_find_object *result);
int __wrap__dl_find_object(void *address, struct dl_find_object *result)
{
    if (find_without_lock)
        return find_without_lock(address, result);
    struct module module = module_at((uintptr_t)address);
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    *result = (struct dl_find_object){.dlfo_eh_frame = (void *)module.unwind_table};
    return module.unwind_table ? 0 : -1;
}
#endif

void call_stack_start(void)
{
#ifdef DLFO_EH_SEGMENT_TYPE
    find_without_lock = (__typeof__(find_without_lock))next_symbol(RTLD_DEFAULT, "_dl_find_object");
#endif
    python_start();
}

void call_stack_after_fork(void)
{
    lock_is_lost |= lock_users > 0;
}

struct walk {
    struct call_stack *stack;
    const struct python_frame *python;
};

/* Adds the Python frames that one call of the interpreter's loop is running. */
static void add_python(struct walk *walk)
{
    struct call_stack *stack = walk->stack;

    for (bool same_loop = true; same_loop && walk->python && stack->depth < TABLE_DEPTH;) {
        stack->is_python[stack->depth] = true;
        stack->frames[stack->depth++].python = walk->python;
        walk->python = python_caller(walk->python, &same_loop);
    }
}

static _Unwind_Reason_Code add_frame(struct _Unwind_Context *context, void *argument)
{
    struct walk *walk = argument;
    struct call_stack *stack = walk->stack;
    int was_interrupted = 0;
    uintptr_t address = _Unwind_GetIPInfo(context, &was_interrupted);

    if (walk->python && python_is_loop(_Unwind_GetRegionStart(context))) {
        add_python(walk);
    } else if (address && (address < (uintptr_t)__ehdr_start || address > (uintptr_t)__etext)) {
        stack->is_python[stack->depth] = false;
        stack->frames[stack->depth++].address = address - !was_interrupted;
    }
    return stack->depth < TABLE_DEPTH ? _URC_NO_REASON : _URC_END_OF_STACK;
}

void call_stack_take(struct call_stack *stack)
{
    struct walk walk = {stack, python_innermost()};

    stack->depth = 0;
    if (find_without_lock) {
        _Unwind_Backtrace(add_frame, &walk);
    } else if (!lock_is_lost) {
        __atomic_add_fetch(&lock_users, 1, __ATOMIC_SEQ_CST);
        _Unwind_Backtrace(add_frame, &walk);
        __atomic_sub_fetch(&lock_users, 1, __ATOMIC_SEQ_CST);
    }
    /* Native code without unwind tables hides the loops above it. */
    while (walk.python && stack->depth < TABLE_DEPTH)
        add_python(&walk);
}
