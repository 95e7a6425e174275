#include "sampler/watch/watcher.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/exit.h"
#include "sampler/stacks/rank_stacks.h"
#include "sampler/watch/watched.h"

/* With --detail, a node tells the collector at once when it outgrows its detailed readings: updates
 * come too late for the job to be read at its peak. Start it zeroed. The first six are totals of
 * PSS. */
struct new_highs {
    int64_t latest;
    int64_t read;   /* the highest of a detailed reading */
    int64_t told;   /* the highest that was read, or told of since the last reading */
    int64_t rested; /* the same, of those that it rested on */
    int64_t sites;  /* the highest whose sites were rebuilt, or were read while in use */
    int64_t peak;   /* the most that the node may have had since the last was rebuilt */
    int64_t before_peak_ms, peak_ms; /* the passes around that */
    bool peak_is_told;
    struct period told_moment;
    int64_t pass_ms;
    int64_t messages;
};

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
static struct period moment_of_peak(const struct new_highs *highs, struct local_node *local)
{
    int64_t to_ms = highs->peak_ms + local->setup.sampling.interval_ms;

    return rank_stacks_highest(local, (struct period){highs->before_peak_ms * 1000, to_ms * 1000});
}

/* After the ranks were sampled in a pass. Only a `routine` one can show that they are at rest. */
static void new_highs_run(struct new_highs *highs, struct watch *watch, int64_t now, bool routine)
{
    const struct local_node_setup *setup = &watch->local->setup;
    struct outside_pss counted = outside_pss_counted(&watch->local->rank_list);
    int64_t outside = counted.swap + counted.hugetlb;
    int64_t pss = sum_known(watch_total(watch).pss, outside);
    int64_t width =
        1 + highs->messages / MESSAGES_PER_WIDENING / max64(setup->policy.message_allowance, 1);
    bool resting = routine && distance64(pss, highs->latest) <= pss / 200;

    struct new_high high = {setup->node, pss, resting, is_near_kill(&watch->cgroup), outside, 0, 0};

    highs->latest = pss;
    if (setup->sampling.stacks && watch->ceiling + outside > highs->peak + highs->peak / 200) {
        highs->peak = watch->ceiling + outside;
        highs->before_peak_ms = highs->pass_ms ? highs->pass_ms : now - setup->sampling.interval_ms;
        highs->peak_ms = now;
        highs->peak_is_told = false;
    }
    highs->pass_ms = now;
    /* A peak is over once it stops rising, as blocks may be freed without a fall in PSS. */
    if (!highs->peak_is_told && is_above(highs->peak, highs->sites, width * RESTING_STEP_PERCENT) &&
        (now > highs->peak_ms || is_above(highs->peak, pss, RESTING_STEP_PERCENT))) {
        highs->peak_is_told = true;
        highs->told_moment = moment_of_peak(highs, watch->local);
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

/* `is_fresh` tells whether the ranks are much as they were when they were last walked. */
static struct pss_parts sum_ranks(const struct watch *watch, bool *is_fresh)
{
    const struct rank_list *rank_list = &watch->local->rank_list;
    struct pss_parts sum = {.outside = outside_pss_measure(rank_list)};
    int64_t moved = 0;

    for (size_t i = 0; i < rank_list->count; i++) {
        const struct rank *rank = rank_list->ranks[i];

        if (!rank_is_sampled(rank))
            continue;
        const struct estimate *estimate = &rank->watched->estimate;
        int64_t pss = rank->watched->sample.pss;
        sum.pss = sum_known(sum.pss, pss);
        sum.shmem += estimate_shmem(estimate, &watch->pool, &rank->tree);
        /* What it has let go of since the walk may be just that part. */
        sum.reclaimable +=
            max64(estimate->walk_reclaimable - max64(estimate->walk_pss - pss, 0), 0);
        moved += distance64(pss, estimate->walk_pss);
    }
    *is_fresh = moved <= sum.pss / 100;
    return sum;
}

static void follow(struct series *series, int64_t now, int64_t bytes)
{
    if (bytes > 0 || series->latest.pss > 0)
        series_add(series, &(struct point){now, max64(bytes, 0), UNKNOWN, UNKNOWN, POINT_MEASURED});
}

/* Note the node's highest need and its cgroup's charge, at the end of a pass, once the node's
 * timeline has its sample. */
static void peak_need_take(struct watch *watch, int64_t now)
{
    struct local_node *local = watch->local;
    struct peak_need *peak = &watch->need;
    const struct statistics *node = &watch->node.statistics;
    bool is_fresh;
    struct pss_parts ranks = sum_ranks(watch, &is_fresh);

    if (node->samples == 0)
        return;
    struct need need = need_measure(&local->need, &local->rank_list, local->setup.daemon, &ranks);
    /* A new peak above this sample is a spike since the last, maybe of what is unmapped now. */
    int64_t lasting = min64(peak->last_unmapped, need.unmapped_shared);
    int64_t lasting_swap = min64(peak->swap.latest.pss, need.swap);
    int64_t spike = node->pss.high + max64(lasting, 0) + need.kernel + lasting_swap + need.hugetlb;
    peak->last_unmapped = need.unmapped_shared;
    peak->last_outside = max64(need.unmapped_shared, 0) + need.swap + ranks.outside.hugetlb;
    if (node->pss.high > peak->highest_pss && need.total != UNKNOWN && spike > need.total) {
        need.total = spike;
        need.unmapped_shared = lasting;
        need.swap = lasting_swap;
    }
    peak->highest_pss = node->pss.high;
    follow(&peak->charge, now, need.charge);
    follow(&peak->swap, now, ranks.outside.swap);
    follow(&peak->hugetlb, now, ranks.outside.hugetlb);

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
    peak->parts.charge = peak->charge.statistics.pss.high;
}

enum {
    RANK_POINTS = 64,
    NODE_POINTS = 512,
    BUSY_PASSES = 5,
    DESCRIPTORS_PER_RANK = 3 /* its exit watch and its pulses */
};

struct watcher {
    struct watch watch;
    struct budget budget;
    struct oom oom;
    struct limit_check check;
    struct new_highs highs;
    struct pace pace;
    struct send_policy policy;
    struct timelines timelines;
    int64_t grants; /* how many more ranks may keep descriptors */
    int events;
};

struct watcher *watcher_create(struct local_node *local, int events)
{
    struct watcher *watcher = calloc(1, sizeof *watcher);
    int64_t min_change = local->setup.sampling.min_change_ppm;

    if (!watcher)
        return NULL;
    watcher->events = events;
    watcher->grants = local_node_spare_descriptors(local) / DESCRIPTORS_PER_RANK;
    watcher->watch = (struct watch){.local = local,
                                    .cgroup = CGROUP_UNKNOWN,
                                    .need.parts = NEED_UNKNOWN,
                                    .unseen_rss = UNKNOWN};
    /* The job's peak is a sum of these, so they are kept more finely. */
    series_init(&watcher->watch.node, NODE_POINTS, min_change / 4);
    series_init(&watcher->watch.gpu.node, NODE_POINTS, min_change / 4);
    series_init(&watcher->watch.need.charge, RANK_POINTS, min_change);
    series_init(&watcher->watch.need.swap, RANK_POINTS, min_change);
    series_init(&watcher->watch.need.hugetlb, RANK_POINTS, min_change);
    series_init(&watcher->watch.daemon, RANK_POINTS, min_change);
    watcher_follow_daemon(watcher);
    return watcher;
}

void watcher_follow_daemon(struct watcher *watcher)
{
    struct local_node *local = watcher->watch.local;
    struct identity daemon;

    if (local->setup.daemon && process_identify(&local->fs, local->setup.daemon, &daemon) == 0)
        tree_add(&watcher->watch.daemon_tree, &daemon);
}

static void close_descriptors(struct watcher *watcher, struct watched *watched)
{
    for (size_t i = 0; i < COUNT_OF(watched->pulses); i++)
        procfs_forget(&watched->pulses[i].kept);
    watcher->grants += watched->keeps_descriptors;
    watched->keeps_descriptors = false;
    if (watched->exit_watch < 0)
        return;
    /* Closing is not enough while a child that the daemon is forking holds a copy. */
    epoll_ctl(watcher->events, EPOLL_CTL_DEL, watched->exit_watch, NULL);
    close(watched->exit_watch);
    watched->exit_watch = -1;
}

void watcher_destroy(struct watcher *watcher)
{
    if (!watcher)
        return;
    const struct rank_list *rank_list = &watcher->watch.local->rank_list;
    for (size_t i = 0; i < rank_list->count; i++) {
        struct watched *watched = rank_list->ranks[i]->watched;

        if (watched) {
            close_descriptors(watcher, watched);
            series_release(&watched->series);
            if (watched->gpu)
                series_release(watched->gpu);
            free(watched->gpu);
            rank_processes_free(watched->processes);
            free(watched);
        }
    }
    series_release(&watcher->watch.node);
    series_release(&watcher->watch.gpu.node);
    gpu_peaks_release(&watcher->watch.gpu.peaks);
    series_release(&watcher->watch.need.charge);
    series_release(&watcher->watch.need.swap);
    series_release(&watcher->watch.need.hugetlb);
    series_release(&watcher->watch.daemon);
    tree_release(&watcher->watch.daemon_tree);
    oom_release(&watcher->oom);
    free(watcher);
}

static void adopt(struct watcher *watcher, struct rank *rank)
{
    const struct local_node *local = watcher->watch.local;
    struct watched *watched = calloc(1, sizeof *watched);

    if (!watched)
        return;
    series_init(&watched->series, RANK_POINTS, local->setup.sampling.min_change_ppm);
    watched->sample = watched->previous =
        (struct point){0, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED};
    watched->estimate.predates = rank->predates_sampler;
    watched->ended_ms = UNKNOWN;
    watched->exit_watch = -1;
    rank->watched = watched;
}

/* Descriptors pass from ranks that end to those that remain, so the last to end is seen at once. */
static void grant_descriptors(struct watcher *watcher, const struct rank *rank)
{
    struct watched *watched = rank->watched;

    if (watched->keeps_descriptors || watcher->grants == 0 || rank->tree.count == 0)
        return;
    watcher->grants--;
    watched->keeps_descriptors = true;
    watched->exit_watch = watcher->watch.local->setup.root ? -1 : exit_watch(rank->pid);
    if (watched->exit_watch >= 0)
        epoll_ctl(watcher->events, EPOLL_CTL_ADD, watched->exit_watch,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
}

static void share_descriptors(struct watcher *watcher)
{
    const struct rank_list *rank_list = &watcher->watch.local->rank_list;

    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_list->ranks[i]->watched && rank_list->ranks[i]->watched->ended_ms != UNKNOWN)
            close_descriptors(watcher, rank_list->ranks[i]->watched);
    for (size_t i = 0; i < rank_list->count; i++)
        if (rank_list->ranks[i]->watched)
            grant_descriptors(watcher, rank_list->ranks[i]);
}

static bool may_have_changed(struct procfs *fs, const struct rank *rank, bool may_skip)
{
    struct watched *watched = rank->watched;
    bool changed = false;

    watched->faulted = 0;
    if (!watched->keeps_descriptors || !rank_is_running(rank) ||
        rank->tree.count > COUNT_OF(watched->pulses))
        return true;
    for (size_t i = 0; i < rank->tree.count; i++) {
        const struct member *member = &rank->tree.members[i];
        struct pulse *pulse = &watched->pulses[i];

        if (watched->busy_passes > 0) {
            process_expect_stir(member->identity.pid, pulse);
            changed = true;
        } else if (!may_skip || !process_sleeps_on(fs, member->identity.pid, pulse)) {
            changed |= process_has_stirred(fs, member->identity.pid, pulse);
            watched->faulted += pulse->faulted;
        }
        changed |= member->borrows || !member->task;
    }
    return changed;
}

static void count_rank(struct rank_list *rank_list, struct rank *rank, bool may_skip)
{
    struct watched *watched = rank->watched;
    struct procfs *fs = rank_list->fs;
    int64_t before = rank->tree.sum.rss;

    watched->busy_passes = may_skip ? watched->busy_passes : 0;
    if (!may_have_changed(fs, rank, may_skip))
        return;
    fs->pulses = watched->pulses;
    fs->pulse_count = watched->keeps_descriptors ? COUNT_OF(watched->pulses) : 0;
    rank_list_count(rank_list, rank);
    fs->pulses = NULL;
    fs->pulse_count = 0;
    watched->busy_passes = distance64(rank->tree.sum.rss, before) > before / 200
                               ? BUSY_PASSES
                               : watched->busy_passes - (watched->busy_passes > 0);
}

static void count_ranks(struct watcher *watcher, int64_t now, bool routine)
{
    struct watch *watch = &watcher->watch;
    struct rank_list *rank_list = &watch->local->rank_list;
    struct own_cgroup *cgroup = &watch->local->need.cgroup;
    struct pool pool = {0};

    if (watch->running > 0 || rank_list->must_scan)
        rank_list_discover(rank_list, false);
    watch->running = 0;
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];

        if (rank->pid && !rank->watched)
            adopt(watcher, rank);
        if (!rank->watched || rank->watched->ended_ms != UNKNOWN)
            continue;
        count_rank(rank_list, rank, routine && !watch->is_resting);
        pool_add(&pool, &rank->watched->estimate, &rank->tree);
        /* News of a kill cannot wait: the launcher is about to take the node down. */
        bool signalled = rank->change.lost_status > 0 && WIFSIGNALED(rank->change.lost_status);
        if (rank->change.lost_root && !signalled && !watch->local->setup.root)
            exit_await(rank->watched->exit_watch);
        watch->running += rank_is_running(rank);
    }
    own_cgroup_sample(cgroup, rank_list, watch->local->setup.daemon);
    pool_settle(&watch->pool, &pool, &watch->local->fs, cgroup->charge.shmem);
    exits_hold(watch, &watcher->oom);
    for (size_t i = 0; i < rank_list->count; i++) {
        struct rank *rank = rank_list->ranks[i];
        struct watched *watched = rank->watched;

        if (!rank_is_sampled(rank))
            continue;
        watched->estimate.stirred = sum_known(watched->estimate.stirred, rank->change.stirred);
        if (rank->problem)
            watched->estimate.problem = rank->problem;
        watched->walked_now = false;
        watched->noise = rank->tree.sum.noise;
        watched->previous = watched->sample;
        watched->sample = (struct point){
            now, estimate_pss(&watched->estimate, &watch->pool, &rank->tree),
            estimate_rss(&watched->estimate, &rank->tree), rank->tree.sum.vsize, POINT_ESTIMATED};
        if (distance64(watched->sample.pss, watched->previous.pss) > watched->sample.pss / 1000)
            watched->moved_ms = now;
    }
}

static void pass(struct watcher *watcher, int64_t now, const struct order *tally, bool routine)
{
    struct watch *watch = &watcher->watch;
    size_t was_running = watch->running;
    bool shares_thread = watch->local->setup.policy.shares_thread;
    int64_t others_us = shares_thread ? thread_cpu_us() - watch->cpu_us : 0;

    timelines_take_daemon(&watcher->timelines, watch, now);
    count_ranks(watcher, now, routine);
    if (watch->running < was_running)
        watch->rank_ended_ms = now;
    /* Ranks that are ending may take the node down with them, so nothing slow comes first. */
    if (watch->running >= was_running && !watch->urgent)
        budget_spend(&watcher->budget, watch, now);
    limit_check_run(&watcher->check, watch, now);
    if (tally)
        limit_check_tally(&watcher->check, watch, tally);
    if (!watcher->check.tripped)
        walk_error_correct(watch);
    oom_find_cgroups(&watcher->oom, watch, now);
    pace_take(&watcher->pace, watch, now);
    timelines_take_ranks(&watcher->timelines, watch, now);
    if (was_running > 0 || watch->running > 0)
        peak_need_take(watch, now);
    if (watch->local->setup.sampling.mappings && !watcher->check.tripped)
        new_highs_run(&watcher->highs, watch, now, routine);
    gpu_timelines_settle(watch, now);
    rank_processes_take(watch, now);
    share_descriptors(watcher);
    watch->is_resting = watcher_interval(watcher) > watch->local->setup.sampling.interval_ms;
    watch->urgent |= was_running > 0 && watch->running == 0;
    if (shares_thread)
        watch->cpu_us = thread_cpu_us() - others_us;
    if (watch->local->introduced || watch->local->rank_list.count > 0)
        send_policy_run(&watcher->policy, watch, now,
                        rank_list_all_finishing(&watch->local->rank_list));
}

void watcher_pass(struct watcher *watcher, int64_t now, const struct order *tally)
{
    pass(watcher, now, tally, false);
}

void watcher_tick(struct watcher *watcher, int64_t now)
{
    pass(watcher, now, NULL, true);
}

int64_t watcher_interval(const struct watcher *watcher)
{
    return pace_interval(&watcher->pace, &watcher->watch,
                         limit_check_headroom(&watcher->check, &watcher->watch),
                         watcher->timelines.pass_ms);
}

void watcher_take_gpu(void *watcher, const struct gpu_use *use)
{
    gpu_timelines_take(&((struct watcher *)watcher)->watch, use, now_ms());
}

void watcher_rank_finishing(struct watcher *watcher)
{
    watcher->watch.rank_ended_ms = now_ms();
}

void watcher_note_survey(struct watcher *watcher, int64_t pss, int64_t sites)
{
    struct new_highs *highs = &watcher->highs;

    highs->sites = max64(highs->sites, sites);
    /* An estimate that stays a little high must not ask for one reading after another. */
    if (highs->latest > pss && highs->latest - pss <= pss / 20)
        pss = highs->latest;
    highs->told = highs->rested = highs->read = max64(highs->read, pss);
}

struct period watcher_past_peak(struct watcher *watcher, const struct order *order)
{
    struct new_highs *highs = &watcher->highs;

    if (order
            ? order->ago_ms == 0 && order->past_ms == 0
            : watcher->check.tripped || !is_above(highs->peak, highs->sites, RESTING_STEP_PERCENT))
        return PRESENT;
    if (order && (!order->past_ms || order->past_ms != highs->told_moment.to_us / 1000)) {
        int64_t time_us = (now_ms() - clamp64(order->ago_ms, 0, now_ms() - 1)) * 1000;

        return (struct period){time_us - 1000, time_us};
    }
    struct period moment = order ? highs->told_moment : moment_of_peak(highs, watcher->watch.local);
    if (!order || highs->peak_is_told) {
        highs->peak = highs->latest;
        highs->sites = max64(highs->sites, highs->latest);
    }
    return moment;
}

bool watcher_is_above_surveys(const struct watcher *watcher)
{
    return !watcher->check.tripped &&
           is_above(watcher->highs.latest, watcher->highs.read, RESTING_STEP_PERCENT);
}

void watcher_allow(struct watcher *watcher, int64_t bytes)
{
    watcher->check.allowance = bytes;
}

void watcher_hurry(struct watcher *watcher)
{
    watcher->watch.urgent = true;
}
