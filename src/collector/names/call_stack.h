/* What the named frames of a site say: which are worth showing, and whose the memory is. Frames are
 * innermost first. */
#ifndef COLLECTOR_NAMES_CALL_STACK_H
#define COLLECTOR_NAMES_CALL_STACK_H

#include "record/entry.h"

/* Remove the allocator's frames, and those that start a program or a thread. Returns how many are
 * left, which is at least one if any was not our own. */
size_t call_stack_trim(struct frame *frames, size_t count);

/* Whether the MPI library, or what lies below it, made a site with these frames. */
bool call_stack_is_of_mpi(enum site_kind kind, const struct frame *frames, size_t count);

#endif
