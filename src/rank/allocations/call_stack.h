/* The calling thread's stack. It is unwound by a private copy of libgcc's unwinder, which loads
 * nothing, allocates nothing, and shares no lock with the job's exceptions. */
#ifndef RANK_ALLOCATIONS_CALL_STACK_H
#define RANK_ALLOCATIONS_CALL_STACK_H

#include <stdint.h>

#include "rank/allocations/python.h"
#include "rank/allocations/table.h"

/* Innermost first. */
struct call_stack {
    int depth;
    uint8_t is_python[TABLE_DEPTH];
    union {
        uintptr_t address;
        const struct python_frame *python;
    } frames[TABLE_DEPTH];
};

/* Before this, stacks can be taken already, but more slowly. */
void call_stack_start(void);

/* At a thread's first allocation. */
void call_stack_note_thread(void);

void call_stack_before_fork(void);
void call_stack_after_fork(bool in_child);

void call_stack_take(struct call_stack *stack);

/* The name of the library that has this code, or NULL. It is as safe as taking a stack. */
const char *call_stack_library_at(uintptr_t address);

#endif
