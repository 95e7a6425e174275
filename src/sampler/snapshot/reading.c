#include "sampler/snapshot/reading.h"

#include <errno.h>

#include "base/clock.h"
#include "sampler/gpu/reader.h"
#include "sampler/snapshot/members.h"

enum {
    PATIENT_ATTEMPTS = 4,
    ATTEMPTS = 6
};

static const struct usage blank_usage = {
    .rank = UNKNOWN, .pid = UNKNOWN, .processes = UNKNOWN, .state = PROCESS_EXITED};

/* False if the tree changed under the walk. */
static bool walk_tree(struct local_node *local, struct tree *tree, bool insists,
                      struct usage *usage)
{
    struct tree_reading reading;

    usage->problem = NULL;
    if (tree->count == 0) {
        usage->state = PROCESS_EXITED;
        usage->memory = MEMORY_UNKNOWN;
        usage->processes = UNKNOWN;
        return true;
    }
    bool read = tree_walk(tree, &local->fs, insists, &reading) == 0;
    int problem = read ? reading.refusal : errno;

    usage->processes = (int32_t)tree->count;
    usage->state = read ? PROCESS_READ : PROCESS_UNREADABLE;
    usage->memory = reading.memory;
    usage->problem = problem ? tree_problem(problem) : NULL;
    return problem != ESRCH;
}

static void read_daemon(struct local_node *local, struct detail *detail, struct arena *arena,
                        struct usage *usage)
{
    struct tree tree = {0};
    struct tree_change change;
    struct identity identity;

    usage->pid = local->setup.daemon;
    if (process_identify(&local->fs, usage->pid, &identity) < 0 || tree_add(&tree, &identity) < 0) {
        usage->state = PROCESS_UNREADABLE;
        usage->problem = "it has exited, or /proc hides it";
        return;
    }
    tree_count(&tree, &local->fs, &change);
    walk_tree(local, &tree, true, usage);
    if (detail)
        detail_read(detail, local, UNKNOWN, &tree, usage, arena);
    tree_release(&tree);
}

/* A fork or an exit moves PSS between a rank's processes, so a walk that overlaps one adds up
 * wrongly and is done again. Small helpers that come and go all the time do not matter. */
static void read_rank(struct local_node *local, struct rank *rank, struct usage *usage)
{
    *usage = blank_usage;
    usage->step = rank->step;
    usage->rank = rank->number;
    usage->pid = rank->pid ? rank->pid : (int32_t)UNKNOWN;
    rank_list_count(&local->rank_list, rank);
    if (!rank->started) {
        usage->state = PROCESS_NOT_STARTED;
        usage->memory = MEMORY_UNKNOWN;
        return;
    }
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        size_t members = rank->tree.count;
        int64_t inherited = rank->tree.inherited;

        bool held_still = walk_tree(local, &rank->tree, attempt >= PATIENT_ATTEMPTS, usage);
        if (usage->state == PROCESS_EXITED)
            return;
        rank_list_discover(&local->rank_list, false);
        rank_list_count(&local->rank_list, rank);
        bool settled = rank->tree.count == members ||
                       (rank->tree.count > 0 &&
                        distance64(rank->tree.inherited, inherited) < usage->memory.pss / 200);
        if (settled && held_still)
            return;
    }
    if (rank->tree.count == 0)
        walk_tree(local, &rank->tree, true, usage);
}

int reading_take(struct local_node *local, const struct reading_request *request,
                 struct arena *arena, struct reading *reading)
{
    const struct rank_list *rank_list = &local->rank_list;
    struct detail *detail = local->setup.sampling.mappings ? request->detail : NULL;
    struct member_list members = {0};
    int64_t start = clock_us(CLOCK_MONOTONIC);

    *reading = (struct reading){.node = local->setup.node,
                                .round = request->round,
                                .mark = request->mark,
                                .occurrence = request->occurrence,
                                .time_ms = start / 1000,
                                .daemon = blank_usage,
                                .need = NEED_UNKNOWN};
    reading->daemon.memory = MEMORY_UNKNOWN;
    /* The daemon comes first, before our own work and the other nodes' answers can make it grow. */
    if (local->setup.daemon && !request->only)
        read_daemon(local, detail, arena, &reading->daemon);
    if (!request->only)
        local_node_find_ranks(local);
    reading->ranks = arena_alloc(arena, rank_list->count, sizeof *reading->ranks);
    if (!reading->ranks)
        return -1;
    if (rank_list->count > 0)
        rank_list_discover(&local->rank_list, true);
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (request->only && !request->only(request->context, rank))
            continue;
        struct usage *usage = &reading->ranks[reading->rank_count++];
        read_rank(local, rank, usage);
        if (usage->memory.hwm != UNKNOWN)
            usage->memory.hwm = max64(usage->memory.hwm, rank->earlier_hwm);
        if (rank_is_running(rank))
            usage->binding = topology_binding(
                local->topology, arena, rank->tree.members[rank->tree.count - 1].identity.pid);
        if (detail) {
            detail_read(detail, local, (int64_t)i, &rank->tree, usage, arena);
            member_list_add(&members, &local->fs, &rank->tree, usage, arena);
        }
        if (detail && local->setup.sampling.stacks)
            node_stacks_read(&detail->stacks, local, i, usage);
    }
    if (detail)
        detail_attach(detail, reading);
    member_list_finish(&members, arena, reading);
    reading->agent_pss = local_node_agent_pss(local);
    reading->took_us = clock_us(CLOCK_MONOTONIC) - start;
    return 0;
}

static struct need measure_need(struct local_node *local, const struct reading *reading)
{
    struct pss_parts sum = {0};
    bool any_ran = false;

    for (size_t i = 0; i < reading->rank_count; i++) {
        const struct usage *usage = &reading->ranks[i];
        const struct tree *tree = &local->rank_list.ranks[i]->tree;

        if (usage->state != PROCESS_READ && usage->state != PROCESS_UNREADABLE)
            continue;
        any_ran = true;
        sum.pss = sum_known(sum.pss, usage->memory.pss);
        /* Where PSS is not split, the largest rank's shared memory is surely mapped. */
        sum.shmem = usage->memory.pss_shmem == UNKNOWN ? max64(sum.shmem, tree->sum.shmem)
                                                       : sum.shmem + usage->memory.pss_shmem;
        sum.reclaimable += usage->state == PROCESS_READ ? tree->reclaimable : 0;
    }
    if (!any_ran)
        return NEED_UNKNOWN;
    own_cgroup_sample(&local->need.cgroup, &local->rank_list, local->setup.daemon);
    return need_measure(&local->need, &local->rank_list, local->setup.daemon, &sum);
}

int64_t reading_send(struct local_node *local, const struct reading_request *request)
{
    struct arena arena = {0};
    struct entry entry = {.kind = ENTRY_READING};
    int64_t pss = 0;

    if (reading_take(local, request, &arena, &entry.reading) == 0) {
        if (!request->only)
            entry.reading.need = measure_need(local, &entry.reading);
        if (request->detail)
            node_stacks_send(&request->detail->stacks, local, &entry.reading);
        gpu_reader_fill(local->gpu, &entry.reading);
        local_node_send(local, &entry);
        for (size_t i = 0; i < entry.reading.rank_count; i++)
            pss += max64(entry.reading.ranks[i].memory.pss, 0);
    }
    arena_release(&arena);
    return pss;
}
