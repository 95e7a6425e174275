#include "sampler/snapshot/reading.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"
#include "sampler/gpu/reader.h"

/* A walk of this much takes several times as long as making a thread. */
#define SMALLEST_RSS (32 * MIB)

/* ThreadSanitizer keeps a MiB of its own on each stack. */
#ifdef __SANITIZE_THREAD__
#define STACK_SIZE (4 * MIB)
#else
#define STACK_SIZE (256 * KIB)
#endif

enum {
    PATIENT_ATTEMPTS = 4,
    ATTEMPTS = 6,
    MOST_WALKERS = 16,
    GUARD_SIZE = 64 * 1024,
    TEXT_SIZE = 16 * 1024 /* so that no read has to grow it */
};

struct walkers {
    size_t count; /* how many walks are worth making at once; with 1, no thread is made */
    cpu_set_t cpus;
};

/* A thread that ends with its walk. It takes no signals, calls no allocator and leaves no memory
 * behind. */
struct walker {
    pthread_t thread;
    bool is_started;
    char *mapping; /* its guard and stack: glibc would keep one of its own for the next thread */
    struct procfs fs;
    struct tree *tree;
    bool insists;
    struct tree_reading *reading;
    int64_t cpu_us;
};

/* A daemon's binding is its site's choice. An agent's is only that of the rank that started it, so
 * it may use those of the others too. */
static struct walkers walkers_for(const struct local_node *local)
{
    const struct rank_list *rank_list = &local->rank_list;
    bool keeps_to_own = rank_list->daemon.pid == getpid() || local->fs.root;
    struct walkers walkers = {.count = 1};
    cpu_set_t bound;

    if (sched_getaffinity(0, sizeof walkers.cpus, &walkers.cpus) < 0)
        return walkers;
    FOR_EACH_RANK (rank, rank_list)
        if (!keeps_to_own && rank->tree.count > 0 &&
            sched_getaffinity(tree_largest(&rank->tree)->identity.pid, sizeof bound, &bound) == 0)
            CPU_OR(&walkers.cpus, &walkers.cpus, &bound);
    walkers.count = (size_t)clamp64(min64(CPU_COUNT(&walkers.cpus), (int64_t)rank_list->count), 1,
                                    MOST_WALKERS);
    return walkers;
}

static void *walk(void *context)
{
    struct walker *walker = context;

    *walker->reading = tree_walk(walker->tree, &walker->fs, walker->insists);
    walker->cpu_us = thread_cpu_us();
    return NULL;
}

/* Whatever the thread needs is allocated here: its first malloc would leave a new arena behind. */
static void start_thread(struct walker *walker, const cpu_set_t *cpus)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    walker->mapping = mapping == MAP_FAILED ? NULL : mapping;
    if (!walker->mapping || !buffer_reserve(&walker->fs.text, TEXT_SIZE) ||
        pthread_attr_init(&attributes) != 0)
        return;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    walker->is_started =
        pthread_attr_setstack(&attributes, mapping + GUARD_SIZE, STACK_SIZE) == 0 &&
        pthread_attr_setaffinity_np(&attributes, sizeof *cpus, cpus) == 0 &&
        pthread_create(&walker->thread, &attributes, walk, walker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

/* Give each tree that is not NULL its tree_walk, and add the threads' CPU time to the node's. */
static void walkers_run(const struct walkers *walkers, struct local_node *local,
                        struct tree *const *trees, size_t count, bool insists,
                        struct tree_reading *readings)
{
    struct walker all[MOST_WALKERS];

    for (size_t i = 0; i < count; i++) {
        all[i] = (struct walker){
            .fs = {.root = local->fs.root, .counter_batch = local->fs.counter_batch},
            .tree = trees[i],
            .insists = insists,
            .reading = &readings[i]};
        if (trees[i] && walkers->count > 1 && trees[i]->sum.rss >= SMALLEST_RSS)
            start_thread(&all[i], &walkers->cpus);
        if (trees[i] && !all[i].is_started)
            readings[i] = tree_walk(trees[i], &local->fs, insists);
    }
    for (size_t i = 0; i < count; i++) {
        if (all[i].is_started)
            pthread_join(all[i].thread, NULL);
        if (all[i].mapping)
            munmap(all[i].mapping, GUARD_SIZE + STACK_SIZE);
        procfs_release(&all[i].fs);
        local->walkers_cpu_us += all[i].cpu_us;
    }
}

/* Without figures. */
static struct usage usage_of(const struct rank *rank, enum process_state state)
{
    return (struct usage){.step = rank->step,
                          .rank = rank->step ? rank->number : (int32_t)UNKNOWN,
                          .pid = rank->pid ? rank->pid : (int32_t)UNKNOWN,
                          .processes = UNKNOWN,
                          .state = state,
                          .memory = MEMORY_UNKNOWN};
}

/* Returns the errno of its problem, or 0. */
static int take_walk(struct usage *usage, const struct tree_reading *walk, size_t members)
{
    int problem = walk->failure ? walk->failure : walk->refusal;

    usage->processes = (int32_t)members;
    usage->state = walk->failure ? PROCESS_UNREADABLE : PROCESS_READ;
    usage->memory = walk->memory;
    usage->problem = problem ? tree_problem(problem) : NULL;
    return problem;
}

static void read_daemon(struct local_node *local, struct usage *usage)
{
    struct rank *daemon = &local->rank_list.daemon;
    struct identity now;

    if (!process_find_again(&local->fs, &daemon->root, &now)) {
        usage->state = PROCESS_UNREADABLE;
        usage->problem = "it has exited, or /proc hides it";
        return;
    }
    FOR_EACH_MEMBER (member, &daemon->tree)
        member->identity = now; /* an exec may have changed its name */
    tree_count(&daemon->tree, &local->fs, &daemon->change);
    if (daemon->tree.count > 0) {
        const struct tree_reading walk = tree_walk(&daemon->tree, &local->fs, true);

        take_walk(usage, &walk, 1);
    }
}

/* Read up to MOST_WALKERS ranks at once. A fork or an exit moves PSS between a rank's processes, so
 * a walk that overlaps one adds up wrongly and is done again. Small helpers that come and go all
 * the time do not matter. */
static void read_ranks(struct local_node *local, const struct walkers *walkers,
                       struct rank *const *ranks, struct usage *usages, size_t count)
{
    struct tree *unread[MOST_WALKERS];
    struct tree before[MOST_WALKERS];
    struct tree_reading walks[MOST_WALKERS];
    size_t left = 0;

    for (size_t i = 0; i < count; i++) {
        rank_list_count(&local->rank_list, ranks[i]);
        usages[i] = usage_of(ranks[i], ranks[i]->started ? PROCESS_EXITED : PROCESS_NOT_STARTED);
        unread[i] = rank_is_running(ranks[i]) ? &ranks[i]->tree : NULL;
        left += unread[i] != NULL;
    }
    for (int attempt = 0; left > 0 && attempt < ATTEMPTS; attempt++) {
        for (size_t i = 0; i < count; i++)
            before[i] = ranks[i]->tree;
        walkers_run(walkers, local, unread, count, attempt >= PATIENT_ATTEMPTS, walks);
        /* At once, before a fork that spoiled a walk can have gone. */
        rank_list_discover(&local->rank_list, false);
        for (size_t i = 0; i < count; i++) {
            const struct tree *tree = unread[i];

            if (!tree)
                continue;
            bool held_still = take_walk(&usages[i], &walks[i], before[i].count) != ESRCH;
            rank_list_count(&local->rank_list, ranks[i]);
            bool settled =
                tree->count == before[i].count ||
                distance64(tree->inherited, before[i].inherited) < usages[i].memory.pss / 200;
            if (tree->count == 0)
                usages[i] = usage_of(ranks[i], PROCESS_EXITED);
            if (tree->count == 0 || (settled && held_still)) {
                unread[i] = NULL;
                left--;
            }
        }
    }
}

int reading_take(struct local_node *local, const struct reading_request *request,
                 struct arena *arena, struct reading *reading)
{
    struct rank_list *rank_list = &local->rank_list;
    struct detail *detail = local->setup.sampling.mappings ? request->detail : NULL;
    int64_t start = clock_us(CLOCK_MONOTONIC), cpu_start = thread_cpu_us();
    bool reads_daemon = rank_list->daemon.pid && !request->only_late_callers;

    *reading = (struct reading){
        .node = local->setup.node,
        .round = request->round,
        .mark = request->mark,
        .occurrence = request->occurrence,
        .time_ms = start / 1000,
        .daemon = usage_of(reads_daemon ? &rank_list->daemon : &(struct rank){0}, PROCESS_EXITED),
        .need = NEED_UNKNOWN};
    /* The daemon comes first, before our own work and the other nodes' answers can make it grow. */
    if (reads_daemon)
        read_daemon(local, &reading->daemon);
    if (reads_daemon && detail)
        detail_read(detail, local, &rank_list->daemon, &reading->daemon, arena, reading);
    if (reads_daemon && detail && local->setup.sampling.daemon_stacks)
        node_stacks_read_daemon(&detail->daemon_stacks, local, &rank_list->daemon.tree,
                                &reading->daemon);
    if (!request->only_late_callers)
        local_node_find_ranks(local);
    struct rank **ranks = arena_alloc(arena, rank_list->count, sizeof *ranks);
    if (!ranks || !(reading->ranks = arena_alloc(arena, rank_list->count, sizeof *reading->ranks)))
        return -1;
    FOR_EACH_RANK (rank, rank_list)
        if (rank->is_late_caller || !request->only_late_callers)
            ranks[reading->rank_count++] = rank;
    if (rank_list->count > 0)
        rank_list_discover(rank_list, true);
    /* A rank's mappings must be read right after its walk, and naming them allocates. */
    const struct walkers walkers = detail ? (struct walkers){.count = 1} : walkers_for(local);
    for (size_t i = 0; i < reading->rank_count; i++) {
        const struct tree *tree = &ranks[i]->tree;
        struct usage *usage = &reading->ranks[i];
        size_t left = reading->rank_count - i;

        if (i % walkers.count == 0)
            read_ranks(local, &walkers, ranks + i, usage,
                       left < walkers.count ? left : walkers.count);
        if (detail)
            detail_read(detail, local, ranks[i], usage, arena, reading);
        if (detail && local->setup.sampling.stacks)
            node_stacks_read(&detail->stacks, local, ranks[i]->position, usage);
        if (usage->memory.hwm != UNKNOWN)
            usage->memory.hwm = max64(usage->memory.hwm, ranks[i]->earlier_hwm);
        if (rank_is_running(ranks[i]))
            usage->binding =
                local_node_binding(local, arena, tree->members[tree->count - 1].identity.pid);
    }
    if (detail)
        detail_attach(detail, reading);
    reading->agent_pss = local_node_agent_pss(local);
    reading->took_us = clock_us(CLOCK_MONOTONIC) - start;
    reading->cpu_us = thread_cpu_us() - cpu_start;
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
        sum.reclaimable += usage->state == PROCESS_READ ? tree->walked.reclaimable : 0;
    }
    if (!any_ran)
        return NEED_UNKNOWN;
    own_cgroup_sample(&local->cgroup, &local->rank_list);
    return need_measure(&local->cgroup, &local->unmapped, &local->rank_list, &sum);
}

int64_t reading_send(struct local_node *local, const struct reading_request *request)
{
    SCOPED(arena) arena = {0};
    struct entry entry = {.kind = ENTRY_READING};
    int64_t pss = 0;

    if (reading_take(local, request, &arena, &entry.reading) < 0)
        return 0;
    if (!request->only_late_callers) {
        entry.reading.need = measure_need(local, &entry.reading);
        node_stacks_send(&request->detail->daemon_stacks, local, &entry.reading);
    }
    node_stacks_send(&request->detail->stacks, local, &entry.reading);
    gpu_reader_fill(local->gpu, &entry.reading);
    local_node_send(local, &entry);
    for (size_t i = 0; i < entry.reading.rank_count; i++)
        pss += memory_held(entry.reading.ranks[i].memory);
    return pss;
}
