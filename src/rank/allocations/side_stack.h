/* Stacks of our own. Unwinding needs several KiB, which a coroutine or a signal handler may not
 * have. There are only as many as threads have needed at one time, and no thread waits for one. */
#ifndef RANK_ALLOCATIONS_SIDE_STACK_H
#define RANK_ALLOCATIONS_SIDE_STACK_H

#include <stdbool.h>

/* Calls the function on such a stack, from which an unwinder finds its way back to the caller's.
 * Signals must be blocked. False if there is no memory for one. */
bool side_stack_call(void (*function)(void *), void *argument);

/* Unmaps those that are not in use. */
void side_stack_trim(void);

#endif
