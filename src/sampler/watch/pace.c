#include "sampler/watch/pace.h"

#include <unistd.h>

enum {
    /* A change is seen late by at most this part of the rest before it, which bounds the error of
     * a mean. */
    REST_DIVISOR = 20,
    CHANGE_DIVISOR = 200,
    HIDDEN_PEAK_PERCENT = 2
};

/* In a millisecond: a CPU that clears huge pages, all of a node's memory channels, and one thread
 * that takes ordinary page faults. */
#define CPU_FILL_RATE (16 * MIB)
#define NODE_FILL_RATE (512 * MIB)
#define USUAL_FILL_RATE MIB

/* Page faults show what came and went below the high-water mark, or in a brief child. */
static bool has_changed(const struct rank *rank)
{
    const struct watched *watched = rank->watched;
    int64_t least = watched->sample.rss / CHANGE_DIVISOR;

    return rank->change.spike_rss || rank->change.lost_rss ||
           watched->faulted > max64(least, MIB) ||
           distance64(watched->sample.rss, watched->rest_rss) > least + watched->noise;
}

void pace_take(struct pace *pace, struct watch *watch, int64_t now)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    bool changed = !pace->rest_ms || watch->rank_ended_ms > pace->rest_ms ||
                   distance64(watch->need.last_outside, pace->outside) >
                       max64(watch->node.latest.pss / CHANGE_DIVISOR, MIB);

    for (size_t i = 0; i < rank_list->count && !changed; i++)
        changed = rank_is_sampled(rank_list->ranks[i]) && has_changed(rank_list->ranks[i]);
    if (!changed)
        return;
    pace->rest_ms = now;
    pace->outside = watch->need.last_outside;
    if (!pace->fill_rate)
        pace->fill_rate =
            clamp64(sysconf(_SC_NPROCESSORS_ONLN) * CPU_FILL_RATE, CPU_FILL_RATE, NODE_FILL_RATE);
    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_is_sampled(rank_list->ranks[i]))
            rank_list->ranks[i]->watched->rest_rss = rank_list->ranks[i]->watched->sample.rss;
}

/* Ranks that reached their high-water marks in turn could return to them together, and no mark
 * would show it. */
static bool could_hide_a_peak(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    int64_t peak = watch->node.statistics.pss.high;
    int64_t reach = watch->node.latest.pss;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct tree *tree = &rank_list->ranks[i]->tree;

        reach += max64(tree_earlier_rss(tree) - tree->sum.rss, 0);
    }
    return reach > peak + peak / 100 * HIDDEN_PEAK_PERCENT;
}

/* Without that, only a pass would find that the job has ended. */
static bool is_woken_by_an_exit(const struct watch *watch)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (rank_is_sampled(rank) && !rank_root_has_ended(rank) &&
            (rank->watched->exit_watch >= 0 || watch->local->setup.root))
            return true;
    }
    return false;
}

int64_t pace_interval(const struct pace *pace, const struct watch *watch, int64_t headroom,
                      int64_t now)
{
    const struct sampling *sampling = &watch->local->setup.sampling;
    const struct cgroup_use *cgroup = &watch->cgroup;
    int64_t interval = min64((now - pace->rest_ms) / REST_DIVISOR, sampling->longest_interval_ms);

    /* No high-water mark gives the mappings or stacks of a peak. */
    if (interval <= sampling->interval_ms || sampling->mappings || !is_woken_by_an_exit(watch) ||
        could_hide_a_peak(watch))
        return sampling->interval_ms;
    interval = min64(interval, headroom / pace->fill_rate);
    /* The kernel keeps this limit itself. We only want a recent sample for the news of a kill. */
    if (cgroup->limit != UNKNOWN)
        interval = min64(interval, (cgroup->limit - cgroup->used) / USUAL_FILL_RATE /
                                       (int64_t)watch->running);
    return max64(interval, sampling->interval_ms);
}
