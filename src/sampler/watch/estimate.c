/* PSS between walks of the page tables: the last true reading, moved by the cheap counters, and a
 * measure of how far that may be out. */
#include "sampler/watch/watched.h"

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

/* The ranks' counters cannot tell one segment mapped by all from a segment each. The cgroup's
 * count of shared memory can. So can the machine's, where the counters bound what other jobs can
 * make of it. */
static void follow_pool(struct watch *watch)
{
    const struct pool *before = &watch->pool;
    int64_t cgroup_shmem = watch->local->cgroup.charge.shmem;
    struct pool next = {.by_cgroup = cgroup_shmem != UNKNOWN, .churn = before->churn};

    FOR_EACH_RANK (rank, watch->ranks) {
        const struct tree *tree = &rank->tree;
        struct watched *watched = rank->watched;

        if (!rank_is_followed(rank))
            continue;
        next.file_sum += tree->file;
        next.file_largest = max64(next.file_largest, tree->file);
        next.shmem_sum += tree->sum.shmem;
        FOR_EACH_MEMBER (member, tree)
            next.shmem_distinct = max64(next.shmem_distinct, member->now.shmem);
        next.churn +=
            distance64(watched->file, tree->sum.file) + distance64(watched->shmem, tree->sum.shmem);
        watched->file = tree->sum.file;
        watched->shmem = tree->sum.shmem;
    }
    if (next.churn == before->churn)
        return;
    next.system_shmem = next.by_cgroup ? cgroup_shmem : shmem_total(&watch->local->fs);
    bool comparable = before->churn > 0 && before->by_cgroup == next.by_cgroup &&
                      before->system_shmem != UNKNOWN && next.system_shmem != UNKNOWN;
    int64_t added = comparable ? next.system_shmem - before->system_shmem : 0;
    int64_t mapped = next.shmem_sum - before->shmem_sum;
    int64_t change = clamp64(added, min64(mapped, 0), max64(mapped, 0));
    next.shmem_distinct =
        clamp64(before->shmem_distinct + change, next.shmem_distinct, next.shmem_sum);
    watch->pool = next;
}

static int64_t share(int64_t own, int64_t distinct, int64_t sum)
{
    return sum > 0 ? (int64_t)((double)own * (double)distinct / (double)sum) : 0;
}

static int64_t shmem_share(const struct pool *pool, int64_t own)
{
    return share(own, pool->shmem_distinct, pool->shmem_sum);
}

/* PSS if anonymous pages were private but for those inherited at a fork, if all ranks mapped the
 * same files, and if nothing outside the job shared anything. Only its changes are used. */
static int64_t model(const struct pool *pool, const struct tree *tree)
{
    return tree->sum.anon - tree->inherited +
           share(tree->file, pool->file_largest, pool->file_sum) +
           shmem_share(pool, tree->sum.shmem);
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

/* UNKNOWN while no process of the rank can be walked. */
static int64_t estimate_pss(const struct pool *pool, const struct rank *rank, int64_t rss)
{
    const struct last_walk *walk = &rank->watched->walk;
    const struct tree *tree = &rank->tree;
    int64_t noise = tree->sum.noise;

    if (walk->pss == UNKNOWN)
        return UNKNOWN;
    /* Until a new rank's first walk, only what is surely its own. */
    int64_t pss = walk->time_ms ? walk->pss + beyond_noise(model(pool, tree) - walk->model, noise)
                  : rank->predates_sampler ? model(pool, tree) - noise
                                           : tree->sum.anon - tree->inherited - noise;
    return clamp64(pss, KIB, max64(rss, KIB)) / KIB * KIB;
}

/* The counters' RSS, or the last walk's if they differ from it only by their noise. */
static int64_t estimate_rss(const struct last_walk *walk, const struct counters *sum)
{
    bool as_walked =
        sum->noise && walk->rss > 0 && !beyond_noise(sum->rss - walk->counted_rss, sum->noise);

    return as_walked ? walk->rss : sum->rss;
}

void estimate_ranks(struct watch *watch)
{
    follow_pool(watch);
    FOR_EACH_SAMPLED (rank, watch) {
        struct watched *watched = rank->watched;
        int64_t rss = estimate_rss(&watched->walk, &rank->tree.sum);

        watched->walk.stirred = sum_known(watched->walk.stirred, rank->change.stirred);
        watched->problem = rank->problem ? rank->problem : watched->problem;
        watched->walked_now = false;
        watched->noise = rank->tree.sum.noise;
        watched->previous = watched->sample;
        watched->sample = (struct point){watch->now, estimate_pss(&watch->pool, rank, rss), rss,
                                         rank->tree.sum.vsize, POINT_ESTIMATED};
        if (distance64(watched->sample.pss, watched->previous.pss) > watched->sample.pss / 1000)
            watched->moved_ms = watch->now;
    }
}

void watch_walk(struct watch *watch, struct rank *rank)
{
    const struct pool *pool = &watch->pool;
    struct watched *watched = rank->watched;
    struct last_walk *last = &watched->walk;
    struct tree *tree = &rank->tree;

    if (watched->walked_now)
        return;
    int64_t start_us = thread_cpu_us();
    int64_t maybe_copied = tree->walked.maybe_copied, believed = estimate_copied(tree);
    const struct tree_reading reading =
        tree_walk(tree, &watch->local->fs, last->spoiled >= PATIENT_WALKS);
    const struct memory *memory = &reading.memory;
    bool read = !reading.failure;

    if (!read && (reading.failure == ESRCH || !reading.refusal)) {
        last->spoiled += last->spoiled < PATIENT_WALKS;
        return;
    }
    if (reading.refusal)
        watched->problem = tree_problem(reading.refusal);
    /* What the rank allocated during the walk is in the reading, and not yet in the counters. */
    int64_t modelled = model(pool, tree) + (read ? reading.anon_drift : 0);
    int64_t surprise = read && last->time_ms && last->pss != UNKNOWN
                           ? memory->pss - last->pss - (modelled - last->model)
                           : 0;
    if (read && last->time_ms && maybe_copied > memory->pss / 100)
        tree->false_copies =
            1 - (double)clamp64(believed + surprise, 0, maybe_copied) / (double)maybe_copied;
    *last = (struct last_walk){.time_ms = now_ms(),
                               .cost_us = thread_cpu_us() - start_us,
                               .pss = memory->pss,
                               .rss = memory->rss,
                               .counted_rss = tree->sum.rss,
                               .model = modelled,
                               .reclaimable = read ? tree->walked.reclaimable : 0,
                               .churn = pool->churn,
                               .surprise = surprise};
    if (memory->pss_shmem != UNKNOWN)
        last->shmem_error = memory->pss_shmem - shmem_share(pool, tree->sum.shmem);
    last->nameless = nameless_shmem(tree, &watch->local->fs);
    watched->highest_walk = max64(watched->highest_walk, memory->pss);
    watched->walked_now = true;
    watched->sample.pss = memory->pss;
    watched->sample.rss = max64(estimate_rss(last, &tree->sum), memory->pss);
    watched->sample.quality = POINT_MEASURED;
    watch->walks++;
}

struct point watch_total(const struct watch *watch)
{
    struct point total = {watch->now, UNKNOWN, .quality = POINT_MEASURED};

    FOR_EACH_SAMPLED (rank, watch) {
        const struct point *sample = &rank->watched->sample;

        total.rss += sample->rss;
        total.vsize = sum_known(total.vsize, sample->vsize);
        if (sample->pss != UNKNOWN)
            total.pss = max64(total.pss, 0) + sample->pss;
        if (sample->quality != POINT_MEASURED)
            total.quality = POINT_ESTIMATED;
    }
    return total;
}

int64_t estimate_shmem(const struct pool *pool, const struct rank *rank)
{
    int64_t shmem = rank->tree.sum.shmem;

    return clamp64(shmem_share(pool, shmem) + rank->watched->walk.shmem_error, 0, shmem) / KIB *
           KIB;
}

int64_t estimate_exposed(const struct pool *pool, const struct rank *rank)
{
    const struct last_walk *walk = &rank->watched->walk;
    const struct tree *tree = &rank->tree;
    int64_t alone = model(pool, tree),
            pss = estimate_pss(pool, rank, estimate_rss(walk, &tree->sum));
    int64_t open =
        max64(alone, pss) - (tree->sum.anon - tree->inherited) - shmem_share(pool, walk->nameless);

    return min64(max64(open / 2, alone - pss), tree->sum.file + tree->sum.shmem);
}

int64_t estimate_doubt(const struct pool *pool, const struct rank *rank)
{
    const struct last_walk *walk = &rank->watched->walk;
    const struct counters *sum = &rank->tree.sum;
    int64_t maybe_noise = min64(distance64(model(pool, &rank->tree), walk->model), sum->noise);

    return min64(walk->stirred, max64(sum->rss, walk->pss)) +
           min64(pool->churn - walk->churn, sum->file + sum->shmem) + maybe_noise;
}
