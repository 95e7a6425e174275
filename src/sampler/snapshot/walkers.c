#include "sampler/snapshot/walkers.h"

#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/clock.h"

/* A walk of this much takes several times as long as making a thread. */
#define SMALLEST_RSS (32 * MIB)

/* ThreadSanitizer keeps a MiB of its own on each stack. */
#ifdef __SANITIZE_THREAD__
#define STACK_SIZE (4 * MIB)
#else
#define STACK_SIZE (256 * KIB)
#endif

enum {
    GUARD_SIZE = 64 * 1024,
    TEXT_SIZE = 16 * 1024 /* so that no read has to grow it */
};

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
struct walkers walkers_for(const struct local_node *local)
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

void walkers_run(const struct walkers *walkers, struct local_node *local, struct tree *const *trees,
                 size_t count, bool insists, struct tree_reading *readings)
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
