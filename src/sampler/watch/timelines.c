/* Putting a pass's samples, and the spikes that came before them, on the node's timelines. */
#include "sampler/watch/watched.h"

#include <errno.h>

enum {
    ENDING_TOGETHER_MS = 250,
    LONGEST_DELAY_MS = 2000,
    DAEMON_PERIOD_MS = 3900,
    DAEMON_WALK_PERIOD_MS = 60000
};

/* The rank at its spike: the nearer of the samples around it, plus memory taken to be private. */
static struct point spike_of(const struct rank *rank, int64_t spike_rss, int64_t time_ms)
{
    const struct watched *watched = rank->watched;
    const struct point *near = rank_is_running(rank) && watched->previous.rss > watched->sample.rss
                                   ? &watched->previous
                                   : &watched->sample;
    int64_t pss =
        near->rss == UNKNOWN ? spike_rss : sum_known(near->pss, max64(spike_rss - near->rss, 0));

    return (struct point){time_ms, pss, spike_rss, max64(near->vsize, spike_rss), POINT_SPIKE};
}

/* The node at the largest of its ranks' spikes, with the others at the lower of their samples.
 * A lengthened interval can hold a whole phase of the job, so there all rises are added up. So can
 * the time in which a busy host gave the sampler no turn. */
struct node_spike {
    struct point floor;
    bool adds_all;
    int64_t pss_above;
    int64_t rss_above;
    int64_t all_above;
    int64_t unmarked; /* the rises that page faults suggest, in ranks without a spike */
};

/* When ranks end together, whichever is last holds all that they shared for a moment. That would
 * give a different rank a higher peak in every run, so the gain is put off until it has lasted. */
static struct point without_brief_inheritance(const struct watch *watch,
                                              const struct watched *watched)
{
    const struct point *last = &watched->series.latest;
    struct point sample = watched->sample;
    int64_t own = last->pss + max64(sample.rss - last->rss, 0);

    if (watch->rank_ended_ms && sample.time_ms - watch->rank_ended_ms < ENDING_TOGETHER_MS &&
        last->pss > 0 && sample.pss > own) {
        sample.pss = own;
        sample.quality = POINT_ESTIMATED;
    }
    return sample;
}

static void record_rank(const struct watch *watch, struct rank *rank, struct node_spike *node)
{
    struct watched *watched = rank->watched;
    struct statistics *statistics = &watched->series.statistics;
    bool running = rank_is_running(rank);
    int64_t low_pss = running ? max64(min64(watched->previous.pss, watched->sample.pss), 0) : 0;
    int64_t low_rss = running ? max64(min64(watched->previous.rss, watched->sample.rss), 0) : 0;

    node->floor.pss += low_pss;
    node->floor.rss += low_rss;
    if (rank->change.spike_rss) {
        struct point spike = spike_of(rank, rank->change.spike_rss, node->floor.time_ms);

        series_add(&watched->series, &spike);
        statistics->hwm = max64(statistics->hwm, running ? 0 : spike.rss);
        node->all_above += max64(spike.pss - low_pss, 0);
        if (node->adds_all) {
            node->pss_above += max64(spike.pss - low_pss, 0);
            node->rss_above += spike.rss - low_rss;
        } else if (spike.pss - low_pss > node->pss_above) {
            node->pss_above = spike.pss - low_pss;
            node->rss_above = spike.rss - low_rss;
        }
    } else if (running && watch->is_resting) {
        node->unmarked += max64(min64(rank->tree.sum.hwm - low_rss, watched->faulted), 0);
    }
    if (running) {
        struct point sample = without_brief_inheritance(watch, watched);

        series_add(&watched->series, &sample);
        watched->most_swap = max64(watched->most_swap, tree_swap(&rank->tree));
        watched->most_hugetlb = max64(watched->most_hugetlb, rank->tree.sum.hugetlb);
        statistics->hwm =
            max64(statistics->hwm, tree_high_water(&rank->tree, statistics->rss.high));
        statistics->vsize_peak =
            max64(statistics->vsize_peak, max64(rank->tree.sum.vsize_peak, rank->tree.sum.vsize));
    } else if (rank_has_ended(rank)) {
        watched->ended_ms = watch->now;
        series_end(&watched->series, watch->now, false);
    }
    rank->change = (struct tree_change){0};
}

void timelines_take_ranks(struct watch *watch)
{
    struct series *node = &watch->series[NODE_RANKS];
    int64_t now = watch->now, before_ms = watch->before_ms ? watch->before_ms : now;
    struct node_spike spike = {.floor = {(before_ms + now) / 2, 0, 0, UNKNOWN, POINT_SPIKE},
                               .adds_all = watch->is_resting ||
                                           now - before_ms >
                                               watch->sampling->interval_ms + LONGEST_DELAY_MS};
    struct point total = watch_total(watch);

    FOR_EACH_RANK (rank, watch->ranks)
        if (rank_is_followed(rank))
            record_rank(watch, rank, &spike);
    watch->ceiling = max64(spike.floor.pss + spike.all_above, total.pss);
    spike.floor.pss += spike.pss_above + spike.unmarked;
    spike.floor.rss += spike.rss_above + spike.unmarked;
    if (spike.pss_above > 0 && spike.floor.pss > max64(total.pss, node->latest.pss))
        series_add(node, &spike.floor);
    if (total.rss > 0)
        series_add(node, &total);
    else if (node->latest.rss > 0)
        series_end(node, now, true);
}

/* `is_fresh` tells whether the ranks are much as they were when they were last walked. */
static struct pss_parts sum_ranks(const struct watch *watch, bool *is_fresh)
{
    struct pss_parts sum = {0};
    int64_t moved = 0;

    FOR_EACH_SAMPLED (rank, watch) {
        const struct last_walk *walk = &rank->watched->walk;
        int64_t pss = rank->watched->sample.pss;

        sum.pss = sum_known(sum.pss, pss);
        sum.shmem += estimate_shmem(&watch->pool, rank);
        /* What it has let go of since the walk may be just that part. */
        sum.reclaimable += max64(walk->reclaimable - max64(walk->pss - pss, 0), 0);
        moved += distance64(pss, walk->pss);
    }
    *is_fresh = moved <= sum.pss / 100;
    return sum;
}

static void follow(struct watch *watch, enum node_series which, int64_t bytes)
{
    if (bytes > 0 || watch->series[which].latest.pss > 0)
        series_add_value(&watch->series[which], watch->now, max64(bytes, 0));
}

void timelines_take_need(struct watch *watch)
{
    struct peak_need *peak = &watch->need;
    const struct statistics *node = &watch->series[NODE_RANKS].statistics;
    bool is_fresh;
    struct pss_parts ranks = sum_ranks(watch, &is_fresh);

    if (node->samples == 0)
        return;
    struct need need =
        need_measure(&watch->local->cgroup, &watch->local->unmapped, watch->ranks, &ranks);
    /* A new peak above this sample is a spike since the last, maybe of what is unmapped now. */
    int64_t lasting = min64(peak->last_unmapped, need.unmapped_shared);
    int64_t lasting_swap = min64(watch->series[NODE_SWAP].latest.pss, need.swap);
    int64_t spike = node->pss.high + max64(lasting, 0) + need.kernel + lasting_swap + need.hugetlb;
    peak->last_unmapped = need.unmapped_shared;
    peak->last_outside = max64(need.unmapped_shared, 0) + need.swap + ranks.hugetlb;
    if (node->pss.high > peak->highest_pss && need.total != UNKNOWN && spike > need.total) {
        need.total = spike;
        need.unmapped_shared = lasting;
        need.swap = lasting_swap;
    }
    peak->highest_pss = node->pss.high;
    follow(watch, NODE_CHARGE, need.charge);
    follow(watch, NODE_SWAP, ranks.swap);
    follow(watch, NODE_HUGETLB, ranks.hugetlb);

    /* Only a walk shows what is reclaimable, so the first one at the peak's level settles it. */
    int64_t reclaimable = peak->parts.reclaimable;
    int64_t slack = max64(peak->level, 0) / 100;
    if (need.total > peak->level + slack ||
        (need.total >= peak->level - slack && is_fresh && !peak->is_settled)) {
        peak->level = max64(peak->level, need.total);
        peak->is_settled = is_fresh;
        reclaimable = need.reclaimable;
    } else if (need.total >= peak->level - slack && is_fresh) {
        reclaimable = min64(reclaimable, need.reclaimable);
    }
    if (need.total > peak->parts.total)
        peak->parts = need;
    if (peak->parts.total != UNKNOWN)
        peak->parts.reclaimable = min64(reclaimable, peak->parts.total - peak->parts.kernel -
                                                         max64(peak->parts.unmapped_shared, 0));
    peak->parts.charge = watch->series[NODE_CHARGE].statistics.pss.high;
}

void timelines_take_daemon(struct watch *watch)
{
    struct series *series = &watch->series[NODE_DAEMON];
    struct tree *tree = &watch->ranks->daemon.tree;
    int64_t now = watch->now;
    /* A daemon changes most while its ranks start, and is at its largest as they finish. */
    int64_t period = rank_list_all_finishing(watch->ranks)
                         ? 0
                         : min64((now - watch->first_ms) / 8, DAEMON_PERIOD_MS);

    if (now - series->latest.time_ms < period)
        return;
    tree_count(tree, &watch->local->fs, &(struct tree_change){0});
    if (tree->count == 0)
        return;
    struct point sample = {now, series->latest.pss, tree->sum.rss, tree->sum.vsize,
                           POINT_ESTIMATED};
    if (distance64(sample.rss, watch->daemon_walk_rss) > sample.rss / 200 ||
        now - watch->daemon_walk_ms > DAEMON_WALK_PERIOD_MS) {
        const struct tree_reading reading = tree_walk(tree, &watch->local->fs, true);

        if (reading.failure && reading.failure != ESRCH)
            watch->ranks->daemon.problem = tree_problem(reading.failure);
        watch->daemon_walk_ms = now;
        watch->daemon_walk_rss = sample.rss;
        sample.pss = reading.memory.pss;
        if (tree->sum.noise && sample.pss != UNKNOWN)
            sample.rss = reading.memory.rss;
        sample.quality = POINT_MEASURED;
    } else if (tree->sum.noise) {
        sample.rss = series->latest.rss;
    }
    series_add(series, &sample);
    series->statistics.hwm =
        max64(series->statistics.hwm, tree_high_water(tree, series->statistics.rss.high));
}
