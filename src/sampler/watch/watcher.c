/* Following a node's ranks through a whole run, one pass over the cheap counters at a time. */
#include "sampler/watch/watched.h"

#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "proc/exit.h"

enum {
    BUSY_PASSES = 5,
    DESCRIPTORS_PER_RANK = 3 /* its exit watch and its pulses */
};

struct watch *watcher_create(struct local_node *local, int events)
{
    struct watch *watch = arena_alloc(&local->rank_list.arena, 1, sizeof *watch);

    if (!watch)
        return NULL;
    *watch = (struct watch){local,
                            &local->rank_list,
                            &local->setup.sampling,
                            .cgroup = CGROUP_UNKNOWN,
                            .unseen_rss = UNKNOWN,
                            .grants = local_node_spare_descriptors(local) / DESCRIPTORS_PER_RANK,
                            .events = events,
                            .need.parts = NEED_UNKNOWN};
    for (int i = 0; i < NODE_SERIES; i++)
        watch->series[i] =
            series_start(i == NODE_RANKS || i == NODE_GPU, watch->sampling->min_change_ppm);
    return watch;
}

static void close_descriptors(struct watch *watch, struct watched *watched)
{
    for (size_t i = 0; i < COUNT_OF(watched->pulses); i++)
        procfs_forget(&watched->pulses[i].kept);
    watch->grants += watched->keeps_descriptors;
    watched->keeps_descriptors = false;
    if (watched->exit_watch < 0)
        return;
    /* Closing is not enough while a child that the daemon is forking holds a copy. */
    epoll_ctl(watch->events, EPOLL_CTL_DEL, watched->exit_watch, NULL);
    close(watched->exit_watch);
    watched->exit_watch = -1;
}

void watcher_destroy(struct watch *watch)
{
    FOR_EACH_RANK (rank, watch->ranks) {
        if (!rank->watched)
            continue;
        close_descriptors(watch, rank->watched);
        free(rank->watched->series.points);
        free(rank->watched->gpu ? rank->watched->gpu->points : NULL);
        rank_processes_release(rank->watched->processes);
    }
    for (int i = 0; i < NODE_SERIES; i++)
        free(watch->series[i].points);
    free(watch->gpu.highest.shares);
}

static void adopt(struct watch *watch, struct rank *rank)
{
    static const struct point none = {0, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED};

    if ((rank->watched = arena_alloc(&watch->ranks->arena, 1, sizeof *rank->watched)))
        *rank->watched =
            (struct watched){.series = series_start(false, watch->sampling->min_change_ppm),
                             .sample = none,
                             .previous = none,
                             .ended_ms = UNKNOWN,
                             .exit_watch = -1};
}

/* Descriptors pass from ranks that end to those that remain, so the last to end is seen at once. */
static void share_descriptors(struct watch *watch)
{
    FOR_EACH_RANK (rank, watch->ranks)
        if (rank->watched && !rank_is_followed(rank))
            close_descriptors(watch, rank->watched);
    FOR_EACH_RANK (rank, watch->ranks) {
        struct watched *watched = rank->watched;

        if (!watched || watched->keeps_descriptors || watch->grants == 0 || rank->tree.count == 0)
            continue;
        watch->grants--;
        watched->keeps_descriptors = true;
        watched->exit_watch = watch->local->fs.root ? -1 : exit_watch(rank->pid);
        if (watched->exit_watch >= 0)
            epoll_ctl(watch->events, EPOLL_CTL_ADD, watched->exit_watch,
                      &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    }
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
            pulse_aim(pulse, member->identity.pid, true);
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

static void count_ranks(struct watch *watch, bool may_skip)
{
    if (watch->running > 0 || watch->ranks->must_scan)
        rank_list_discover(watch->ranks, false);
    watch->running = 0;
    FOR_EACH_RANK (rank, watch->ranks) {
        if (rank->pid && !rank->watched)
            adopt(watch, rank);
        if (!rank_is_followed(rank))
            continue;
        count_rank(watch->ranks, rank, may_skip);
        /* News of a kill cannot wait: the launcher is about to take the node down. */
        bool signalled = rank->change.lost_status > 0 && WIFSIGNALED(rank->change.lost_status);
        if (rank->change.lost_root && !signalled)
            exit_await(rank->watched->exit_watch);
        watch->running += rank_is_running(rank);
    }
}

void watcher_pass(struct watch *watch, int64_t now, const struct order *tally, bool routine)
{
    struct local_node *local = watch->local;
    size_t was_running = watch->running;
    int64_t others_us = local->setup.policy.shares_thread ? thread_cpu_us() - watch->cpu_us : 0;

    watch->first_ms = watch->first_ms ? watch->first_ms : now;
    watch->before_ms = watch->now;
    watch->now = now;
    timelines_take_daemon(watch);
    count_ranks(watch, routine && !watch->is_resting);
    own_cgroup_sample(&local->cgroup, watch->ranks);
    exits_explain(watch);
    estimate_ranks(watch);
    if (watch->running < was_running)
        watch->rank_ended_ms = now;
    /* Ranks that are ending may take the node down with them, so nothing slow comes first. */
    if (watch->running >= was_running && !watch->urgent)
        pace_walk(watch);
    limit_check_run(watch, tally);
    if (!watch->check.tripped)
        walk_error_correct(watch);
    exits_follow_cgroups(watch);
    pace_take(watch);
    timelines_take_ranks(watch);
    if (was_running > 0 || watch->running > 0)
        timelines_take_need(watch);
    if (watch->sampling->mappings && !watch->check.tripped)
        new_highs_run(watch, routine);
    gpu_timelines_settle(watch);
    rank_processes_take(watch);
    share_descriptors(watch);
    watch->is_resting = pace_interval(watch) > watch->sampling->interval_ms;
    watch->urgent |= was_running > 0 && watch->running == 0;
    if (local->setup.policy.shares_thread)
        watch->cpu_us = thread_cpu_us() - others_us;
    if (local->introduced || watch->ranks->count > 0)
        send_policy_run(watch, rank_list_all_finishing(watch->ranks));
}
