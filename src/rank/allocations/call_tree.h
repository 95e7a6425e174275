/* Keeps call stacks in the table, each frame and each text once. The table must be locked. */
#ifndef RANK_ALLOCATIONS_CALL_TREE_H
#define RANK_ALLOCATIONS_CALL_TREE_H

#include "rank/allocations/call_stack.h"
#include "rank/allocations/modules.h"
#include "rank/allocations/table.h"

/* Takes up a table that is new, or a copy. */
void call_tree_index(struct allocation_table *table);

/* The innermost frame's index, or 0 if there is no room. */
uint32_t call_tree_add(struct allocation_table *table, const struct call_stack *stack);

/* The frame for a label under that caller, or 0 if there is no room. */
uint32_t call_tree_add_label(struct allocation_table *table, uint32_t caller, const char *label);

/* Gives the frames of a library that has gone its name, in place of their addresses. */
void call_tree_name_unloaded(struct allocation_table *table, const struct module *module,
                             const char *build_id);

#endif
