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

static void record_rank(const struct watch *watch, struct rank *rank, int64_t now,
                        struct node_spike *node)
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
        watched->most_outside.swap = max64(watched->most_outside.swap, tree_swap(&rank->tree));
        watched->most_outside.hugetlb =
            max64(watched->most_outside.hugetlb, rank->tree.sum.hugetlb);
        statistics->hwm =
            max64(statistics->hwm, tree_high_water(&rank->tree, statistics->rss.high));
        statistics->vsize_peak =
            max64(statistics->vsize_peak, max64(rank->tree.sum.vsize_peak, rank->tree.sum.vsize));
    } else if (rank_has_ended(rank)) {
        watched->ended_ms = now;
        series_end(&watched->series, now, false);
    }
    rank->change = (struct tree_change){0};
}

void timelines_take_ranks(struct timelines *timelines, struct watch *watch, int64_t now)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct node_spike spike = {.floor = {timelines->pass_ms ? (timelines->pass_ms + now) / 2 : now,
                                         0, 0, UNKNOWN, POINT_SPIKE}};
    struct point total = watch_total(watch);
    int64_t due_ms = timelines->pass_ms + watch->local->setup.sampling.interval_ms;

    spike.adds_all = watch->is_resting || (timelines->pass_ms && now - due_ms > LONGEST_DELAY_MS);
    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_list->ranks[i]->watched && rank_list->ranks[i]->watched->ended_ms == UNKNOWN)
            record_rank(watch, rank_list->ranks[i], now, &spike);
    watch->ceiling = max64(spike.floor.pss + spike.all_above, total.pss);
    spike.floor.pss += spike.pss_above + spike.unmarked;
    spike.floor.rss += spike.rss_above + spike.unmarked;
    if (spike.pss_above > 0 && spike.floor.pss > max64(total.pss, watch->node.latest.pss))
        series_add(&watch->node, &spike.floor);
    if (total.rss > 0)
        series_add(&watch->node, &total);
    else if (watch->node.latest.rss > 0)
        series_end(&watch->node, now, true);
    timelines->pass_ms = now;
}

void timelines_take_daemon(struct timelines *timelines, struct watch *watch, int64_t now)
{
    const struct point *last = &watch->daemon.latest;
    const struct counters *counters = &watch->daemon_tree.sum;
    struct tree_change change = {0};
    struct tree_reading reading;

    /* A daemon changes most while its ranks start, and is at its largest as they finish. */
    if (!timelines->daemon_ms)
        timelines->first_ms = now;
    int64_t period = rank_list_all_finishing(&watch->local->rank_list)
                         ? 0
                         : min64((now - timelines->first_ms) / 8, DAEMON_PERIOD_MS);
    if (watch->daemon_tree.count == 0 || now - timelines->daemon_ms < period)
        return;
    timelines->daemon_ms = now;
    tree_count(&watch->daemon_tree, &watch->local->fs, &change);
    if (watch->daemon_tree.count == 0)
        return;
    struct point sample = {now, last->pss, counters->rss, counters->vsize, POINT_ESTIMATED};
    if (distance64(sample.rss, timelines->daemon_walk_rss) > sample.rss / 200 ||
        now - timelines->daemon_walk_ms > DAEMON_WALK_PERIOD_MS) {
        if (tree_walk(&watch->daemon_tree, &watch->local->fs, true, &reading) < 0 && errno != ESRCH)
            watch->daemon_problem = tree_problem(errno);
        timelines->daemon_walk_ms = now;
        timelines->daemon_walk_rss = sample.rss;
        sample.pss = reading.memory.pss;
        if (counters->noise && sample.pss != UNKNOWN)
            sample.rss = reading.memory.rss;
        sample.quality = POINT_MEASURED;
    } else if (counters->noise) {
        sample.rss = last->rss;
    }
    series_add(&watch->daemon, &sample);
    watch->daemon.statistics.hwm =
        max64(watch->daemon.statistics.hwm,
              tree_high_water(&watch->daemon_tree, watch->daemon.statistics.rss.high));
}
