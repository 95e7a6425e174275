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
    return min64(watched->sample.pss +
                     estimate_doubt(&watched->estimate, &watch->pool, &rank->tree),
                 max64(watched->sample.rss, rank->tree.sum.rss)) +
           rank->tree.sum.noise + max64(rank->tree.sum.swap, 0) + max64(rank->tree.sum.hugetlb, 0);
}

static int64_t estimated_total(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t total = 0;

    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_is_sampled(rank_list->ranks[i]))
            total += held_by(watch, rank_list->ranks[i]);
    return total;
}

/* The node's total by true readings, and at least that much; UNKNOWN if none could be had. */
static int64_t confirmed_total(struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t total = UNKNOWN;

    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        watch_walk(watch, rank);
        if (rank->watched->walked_now)
            total = max64(total, 0) + held_by(watch, rank);
    }
    return total == UNKNOWN ? UNKNOWN : max64(total - walk_error_bound(watch, NULL), 0);
}

static void report_breach(struct limit_check *check, struct watch *watch, const struct rank *rank,
                          int64_t limit, int64_t pss, int64_t gpu)
{
    struct entry entry =
        local_node_incident(watch->local, rank ? INCIDENT_RANK_LIMIT : INCIDENT_NODE_LIMIT, rank);

    entry.incident.limit = limit;
    entry.incident.pss = pss;
    entry.incident.gpu = gpu;
    entry.incident.rss = rank ? rank->watched->sample.rss : watch_total(watch).rss;
    local_node_send(watch->local, &entry);
    watch->local->breach_ms = entry.incident.time_ms;
    check->tripped = watch->urgent = true;
}

static void check_own_limits(struct limit_check *check, struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    const struct limits *limits = &watch->local->setup.sampling.limits;
    int64_t ceiling = 0;

    for (size_t i = 0; i < rank_list->count && !check->tripped; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        ceiling += ceiling_of(watch, rank);
        if (!limits->rank || ceiling_of(watch, rank) <= limits->rank)
            continue;
        watch_walk(watch, rank);
        if (rank->watched->walked_now && held_by(watch, rank) > limits->rank &&
            held_by(watch, rank) - walk_error_bound(watch, rank) > limits->rank)
            report_breach(check, watch, rank, limits->rank, held_by(watch, rank), UNKNOWN);
    }
    if (limits->node && !check->tripped && ceiling > limits->node) {
        int64_t pss = confirmed_total(watch);

        if (pss > limits->node)
            report_breach(check, watch, NULL, limits->node, pss, UNKNOWN);
    }
}

/* The drivers' figures are true readings already. */
static void check_gpu_limit(struct limit_check *check, struct watch *watch, int64_t limit)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    for (size_t i = 0; i < rank_list->count && !check->tripped; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (rank_is_sampled(rank) && rank->watched->gpu_least > limit)
            report_breach(check, watch, rank, limit, rank->watched->sample.pss,
                          rank->watched->gpu_least);
    }
}

static void send_tally(struct limit_check *check, struct watch *watch, int32_t round, int64_t pss)
{
    struct tally tally = {watch->local->setup.node, round, max64(pss, 0)};

    check->has_told = true;
    check->told_pss = tally.pss;
    local_node_send(watch->local, &(struct entry){ENTRY_TALLY, .tally = tally});
}

void limit_check_run(struct limit_check *check, struct watch *watch, int64_t now)
{
    const struct limits *limits = &watch->local->setup.sampling.limits;

    if (check->tripped || watch->running == 0)
        return;
    if (limits->gpu)
        check_gpu_limit(check, watch, limits->gpu);
    if ((limits->rank || limits->node) && now >= check->rest_until_ms) {
        int64_t start_us = thread_cpu_us();

        check_own_limits(check, watch);
        check->rest_until_ms = now + (thread_cpu_us() - start_us) * REST_FACTOR / 1000;
    }
    int64_t pss = estimated_total(watch);
    /* The first tally only asks for an allowance. */
    if (limits->job &&
        (!check->has_told || (check->allowance && pss > check->told_pss + check->allowance)))
        send_tally(check, watch, UNKNOWN, pss);
}

int64_t limit_check_headroom(const struct limit_check *check, const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    const struct limits *limits = &watch->local->setup.sampling.limits;
    int64_t headroom = INT64_MAX;
    int64_t largest = 0;
    int64_t total = 0;

    if (!limits->rank && !limits->node && !limits->job)
        return headroom;
    for (size_t i = 0; i < rank_list->count; i++) {
        int64_t ceiling =
            rank_is_sampled(rank_list->ranks[i]) ? ceiling_of(watch, rank_list->ranks[i]) : 0;

        largest = max64(largest, ceiling);
        total += ceiling;
    }
    if (limits->rank)
        headroom = limits->rank - largest;
    if (limits->node)
        headroom = min64(headroom, limits->node - total);
    if (limits->job)
        headroom = min64(headroom, check->told_pss + check->allowance - total);
    return headroom;
}

void limit_check_tally(struct limit_check *check, struct watch *watch, const struct order *order)
{
    bool confirm = order->kind == ORDER_CONFIRM;

    send_tally(check, watch, order->round,
               confirm ? confirmed_total(watch) : estimated_total(watch));
    watch->urgent |= confirm;
}
