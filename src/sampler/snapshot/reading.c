#include "sampler/snapshot/reading.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/gpu/reader.h"
#include "sampler/member_name.h"
#include "sampler/snapshot/walkers.h"

/* The ranks' PSS in a snapshot, by process. A zeroed struct is empty. */
struct member_list {
    struct member_use *rows;
    size_t count;
};

/* Of one rank. Smaller processes share a row. */
enum {
    MAX_MEMBERS = 256
};

static int compare_sizes(const void *left, const void *right)
{
    const struct member_use *a = left;
    const struct member_use *b = right;

    return a->pss != b->pss ? (a->pss < b->pss ? 1 : -1) : a->pid - b->pid;
}

/* Whether the split has taken the walk's place, as it does if the rank changed between them. */
static bool split_stands(const struct tree *tree, const struct usage *usage)
{
    int64_t total = 0;

    for (size_t i = 0; i < tree->count; i++)
        total += tree->members[i].borrows ? 0 : tree->members[i].split_pss;
    return total == usage->memory.pss;
}

/* Add the rows of a tree that has just been walked and split, which add up to its usage's PSS. */
static void member_list_add(struct member_list *list, struct procfs *fs, const struct tree *tree,
                            const struct usage *usage, struct arena *arena)
{
    const struct member_use rest = {usage->step, usage->rank, UNKNOWN, NULL, usage->memory.pss};
    bool by_split = split_stands(tree, usage);
    size_t first = list->count;
    int64_t listed = 0;
    struct member_use *row;

    if (usage->state != PROCESS_READ)
        return;
    for (size_t i = 0; i < tree->count; i++) {
        const struct member *member = &tree->members[i];
        int64_t pss = by_split ? member->split_pss : member->walk_pss;

        if (member->borrows || !(row = APPEND(list->rows, list->count)))
            continue;
        *row = rest;
        row->pid = member->identity.pid;
        row->pss = pss > 0 ? pss : UNKNOWN;
    }
    if (list->count > first)
        SORT(list->rows + first, list->count - first, compare_sizes);
    if (list->count > first + MAX_MEMBERS)
        list->count = first + MAX_MEMBERS;
    for (size_t i = first; i < list->count; i++) {
        char name[MEMBER_NAME_SIZE] = "";

        member_name_read(fs, &tree_find(tree, list->rows[i].pid)->identity, name);
        list->rows[i].command = arena_text(arena, name);
        listed += max64(list->rows[i].pss, 0);
    }
    if (listed < rest.pss && (row = APPEND(list->rows, list->count))) {
        *row = rest;
        row->pss -= listed;
    }
}

/* Move the rows into the arena, as the reading's. */
static void member_list_finish(struct member_list *list, struct arena *arena,
                               struct reading *reading)
{
    if (list->count > 0 &&
        (reading->members = arena_alloc(arena, list->count, sizeof *list->rows))) {
        memcpy(reading->members, list->rows, list->count * sizeof *list->rows);
        reading->member_count = list->count;
    }
    free(list->rows);
    *list = (struct member_list){0};
}

enum {
    PATIENT_ATTEMPTS = 4,
    ATTEMPTS = 6
};

static const struct usage blank_usage = {
    .rank = UNKNOWN, .pid = UNKNOWN, .processes = UNKNOWN, .state = PROCESS_EXITED};

/* The reading of one rank, which may take several walks. */
struct rank_reading {
    struct rank *rank;
    struct usage *usage;
    int attempt;
    size_t members; /* these two as the walk began */
    int64_t inherited;
};

/* False if the tree changed under the walk. */
static bool take_walk(const struct finished_walk *walk, size_t members, struct usage *usage)
{
    int problem = walk->failure ? walk->failure : walk->reading.refusal;

    usage->processes = (int32_t)members;
    usage->state = walk->failure ? PROCESS_UNREADABLE : PROCESS_READ;
    usage->memory = walk->reading.memory;
    usage->problem = problem ? tree_problem(problem) : NULL;
    return problem != ESRCH;
}

/* The same for a walk on this thread. */
static bool walk_tree(struct local_node *local, struct tree *tree, bool insists,
                      struct usage *usage)
{
    struct finished_walk walk = {0};

    if (tree->count == 0) {
        usage->state = PROCESS_EXITED;
        usage->memory = MEMORY_UNKNOWN;
        usage->processes = UNKNOWN;
        usage->problem = NULL;
        return true;
    }
    if (tree_walk(tree, &local->fs, insists, &walk.reading) < 0)
        walk.failure = errno;
    return take_walk(&walk, tree->count, usage);
}

static void read_daemon(struct local_node *local, struct detail *detail, struct arena *arena,
                        struct usage *usage)
{
    struct tree tree = {0};
    struct tree_change change = {0};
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
    if (detail && local->setup.sampling.daemon_stacks)
        node_stacks_read_daemon(&detail->daemon_stacks, local, &tree, usage);
    tree_release(&tree);
}

/* A fork or an exit moves PSS between a rank's processes, so a walk that overlaps one adds up
 * wrongly and is done again. Small helpers that come and go all the time do not matter. */
static bool must_walk_again(struct local_node *local, struct rank_reading *reading, bool held_still)
{
    struct tree *tree = &reading->rank->tree;
    struct usage *usage = reading->usage;

    if (usage->state == PROCESS_EXITED)
        return false;
    rank_list_discover(&local->rank_list, false);
    rank_list_count(&local->rank_list, reading->rank);
    bool settled = tree->count == reading->members ||
                   (tree->count > 0 &&
                    distance64(tree->inherited, reading->inherited) < usage->memory.pss / 200);
    if (settled && held_still)
        return false;
    if (++reading->attempt < ATTEMPTS)
        return true;
    if (tree->count == 0)
        walk_tree(local, tree, true, usage);
    return false;
}

/* Walk a rank that has just been counted, until that succeeds or a walker takes it. */
static void walk_rank(struct local_node *local, struct walkers *walkers,
                      struct rank_reading *reading)
{
    struct tree *tree = &reading->rank->tree;
    bool held_still;

    do {
        bool insists = reading->attempt >= PATIENT_ATTEMPTS;

        reading->members = tree->count;
        reading->inherited = tree->inherited;
        if (walkers && walkers_start(walkers, tree, insists, reading))
            return;
        held_still = walk_tree(local, tree, insists, reading->usage);
    } while (must_walk_again(local, reading, held_still));
}

/* Each walk is checked as soon as it ends, before a fork that spoiled it can have gone. */
static void wait_for_walk(struct local_node *local, struct walkers *walkers)
{
    struct finished_walk walk = walkers_wait(walkers);
    struct rank_reading *reading = walk.context;

    if (must_walk_again(local, reading, take_walk(&walk, reading->members, reading->usage)))
        walk_rank(local, walkers, reading);
}

/* With walkers, the usage is complete only once they are idle. */
static void read_rank(struct local_node *local, struct walkers *walkers,
                      struct rank_reading *reading)
{
    struct rank *rank = reading->rank;
    struct usage *usage = reading->usage;

    while (walkers && walkers_are_full(walkers))
        wait_for_walk(local, walkers);
    *usage = blank_usage;
    usage->step = rank->step;
    usage->rank = rank->number;
    usage->pid = rank->pid ? rank->pid : (int32_t)UNKNOWN;
    rank_list_count(&local->rank_list, rank);
    if (rank->started) {
        walk_rank(local, walkers, reading);
    } else {
        usage->state = PROCESS_NOT_STARTED;
        usage->memory = MEMORY_UNKNOWN;
    }
}

static void complete_usage(const struct local_node *local, const struct rank_reading *reading,
                           struct arena *arena)
{
    const struct rank *rank = reading->rank;
    struct usage *usage = reading->usage;

    if (usage->memory.hwm != UNKNOWN)
        usage->memory.hwm = max64(usage->memory.hwm, rank->earlier_hwm);
    if (rank_is_running(rank))
        usage->binding = topology_binding(local->topology, arena,
                                          rank->tree.members[rank->tree.count - 1].identity.pid);
}

int reading_take(struct local_node *local, const struct reading_request *request,
                 struct arena *arena, struct reading *reading)
{
    const struct rank_list *rank_list = &local->rank_list;
    struct detail *detail = local->setup.sampling.mappings ? request->detail : NULL;
    struct member_list members = {0};
    int64_t start = clock_us(CLOCK_MONOTONIC), cpu_start = clock_us(CLOCK_THREAD_CPUTIME_ID);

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
    struct rank_reading *ranks = arena_alloc(arena, rank_list->count, sizeof *ranks);
    if (!reading->ranks || !ranks)
        return -1;
    if (rank_list->count > 0)
        rank_list_discover(&local->rank_list, true);
    /* A rank's mappings must be read right after its walk, and naming them allocates. */
    struct walkers *walkers = detail ? NULL : walkers_create(local);
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (request->only && !request->only(request->context, rank))
            continue;
        struct usage *usage = &reading->ranks[reading->rank_count];
        ranks[reading->rank_count] = (struct rank_reading){.rank = rank, .usage = usage};
        read_rank(local, walkers, &ranks[reading->rank_count++]);
        if (detail) {
            detail_read(detail, local, (int64_t)i, &rank->tree, usage, arena);
            member_list_add(&members, &local->fs, &rank->tree, usage, arena);
        }
        if (detail && local->setup.sampling.stacks)
            node_stacks_read(&detail->stacks, local, i, usage);
    }
    while (walkers && !walkers_are_idle(walkers))
        wait_for_walk(local, walkers);
    walkers_destroy(walkers);
    for (size_t i = 0; i < reading->rank_count; i++)
        complete_usage(local, &ranks[i], arena);
    if (detail)
        detail_attach(detail, reading);
    member_list_finish(&members, arena, reading);
    reading->agent_pss = local_node_agent_pss(local);
    reading->took_us = clock_us(CLOCK_MONOTONIC) - start;
    reading->cpu_us = clock_us(CLOCK_THREAD_CPUTIME_ID) - cpu_start;
    return 0;
}

static struct need measure_need(struct local_node *local, const struct reading *reading)
{
    struct pss_parts sum = {.outside = outside_pss_measure(&local->rank_list)};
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
        sum.reclaimable += usage->state == PROCESS_READ ? tree->walked.reclaimable : 0;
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
        if (request->detail && !request->only)
            node_stacks_send(&request->detail->daemon_stacks, local, &entry.reading);
        if (request->detail)
            node_stacks_send(&request->detail->stacks, local, &entry.reading);
        gpu_reader_fill(local->gpu, &entry.reading);
        local_node_send(local, &entry);
        for (size_t i = 0; i < entry.reading.rank_count; i++)
            pss += memory_held(entry.reading.ranks[i].memory);
    }
    arena_release(&arena);
    return pss;
}
