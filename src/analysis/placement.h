/* A rank's memory on each NUMA node, set against its binding. */
#ifndef ANALYSIS_PLACEMENT_H
#define ANALYSIS_PLACEMENT_H

#include "base/buffer.h"
#include "record/entry.h"

#define PLACEMENT_FAR_CAUSE                                                                        \
    "memory is mostly on a NUMA node outside the binding; bind before the memory is first written"

/* The NUMA node that holds over half of the resident memory and has none of the CPUs of the
 * binding. UNKNOWN if there is none, or the figures do not tell. */
int32_t placement_far_node(const struct node *node, const struct usage *usage);

/* Add "0: 10.0 MiB, 1: 30.0 MiB (far)"; nothing if the usage has no NUMA rows. */
void placement_describe(struct buffer *text, const struct node *node, const struct usage *usage);

#endif
