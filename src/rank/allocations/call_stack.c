#include "rank/allocations/call_stack.h"

#include <dlfcn.h>
#include <link.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <unwind.h>

#include "rank/allocations/linkage.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/next.h"

/* The linker's names for where this library's code starts and ends. */
INTERNAL extern const char __ehdr_start[];
INTERNAL extern const char __etext[];

/* Before glibc 2.35, unwinding takes a lock of the dynamic linker's, which stays locked in a child
 * that is forked meanwhile. So a fork waits for our unwinding, lest the child's dlopen hang; and
 * as another thread's exception may have had the lock too, such a child is not unwound. */
static int unwinding, forking, threads;
static PER_THREAD bool is_forking;
static bool lock_may_be_lost;

enum {
    LONGEST_WAIT_MS = 200
};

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
}

/* Not for ever: the other thread may be waiting for a lock that this one has. */
static void wait_for_none(const int *count)
{
    for (int ms = 0; ms < LONGEST_WAIT_MS && __atomic_load_n(count, __ATOMIC_SEQ_CST); ms++)
        syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = 1000000}, NULL);
}

void call_stack_note_thread(void)
{
    __atomic_add_fetch(&threads, 1, __ATOMIC_RELAXED);
}

void call_stack_before_fork(void)
{
    is_forking = true;
    __atomic_add_fetch(&forking, 1, __ATOMIC_SEQ_CST);
    wait_for_none(&unwinding);
}

void call_stack_after_fork(bool in_child)
{
    is_forking = false;
    __atomic_sub_fetch(&forking, 1, __ATOMIC_SEQ_CST);
    if (in_child) {
        lock_may_be_lost |= threads > 1 || unwinding > 0;
        forking = unwinding = 0;
    }
}

static void let_forks_go(void)
{
    __atomic_sub_fetch(&unwinding, 1, __ATOMIC_SEQ_CST);
}

/* Whether the dynamic linker's lock can be taken. If so, call let_forks_go afterwards. */
static bool hold_forks(void)
{
    if (lock_may_be_lost)
        return false;
    if (!is_forking)
        wait_for_none(&forking);
    __atomic_add_fetch(&unwinding, 1, __ATOMIC_SEQ_CST);
    if (is_forking || !__atomic_load_n(&forking, __ATOMIC_SEQ_CST))
        return true;
    let_forks_go();
    return false;
}

const char *call_stack_library_at(uintptr_t address)
{
    const char *name = NULL;

#ifdef DLFO_EH_SEGMENT_TYPE
    struct dl_find_object found;

    if (find_without_lock) /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
        return find_without_lock((void *)address, &found) == 0 ? found.dlfo_link_map->l_name : NULL;
#endif
    if (hold_forks()) {
        name = module_at(address).name;
        let_forks_go();
    }
    return name;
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
    } else if (hold_forks()) {
        _Unwind_Backtrace(add_frame, &walk);
        let_forks_go();
    }
    /* Native code without unwind tables hides the loops above it. */
    while (walk.python && stack->depth < TABLE_DEPTH)
        add_python(&walk);
}
