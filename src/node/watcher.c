#include "node/watcher.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "node/budget.h"
#include "node/fate.h"
#include "node/guard.h"
#include "node/outbox.h"
#include "proc/exit.h"

enum {
    RANK_POINTS = 64,
    NODE_POINTS = 512,
    DAEMON_PERIOD_MS = 1900,
    DAEMON_WALK_PERIOD_MS = 60000
};

/* A child's maximum RSS starts at its parent's, and the launcher's children include ssh. */
#define SMALLEST_REAPED (32 * MIB)

struct watcher {
    struct watch watch;
    struct budget budget;
    struct fate fate;
    struct guard guard;
    struct outbox outbox;
    struct tree daemon;
    int64_t first_ms;
    int64_t daemon_ms;
    int64_t daemon_walk_ms;
    int64_t daemon_walk_rss;
    int64_t pass_ms;
    int events;
};

struct watcher *watcher_create(struct site *site, int events)
{
    struct watcher *watcher = calloc(1, sizeof *watcher);
    int64_t min_change = site->setup.sampling.min_change_ppm;
    struct identity daemon;

    if (!watcher)
        return NULL;
    watcher->events = events;
    watcher->watch = (struct watch){.site = site, .cgroup = CGROUP_UNKNOWN, .unseen_rss = UNKNOWN};
    /* The job's peak is a sum of these, so they are kept more finely. */
    series_init(&watcher->watch.node, NODE_POINTS, min_change / 4);
    series_init(&watcher->watch.daemon, RANK_POINTS, min_change);
    if (site->setup.daemon && process_identify(&site->fs, site->setup.daemon, &daemon) == 0)
        tree_add(&watcher->daemon, &daemon);
    return watcher;
}

static void close_descriptors(struct watcher *watcher, struct watched *watched)
{
    for (size_t i = 0; i < COUNT_OF(watched->pulses); i++)
        procfs_forget(&watched->pulses[i].kept);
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
    const struct roster *roster = &watcher->watch.site->roster;
    for (size_t i = 0; i < roster->count; i++) {
        struct watched *watched = roster->ranks[i]->watched;

        if (watched) {
            close_descriptors(watcher, watched);
            series_release(&watched->series);
            free(watched);
        }
    }
    series_release(&watcher->watch.node);
    series_release(&watcher->watch.daemon);
    tree_release(&watcher->daemon);
    fate_release(&watcher->fate);
    free(watcher);
}

static void adopt(struct watcher *watcher, struct rank *rank)
{
    const struct site *site = watcher->watch.site;
    struct watched *watched = calloc(1, sizeof *watched);

    if (!watched)
        return;
    series_init(&watched->series, RANK_POINTS, site->setup.sampling.min_change_ppm);
    watched->sample = watched->previous =
        (struct point){0, UNKNOWN, UNKNOWN, UNKNOWN, POINT_MEASURED};
    watched->ended_ms = UNKNOWN;
    watched->exit_watch = rank->tree.count > 0 && !site->setup.root ? exit_watch(rank->pid) : -1;
    if (watched->exit_watch >= 0)
        epoll_ctl(watcher->events, EPOLL_CTL_ADD, watched->exit_watch,
                  &(struct epoll_event){.events = EPOLLIN | EPOLLONESHOT});
    rank->watched = watched;
}

void watcher_rank_reached(struct rank *rank, int64_t max_rss)
{
    const struct statistics *statistics = rank->watched ? &rank->watched->series.statistics : NULL;
    int64_t known = statistics ? max64(statistics->hwm, statistics->rss.high) : 0;

    if (max_rss > known + known / 100 + MIB)
        rank->change.spike_rss = max64(rank->change.spike_rss, max_rss);
}

static int64_t highest_mark(const struct watcher *watcher)
{
    const struct roster *roster = &watcher->watch.site->roster;
    int64_t highest =
        max64(watcher->watch.unseen_rss, max64(SMALLEST_REAPED, watcher->daemon.sum.hwm));

    for (size_t i = 0; i < roster->count; i++)
        if (roster->ranks[i]->watched)
            highest = max64(highest, max64(roster->ranks[i]->watched->series.statistics.hwm,
                                           roster->ranks[i]->change.spike_rss));
    return highest;
}

/* Find out how lost processes ended, and how large ended ranks grew after their last sample. */
static void hold_inquests(struct watcher *watcher)
{
    struct watch *watch = &watcher->watch;
    const struct site *site = watch->site;
    struct rank *reaped = NULL;
    size_t reaped_count = 0;

    for (size_t i = 0; i < site->roster.count; i++) {
        struct rank *rank = site->roster.ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || watched->ended_ms != UNKNOWN ||
            (!rank->change.lost_rss && !rank_has_ended(rank)))
            continue;
        int32_t status = rank->change.lost_rss ? rank->change.lost_status : (int32_t)UNKNOWN;
        if (rank_has_ended(rank) && !site->setup.root) {

            struct exit_report report = exit_examine(rank->pid, watched->exit_watch);

            /* The kernel's figure takes in every descendant, even those that we leave out. */
            if (site->roster.excluded_count > 0)
                report.max_rss = 0;
            if (report.max_rss == UNKNOWN) {
                reaped = rank;
                reaped_count++;
            } else if (report.max_rss >
                       max64(watcher->daemon.sum.hwm, site->setup.daemon ? 0 : SMALLEST_REAPED)) {
                watcher_rank_reached(rank, report.max_rss);
            }
            if (status == UNKNOWN &&
                (rank->change.lost_rss == 0 || rank->change.lost_pid == rank->pid ||
                 report.wait_status != 0))
                status = report.wait_status;
        }
        fate_judge(&watcher->fate, watch, rank, status);
    }
    int64_t largest = reaped && site->setup.home != SITE_IN_AGENT ? exit_largest_reaped() : 0;
    if (largest - largest / 100 > highest_mark(watcher)) {
        if (reaped_count == 1)
            watcher_rank_reached(reaped, largest);
        else
            watch->unseen_rss = largest;
    }
}

static bool may_have_changed(struct procfs *fs, const struct rank *rank)
{
    struct watched *watched = rank->watched;
    bool changed = !rank_is_running(rank) || rank->tree.count > COUNT_OF(watched->pulses);

    for (size_t i = 0; i < rank->tree.count && i < COUNT_OF(watched->pulses); i++) {
        const struct member *member = &rank->tree.members[i];

        changed |= process_has_stirred(fs, member->identity.pid, &watched->pulses[i]) ||
                   member->borrows || !member->task;
    }
    return changed;
}

static void count_ranks(struct watcher *watcher, int64_t now)
{
    struct watch *watch = &watcher->watch;
    struct roster *roster = &watch->site->roster;
    struct pool pool = {0};

    if (watch->running > 0 || roster->must_scan)
        roster_discover(roster, false);
    watch->running = 0;
    for (size_t i = 0; i < roster->count; i++) {
        struct rank *rank = roster->ranks[i];

        if (rank->pid && !rank->watched)
            adopt(watcher, rank);
        if (!rank->watched || rank->watched->ended_ms != UNKNOWN)
            continue;
        if (may_have_changed(roster->fs, rank))
            roster_count(roster, rank);
        pool_add(&pool, &rank->watched->estimate, &rank->tree);
        /* News of a kill cannot wait: the launcher is about to take the node down. */
        bool signalled = rank->change.lost_status > 0 && WIFSIGNALED(rank->change.lost_status);
        if (rank->tree.count == 0 && !signalled && !watch->site->setup.root)
            exit_await(rank->watched->exit_watch);
        watch->running += rank_is_running(rank);
    }
    pool_settle(&watch->pool, &pool, &watch->site->fs);
    hold_inquests(watcher);
    for (size_t i = 0; i < roster->count; i++) {
        struct rank *rank = roster->ranks[i];
        struct watched *watched = rank->watched;

        if (!watched || !rank_is_running(rank))
            continue;
        watched->estimate.stirred = sum_known(watched->estimate.stirred, rank->change.stirred);
        watched->walked_now = false;
        watched->previous = watched->sample;
        watched->sample =
            (struct point){now, estimate_pss(&watched->estimate, &watch->pool, &rank->tree),
                           rank->tree.sum.rss, rank->tree.sum.vsize, POINT_ESTIMATED};
    }
}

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

/* The node at the largest of its ranks' spikes, with the others at the lower of their samples. */
struct node_spike {
    struct point floor;
    int64_t pss_above;
    int64_t rss_above;
};

static void record_rank(struct watcher *watcher, struct rank *rank, int64_t now,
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
        if (spike.pss - low_pss > node->pss_above) {
            node->pss_above = spike.pss - low_pss;
            node->rss_above = spike.rss - low_rss;
        }
    }
    if (running) {
        series_add(&watched->series, &watched->sample);
        statistics->hwm = max64(statistics->hwm, rank->tree.sum.hwm);
        statistics->vsize_peak =
            max64(statistics->vsize_peak, max64(rank->tree.sum.vsize_peak, rank->tree.sum.vsize));
    } else if (rank_has_ended(rank)) {
        watched->ended_ms = now;
        series_end(&watched->series, now, false);
        close_descriptors(watcher, watched);
    }
    rank->change = (struct tree_change){0};
}

static void record_samples(struct watcher *watcher, int64_t now)
{
    struct watch *watch = &watcher->watch;
    const struct roster *roster = &watch->site->roster;
    struct node_spike spike = {.floor = {watcher->pass_ms ? (watcher->pass_ms + now) / 2 : now, 0,
                                         0, UNKNOWN, POINT_SPIKE}};
    struct point total = watch_total(watch);

    for (size_t i = 0; i < roster->count; i++)
        if (roster->ranks[i]->watched && roster->ranks[i]->watched->ended_ms == UNKNOWN)
            record_rank(watcher, roster->ranks[i], now, &spike);
    spike.floor.pss += spike.pss_above;
    spike.floor.rss += spike.rss_above;
    if (spike.pss_above > 0 && spike.floor.pss > max64(total.pss, watch->node.latest.pss))
        series_add(&watch->node, &spike.floor);
    if (total.rss > 0)
        series_add(&watch->node, &total);
    else if (watch->node.latest.rss > 0)
        series_end(&watch->node, now, true);
}

static void sample_daemon(struct watcher *watcher, int64_t now)
{
    struct watch *watch = &watcher->watch;
    const struct point *last = &watch->daemon.latest;
    const struct counters *counters = &watcher->daemon.sum;
    struct tree_change change;
    struct memory memory;
    int64_t drift;

    /* A daemon changes most while its ranks start, and is at its largest as they finish. */
    if (!watcher->daemon_ms)
        watcher->first_ms = now;
    int64_t period = roster_all_finishing(&watch->site->roster)
                         ? 0
                         : min64((now - watcher->first_ms) / 8, DAEMON_PERIOD_MS);
    if (watcher->daemon.count == 0 || now - watcher->daemon_ms < period)
        return;
    watcher->daemon_ms = now;
    tree_count(&watcher->daemon, &watch->site->fs, &change);
    if (watcher->daemon.count == 0)
        return;
    struct point sample = {now, last->pss, counters->rss, counters->vsize, POINT_ESTIMATED};
    if (distance64(sample.rss, watcher->daemon_walk_rss) > sample.rss / 200 ||
        now - watcher->daemon_walk_ms > DAEMON_WALK_PERIOD_MS) {
        if (tree_walk(&watcher->daemon, &watch->site->fs, &memory, &drift) < 0 && errno != ESRCH)
            watch->daemon_problem = tree_problem(errno);
        watcher->daemon_walk_ms = now;
        watcher->daemon_walk_rss = sample.rss;
        sample.pss = memory.pss;
        sample.quality = POINT_MEASURED;
    }
    series_add(&watch->daemon, &sample);
    watch->daemon.statistics.hwm = max64(watch->daemon.statistics.hwm, counters->hwm);
}

void watcher_pass(struct watcher *watcher, int64_t now, const struct order *tally)
{
    struct watch *watch = &watcher->watch;
    size_t was_running = watch->running;
    bool shares_thread = watch->site->setup.home == SITE_IN_HEAD;
    int64_t others_us = shares_thread ? thread_cpu_us() - watch->cpu_us : 0;

    sample_daemon(watcher, now);
    count_ranks(watcher, now);
    /* Ranks that are ending may take the node down with them, so nothing slow comes first. */
    if (watch->running >= was_running && !watch->urgent)
        budget_spend(&watcher->budget, watch, now);
    guard_check(&watcher->guard, watch, now);
    if (tally)
        guard_tally(&watcher->guard, watch, tally);
    fate_survey(&watcher->fate, watch, now);
    record_samples(watcher, now);
    watcher->pass_ms = now;
    watch->urgent |= was_running > 0 && watch->running == 0;
    watch->cpu_us = thread_cpu_us() - others_us;
    if (watch->site->introduced || watch->site->roster.count > 0)
        outbox_run(&watcher->outbox, watch, now, roster_all_finishing(&watch->site->roster));
}

void watcher_allow(struct watcher *watcher, int64_t bytes)
{
    watcher->guard.allowance = bytes;
}

void watcher_hurry(struct watcher *watcher)
{
    watcher->watch.urgent = true;
}
