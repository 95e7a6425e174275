#include "analysis/live.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/job.h"
#include "analysis/order.h"
#include "analysis/reading_update.h"
#include "analysis/trend.h"
#include "base/alloc.h"
#include "base/text.h"

enum {
    /* A node that is well speaks within a quarter of its age, or a few seconds. */
    LEAST_SILENCE_MS = 15000,
    /* A job with more moments than this is added up only at INSTANTS times, or half as many. */
    MOST_MOMENTS = 30000,
    INSTANTS = 48,
};

static const struct live_use waiting = {
    .state = LIVE_WAITING, .now.bytes = UNKNOWN, .peak.bytes = UNKNOWN, .rate = NAN};

static struct live_host *host_named(struct live *live, const char *name)
{
    struct live_host *host = table_get(&live->by_name, name, strlen(name));

    if (!host) {
        host = xcalloc(1, sizeof *host);
        *host = (struct live_host){.name = name, .changed = true};
        *XAPPEND(live->hosts, live->host_count) = host;
        xtable_put(&live->by_name, name, strlen(name), host);
    }
    return host;
}

static void take_snapshots(struct live *live)
{
    const struct record *record = live->record;
    struct arena scratch = {0};

    while (live->snapshots_taken < record->snapshot_count)
        *XAPPEND(live->readings_taken, live->snapshots_taken) = 0;
    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        for (size_t *next = &live->readings_taken[i]; *next < snapshot->reading_count; ++*next) {
            const struct reading *reading = snapshot->readings[*next];
            const struct node_history *node =
                table_get(&live->histories.by_node, &reading->node, sizeof reading->node);

            if (!node || node->last->time_ms <= snapshot->round.time_ms)
                *XAPPEND(live->updates, live->update_count) =
                    timelines_add(&live->timelines,
                                  reading_as_update(&scratch, reading, snapshot->round.time_ms));
            arena_clear(&scratch);
        }
    }
    arena_release(&scratch);
}

static int compare_hosts(const void *a, const void *b)
{
    return compare_names((*(struct live_host *const *)a)->name,
                         (*(struct live_host *const *)b)->name);
}

static void take_update(struct live *live, const struct update *update)
{
    struct node_history *node =
        table_get(&live->histories.by_node, &update->node, sizeof update->node);
    struct live_host *host = host_named(live, node->node->host);
    size_t at = 0;

    while (at < host->node_count && host->nodes[at] != node)
        at++;
    if (at == host->node_count) {
        *XAPPEND(host->nodes, host->node_count) = node;
        array_sort(host->nodes, host->node_count, sizeof(struct node_history *),
                   compare_node_histories);
    }
    host->changed = true;
    live->time_ms = max64(live->time_ms, update->time_ms);
}

static void take_gaps(struct live *live, const struct gap *gaps, size_t count)
{
    live->missing_ranks = NULL;
    for (size_t i = 0; i < live->host_count; i++) {
        live->hosts[i]->changed |= live->hosts[i]->gap != NULL;
        live->hosts[i]->gap = NULL;
    }
    for (size_t i = 0; i < count; i++) {
        struct live_host *host = gaps[i].host ? host_named(live, gaps[i].host) : NULL;

        if (host) {
            host->gap = &gaps[i];
            host->changed = true;
        } else if (!live->missing_ranks) {
            live->missing_ranks = &gaps[i];
        }
    }
}

static void take_entries(struct live *live)
{
    struct record timelines = *live->record;
    size_t hosts_before = live->host_count;
    size_t taken = live->histories.updates_taken;

    if (live->sparse) {
        take_snapshots(live);
        timelines.timelines = live->timelines;
        timelines.updates = live->updates;
        timelines.update_count = live->update_count;
    }
    live->histories.holds_curves = true;
    histories_update(&live->histories, &timelines);
    for (; taken < timelines.update_count; taken++)
        take_update(live, timelines.updates[taken]);
    for (size_t i = 0; i < timelines.node_count; i++)
        if (timelines.nodes[i])
            host_named(live, timelines.nodes[i]->host);
    if (live->sparse && timelines.snapshot_count) {
        const struct snapshot *last = &timelines.snapshots[timelines.snapshot_count - 1];

        take_gaps(live, last->gaps, last->gap_count);
    } else {
        take_gaps(live, timelines.gaps, timelines.gap_count);
    }
    if (live->host_count > hosts_before)
        array_sort(live->hosts, live->host_count, sizeof(struct live_host *), compare_hosts);
}

/* A node sends no point for a small change, so one that is not its last sample is only near. */
static struct live_use use_of(const struct live *live, const struct history *history)
{
    const struct curve *curve = &history->curve;
    const struct moment *last = trend_moment_at(curve, INT64_MAX);
    struct live_use use = waiting;

    use.peak = amount_at(&history->peak);
    use.curve = curve;
    use.problem = history->problem;
    if (curve->ended_ms != UNKNOWN) {
        use.state = LIVE_ENDED;
    } else if (last) {
        use.state = LIVE_PRESENT;
        use.now = amount_at(last);
        use.now.estimated |= last->time_ms < curve->known_ms;
        use.rate = trend_rate(curve, live->sparse);
    }
    return use;
}

static void set_absent(struct live_use *use, enum live_state state)
{
    use->state = state;
    use->now = AMOUNT_UNKNOWN;
    use->rate = NAN;
}

static void add_ranks(const struct live *live, struct live_host *host,
                      const struct node_history *node)
{
    for (size_t i = 0; i < node->rank_count; i++) {
        struct live_use use = use_of(live, node->ranks[i]);

        if (node->last->final)
            set_absent(&use, LIVE_ENDED);
        else if (host->gap && use.state != LIVE_ENDED)
            set_absent(&use, LIVE_MISSING);
        host->commands += text_equal(node->ranks[i]->step, STEP_COMMAND);
        host->running_ranks += use.state == LIVE_PRESENT;
        *XAPPEND(host->ranks, host->rank_count) = (struct live_rank){node->ranks[i], use};
    }
}

static void keep_tighter(struct live_host *host, enum live_bound bound, int64_t limit)
{
    if (limit > 0 && (host->limit == UNKNOWN || limit < host->limit)) {
        host->bound = bound;
        host->limit = limit;
    }
}

static int64_t held_now(const struct node_history *node, enum series_name name, bool by_rss)
{
    const struct moment *last = trend_moment_at(&node->series[name].curve, INT64_MAX);

    return !last ? 0 : max64(by_rss ? last->rss : last->pss, 0);
}

/* By what the limit counts: daemons too, a cgroup's whole charge, or RSS. */
static void forecast(const struct live *live, struct live_host *host)
{
    bool by_rss = text_equal(live->record->scheduler.enforces, "rss");
    int64_t ranks = 0, daemon = 0, charge = 0, reserved = UNKNOWN, cgroup = UNKNOWN;

    for (size_t i = 0; i < host->node_count; i++) {
        const struct node_history *node = host->nodes[i];

        ranks = sum_known(ranks, held_now(node, SERIES_RANKS, by_rss));
        daemon = max64(daemon, held_now(node, SERIES_DAEMONS, by_rss));
        charge = max64(charge, held_now(node, SERIES_CHARGE, false));
        reserved = max64(reserved, node->node->reserved_bytes);
        cgroup = max64(cgroup, node->cgroup.limit);
    }
    keep_tighter(host, BOUND_RESERVATION, reserved);
    keep_tighter(host, BOUND_CGROUP, cgroup);
    keep_tighter(host, BOUND_MEMORY, host->nodes[0]->node->memory_bytes);
    host->left_ms = trend_time_left(host->use.curve, live->sparse,
                                    max64(sum_known(ranks, daemon), charge), host->limit);
}

static void refresh_gpu(struct live_host *host)
{
    struct gpu_history sum = history_gpu_sum(host->nodes, host->node_count);

    host->gpu_now = sum.last;
    host->gpu_peak = sum.peak;
    curve_release(&sum.curve);
}

struct live_gpu live_gpu(const struct live_host *host, const struct live_rank *rank)
{
    const struct gpu_history *history = rank ? rank->history->gpu : NULL;
    enum live_state state = rank ? rank->use.state : host->use.state;
    struct live_gpu gpu = {AMOUNT_UNKNOWN, AMOUNT_UNKNOWN};

    if (history)
        gpu = (struct live_gpu){history->last, history->peak};
    else if (!rank)
        gpu = (struct live_gpu){host->gpu_now, host->gpu_peak};
    if (state != LIVE_PRESENT && state != LIVE_STALE)
        gpu.now = AMOUNT_UNKNOWN;
    gpu.now.estimated = state == LIVE_STALE;
    gpu.peak.partial |= state == LIVE_MISSING;
    return gpu;
}

static int64_t held_outside_pss(const struct node_history *node, enum series_name name)
{
    return node->series[name].timeline ? max64(node->series[name].timeline->last.pss, 0) : 0;
}

static void refresh_host(const struct live *live, struct live_host *host)
{
    bool is_open = false;

    curve_release(&host->sum);
    host->use = waiting;
    host->rank_count = host->running_ranks = host->commands = 0;
    host->heard_ms = host->limit = host->left_ms = UNKNOWN;
    host->swap = host->hugetlb = 0;
    host->stale_ms = INT64_MAX;
    host->changed = false;
    host->gpu_now = host->gpu_peak = AMOUNT_UNKNOWN;
    if (live->record->has_gpu)
        refresh_gpu(host);
    if (host->node_count == 1) {
        host->use = use_of(live, &host->nodes[0]->series[SERIES_RANKS]);
    } else if (host->node_count > 1) {
        struct history sum = history_sum(host->nodes, host->node_count, SERIES_RANKS);

        host->use = use_of(live, &sum);
        host->sum = sum.curve;
        host->use.curve = &host->sum;
    }
    for (size_t i = 0; i < host->node_count; i++) {
        const struct node_history *node = host->nodes[i];
        const struct curve *curve = &node->series[SERIES_RANKS].curve;
        int64_t age_ms = curve->count ? max64(curve->known_ms - curve->moments[0].time_ms, 0) : 0;
        int64_t stale_ms =
            sum_known(curve->known_ms, live->sparse ? 0 : max64(age_ms / 2, LEAST_SILENCE_MS));

        add_ranks(live, host, node);
        if (node_is_open(node)) {
            host->swap = sum_known(host->swap, held_outside_pss(node, SERIES_SWAP));
            host->hugetlb = sum_known(host->hugetlb, held_outside_pss(node, SERIES_HUGETLB));
        }
        is_open |= !node->last->final;
        if (node_is_open(node) && stale_ms < host->stale_ms) {
            host->stale_ms = stale_ms;
            host->heard_ms = curve->known_ms;
        }
    }
    if (host->gap) {
        set_absent(&host->use, LIVE_MISSING);
        host->use.peak.partial = true;
        host->use.problem = host->gap->cause;
    } else if (host->node_count && !is_open) {
        set_absent(&host->use, LIVE_ENDED);
    } else if (host->use.state == LIVE_PRESENT) {
        forecast(live, host);
    }
}

static void mark_stale(struct live_use *use)
{
    if (use->state != LIVE_PRESENT)
        return;
    use->state = LIVE_STALE;
    use->now.estimated = true;
    use->rate = NAN;
}

/* The cost is bounded by the number of nodes. What lies between the instants is not seen. */
static struct curve sum_at_instants(const struct live *live)
{
    struct curve sum = {.known_ms = live->time_ms, .ended_ms = UNKNOWN};
    int64_t step_ms = 1;

    while (live->time_ms / step_ms >= INSTANTS)
        step_ms *= 2;
    for (int64_t i = 0; i <= live->time_ms / step_ms; i++)
        curve_add(&sum, &(struct moment){.time_ms = i * step_ms, .quality = POINT_ESTIMATED});
    for (size_t i = 0; i < live->histories.node_count; i++) {
        const struct curve *part = &live->histories.nodes[i]->series[SERIES_RANKS].curve;

        for (size_t j = 0; j < sum.count; j++) {
            const struct moment *held = trend_moment_at(part, sum.moments[j].time_ms);

            if (held)
                sum.moments[j].pss = sum_available(sum.moments[j].pss, held->pss);
        }
    }
    return sum;
}

static void sum_timeline(struct live *live)
{
    const struct histories *histories = &live->histories;
    struct live_use *use = &live->use;
    size_t moments = 0;

    for (size_t i = 0; i < histories->node_count; i++)
        moments += histories->nodes[i]->series[SERIES_RANKS].curve.count;
    curve_release(&live->sum);
    if (moments <= MOST_MOMENTS) {
        struct history sum = history_sum(histories->nodes, histories->node_count, SERIES_RANKS);

        live->sum = sum.curve;
        use->peak = amount_at(&sum.peak);
    } else {
        live->sum = sum_at_instants(live);
        int64_t peak = max64(curve_peak(&live->sum).pss, use->now.bytes);

        for (size_t i = 0; i < live->host_count; i++)
            peak = max64(peak, live->hosts[i]->use.peak.bytes);
        use->peak = (struct amount){peak, true, true};
    }
    use->curve = &live->sum;
}

static void add_host(struct live *live, const struct live_host *host)
{
    struct live_use *use = &live->use;

    live->rank_count += host->rank_count;
    live->commands += host->commands;
    live->swap = sum_known(live->swap, host->swap);
    live->hugetlb = sum_known(live->hugetlb, host->hugetlb);
    live->missing_hosts += host->use.state == LIVE_MISSING;
    live->stale_hosts += host->use.state == LIVE_STALE;
    if (live->record->has_gpu) {
        amount_add(&live->gpu_now, live_gpu(host, NULL).now);
        live->gpu_now.partial |= host->gpu_now.partial;
    }
    amount_add(&use->now, host->use.now);
    use->now.partial |= host->use.now.bytes < 0 && host->running_ranks > 0;
    if (!isnan(host->use.rate))
        use->rate = host->use.rate + (isnan(use->rate) ? 0 : use->rate);
    if (host->left_ms != UNKNOWN && (!live->soonest || host->left_ms < live->soonest->left_ms))
        live->soonest = host;
}

/* Once the record has its end, its gaps say what never came. */
static size_t count_awaited(const struct live *live)
{
    const struct record *record = live->record;
    int64_t expected = 0;

    for (size_t i = 0; !live->sparse && !record_has_end(record) && i < record->step_count; i++)
        expected += max64(record->steps[i].size, 0);
    return (size_t)max64(expected - (int64_t)live->rank_count, 0);
}

/* It takes the whole model, which is too slow to build at each redraw. */
static void review_ending(struct live *live)
{
    const struct record *record = live->record;
    size_t basis = record->running ? 0 : 1 + record->update_count + record_has_end(record);
    struct job job = {0};

    if (basis == live->ending_basis)
        return;
    if (basis > 0)
        job_build(&job, record);
    live->ending = job.ending;
    live->ending_basis = basis;
    job_release(&job);
}

void live_update(struct live *live, int64_t unix_s)
{
    const struct record *record = live->record;
    int64_t started_s = record->run.started_unix_s;

    live->sparse = !record->run.sampling.watch;
    step_labels_update(&live->steps, record);
    take_entries(live);
    review_ending(live);
    int64_t clock_ms = record->running && started_s > 0 && started_s < unix_s
                           ? (unix_s - started_s - 1) * 1000
                           : record->end.time_ms;

    if (!live->sparse)
        live->time_ms = max64(live->time_ms, clock_ms);
    live->use = waiting;
    live->rank_count = live->commands = live->missing_hosts = live->stale_hosts = 0;
    live->swap = live->hugetlb = 0;
    live->gpu_now = AMOUNT_UNKNOWN;
    live->soonest = NULL;
    for (size_t i = 0; i < live->host_count; i++) {
        struct live_host *host = live->hosts[i];

        if (host->changed)
            refresh_host(live, host);
        if (host->use.state == LIVE_PRESENT && live->time_ms > host->stale_ms) {
            mark_stale(&host->use);
            for (size_t j = 0; j < host->rank_count; j++)
                mark_stale(&host->ranks[j].use);
            host->left_ms = UNKNOWN;
        }
        add_host(live, host);
    }
    sum_timeline(live);
    live->use.state = LIVE_PRESENT;
    live->awaited_ranks = count_awaited(live);
    bool lacks = live->missing_hosts || live->missing_ranks || live->awaited_ranks;

    live->use.now.partial |= lacks;
    live->use.peak.partial |= lacks;
    live->gpu_now.partial |= lacks;
}

size_t live_peers(const struct live *live, const struct live_host *host)
{
    size_t scripts = !live->steps.launched ? 0 : host ? host->commands : live->commands;

    return (host ? host->rank_count : live->rank_count) - scripts;
}

void live_release(struct live *live)
{
    for (size_t i = 0; i < live->host_count; i++) {
        curve_release(&live->hosts[i]->sum);
        free(live->hosts[i]->ranks);
        free(live->hosts[i]->nodes);
        free(live->hosts[i]);
    }
    free(live->hosts);
    free(live->updates);
    free(live->readings_taken);
    table_release(&live->by_name);
    curve_release(&live->sum);
    timelines_release(&live->timelines);
    histories_release(&live->histories);
    step_labels_release(&live->steps);
}
