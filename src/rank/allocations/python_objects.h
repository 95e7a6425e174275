/* Python keeps small objects in arenas that it maps itself, and a free-threaded build keeps all
 * there. The code that first needs an arena says nothing of what fills it. So an arena counts as an
 * allocator's memory, and the objects in it are sampled as malloc's blocks are. */
#ifndef RANK_ALLOCATIONS_PYTHON_OBJECTS_H
#define RANK_ALLOCATIONS_PYTHON_OBJECTS_H

#include <stddef.h>
#include <stdint.h>

#include "rank/allocations/table.h"

/* Takes up the interpreter in this library, or with NULL the one that the program is linked with.
 */
void python_objects_start(const char *library);

/* What an anonymous mapping is that this code has made: TABLE_MMAP unless it is an arena, and 0 for
 * one whose objects cannot be sampled. An interpreter that is loaded later is found by its first.
 */
enum table_kind python_mapping_kind(uintptr_t caller, size_t size, int flags);

#endif
