#include "sampler/snapshot/walkers.h"

#include <errno.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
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
    MOST_WALKERS = 16,
    GUARD_SIZE = 64 * 1024,
    TEXT_SIZE = 16 * 1024 /* so that no read has to grow it */
};

struct walker {
    pthread_t thread;
    char *mapping; /* its guard and stack: glibc would keep one of its own for the next thread */
    sem_t *ended;
    struct procfs fs;
    struct tree *original; /* NULL while it is idle */
    struct tree copy;      /* as the original's members move when one is added */
    bool insists;
    struct finished_walk walk;
    int64_t cpu_us;
    atomic_bool has_ended;
};

struct walkers {
    struct local_node *local;
    cpu_set_t cpus;
    sem_t ended;
    size_t busy;
    size_t count;
    struct walker all[];
};

/* A daemon's binding is its site's choice. An agent's is only that of the rank that started it, so
 * it may use those of the others too. */
static int64_t find_cpus(const struct local_node *local, cpu_set_t *cpus)
{
    const struct rank_list *rank_list = &local->rank_list;
    bool is_guest = local->setup.daemon == getpid();

    if (sched_getaffinity(0, sizeof *cpus, cpus) < 0)
        return 1;
    for (size_t i = 0; !is_guest && !local->fs.root && i < rank_list->count; i++) {
        const struct tree *tree = &rank_list->ranks[i]->tree;
        cpu_set_t bound;

        if (tree->count > 0 &&
            sched_getaffinity(tree_largest(tree)->identity.pid, sizeof bound, &bound) == 0)
            CPU_OR(cpus, cpus, &bound);
    }
    return CPU_COUNT(cpus);
}

struct walkers *walkers_create(struct local_node *local)
{
    cpu_set_t cpus;
    size_t count = (size_t)min64(min64(find_cpus(local, &cpus), MOST_WALKERS),
                                 (int64_t)local->rank_list.count);
    struct walkers *walkers =
        count > 1 ? calloc(1, sizeof *walkers + count * sizeof *walkers->all) : NULL;

    if (!walkers)
        return NULL;
    walkers->local = local;
    walkers->cpus = cpus;
    walkers->count = count;
    sem_init(&walkers->ended, 0, 0);
    return walkers;
}

void walkers_destroy(struct walkers *walkers)
{
    if (!walkers)
        return;
    for (size_t i = 0; i < walkers->count; i++)
        if (walkers->all[i].mapping)
            munmap(walkers->all[i].mapping, GUARD_SIZE + STACK_SIZE);
    sem_destroy(&walkers->ended);
    free(walkers);
}

static void *walk(void *context)
{
    struct walker *walker = context;

    if (tree_walk(&walker->copy, &walker->fs, walker->insists, &walker->walk.reading) < 0)
        walker->walk.failure = errno;
    walker->cpu_us = thread_cpu_us();
    walker->has_ended = true;
    sem_post(walker->ended);
    return NULL;
}

static bool map_stack(struct walker *walker)
{
    char *mapping = mmap(NULL, GUARD_SIZE + STACK_SIZE, PROT_READ | PROT_WRITE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0);

    if (mapping == MAP_FAILED)
        return false;
    mprotect(mapping, GUARD_SIZE, PROT_NONE);
    walker->mapping = mapping;
    return true;
}

static bool start_thread(struct walker *walker, cpu_set_t cpus)
{
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;

    if ((!walker->mapping && !map_stack(walker)) || pthread_attr_init(&attributes) != 0)
        return false;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    bool started =
        pthread_attr_setstack(&attributes, walker->mapping + GUARD_SIZE, STACK_SIZE) == 0 &&
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus) == 0 &&
        pthread_create(&walker->thread, &attributes, walk, walker) == 0;
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return started;
}

static void make_idle(struct walker *walker)
{
    tree_release(&walker->copy);
    procfs_release(&walker->fs);
    walker->original = NULL;
}

/* Whatever the thread needs is allocated here: its first malloc would leave a new arena behind. */
bool walkers_start(struct walkers *walkers, struct tree *tree, bool insists, void *context)
{
    if (tree->sum.rss < SMALLEST_RSS || walkers_are_full(walkers))
        return false;
    const struct procfs *fs = &walkers->local->fs;
    struct walker *walker = walkers->all;
    size_t size = tree->count * sizeof *tree->members;

    while (walker->original)
        walker++;
    *walker = (struct walker){.mapping = walker->mapping,
                              .ended = &walkers->ended,
                              .fs = {.root = fs->root, .counter_batch = fs->counter_batch},
                              .original = tree,
                              .copy = *tree,
                              .insists = insists,
                              .walk.context = context};
    walker->copy.members = malloc(size);
    if (walker->copy.members && buffer_reserve(&walker->fs.text, TEXT_SIZE)) {
        memcpy(walker->copy.members, tree->members, size);
        if (start_thread(walker, walkers->cpus)) {
            walkers->busy++;
            return true;
        }
    }
    make_idle(walker);
    return false;
}

bool walkers_are_idle(const struct walkers *walkers)
{
    return walkers->busy == 0;
}

bool walkers_are_full(const struct walkers *walkers)
{
    return walkers->busy == walkers->count;
}

struct finished_walk walkers_wait(struct walkers *walkers)
{
    struct walker *walker = walkers->all;

    TEMP_FAILURE_RETRY(sem_wait(&walkers->ended));
    while (!walker->original || !walker->has_ended)
        walker++;
    pthread_join(walker->thread, NULL);
    walkers->busy--;
    walkers->local->walkers_cpu_us += walker->cpu_us;
    memcpy(walker->original->members, walker->copy.members,
           walker->copy.count * sizeof *walker->copy.members);
    walker->original->walked = walker->copy.walked;
    make_idle(walker);
    return walker->walk;
}
