/* The node's memory and the ranks' binding, from hwloc. */
#ifndef SAMPLER_TOPOLOGY_H
#define SAMPLER_TOPOLOGY_H

#include <sys/types.h>

#include "base/arena.h"
#include "record/entry.h"

struct hwloc_topology;

/* Load a topology of CPUs and NUMA nodes only; NULL if that fails. The functions below take NULL,
 * and then know nothing. */
struct hwloc_topology *topology_load(void);
void topology_destroy(struct hwloc_topology *topology);

/* Fill in the node's memory_bytes and numa. */
void topology_describe(struct hwloc_topology *topology, struct arena *arena, struct node *node);

/* The CPUs that a process's main thread may run on, such as "0-3"; or NULL. */
const char *topology_binding(struct hwloc_topology *topology, struct arena *arena, pid_t pid);

#endif
