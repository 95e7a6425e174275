/* What watching may cost: which ranks are walked, and how long the sampler sleeps. Waking is most
 * of what steady ranks cost, so the interval lengthens while they are at rest, unless that could
 * hide a peak or let them pass a limit. */
#include "sampler/watch/watched.h"

#include <unistd.h>

#include "base/clock.h"

enum {
    SAVINGS_MS = 10000, /* unused budget is kept for this long */
    LOAN_MS = 60000,    /* and so much is lent to check a peak that rests on a guess */
    /* Processes outside the job change PSS too, and no counter of ours shows it. So walks are
     * repeated, at this many times their cost: sooner if they could move its PSS by 3%. */
    REFRESH_SHARING = 200,
    REFRESH_PRIVATE = 10000,
    SHORTEST_REFRESH_MS = 2000,
    PLATEAU_WALKS = 50, /* a peak is walked once it has lasted this many times the walk's cost */
    /* A walk while the ranks map this much in a pass would only have to be repeated. */
    BURST_BYTES = 4 * MIB,
    LONGEST_BURST_MS = 2000,
    WALK_US_PER_GIB = 12000,
};

#define FIRST_WALK_NEED 1e15

/* Above 1 if the rank should be walked, and the higher the sooner. */
static double need(const struct watch *watch, const struct rank *rank)
{
    const struct watched *watched = rank->watched;
    const struct last_walk *walk = &watched->walk;
    int64_t pss = watched->sample.pss;
    int64_t age = watch->now - walk->time_ms;

    if (!walk->time_ms)
        return FIRST_WALK_NEED + (double)pss;
    if (pss == UNKNOWN)
        return (double)age / SHORTEST_REFRESH_MS;
    double doubt = 100.0 * (double)estimate_doubt(&watch->pool, rank) / (double)max64(pss, MIB);
    int64_t grown = max64(rank->tree.sum.rss - walk->counted_rss, 0);
    int64_t cost_us = walk->cost_us + grown / MIB * WALK_US_PER_GIB / KIB;
    /* Private growth is estimated well, so it is checked only once it rests on a peak. */
    bool new_plateau = pss > watched->highest_walk + watched->highest_walk / 20 &&
                       watch->now - watched->moved_ms > cost_us * PLATEAU_WALKS / 1000;
    bool shares = estimate_exposed(&watch->pool, rank) > pss / 100 * 3;
    int64_t refresh_ms =
        cost_us * (int64_t)watch->running * (shares ? REFRESH_SHARING : REFRESH_PRIVATE) / 1000;
    double staleness = (double)age / (double)max64(refresh_ms, SHORTEST_REFRESH_MS);

    return (doubt > 1 ? doubt : 0) + (new_plateau ? 2 : 0) + (staleness > 1 ? staleness : 0);
}

static struct rank *neediest(const struct watch *watch)
{
    struct rank *chosen = NULL;
    double greatest = 1;

    FOR_EACH_SAMPLED (rank, watch) {
        double its = rank->watched->walked_now ? 0 : need(watch, rank);

        if (its > greatest) {
            greatest = its;
            chosen = rank;
        }
    }
    return chosen;
}

static void pay_for_walk(struct watch *watch, struct rank *rank)
{
    int64_t start_us = thread_cpu_us();

    watch_walk(watch, rank);
    watch->pace.credit_us -= thread_cpu_us() - start_us;
}

/* A new rank is small. One that was there before us may be huge, so it waits its turn, unless it
 * has forks: the counters cannot tell how much those still share, and it would be taken for too
 * small. */
static bool cannot_wait(const struct rank *rank)
{
    return !rank->watched->walk.time_ms &&
           (!rank->predates_sampler || rank->tree.inherited > rank->tree.sum.rss / 20);
}

static bool is_guessed_peak(const struct rank *rank)
{
    int64_t pss = rank->watched->sample.pss;

    return min64(estimate_copied(&rank->tree), pss - rank->watched->highest_walk) >
           max64(pss / 100, MIB);
}

void pace_walk(struct watch *watch)
{
    struct pace *pace = &watch->pace;
    int64_t now = watch->now, ppm = watch->sampling->cpu_budget_ppm;
    int64_t elapsed = pace->credited_ms ? now - pace->credited_ms : SAVINGS_MS / 2;

    pace->credit_us = min64(pace->credit_us + elapsed * ppm / 1000, SAVINGS_MS * ppm / 1000);
    pace->credited_ms = now;
    FOR_EACH_SAMPLED (rank, watch)
        if (cannot_wait(rank) ||
            (is_guessed_peak(rank) && pace->credit_us >= -LOAN_MS * ppm / 1000))
            pay_for_walk(watch, rank);
    if (watch->pool.churn - pace->churn < BURST_BYTES)
        pace->calm_ms = now;
    pace->churn = watch->pool.churn;
    if (pace->calm_ms < now && now - pace->calm_ms < LONGEST_BURST_MS)
        return;
    for (struct rank *rank; pace->credit_us > 0 && (rank = neediest(watch));) {
        pay_for_walk(watch, rank);
        if (!rank->watched->walked_now)
            break;
    }
}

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

void pace_take(struct watch *watch)
{
    struct pace *pace = &watch->pace;
    bool changed = !pace->rest_ms || watch->rank_ended_ms > pace->rest_ms ||
                   distance64(watch->need.last_outside, pace->outside) >
                       max64(watch->series[NODE_RANKS].latest.pss / CHANGE_DIVISOR, MIB);

    FOR_EACH_SAMPLED (rank, watch)
        changed |= has_changed(rank);
    if (!changed)
        return;
    pace->rest_ms = watch->now;
    pace->outside = watch->need.last_outside;
    if (!pace->fill_rate)
        pace->fill_rate =
            clamp64(sysconf(_SC_NPROCESSORS_ONLN) * CPU_FILL_RATE, CPU_FILL_RATE, NODE_FILL_RATE);
    FOR_EACH_SAMPLED (rank, watch)
        rank->watched->rest_rss = rank->watched->sample.rss;
}

/* Ranks that reached their high-water marks in turn could return to them together, and no mark
 * would show it. */
static bool could_hide_a_peak(const struct watch *watch)
{
    int64_t peak = watch->series[NODE_RANKS].statistics.pss.high;
    int64_t reach = watch->series[NODE_RANKS].latest.pss;

    FOR_EACH_SAMPLED (rank, watch)
        reach += max64(tree_earlier_rss(&rank->tree) - rank->tree.sum.rss, 0);
    return reach > peak + peak / 100 * HIDDEN_PEAK_PERCENT;
}

/* Without that, only a pass would find that the job has ended. */
static bool is_woken_by_an_exit(const struct watch *watch)
{
    FOR_EACH_SAMPLED (rank, watch)
        if (!rank_root_has_ended(rank) && (rank->watched->exit_watch >= 0 || watch->local->fs.root))
            return true;
    return false;
}

int64_t pace_interval(const struct watch *watch)
{
    const struct sampling *sampling = watch->sampling;
    const struct cgroup_use *cgroup = &watch->cgroup;
    int64_t interval =
        min64((watch->now - watch->pace.rest_ms) / REST_DIVISOR, sampling->longest_interval_ms);

    /* No high-water mark gives the mappings or stacks of a peak. */
    if (interval <= sampling->interval_ms || sampling->mappings || !is_woken_by_an_exit(watch) ||
        could_hide_a_peak(watch))
        return sampling->interval_ms;
    interval = min64(interval, limit_check_headroom(watch) / watch->pace.fill_rate);
    /* The kernel keeps this limit itself. We only want a recent sample for the news of a kill. */
    if (cgroup->limit != UNKNOWN)
        interval = min64(interval, (cgroup->limit - cgroup->used) / USUAL_FILL_RATE /
                                       (int64_t)watch->running);
    return max64(interval, sampling->interval_ms);
}
