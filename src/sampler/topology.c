#include "sampler/topology.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <stdlib.h>

struct hwloc_topology *topology_load(void)
{
    hwloc_topology_t topology;

    if (hwloc_topology_init(&topology) < 0)
        return NULL;
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    /* Without a group to hang from, every NUMA node would get all the host's CPUs. */
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_GROUP, HWLOC_TYPE_FILTER_KEEP_STRUCTURE);
    /* The x86 backend visits every CPU in turn, which would disturb the ranks running there. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    if (hwloc_topology_load(topology) == 0)
        return topology;
    hwloc_topology_destroy(topology);
    return NULL;
}

void topology_destroy(struct hwloc_topology *topology)
{
    if (topology)
        hwloc_topology_destroy(topology);
}

static const char *list_cpus(struct arena *arena, hwloc_const_bitmap_t set)
{
    char *list;

    if (hwloc_bitmap_list_asprintf(&list, set) < 0)
        return NULL;
    const char *kept = arena_text(arena, list);
    free(list);
    return kept;
}

void topology_describe(struct hwloc_topology *topology, struct arena *arena, struct node *node)
{
    int count = topology ? hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_NUMANODE) : 0;

    node->memory_bytes = UNKNOWN;
    if (count <= 0 || !(node->numa = arena_alloc(arena, (size_t)count, sizeof *node->numa)))
        return;
    if (hwloc_get_root_obj(topology)->total_memory > 0)
        node->memory_bytes = (int64_t)hwloc_get_root_obj(topology)->total_memory;
    node->numa_count = (size_t)count;
    for (unsigned i = 0; i < node->numa_count; i++) {
        const struct hwloc_obj *numa = hwloc_get_obj_by_type(topology, HWLOC_OBJ_NUMANODE, i);

        node->numa[i] =
            (struct numa_node){(int32_t)numa->os_index, (int64_t)numa->attr->numanode.local_memory,
                               list_cpus(arena, numa->cpuset)};
    }
}

const char *topology_binding(struct hwloc_topology *topology, struct arena *arena, pid_t pid)
{
    hwloc_bitmap_t set = topology ? hwloc_bitmap_alloc() : NULL;
    const char *list = NULL;

    if (set && hwloc_linux_get_tid_cpubind(topology, pid, set) == 0)
        list = list_cpus(arena, set);
    hwloc_bitmap_free(set);
    return list;
}
