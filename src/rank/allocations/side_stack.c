#include "rank/allocations/side_stack.h"

#include <alloca.h>
#include <stdint.h>

#include "rank/allocations/segment.h"

enum {
    STACK_SIZE = 64 << 10,
    HEADROOM = 512, /* for what alloca rounds, and what a function may write above its frame */
    MOST_IDLE = 64
};

static char *idle[MOST_IDLE];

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
