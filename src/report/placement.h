/* A rank's memory on each NUMA node, set against its binding. */
#ifndef REPORT_PLACEMENT_H
#define REPORT_PLACEMENT_H

#include "record/entry.h"

/* The NUMA node that holds over half of the resident memory and has none of the CPUs of the
 * binding. UNKNOWN if there is none, or the figures do not tell. */
int32_t placement_far_node(const struct node *node, const struct usage *usage);

#endif
