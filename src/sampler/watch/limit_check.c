/* The node's side of memory limits. Estimates raise the suspicion; only true readings end a job. */
#include "sampler/watch/watched.h"

#include "base/clock.h"

/* A job that sits just under a limit is walked at most a twentieth of the time. */
enum {
    REST_FACTOR = 20
};

/* Its sample, or for a rank that cannot be walked at all, the least that it can have; with its swap
 * and hugetlb. Huge pages that are shared may be every rank's. */
static int64_t held_by(const struct watch *watch, const struct rank *rank)
{
    const struct tree *tree = &rank->tree;
    int64_t pss = rank->watched->sample.pss;
    int64_t shared = tree->walked.shared_hugetlb;
    int64_t private = rank->watched->walked_now ? tree->walked.private_hugetlb
                                                : max64(tree->sum.hugetlb - shared, 0);

    return (pss != UNKNOWN ? pss : tree_refused_pss(tree)) + tree_swap(tree) + private +
           shared / max64((int64_t)watch->running, 1);
}

/* The most that a walk could find. */
static int64_t ceiling_of(const struct watch *watch, const struct rank *rank)
{
    const struct watched *watched = rank->watched;

    if (watched->sample.pss == UNKNOWN)
        return held_by(watch, rank);
    return min64(watched->sample.pss + estimate_doubt(&watch->pool, rank),
                 max64(watched->sample.rss, rank->tree.sum.rss)) +
           rank->tree.sum.noise + max64(rank->tree.sum.swap, 0) + max64(rank->tree.sum.hugetlb, 0);
}

static int64_t estimated_total(const struct watch *watch)
{
    int64_t total = 0;

    FOR_EACH_SAMPLED (rank, watch)
        total += held_by(watch, rank);
    return total;
}

/* The node's total by true readings, and at least that much. */
static int64_t confirmed_total(struct watch *watch)
{
    int64_t total = 0;

    FOR_EACH_SAMPLED (rank, watch) {
        watch_walk(watch, rank);
        total += rank->watched->walked_now ? held_by(watch, rank) : 0;
    }
    FOR_EACH_SAMPLED (rank, watch)
        total -= walk_error_bound(watch, rank);
    return max64(total, 0);
}

/* Only the first is reported. */
static void report_breach(struct watch *watch, const struct rank *rank, int64_t limit, int64_t pss,
                          int64_t gpu)
{
    struct entry entry =
        local_node_incident(watch->local, rank ? INCIDENT_RANK_LIMIT : INCIDENT_NODE_LIMIT, rank);

    if (watch->check.tripped)
        return;
    entry.incident.limit = limit;
    entry.incident.pss = pss;
    entry.incident.gpu = gpu;
    entry.incident.rss = rank ? rank->watched->sample.rss : watch_total(watch).rss;
    local_node_send(watch->local, &entry);
    watch->local->breach_ms = entry.incident.time_ms;
    watch->check.tripped = watch->urgent = true;
}

static void check_own_limits(struct watch *watch, const struct limits *limits)
{
    int64_t ceiling = 0;

    FOR_EACH_SAMPLED (rank, watch) {
        ceiling += ceiling_of(watch, rank);
        if (watch->check.tripped || !limits->rank || ceiling_of(watch, rank) <= limits->rank)
            continue;
        watch_walk(watch, rank);
        if (rank->watched->walked_now && held_by(watch, rank) > limits->rank &&
            held_by(watch, rank) - walk_error_bound(watch, rank) > limits->rank)
            report_breach(watch, rank, limits->rank, held_by(watch, rank), UNKNOWN);
    }
    if (limits->node && !watch->check.tripped && ceiling > limits->node) {
        int64_t pss = confirmed_total(watch);

        if (pss > limits->node)
            report_breach(watch, NULL, limits->node, pss, UNKNOWN);
    }
}

static void send_tally(struct watch *watch, int32_t round, int64_t pss)
{
    struct tally tally = {watch->local->setup.node, round, max64(pss, 0)};

    watch->check.has_told = true;
    watch->check.told_pss = tally.pss;
    local_node_send(watch->local, &(struct entry){ENTRY_TALLY, .tally = tally});
}

static void check_limits(struct watch *watch, struct limit_check *check)
{
    const struct limits *limits = &watch->sampling->limits;

    /* The drivers' figures are true readings already. */
    FOR_EACH_SAMPLED (rank, watch)
        if (limits->gpu && rank->watched->gpu_least > limits->gpu)
            report_breach(watch, rank, limits->gpu, rank->watched->sample.pss,
                          rank->watched->gpu_least);
    if ((limits->rank || limits->node) && watch->now >= check->rest_until_ms) {
        int64_t start_us = thread_cpu_us();

        check_own_limits(watch, limits);
        check->rest_until_ms = watch->now + (thread_cpu_us() - start_us) * REST_FACTOR / 1000;
    }
    int64_t pss = estimated_total(watch);
    /* The first tally only asks for an allowance. */
    if (limits->job &&
        (!check->has_told || (check->allowance && pss > check->told_pss + check->allowance)))
        send_tally(watch, UNKNOWN, pss);
}

void limit_check_run(struct watch *watch, const struct order *order)
{
    bool confirms = order && order->kind == ORDER_CONFIRM;

    if (!watch->check.tripped && watch->running > 0)
        check_limits(watch, &watch->check);
    if (order)
        send_tally(watch, order->round, confirms ? confirmed_total(watch) : estimated_total(watch));
    watch->urgent |= confirms;
}

int64_t limit_check_headroom(const struct watch *watch)
{
    const struct limits *limits = &watch->sampling->limits;
    int64_t headroom = INT64_MAX;
    int64_t total = 0;

    FOR_EACH_SAMPLED (rank, watch) {
        total += ceiling_of(watch, rank);
        if (limits->rank)
            headroom = min64(headroom, limits->rank - ceiling_of(watch, rank));
    }
    if (limits->node)
        headroom = min64(headroom, limits->node - total);
    if (limits->job)
        headroom = min64(headroom, watch->check.told_pss + watch->check.allowance - total);
    return headroom;
}
