/* With --detail, a node tells the collector at once when it outgrows its detailed readings: updates
 * come too late for the job to be read at its peak. */
#include "sampler/watch/watched.h"

#include "base/clock.h"
#include "sampler/snapshot/reading.h"
#include "sampler/stacks/rank_stacks.h"

/* The steps widen with each so many messages, times the policy's allowance, so that a node that
 * grows all day sends a few hundred. */
enum {
    RESTING_STEP_PERCENT = 1,
    CLIMBING_STEP_PERCENT = 4,
    MESSAGES_PER_WIDENING = 16,
};

static bool is_above(int64_t pss, int64_t level, int64_t percent)
{
    return pss > level + max64(level / 100 * percent, MIB);
}

static bool is_near_kill(const struct cgroup_use *cgroup)
{
    return cgroup->limit > 0 && cgroup->used > cgroup->limit / 4 * 3;
}

/* A sample may have caught the peak on its way up, so the next interval counts too. */
static struct period moment_of_peak(const struct watch *watch)
{
    int64_t to_ms = watch->highs.peak_ms + watch->sampling->interval_ms;

    return rank_stacks_highest(watch->local,
                               (struct period){watch->highs.before_peak_ms * 1000, to_ms * 1000});
}

void new_highs_run(struct watch *watch, bool routine)
{
    struct new_highs *highs = &watch->highs;
    const struct local_node_setup *setup = &watch->local->setup;
    const struct counters counted = rank_list_sum(watch->ranks);
    int64_t outside = counted.swap + counted.hugetlb;
    int64_t pss = sum_known(watch_total(watch).pss, outside);
    int64_t width =
        1 + highs->messages / MESSAGES_PER_WIDENING / max64(setup->policy.message_allowance, 1);
    bool resting = routine && distance64(pss, highs->latest) <= pss / 200;

    struct new_high high = {setup->node, pss, resting, is_near_kill(&watch->cgroup), outside, 0, 0};

    highs->latest = pss;
    if (setup->sampling.stacks && watch->ceiling + outside > highs->peak + highs->peak / 200) {
        highs->peak = watch->ceiling + outside;
        highs->before_peak_ms =
            watch->before_ms ? watch->before_ms : watch->now - setup->sampling.interval_ms;
        highs->peak_ms = watch->now;
        highs->peak_is_told = false;
    }
    /* A peak is over once it stops rising, as blocks may be freed without a fall in PSS. */
    if (!highs->peak_is_told && is_above(highs->peak, highs->sites, width * RESTING_STEP_PERCENT) &&
        (watch->now > highs->peak_ms || is_above(highs->peak, pss, RESTING_STEP_PERCENT))) {
        highs->peak_is_told = true;
        highs->told_moment = moment_of_peak(watch);
        high.past_ms = highs->told_moment.to_us / 1000;
        high.past_percent = (highs->peak - highs->sites) / (highs->sites / 100 + 1);
    } else if (resting ? !is_above(pss, highs->rested, width * RESTING_STEP_PERCENT)
                       : !is_above(pss, highs->told, width * CLIMBING_STEP_PERCENT)) {
        return;
    }
    highs->told = max64(highs->told, pss);
    highs->rested = resting ? max64(highs->rested, pss) : highs->rested;
    highs->messages++;
    local_node_send(watch->local, &(struct entry){ENTRY_NEW_HIGH, .new_high = high});
}

/* The sites are those of `past`. `number` is UNKNOWN if the collector has not asked. */
static void read_in_detail(struct watch *watch, int32_t number, struct period past)
{
    struct new_highs *highs = &watch->highs;
    SCOPED(detail) detail = {.stacks.when = past};
    int64_t pss = reading_send(watch->local, &(struct reading_request){UNKNOWN, MARK_NEAR_PEAK,
                                                                       number, .detail = &detail});

    highs->sites = max64(highs->sites, detail.stacks.pss - (past.to_us ? 0 : detail.stacks.kept));
    /* An estimate that stays a little high must not ask for one reading after another. */
    if (highs->latest > pss && highs->latest - pss <= pss / 20)
        pss = highs->latest;
    highs->told = highs->rested = highs->read = max64(highs->read, pss);
}

/* Its sites are about to be rebuilt, so the search for the next begins. */
static void forget_peak(struct new_highs *highs)
{
    highs->peak = highs->latest;
    highs->sites = max64(highs->sites, highs->latest);
}

void new_highs_obey(struct watch *watch, const struct order *order)
{
    struct new_highs *highs = &watch->highs;
    int64_t time_us = (now_ms() - clamp64(order->ago_ms, 0, now_ms() - 1)) * 1000;
    bool is_own_peak = order->past_ms && order->past_ms == highs->told_moment.to_us / 1000;

    if (is_own_peak && highs->peak_is_told)
        forget_peak(highs);
    read_in_detail(watch, order->round,
                   is_own_peak                       ? highs->told_moment
                   : order->ago_ms || order->past_ms ? (struct period){time_us - 1000, time_us}
                                                     : PRESENT);
}

/* An order would come too late, and a job that leaks is largest as it ends. */
void new_highs_finish(struct watch *watch)
{
    struct new_highs *highs = &watch->highs;

    if (watch->check.tripped)
        return;
    if (is_above(highs->peak, highs->sites, RESTING_STEP_PERCENT)) {
        struct period past = moment_of_peak(watch);

        forget_peak(highs);
        if (past.to_us)
            read_in_detail(watch, UNKNOWN, past);
    }
    if (is_above(highs->latest, highs->read, RESTING_STEP_PERCENT))
        read_in_detail(watch, UNKNOWN, PRESENT);
}
