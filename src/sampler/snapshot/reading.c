#include "sampler/snapshot/reading.h"

#include <errno.h>

#include "base/clock.h"

enum {
    PATIENT_ATTEMPTS = 4,
    ATTEMPTS = 6
};

static const struct usage blank_usage = {
    .rank = UNKNOWN, .pid = UNKNOWN, .processes = UNKNOWN, .state = PROCESS_EXITED};

/* False if the tree changed under the walk. */
static bool walk_tree(struct site *site, struct tree *tree, bool insists, struct usage *usage)
{
    struct tree_reading reading;

    usage->problem = NULL;
    if (tree->count == 0) {
        usage->state = PROCESS_EXITED;
        usage->memory = MEMORY_UNKNOWN;
        usage->processes = UNKNOWN;
        return true;
    }
    bool read = tree_walk(tree, &site->fs, insists, &reading) == 0;
    int problem = read ? reading.refusal : errno;

    usage->processes = (int32_t)tree->count;
    usage->state = read ? PROCESS_READ : PROCESS_UNREADABLE;
    usage->memory = reading.memory;
    usage->problem = problem ? tree_problem(problem) : NULL;
    return problem != ESRCH;
}

static void read_daemon(struct site *site, struct detail *detail, struct arena *arena,
                        struct usage *usage)
{
    struct tree tree = {0};
    struct tree_change change;
    struct identity identity;

    usage->pid = site->setup.daemon;
    if (process_identify(&site->fs, usage->pid, &identity) < 0 || tree_add(&tree, &identity) < 0) {
        usage->state = PROCESS_UNREADABLE;
        usage->problem = "it has exited, or /proc hides it";
        return;
    }
    tree_count(&tree, &site->fs, &change);
    walk_tree(site, &tree, true, usage);
    if (detail)
        detail_read(detail, site, UNKNOWN, &tree, usage, arena);
    tree_release(&tree);
}

/* A fork or an exit moves PSS between a rank's processes, so a walk that overlaps one adds up
 * wrongly and is done again. Small helpers that come and go all the time do not matter. */
static void read_rank(struct site *site, struct rank *rank, struct usage *usage)
{
    *usage = blank_usage;
    usage->step = rank->step;
    usage->rank = rank->number;
    usage->pid = rank->pid ? rank->pid : (int32_t)UNKNOWN;
    roster_count(&site->roster, rank);
    if (!rank->started) {
        usage->state = PROCESS_NOT_STARTED;
        usage->memory = MEMORY_UNKNOWN;
        return;
    }
    for (int attempt = 0; attempt < ATTEMPTS; attempt++) {
        size_t members = rank->tree.count;
        int64_t inherited = rank->tree.inherited;

        bool held_still = walk_tree(site, &rank->tree, attempt >= PATIENT_ATTEMPTS, usage);
        if (usage->state == PROCESS_EXITED)
            return;
        roster_discover(&site->roster, false);
        roster_count(&site->roster, rank);
        bool settled = rank->tree.count == members ||
                       (rank->tree.count > 0 &&
                        distance64(rank->tree.inherited, inherited) < usage->memory.pss / 200);
        if (settled && held_still)
            return;
    }
    if (rank->tree.count == 0)
        walk_tree(site, &rank->tree, true, usage);
}

int reading_take(struct site *site, const struct reading_request *request, struct arena *arena,
                 struct reading *reading)
{
    const struct roster *roster = &site->roster;
    struct detail *detail = site->setup.sampling.mappings ? request->detail : NULL;
    int64_t start = clock_us(CLOCK_MONOTONIC);

    *reading = (struct reading){.node = site->setup.node,
                                .round = request->round,
                                .mark = request->mark,
                                .occurrence = request->occurrence,
                                .time_ms = start / 1000,
                                .daemon = blank_usage};
    reading->daemon.memory = MEMORY_UNKNOWN;
    /* The daemon comes first, before our own work and the other nodes' answers can make it grow. */
    if (site->setup.daemon && !request->only)
        read_daemon(site, detail, arena, &reading->daemon);
    if (!request->only)
        site_find_ranks(site);
    reading->ranks = arena_alloc(arena, roster->count, sizeof *reading->ranks);
    if (!reading->ranks)
        return -1;
    if (roster->count > 0)
        roster_discover(&site->roster, true);
    for (size_t i = 0; i < roster->count; i++) {
        struct rank *rank = roster->ranks[i];

        if (request->only && !request->only(request->context, rank))
            continue;
        struct usage *usage = &reading->ranks[reading->rank_count++];
        read_rank(site, rank, usage);
        if (rank_is_running(rank))
            usage->binding = topology_binding(
                site->topology, arena, rank->tree.members[rank->tree.count - 1].identity.pid);
        if (detail)
            detail_read(detail, site, (int64_t)i, &rank->tree, usage, arena);
    }
    if (detail)
        detail_attach(detail, reading);
    reading->agent_pss = site_agent_pss(site);
    reading->took_us = clock_us(CLOCK_MONOTONIC) - start;
    return 0;
}

void reading_send(struct site *site, const struct reading_request *request)
{
    struct arena arena = {0};
    struct entry entry = {.kind = ENTRY_READING};

    if (reading_take(site, request, &arena, &entry.reading) == 0)
        site_send(site, &entry);
    arena_release(&arena);
}
