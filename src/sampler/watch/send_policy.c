/* When a watching node sends an update, and what goes in it.
 *
 * Open MPI 5's launcher keeps some memory for every message that it ever gets. So a node has an
 * allowance, which refills slowly. While it is ample every change is sent within a second; as it
 * runs down, only ever larger new peaks are, and the rest waits and is thinned.
 *
 * A site keeps a record of every job, and wants it small. There the gaps between updates grow with
 * the job's age. Each update has the node's totals and the ranks that have just ended, and it has
 * the running ranks as often as its share of bytes pays for them. */

#include "base/clock.h"
#include "sampler/watch/watched.h"

enum {
    /* What a message leaves behind in the launcher. */
    MESSAGE_COST = 2900,
    BYTE_COST = 4,
    /* With the last update, a day's messages stay under 2 MiB. */
    RESERVE = 640 * 1024,
    REFILL_PER_DAY = 800 * 1024,
    DAY_MS = 86400000,
    SHORTEST_GAP_MS = 1000,
    SHORTEST_HEARTBEAT_MS = 4000,
    THIN_RANK_POINTS = 10,
    THIN_NODE_POINTS = 100,
};

/* For a small record. Its bytes are those on the wire; a file has about five times as many. */
enum {
    SMALL_RESERVE = 5000,
    SMALL_SHARE = 350, /* of each update */
    SMALL_LONGEST_GAP_MS = 3600000,
    SMALL_PEAK_PPM = 100000,
    SMALL_RANK_POINTS = 4,
    SMALL_NODE_POINTS = 13,
    /* More ranks than this can be sent only seldom, so they wait until the node has stopped rising.
     */
    SMALL_FEW_RANKS = 16,
    SMALL_REST_MS = 60000,
};

#define AMPLE 0.5

struct selection {
    bool all;
    bool changed;
    int64_t peak_ppm;
    size_t node_points, rank_points; /* the most for each timeline */
    bool omits_running;              /* ranks */
    bool ends_once;                  /* a rank that has ended is not sent again */
};

static bool is_selected(const struct series *series, const struct selection *selection)
{
    return selection->all || (selection->changed && series->changed) ||
           series_has_new_peak(series, selection->peak_ppm);
}

static bool is_rank_selected(const struct rank *rank, const struct series *series,
                             const struct selection *selection)
{
    if (selection->ends_once && rank->watched->ended_ms != UNKNOWN)
        return series->changed;
    return !selection->omits_running && is_selected(series, selection);
}

/* How much higher a peak must be to be worth a message. */
static int64_t peak_worth_sending(double spent)
{
    return spent < 0.6 ? 2500 : spent < 0.8 ? 20000 : spent < 1 ? 100000 : 1000000;
}

/* How much of a rank must have moved for its processes to go with its track. */
static int64_t processes_worth_sending(const struct send_policy *policy, bool all)
{
    return all ? 0 : policy->spent < AMPLE / 2 ? 10000 : 200000;
}

static bool is_gpu_selected(const struct rank *rank, const struct selection *selection)
{
    return rank->watched && rank->watched->gpu &&
           is_rank_selected(rank, rank->watched->gpu, selection);
}

/* `owner` is NULL for the node's own. */
static struct track *add_track(struct update *update, enum track_kind kind,
                               const struct rank *owner, struct series *series, size_t most_points)
{
    struct track *track = &update->tracks[update->track_count++];

    *track = (struct track){kind, .rank = UNKNOWN, .pid = owner ? owner->pid : (int32_t)UNKNOWN,
                            .ended_ms = UNKNOWN, .earlier_hwm = UNKNOWN};
    series_give(series, most_points, track);
    return track;
}

static void add_series(struct update *update, const char *name, const struct rank *owner,
                       struct series *series, size_t most_points)
{
    struct track track;

    series_give(series, most_points, &track);
    if (track.point_count > 0)
        update->series[update->series_count++] =
            (struct named_series){name, track.points, track.point_count, owner ? owner->step : NULL,
                                  owner ? owner->number : (int32_t)UNKNOWN};
}

static void add_rank(struct update *update, const struct rank *rank, size_t most_points,
                     int64_t processes_ppm)
{
    struct watched *watched = rank->watched;
    struct track *track = add_track(update, TRACK_RANK, rank, &watched->series, most_points);

    track->step = rank->step;
    track->rank = rank->number;
    track->ended_ms = watched->ended_ms;
    track->problem = watched->problem;
    track->earlier_hwm = rank->earlier_hwm ? rank->earlier_hwm : UNKNOWN;
    track->swap = watched->most_swap;
    track->hugetlb = watched->most_hugetlb;
    rank_processes_describe(watched->processes, processes_ppm, track);
}

static void send_update(struct watch *watch, const struct selection *selection, bool final)
{
    struct send_policy *policy = &watch->policy;
    struct local_node *local = watch->local;
    struct series *series = watch->series;
    size_t ranks = watch->ranks->count, points = selection->rank_points;
    SCOPED(arena) arena = {0};
    struct update update = {
        .node = local->setup.node,
        .time_ms = watch->now,
        .final = final,
        .series =
            arena_alloc(&arena, NODE_SERIES + (local->gpu ? ranks : 0), sizeof *update.series),
        .cgroup = watch->cgroup,
        .unseen_rss = watch->unseen_rss,
        .cpu_us = (local->setup.policy.shares_thread ? watch->cpu_us : thread_cpu_us()) +
                  local->walkers_cpu_us + local->helper_cpu_us,
        .walks = watch->walks,
        .need = watch->need.parts,
        .agent_pss = selection->all ? local_node_agent_pss(local) : UNKNOWN};

    if (!update.series || !(update.tracks = arena_alloc(&arena, ranks + 2, sizeof *update.tracks)))
        return;
    add_track(&update, TRACK_NODE, NULL, &series[NODE_RANKS], selection->node_points);
    if (watch->ranks->daemon.pid &&
        (is_selected(&series[NODE_DAEMON], selection) || series[NODE_DAEMON].changed))
        add_track(&update, TRACK_DAEMON, &watch->ranks->daemon, &series[NODE_DAEMON], points)
            ->problem = watch->ranks->daemon.problem;
    add_series(&update, SERIES_CGROUP, NULL, &series[NODE_CHARGE], points);
    add_series(&update, SERIES_SWAPPED, NULL, &series[NODE_SWAP], points);
    add_series(&update, SERIES_HUGE_PAGES, NULL, &series[NODE_HUGETLB], points);
    add_series(&update, SERIES_GPU, NULL, &series[NODE_GPU], selection->node_points);
    FOR_EACH_RANK (rank, watch->ranks) {
        if (rank->watched && is_rank_selected(rank, &rank->watched->series, selection))
            add_rank(&update, rank, points, processes_worth_sending(policy, selection->all));
        if (is_gpu_selected(rank, selection))
            add_series(&update, SERIES_GPU, rank, rank->watched->gpu, points);
    }
    update.gpu = gpu_peaks_describe(&watch->gpu, watch->ranks, &arena);
    size_t length = local_node_send(local, &(struct entry){ENTRY_UPDATE, .update = update});
    policy->spent += (double)(MESSAGE_COST + BYTE_COST * length) / RESERVE /
                     local->setup.policy.message_allowance;
    policy->overdrawn += (int64_t)length - SMALL_SHARE;
    policy->sent_need = update.need;
    policy->sent_ms = watch->now;
    if (selection->all)
        policy->all_sent_ms = watch->now;
}

static bool need_has_changed(const struct need *sent, const struct need *need, int64_t ppm)
{
    int64_t least = max64((int64_t)((double)sent->total * (double)ppm / 1e6), MIB);

    return need->total - sent->total > least ||
           distance64(need->reclaimable, sent->reclaimable) > least;
}

/* A change in the daemon alone is worth no message. */
static bool has_news(const struct watch *watch, const struct selection *selection)
{
    FOR_EACH_RANK (rank, watch->ranks)
        if ((rank->watched && is_selected(&rank->watched->series, selection)) ||
            is_gpu_selected(rank, selection))
            return true;
    for (int i = 0; i < NODE_SERIES; i++)
        if (i != NODE_DAEMON && is_selected(&watch->series[i], selection))
            return true;
    return (selection->changed && watch->gpu.has_news) ||
           need_has_changed(&watch->policy.sent_need, &watch->need.parts, selection->peak_ppm);
}

/* Returns whether an update is due. */
static bool select_by_allowance(const struct send_policy *policy, const struct watch *watch,
                                int64_t now, struct selection *selection)
{
    bool ample = policy->spent < AMPLE;
    bool heartbeat = ample && now - policy->all_sent_ms >
                                  max64((now - policy->first_ms) / 4, SHORTEST_HEARTBEAT_MS);
    bool thin = policy->spent > AMPLE / 2 && watch->local->setup.policy.thins_timelines;

    selection->all |= heartbeat || !policy->sent_ms;
    selection->changed = ample;
    selection->peak_ppm = peak_worth_sending(policy->spent);
    selection->node_points = thin ? THIN_NODE_POINTS : SIZE_MAX;
    selection->rank_points = thin ? THIN_RANK_POINTS : SIZE_MAX;
    return now - policy->sent_ms >= SHORTEST_GAP_MS && has_news(watch, selection);
}

static bool select_for_small_record(struct send_policy *policy, const struct watch *watch,
                                    int64_t now, struct selection *selection)
{
    bool is_overdrawn = policy->overdrawn > SMALL_RESERVE;
    bool rises = series_has_new_peak(&watch->series[NODE_RANKS], SMALL_PEAK_PPM) ||
                 series_has_new_peak(&watch->series[NODE_CHARGE], SMALL_PEAK_PPM) ||
                 series_has_new_peak(&watch->series[NODE_GPU], SMALL_PEAK_PPM);
    int64_t gap_ms = rises ? 0 : min64((now - policy->first_ms) / 4, SMALL_LONGEST_GAP_MS);

    policy->rose_ms = rises ? now : policy->rose_ms;
    selection->changed = selection->ends_once = true;
    selection->omits_running =
        !selection->all && (is_overdrawn || (watch->running > SMALL_FEW_RANKS &&
                                             now - policy->rose_ms < SMALL_REST_MS));
    selection->node_points = SMALL_NODE_POINTS;
    selection->rank_points = is_overdrawn && watch->ranks->count > SMALL_FEW_RANKS
                                 ? SMALL_RANK_POINTS
                                 : THIN_RANK_POINTS;
    return watch->ranks->count > 0 && now - policy->sent_ms >= max64(gap_ms, SHORTEST_GAP_MS);
}

void send_policy_run(struct watch *watch, bool final)
{
    struct send_policy *policy = &watch->policy;
    int64_t now = watch->now;

    if (!policy->first_ms)
        policy->first_ms = policy->refilled_ms = policy->all_sent_ms = now;
    policy->spent -= (double)(now - policy->refilled_ms) / DAY_MS * REFILL_PER_DAY / RESERVE;
    policy->spent = policy->spent < 0 ? 0 : policy->spent;
    policy->refilled_ms = now;

    bool pressing = watch->urgent || (final && !policy->sent_final);
    struct selection selection = {.all = pressing};
    bool is_due = watch->local->setup.policy.keeps_record_small
                      ? select_for_small_record(policy, watch, now, &selection)
                      : select_by_allowance(policy, watch, now, &selection);

    if (final)
        selection.node_points = SIZE_MAX;
    if (pressing || is_due)
        send_update(watch, &selection, final);
    policy->sent_final = final;
    watch->urgent = false;
}
