#include "sampler/watch/estimate.h"

#include <errno.h>
#include <string.h>

#include "base/clock.h"
#include "proc/maps.h"
#include "proc/shmem.h"

/* A rank that forks all the time must still be read, or it would escape its limit. */
enum {
    PATIENT_WALKS = 2
};

/* Less shared memory than this is cheaper to walk again than to look up. */
#define NOTABLE_SHMEM (100 * MIB)

void pool_add(struct pool *next, struct estimate *estimate, const struct tree *tree)
{
    next->file_sum += tree->file;
    next->file_largest = max64(next->file_largest, tree->file);
    next->shmem_sum += tree->sum.shmem;
    for (size_t i = 0; i < tree->count; i++)
        next->shmem_distinct = max64(next->shmem_distinct, tree->members[i].now.shmem);
    next->churn +=
        distance64(estimate->file, tree->sum.file) + distance64(estimate->shmem, tree->sum.shmem);
    estimate->file = tree->sum.file;
    estimate->shmem = tree->sum.shmem;
}

/* The ranks' counters cannot tell one segment mapped by all from a segment each. The cgroup's
 * count of shared memory can. So can the machine's, where the counters bound what other jobs can
 * make of it. */
void pool_settle(struct pool *pool, const struct pool *next, struct procfs *fs,
                 int64_t cgroup_shmem)
{
    struct pool before = *pool;
    bool by_cgroup = cgroup_shmem != UNKNOWN;

    if (next->churn == 0)
        return;
    *pool = *next;
    pool->churn += before.churn;
    pool->by_cgroup = by_cgroup;
    pool->system_shmem = by_cgroup ? cgroup_shmem : shmem_total(fs);
    bool comparable = before.churn > 0 && before.by_cgroup == by_cgroup &&
                      before.system_shmem != UNKNOWN && pool->system_shmem != UNKNOWN;
    int64_t added = comparable ? pool->system_shmem - before.system_shmem : 0;
    int64_t mapped = next->shmem_sum - before.shmem_sum;
    int64_t change = clamp64(added, min64(mapped, 0), max64(mapped, 0));
    pool->shmem_distinct =
        clamp64(before.shmem_distinct + change, next->shmem_distinct, next->shmem_sum);
}

static int64_t share(int64_t own, int64_t distinct, int64_t sum)
{
    return sum > 0 ? (int64_t)((double)own * (double)distinct / (double)sum) : 0;
}

/* PSS if anonymous pages were private but for those inherited at a fork, if all ranks mapped the
 * same files, and if nothing outside the job shared anything. Only its changes are used. */
static int64_t model(const struct pool *pool, const struct tree *tree)
{
    return tree->sum.anon - tree->inherited +
           share(tree->file, pool->file_largest, pool->file_sum) +
           share(tree->sum.shmem, pool->shmem_distinct, pool->shmem_sum);
}

int64_t estimate_copied(const struct tree *tree)
{
    return (int64_t)((double)tree->walked.maybe_copied * (1 - tree->false_copies));
}

/* The kernel calls every System V segment deleted. */
static void subtract_named(void *context, const struct region *region)
{
    int64_t *bytes = context;

    if (region->shared && (!strstr(region->path, " (deleted)") || strstr(region->path, "/SYSV")))
        *bytes -= clamp64((int64_t)(region->end - region->start), 0, *bytes);
}

static int64_t nameless_shmem(const struct tree *tree, struct procfs *fs)
{
    const struct member *largest = tree_largest(tree);
    int64_t bytes = largest->now.shmem;

    return bytes > NOTABLE_SHMEM &&
                   maps_each_unmeasured(fs, largest->task, subtract_named, &bytes) == 0
               ? bytes
               : 0;
}

bool estimate_walk(struct estimate *estimate, const struct pool *pool, struct tree *tree,
                   struct procfs *fs)
{
    int64_t start_us = thread_cpu_us();
    int64_t maybe_copied = tree->walked.maybe_copied, believed = estimate_copied(tree);
    struct tree_reading reading;
    bool read = tree_walk(tree, fs, estimate->spoiled_walks >= PATIENT_WALKS, &reading) == 0;
    const struct memory memory = reading.memory;
    int64_t drift = reading.anon_drift;

    if (!read && (errno == ESRCH || !reading.refusal)) {
        estimate->spoiled_walks += estimate->spoiled_walks < PATIENT_WALKS;
        return false;
    }
    estimate->spoiled_walks = 0;
    if (reading.refusal)
        estimate->problem = tree_problem(reading.refusal);
    /* What the rank allocated during the walk is in the reading, and not yet in the counters. */
    int64_t modelled = model(pool, tree) + (read ? drift : 0);
    estimate->surprise = read && estimate->walked && estimate->walk_pss != UNKNOWN
                             ? memory.pss - estimate->walk_pss - (modelled - estimate->walk_model)
                             : 0;
    if (read && estimate->walked && maybe_copied > memory.pss / 100)
        tree->false_copies = 1 - (double)clamp64(believed + estimate->surprise, 0, maybe_copied) /
                                     (double)maybe_copied;
    estimate->walked = true;
    estimate->walk_ms = now_ms();
    estimate->walk_cost_us = thread_cpu_us() - start_us;
    estimate->walk_pss = memory.pss;
    estimate->walk_rss = memory.rss;
    estimate->walk_counted_rss = tree->sum.rss;
    estimate->walk_model = modelled;
    estimate->walk_shmem_error =
        memory.pss_shmem == UNKNOWN
            ? 0
            : memory.pss_shmem - share(tree->sum.shmem, pool->shmem_distinct, pool->shmem_sum);
    estimate->walk_nameless = nameless_shmem(tree, fs);
    estimate->walk_reclaimable = read ? tree->walked.reclaimable : 0;
    estimate->walk_churn = pool->churn;
    estimate->highest_walk = max64(estimate->highest_walk, memory.pss);
    estimate->stirred = 0;
    return true;
}

void estimate_discount(struct estimate *estimate, int64_t bytes)
{
    estimate->walk_pss -= bytes;
    estimate->stirred += bytes;
}

int64_t estimate_pss(const struct estimate *estimate, const struct pool *pool,
                     const struct tree *tree)
{
    const struct counters *sum = &tree->sum;

    if (estimate->walk_pss == UNKNOWN)
        return UNKNOWN;
    /* Until a new rank's first walk, only what is surely its own. */
    int64_t pss = estimate->walked
                      ? estimate->walk_pss +
                            beyond_noise(model(pool, tree) - estimate->walk_model, sum->noise)
                  : estimate->predates ? model(pool, tree) - sum->noise
                                       : sum->anon - tree->inherited - sum->noise;
    return clamp64(pss, KIB, max64(estimate_rss(estimate, tree), KIB)) / KIB * KIB;
}

int64_t estimate_shmem(const struct estimate *estimate, const struct pool *pool,
                       const struct tree *tree)
{
    return clamp64(share(tree->sum.shmem, pool->shmem_distinct, pool->shmem_sum) +
                       estimate->walk_shmem_error,
                   0, tree->sum.shmem) /
           KIB * KIB;
}

int64_t estimate_rss(const struct estimate *estimate, const struct tree *tree)
{
    const struct counters *sum = &tree->sum;
    bool as_walked = sum->noise && estimate->walk_rss > 0 &&
                     !beyond_noise(sum->rss - estimate->walk_counted_rss, sum->noise);

    return as_walked ? estimate->walk_rss : sum->rss;
}

int64_t estimate_exposed(const struct estimate *estimate, const struct pool *pool,
                         const struct tree *tree)
{
    int64_t alone = model(pool, tree), pss = estimate_pss(estimate, pool, tree);
    int64_t open = max64(alone, pss) - (tree->sum.anon - tree->inherited) -
                   share(estimate->walk_nameless, pool->shmem_distinct, pool->shmem_sum);

    return min64(max64(open / 2, alone - pss), tree->sum.file + tree->sum.shmem);
}

int64_t estimate_doubt(const struct estimate *estimate, const struct pool *pool,
                       const struct tree *tree)
{
    int64_t shareable = tree->sum.file + tree->sum.shmem;
    int64_t maybe_noise =
        min64(distance64(model(pool, tree), estimate->walk_model), tree->sum.noise);

    return min64(estimate->stirred, max64(tree->sum.rss, estimate->walk_pss)) +
           min64(pool->churn - estimate->walk_churn, shareable) + maybe_noise;
}
