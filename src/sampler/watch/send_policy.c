/* When a watching node sends an update, and what goes in it.
 *
 * Open MPI 5's launcher keeps some memory for every message that it ever gets. So a node has an
 * allowance, which refills slowly. While it is ample every change is sent within a second; as it
 * runs down, only ever larger new peaks are, and the rest waits and is thinned.
 *
 * A site keeps a record of every job, and wants it small. There the gaps between updates grow with
 * the job's age. Each update has the node's totals and the ranks that have just ended, and it has
 * the running ranks as often as its share of bytes pays for them. */

#include <stdlib.h>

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
    NEED_SERIES = 3, /* the charge, swap and hugetlb */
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

static void add_track(struct update *update, struct series *series, struct track track,
                      size_t most_points)
{
    series_thin(series, most_points);
    series_describe(series, &track);
    update->tracks[update->track_count++] = track;
    series_mark_sent(series);
}

static void add_series(struct update *update, struct series *series, const char *name,
                       const struct rank *rank, size_t most_points)
{
    series_thin(series, most_points);
    if (series->count > 0)
        update->series[update->series_count++] =
            (struct named_series){name, series->points, series->count, rank ? rank->step : NULL,
                                  rank ? rank->number : (int32_t)UNKNOWN};
    series_mark_sent(series);
}

static bool is_gpu_selected(const struct rank *rank, const struct selection *selection)
{
    return rank->watched && rank->watched->gpu &&
           is_rank_selected(rank, rank->watched->gpu, selection);
}

static void add_gpu(struct update *update, struct watch *watch, const struct selection *selection,
                    struct arena *arena)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    add_series(update, &watch->gpu.node, SERIES_GPU, NULL, selection->node_points);
    for (size_t i = 0; i < rank_list->count; i++)
        if (is_gpu_selected(rank_list->ranks[i], selection))
            add_series(update, rank_list->ranks[i]->watched->gpu, SERIES_GPU, rank_list->ranks[i],
                       selection->rank_points);
    update->gpu = gpu_peaks_describe(&watch->gpu.peaks, rank_list, arena);
    update->cpu_us += watch->local->helper_cpu_us;
}

static void send_update(struct send_policy *policy, struct watch *watch,
                        const struct selection *selection, struct update update)
{
    struct local_node *local = watch->local;
    struct arena arena = {0};

    update.tracks = calloc(local->rank_list.count + 2, sizeof *update.tracks);
    update.series =
        calloc(NEED_SERIES + (local->gpu ? local->rank_list.count + 1 : 0), sizeof *update.series);
    if (!update.tracks || !update.series) {
        free(update.tracks);
        free(update.series);
        return;
    }
    add_track(&update, &watch->node,
              (struct track){.kind = TRACK_NODE,
                             .rank = UNKNOWN,
                             .pid = UNKNOWN,
                             .ended_ms = UNKNOWN,
                             .earlier_hwm = UNKNOWN},
              selection->node_points);
    if (local->setup.daemon && (is_selected(&watch->daemon, selection) || watch->daemon.changed))
        add_track(&update, &watch->daemon,
                  (struct track){.kind = TRACK_DAEMON,
                                 .rank = UNKNOWN,
                                 .pid = local->setup.daemon,
                                 .ended_ms = UNKNOWN,
                                 .problem = watch->daemon_problem,
                                 .earlier_hwm = UNKNOWN},
                  selection->rank_points);
    for (size_t i = 0; i < local->rank_list.count; i++) {
        const struct rank *rank = local->rank_list.ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || !is_rank_selected(rank, &watched->series, selection))
            continue;
        add_track(&update, &watched->series,
                  (struct track){.kind = TRACK_RANK,
                                 .step = rank->step,
                                 .rank = rank->number,
                                 .pid = rank->pid,
                                 .ended_ms = watched->ended_ms,
                                 .problem = watched->estimate.problem,
                                 .earlier_hwm = rank->earlier_hwm ? rank->earlier_hwm : UNKNOWN,
                                 .swap = watched->most_outside.swap,
                                 .hugetlb = watched->most_outside.hugetlb},
                  selection->rank_points);
        rank_processes_describe(watched->processes, processes_worth_sending(policy, selection->all),
                                &update.tracks[update.track_count - 1]);
    }
    add_series(&update, &watch->need.charge, SERIES_CGROUP, NULL, selection->rank_points);
    add_series(&update, &watch->need.swap, SERIES_SWAPPED, NULL, selection->rank_points);
    add_series(&update, &watch->need.hugetlb, SERIES_HUGE_PAGES, NULL, selection->rank_points);
    update.cpu_us += local->walkers_cpu_us;
    if (local->gpu)
        add_gpu(&update, watch, selection, &arena);
    policy->sent_need = update.need;
    size_t length = local_node_send(local, &(struct entry){ENTRY_UPDATE, .update = update});
    policy->spent += (double)(MESSAGE_COST + BYTE_COST * length) / RESERVE /
                     local->setup.policy.message_allowance;
    policy->overdrawn += (int64_t)length - SMALL_SHARE;
    policy->sent_ms = update.time_ms;
    if (selection->all)
        policy->all_sent_ms = update.time_ms;
    free(update.tracks);
    free(update.series);
    arena_release(&arena);
}

static bool need_has_changed(const struct need *sent, const struct need *need, int64_t ppm)
{
    int64_t least = max64((int64_t)((double)sent->total * (double)ppm / 1e6), MIB);

    return need->total - sent->total > least ||
           distance64(need->reclaimable, sent->reclaimable) > least;
}

static bool has_news(const struct send_policy *policy, const struct watch *watch,
                     const struct selection *selection)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    for (size_t i = 0; i < rank_list->count; i++)
        if ((rank_list->ranks[i]->watched &&
             is_selected(&rank_list->ranks[i]->watched->series, selection)) ||
            is_gpu_selected(rank_list->ranks[i], selection))
            return true;
    return is_selected(&watch->node, selection) || is_selected(&watch->need.charge, selection) ||
           is_selected(&watch->need.swap, selection) ||
           is_selected(&watch->need.hugetlb, selection) ||
           is_selected(&watch->gpu.node, selection) ||
           (selection->changed && watch->gpu.peaks.has_news) ||
           need_has_changed(&policy->sent_need, &watch->need.parts, selection->peak_ppm);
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
    return now - policy->sent_ms >= SHORTEST_GAP_MS && has_news(policy, watch, selection);
}

static bool select_for_small_record(struct send_policy *policy, const struct watch *watch,
                                    int64_t now, struct selection *selection)
{
    bool is_overdrawn = policy->overdrawn > SMALL_RESERVE;
    bool rises = series_has_new_peak(&watch->node, SMALL_PEAK_PPM) ||
                 series_has_new_peak(&watch->need.charge, SMALL_PEAK_PPM) ||
                 series_has_new_peak(&watch->gpu.node, SMALL_PEAK_PPM);
    int64_t gap_ms = rises ? 0 : min64((now - policy->first_ms) / 4, SMALL_LONGEST_GAP_MS);

    policy->rose_ms = rises ? now : policy->rose_ms;
    selection->changed = selection->ends_once = true;
    selection->omits_running =
        !selection->all && (is_overdrawn || (watch->running > SMALL_FEW_RANKS &&
                                             now - policy->rose_ms < SMALL_REST_MS));
    selection->node_points = SMALL_NODE_POINTS;
    selection->rank_points = is_overdrawn && watch->local->rank_list.count > SMALL_FEW_RANKS
                                 ? SMALL_RANK_POINTS
                                 : THIN_RANK_POINTS;
    return watch->local->rank_list.count > 0 &&
           now - policy->sent_ms >= max64(gap_ms, SHORTEST_GAP_MS);
}

void send_policy_run(struct send_policy *policy, struct watch *watch, int64_t now, bool final)
{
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
    if (pressing || is_due) {
        send_update(policy, watch, &selection,
                    (struct update){
                        .node = watch->local->setup.node,
                        .time_ms = now,
                        .final = final,
                        .cgroup = watch->cgroup,
                        .unseen_rss = watch->unseen_rss,
                        .cpu_us = watch->local->setup.policy.shares_thread ? watch->cpu_us
                                                                           : thread_cpu_us(),
                        .walks = watch->walks,
                        .need = watch->need.parts,
                        .agent_pss = selection.all ? local_node_agent_pss(watch->local) : UNKNOWN});
    }
    policy->sent_final = final;
    watch->urgent = false;
}
