/* The memory that holds a table, our side stacks and our other mappings. It is mapped by system
 * calls, not through the C library, where MPI's hooks would run at times that they do not expect.
 */
#ifndef RANK_ALLOCATIONS_SEGMENT_H
#define RANK_ALLOCATIONS_SEGMENT_H

#include "rank/allocations/table.h"

/* An empty table that others can attach and that no child inherits, or NULL. */
struct allocation_table *segment_create(void);

/* Copies all but the magic number and the history, touching only what is in use. */
void segment_copy(struct allocation_table *to, const struct allocation_table *from);

/* Private memory that is not locked, even after mlockall(MCL_FUTURE); or NULL. */
void *segment_map(size_t size);
void segment_unmap(void *start, size_t size);

/* Leaves one page of the table mapped, which keeps the rest in being. */
void segment_shrink(struct allocation_table *table);

/* Unlocks a mapping of one page and extends it. Returns where it is now; or NULL, having unmapped
 * it. Unlike a new mapping, an extension is neither locked nor counted against RLIMIT_MEMLOCK. */
void *segment_extend(void *page, size_t size);

/* Calls the function on a stack of our own, from which an unwinder finds its way back to the
 * caller's. Unwinding needs several KiB, which a coroutine or a signal handler may not have. There
 * are only as many stacks as threads have needed at one time, and no thread waits for one. Signals
 * must be blocked. False if there is no memory for one. */
bool side_stack_call(void (*function)(void *), void *argument);

/* Unmaps those that are not in use. */
void side_stack_trim(void);

#endif
