#include "sampler/watch/limit_check.h"

#include "base/clock.h"
#include "sampler/watch/walk_error.h"

/* A job that sits just under a limit is walked at most a twentieth of the time. */
enum {
    REST_FACTOR = 20
};

/* Its sample, or for a rank that cannot be walked at all, the least that it can have. */
static int64_t pss_of(const struct rank *rank)
{
    int64_t pss = rank->watched->sample.pss;

    return pss != UNKNOWN ? pss : tree_refused_pss(&rank->tree);
}

/* The most that a walk could find. */
static int64_t ceiling_of(const struct watch *watch, const struct rank *rank)
{
    const struct watched *watched = rank->watched;

    if (watched->sample.pss == UNKNOWN)
        return pss_of(rank);
    return min64(watched->sample.pss +
                     estimate_doubt(&watched->estimate, &watch->pool, &rank->tree),
                 max64(watched->sample.rss, rank->tree.sum.rss)) +
           rank->tree.sum.noise;
}

static int64_t estimated_total(const struct watch *watch)
{
    const struct roster *roster = &watch->site->roster;
    int64_t total = 0;

    for (size_t i = 0; i < roster->count; i++)
        if (rank_is_sampled(roster->ranks[i]))
            total += pss_of(roster->ranks[i]);
    return total;
}

/* The node's total by true readings, and at least that much; UNKNOWN if none could be had. */
static int64_t confirmed_total(struct watch *watch)
{
    const struct roster *roster = &watch->site->roster;
    int64_t total = UNKNOWN;

    for (size_t i = 0; i < roster->count; i++) {
        struct rank *rank = roster->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        watch_walk(watch, rank);
        if (rank->watched->walked_now)
            total = max64(total, 0) + pss_of(rank);
    }
    return total == UNKNOWN ? UNKNOWN : max64(total - skew_bound(watch, NULL), 0);
}

static void convict(struct guard *guard, struct watch *watch, const struct rank *rank,
                    int64_t limit, int64_t pss)
{
    struct entry entry =
        site_incident(watch->site, rank ? INCIDENT_RANK_LIMIT : INCIDENT_NODE_LIMIT, rank);

    entry.incident.limit = limit;
    entry.incident.pss = pss;
    entry.incident.rss = rank ? rank->watched->sample.rss : watch_total(watch).rss;
    site_send(watch->site, &entry);
    guard->tripped = watch->urgent = true;
}

static void check_own_limits(struct guard *guard, struct watch *watch)
{
    const struct roster *roster = &watch->site->roster;
    const struct limits *limits = &watch->site->setup.sampling.limits;
    int64_t ceiling = 0;

    for (size_t i = 0; i < roster->count && !guard->tripped; i++) {
        struct rank *rank = roster->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        ceiling += ceiling_of(watch, rank);
        if (!limits->rank || ceiling_of(watch, rank) <= limits->rank)
            continue;
        watch_walk(watch, rank);
        if (rank->watched->walked_now && pss_of(rank) > limits->rank &&
            pss_of(rank) - skew_bound(watch, rank) > limits->rank)
            convict(guard, watch, rank, limits->rank, pss_of(rank));
    }
    if (limits->node && !guard->tripped && ceiling > limits->node) {
        int64_t pss = confirmed_total(watch);

        if (pss > limits->node)
            convict(guard, watch, NULL, limits->node, pss);
    }
}

static void tell(struct guard *guard, struct watch *watch, int32_t round, int64_t pss)
{
    guard->has_told = true;
    guard->told_pss = max64(pss, 0);
    site_send(watch->site, &(struct entry){ENTRY_TALLY, .tally = {watch->site->setup.node, round,
                                                                  guard->told_pss}});
}

void guard_check(struct guard *guard, struct watch *watch, int64_t now)
{
    const struct limits *limits = &watch->site->setup.sampling.limits;

    if (guard->tripped || watch->running == 0)
        return;
    if ((limits->rank || limits->node) && now >= guard->rest_until_ms) {
        int64_t start_us = thread_cpu_us();

        check_own_limits(guard, watch);
        guard->rest_until_ms = now + (thread_cpu_us() - start_us) * REST_FACTOR / 1000;
    }
    int64_t pss = estimated_total(watch);
    /* The first alarm only asks for an allowance. */
    if (limits->job &&
        (!guard->has_told || (guard->allowance && pss > guard->told_pss + guard->allowance)))
        tell(guard, watch, UNKNOWN, pss);
}

void guard_tally(struct guard *guard, struct watch *watch, const struct order *order)
{
    bool confirm = order->kind == ORDER_CONFIRM;

    tell(guard, watch, order->round, confirm ? confirmed_total(watch) : estimated_total(watch));
    watch->urgent |= confirm;
}
