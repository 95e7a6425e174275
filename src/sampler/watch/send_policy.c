/* When a watching node sends an update, and what goes in it.
 *
 * Open MPI 5's launcher keeps some memory for every message that it ever gets. So a node has an
 * allowance, which refills slowly. While it is ample every change is sent within a second; as it
 * runs down, only ever larger new peaks are, and the rest waits and is thinned. */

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

#define AMPLE 0.5

struct selection {
    bool all;
    bool changed;
    int64_t peak_ppm;
};

static bool is_selected(const struct series *series, const struct selection *selection)
{
    return selection->all || (selection->changed && series->changed) ||
           series_has_new_peak(series, selection->peak_ppm);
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
    return rank->watched && rank->watched->gpu && is_selected(rank->watched->gpu, selection);
}

static void add_gpu(struct update *update, struct watch *watch, const struct selection *selection,
                    bool thin, struct arena *arena)
{
    const struct rank_list *rank_list = &watch->local->rank_list;

    add_series(update, &watch->gpu.node, SERIES_GPU, NULL,
               thin && !update->final ? THIN_NODE_POINTS : SIZE_MAX);
    for (size_t i = 0; i < rank_list->count; i++)
        if (is_gpu_selected(rank_list->ranks[i], selection))
            add_series(update, rank_list->ranks[i]->watched->gpu, SERIES_GPU, rank_list->ranks[i],
                       thin ? THIN_RANK_POINTS : SIZE_MAX);
    update->gpu = gpu_peaks_describe(&watch->gpu.peaks, rank_list, arena);
    update->cpu_us += watch->local->helper_cpu_us;
}

static void send_update(struct send_policy *policy, struct watch *watch,
                        const struct selection *selection, struct update update)
{
    struct local_node *local = watch->local;
    struct arena arena = {0};
    bool thin = policy->spent > AMPLE / 2 && local->setup.policy.thins_timelines;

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
              thin && !update.final ? THIN_NODE_POINTS : SIZE_MAX);
    if (local->setup.daemon && (is_selected(&watch->daemon, selection) || watch->daemon.changed))
        add_track(&update, &watch->daemon,
                  (struct track){.kind = TRACK_DAEMON,
                                 .rank = UNKNOWN,
                                 .pid = local->setup.daemon,
                                 .ended_ms = UNKNOWN,
                                 .problem = watch->daemon_problem,
                                 .earlier_hwm = UNKNOWN},
                  thin ? THIN_RANK_POINTS : SIZE_MAX);
    for (size_t i = 0; i < local->rank_list.count; i++) {
        const struct rank *rank = local->rank_list.ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || !is_selected(&watched->series, selection))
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
                  thin ? THIN_RANK_POINTS : SIZE_MAX);
        rank_processes_describe(watched->processes, processes_worth_sending(policy, selection->all),
                                &update.tracks[update.track_count - 1]);
    }
    add_series(&update, &watch->need.charge, SERIES_CGROUP, NULL,
               thin ? THIN_RANK_POINTS : SIZE_MAX);
    add_series(&update, &watch->need.swap, SERIES_SWAPPED, NULL,
               thin ? THIN_RANK_POINTS : SIZE_MAX);
    add_series(&update, &watch->need.hugetlb, SERIES_HUGE_PAGES, NULL,
               thin ? THIN_RANK_POINTS : SIZE_MAX);
    update.cpu_us += local->walkers_cpu_us;
    if (local->gpu)
        add_gpu(&update, watch, selection, thin, &arena);
    policy->sent_need = update.need;
    size_t length = local_node_send(local, &(struct entry){ENTRY_UPDATE, .update = update});
    policy->spent += (double)(MESSAGE_COST + BYTE_COST * length) / RESERVE /
                     local->setup.policy.message_allowance;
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

void send_policy_run(struct send_policy *policy, struct watch *watch, int64_t now, bool final)
{
    if (!policy->first_ms)
        policy->first_ms = policy->refilled_ms = policy->all_sent_ms = now;
    policy->spent -= (double)(now - policy->refilled_ms) / DAY_MS * REFILL_PER_DAY / RESERVE;
    policy->spent = policy->spent < 0 ? 0 : policy->spent;
    policy->refilled_ms = now;

    bool ample = policy->spent < AMPLE;
    bool heartbeat = ample && now - policy->all_sent_ms >
                                  max64((now - policy->first_ms) / 4, SHORTEST_HEARTBEAT_MS);
    bool pressing = watch->urgent || (final && !policy->sent_final);
    struct selection selection = {pressing || heartbeat || !policy->sent_ms, ample,
                                  peak_worth_sending(policy->spent)};

    if (pressing ||
        (now - policy->sent_ms >= SHORTEST_GAP_MS && has_news(policy, watch, &selection))) {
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
