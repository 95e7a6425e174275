/* What the steps of one of Slurm's jobs add up to. */
#include <stdlib.h>

#include "accounting/slurm.h"
#include "base/alloc.h"

enum {
    MAX_LINGER_S = 120, /* a step that is being killed outlives its job */
    TINY_SHARE = 10 /* daemons with less than this part of the use of mpirun's node had no ranks */
};

static int64_t nodes_of(const struct accounted_job *job, const struct slurm_step *step)
{
    if (step->nodes > 0)
        return step->nodes;
    return step->tasks > 0 ? min64(step->tasks, job->nodes) : job->nodes;
}

/* mpirun starts the ranks of its own node itself, so they are in the script's step. */
static bool runs_beside_script(const struct accounted_job *job, const struct slurm_step *step)
{
    return step->traits & STEP_DAEMONS ||
           (job->nodes > 1 && nodes_of(job, step) == job->nodes - 1 &&
            step->tasks <= job->nodes - 1);
}

struct change {
    int64_t time_s;
    int64_t bytes;
};

/* A step that ends in the second in which another starts did not run beside it. */
static int by_time(const void *left, const void *right)
{
    const struct change *a = left, *b = right;

    return a->time_s != b->time_s ? compare64(a->time_s, b->time_s) : compare64(a->bytes, b->bytes);
}

static int64_t overlap_by_times(const struct slurm_step *steps, size_t count)
{
    struct change *changes = xcalloc(2 * count, sizeof *changes);
    size_t change_count = 0, running = 0;
    int64_t now = 0, most = 0;

    for (const struct slurm_step *step = steps; step < steps + count; step++) {
        if (step->elapsed_s == 0)
            continue;
        changes[change_count++] = (struct change){step->start_s, step->bytes};
        changes[change_count++] = (struct change){step->start_s + step->elapsed_s, -step->bytes};
    }
    SORT(changes, change_count, by_time);
    for (size_t i = 0; i < change_count && most < INT64_MAX; i++) {
        now = sum_known(now, max64(changes[i].bytes, 0)) + min64(changes[i].bytes, 0);
        running = changes[i].bytes > 0 ? running + 1 : running - 1;
        if (running > 1)
            most = max64(most, now);
    }
    free(changes);
    return most;
}

static int by_falling_use(const void *left, const void *right)
{
    const struct slurm_step *a = left, *b = right;

    return (a->bytes < b->bytes) - (a->bytes > b->bytes);
}

/* Steps that took longer in all than their job ran side by side. Which ones did is not known, so
 * take the largest: as many as the run times prove, or as the job's CPUs have room for. */
static int64_t overlap_by_run_times(const struct accounted_job *job, struct slurm_step *steps,
                                    size_t count)
{
    int64_t seconds = 0, fewest_cpus = INT32_MAX, sum = 0;

    if (job->elapsed_s <= 0)
        return 0;
    for (size_t i = 0; i < count; i++) {
        seconds += min64(max64(steps[i].elapsed_s, 0), job->elapsed_s);
        fewest_cpus = min64(fewest_cpus, max64(steps[i].cpus, 1));
    }
    seconds -= min64(job->elapsed_s / 4, MAX_LINGER_S);
    if (seconds <= job->elapsed_s)
        return 0;
    int64_t at_once = job->cpus > 0
                          ? max64(divide_up(seconds, job->elapsed_s), job->cpus / fewest_cpus)
                          : INT64_MAX;
    SORT(steps, count, by_falling_use);
    for (size_t i = 0; i < count && (int64_t)i < at_once; i++)
        sum = sum_known(sum, steps[i].bytes);
    return sum;
}

/* The most that two or more steps used at once, or 0. */
static int64_t overlap_of(const struct accounted_job *job, struct slurm_step *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (steps[i].start_s < 0 || steps[i].elapsed_s < 0)
            return overlap_by_run_times(job, steps, count);
    return overlap_by_times(steps, count);
}

/* Slurm does not say which nodes had the largest tasks. Assume the worst, up to a node's share of
 * the reservation. */
static int64_t within_reservation(const struct accounted_job *job, int64_t least, int64_t worst)
{
    return max64(least, min64(worst, job->reserved / job->nodes));
}

static int64_t fullest_node(const struct accounted_job *job, const struct slurm_step *step)
{
    int64_t nodes = nodes_of(job, step), mib = whole_mib(step->bytes);
    int64_t tasks = step->tasks > 0 ? divide_up(step->tasks, nodes) : INT32_MAX;

    return within_reservation(job, max64(step->task_mib * MIB, step->bytes / nodes),
                              min64(mib, step->task_mib * tasks) * MIB);
}

/* As if a node were filled with the steps that use most for each CPU. */
static int64_t fullest_shared_node(const struct accounted_job *job, int64_t script_bytes,
                                   const struct slurm_step *steps, size_t count)
{
    int64_t per_cpu = 0, worst = job->used;

    for (size_t i = 0; i < count; i++)
        per_cpu = max64(per_cpu, steps[i].bytes / max64(max64(steps[i].cpus, steps[i].tasks), 1));
    if (job->cpus > 0 && per_cpu < job->used / divide_up(job->cpus, job->nodes))
        worst = sum_known(per_cpu * divide_up(job->cpus, job->nodes), script_bytes);
    return within_reservation(job, 0, min64(worst, job->used));
}

/* Under a request for each CPU, Slurm holds a step to the memory of the step's own CPUs. Without a
 * count of nodes, a task far above the rest is the only sign of a full node. */
static bool is_uneven(const struct accounted_job *job, const struct slurm_step *step)
{
    if (step->cpus > 0 && step->cpus < job->cpus &&
        (double)step->bytes * job->cpus > 1.1 * (double)job->used * step->cpus)
        return true;
    return job->nodes <= 0 && step->tasks > 1 &&
           step->task_mib > 2 * divide_up(whole_mib(step->bytes), step->tasks);
}

bool step_sum_apply(struct accounted_job *job, const struct step_group *group)
{
    struct slurm_step *steps = group->launched;
    size_t count = group->count;
    int64_t overlap = count > 1 ? overlap_of(job, steps, count) : 0, beside = overlap;
    int64_t largest = job->used, node = group->script_bytes;
    bool only_script = overlap < largest;

    for (size_t i = 0; i < count; i++) {
        bool is_beside = runs_beside_script(job, &steps[i]);

        if (is_beside)
            beside = max64(beside, steps[i].bytes);
        only_script &= steps[i].bytes < largest / (is_beside ? TINY_SHARE : 1);
    }
    if (only_script && job->nodes > 1)
        job->bound = USE_LOWER_BOUND;
    if (beside > 0)
        job->used = max64(largest, sum_known(beside, group->script_bytes));
    for (size_t i = 0; i < count; i++)
        job->uneven |= is_uneven(job, &steps[i]);
    if (job->nodes > 1) {
        for (size_t i = 0; i < count; i++)
            node = max64(node, fullest_node(job, &steps[i]));
        if (overlap > 0)
            node = max64(node, fullest_shared_node(job, group->script_bytes, steps, count));
        job->node_mib = (uint32_t)max64(job->node_mib, whole_mib(node));
        job->uneven |= node / 2 > job->used / job->nodes;
    }
    return job->used > largest;
}
