#include "sampler/local_node.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "base/clock.h"
#include "launchers/launcher.h"
#include "record/wire.h"

static hwloc_topology_t topology_load(void)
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

void local_node_init(struct local_node *local, const struct local_node_setup *setup)
{
    local->setup = *setup;
    local->fs.root = setup->root;
    local->rank_list.fs = &local->fs;
    local->topology = setup->root ? NULL : topology_load();
    rank_list_set_daemon(&local->rank_list, setup->daemon);
}

void local_node_release(struct local_node *local)
{
    if (local->topology)
        hwloc_topology_destroy(local->topology);
    procfs_forget(&local->cgroup.usage_file);
    candidates_release(&local->unmapped.last);
    rank_list_release(&local->rank_list);
    procfs_release(&local->fs);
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

/* Fill in the node's memory_bytes and numa. */
static void topology_describe(struct hwloc_topology *topology, struct arena *arena,
                              struct node *node)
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

const char *local_node_binding(const struct local_node *local, struct arena *arena, pid_t pid)
{
    hwloc_bitmap_t set = local->topology ? hwloc_bitmap_alloc() : NULL;
    const char *list = NULL;

    if (set && hwloc_linux_get_tid_cpubind(local->topology, pid, set) == 0)
        list = list_cpus(arena, set);
    hwloc_bitmap_free(set);
    return list;
}

/* A visitor may have come from outside the job. Texts last as long as `words`. */
static void name_scheduler(struct local_node *local, struct process_words *words, struct node *node)
{
    bool asks_rank = local->setup.policy.is_visitor && local->rank_list.count > 0;
    char *const *environment = process_words_read(
        words, &local->fs, asks_rank ? local->rank_list.ranks[0]->pid : getpid(), "environ");
    const struct launcher *scheduler = launcher_of_job(environment);

    if (!scheduler)
        return;
    node->scheduler = scheduler->name;
    node->scheduler_job = environment_get(environment, scheduler->job_variable);
    node->scheduler_host = environment_get(environment, scheduler->host_variable);
}

void local_node_introduce(struct local_node *local)
{
    struct utsname system = {0};
    struct identity daemon;
    SCOPED(process_words) words = {0};
    SCOPED(arena) arena = {0};

    if (local->introduced)
        return;
    local->introduced = true;
    uname(&system);
    struct entry entry = {ENTRY_NODE, .node = {.id = local->setup.node,
                                               .host = system.nodename,
                                               .daemon_pid = UNKNOWN,
                                               .reserved_bytes = UNKNOWN}};
    if (local->rank_list.daemon.pid) {
        entry.node.daemon_pid = local->rank_list.daemon.pid;
        bool seen = process_identify(&local->fs, entry.node.daemon_pid, &daemon) == 0;
        entry.node.daemon_name = seen ? daemon.name : "(hidden)";
    }
    topology_describe(local->topology, &arena, &entry.node);
    name_scheduler(local, &words, &entry.node);
    local_node_send(local, &entry);
}

size_t local_node_send(struct local_node *local, struct entry *entry)
{
    SCOPED(buffer) message = {0};

    local_node_introduce(local);
    entry->sent_ms = now_ms();
    wire_encode(entry, &message);
    if (message.failed || message.length > WIRE_MAX_MESSAGE)
        return 0;
    local->setup.send(local->setup.context, message.data, message.length);
    return message.length;
}

struct entry local_node_incident(const struct local_node *local, enum incident_kind kind,
                                 const struct rank *rank)
{
    return (struct entry){ENTRY_INCIDENT,
                          .incident = {kind, local->setup.node, now_ms(), rank ? rank->step : NULL,
                                       rank ? rank->number : (int32_t)UNKNOWN, UNKNOWN, UNKNOWN,
                                       UNKNOWN, NULL, UNKNOWN}};
}

int64_t local_node_spare_descriptors(const struct local_node *local)
{
    struct rlimit limit = {0};

    getrlimit(RLIMIT_NOFILE, &limit);
    return (int64_t)(limit.rlim_cur < INT32_MAX ? limit.rlim_cur : INT32_MAX) /
           local->setup.policy.descriptor_divisor;
}

int64_t local_node_agent_pss(struct local_node *local)
{
    struct walk walk;

    return local->setup.policy.reports_own_pss && process_walk(&local->fs, getpid(), &walk) == 0
               ? walk.pss + local->helper_pss
               : UNKNOWN;
}
