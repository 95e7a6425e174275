/* The memory that holds a table. It is mapped by system calls, not through the C library, where
 * MPI's hooks would run at times that they do not expect. */
#ifndef RANK_ALLOCATIONS_SEGMENT_H
#define RANK_ALLOCATIONS_SEGMENT_H

#include "rank/allocations/table.h"

/* An empty table that others can attach and that no child inherits, or NULL. */
struct allocation_table *segment_create(void);

/* Copies all but the magic number, touching only what is in use. */
void segment_copy(struct allocation_table *to, const struct allocation_table *from);

/* A copy in private memory, for a child to inherit, or NULL. */
struct allocation_table *segment_save(const struct allocation_table *table);
void segment_discard(struct allocation_table *saved);

#endif
