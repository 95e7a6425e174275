#include "sampler/watch/new_highs.h"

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

void new_highs_run(struct new_highs *highs, struct watch *watch, bool routine)
{
    const struct local_node_setup *setup = &watch->local->setup;
    struct outside_pss counted = outside_pss_counted(&watch->local->rank_list);
    int64_t outside = counted.swap + counted.hugetlb;
    int64_t pss = sum_known(watch_total(watch).pss, outside);
    int64_t width =
        1 + highs->messages / MESSAGES_PER_WIDENING / max64(setup->policy.message_allowance, 1);
    bool resting = routine && distance64(pss, highs->latest) <= pss / 200;

    highs->latest = pss;
    if (resting ? !is_above(pss, highs->rested, width * RESTING_STEP_PERCENT)
                : !is_above(pss, highs->told, width * CLIMBING_STEP_PERCENT))
        return;
    highs->told = max64(highs->told, pss);
    highs->rested = resting ? pss : highs->rested;
    highs->messages++;
    local_node_send(
        watch->local,
        &(struct entry){ENTRY_NEW_HIGH, .new_high = {setup->node, pss, resting,
                                                     is_near_kill(&watch->cgroup), outside}});
}

void new_highs_note_reading(struct new_highs *highs, int64_t pss)
{
    /* An estimate that stays a little high must not ask for one reading after another. */
    if (highs->latest > pss && highs->latest - pss <= pss / 20)
        pss = highs->latest;
    highs->told = highs->rested = highs->read = max64(highs->read, pss);
}

bool new_highs_is_unread(const struct new_highs *highs)
{
    return is_above(highs->latest, highs->read, RESTING_STEP_PERCENT);
}
