/* Keeps call stacks in the table, each frame and each text once. The table must be locked. */
#ifndef RANK_ALLOCATIONS_CALL_TREE_H
#define RANK_ALLOCATIONS_CALL_TREE_H

#include "rank/allocations/call_stack.h"
#include "rank/allocations/table.h"

/* Takes up a table that is new, or a copy. */
void call_tree_index(struct allocation_table *table);

/* The innermost frame's index, or 0 if there is no room. */
uint32_t call_tree_add(struct allocation_table *table, const struct call_stack *stack);

#endif
