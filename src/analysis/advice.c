#include "analysis/advice.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

#include "view/report/incidents.h"

/* Which rank left the mark is not known, so take the one that it would add most to. */
static int64_t unseen_excess(const struct node_history *node)
{
    int64_t least = node->unseen_rss;

    if (node->unseen_rss <= 0)
        return 0;
    for (size_t i = 0; i < node->rank_count; i++)
        least = min64(least, max64(node->ranks[i]->statistics.rss.high, 0));
    return node->unseen_rss - least;
}

static struct allowance need_of(const struct host_history *host, int64_t limit)
{
    int64_t unseen = 0;

    for (size_t i = 0; i < host->node_count; i++)
        unseen = max64(unseen, unseen_excess(&host->nodes[i]));
    return (struct allowance){
        .host = host->name,
        .limit = limit,
        .used = sum_known(host->peak.pss, sum_known(max64(host->daemon_peak.pss, 0), unseen)),
        .cache = UNKNOWN,
        .estimated =
            unseen > 0 || moment_is_estimate(&host->peak) || moment_is_estimate(&host->daemon_peak),
        .partial = host->peak.partial};
}

/* The cgroup is read at samples only, so it misses a spike between two. */
static struct allowance cgroup_of(const struct node_history *node)
{
    const struct moment *peak = &node->total.peak;
    bool missed = peak->quality == POINT_SPIKE && peak->pss > node->cgroup.used;

    return (struct allowance){.host = node->node->host,
                              .limit = node->cgroup.limit,
                              .used = missed ? peak->pss : node->cgroup.used,
                              .cache = node->cgroup.cache,
                              .is_cgroup = true,
                              .estimated = missed};
}

static void keep_tighter(struct allowance *best, struct allowance other)
{
    if (other.limit > 0 && other.used >= 0 &&
        (!best->host || other.limit - other.used < best->limit - best->used))
        *best = other;
}

static void make_request(struct advice *advice)
{
    int64_t used = advice->need.used;
    struct rounded_request request = advice_round(used / MIB + (used % MIB != 0));

    advice->need.limit = request.bytes;
    snprintf(advice->flag.text, sizeof advice->flag.text, "--mem=%" PRId64 "%c", request.number,
             request.unit);
}

bool timeline_is_too_short(const struct timeline *timeline)
{
    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];
        int64_t until =
            rank->curve.ended_ms == UNKNOWN ? timeline->duration_ms : rank->curve.ended_ms;

        if (rank->curve.count > 0 &&
            until - rank->curve.moments[0].time_ms >= timeline->record->run.sampling.interval_ms)
            return false;
    }
    return true;
}

/* The out-of-memory killer may have taken the sampler too, or outrun its last message. */
static bool may_have_run_out(const struct timeline *timeline)
{
    return timeline->record->end.exit_status == 128 + SIGKILL && timeline->open_nodes > 0;
}

struct advice advice_of(const struct timeline *timeline)
{
    const struct record *record = timeline->record;
    struct advice advice = {.need = {.limit = UNKNOWN, .used = UNKNOWN}};
    bool unseen = record->gap_count > 0;

    for (size_t i = 0; i < timeline->host_count; i++) {
        const struct host_history *host = &timeline->hosts[i];
        struct allowance need = need_of(host, UNKNOWN);

        unseen |= need.partial;
        if (need.used > advice.need.used) {
            advice.need = need;
            advice.with_daemon = host->daemon_peak.pss >= 0;
        }
        keep_tighter(&advice.headroom, need_of(host, host->memory_bytes));
        keep_tighter(&advice.reserved, need_of(host, host->reserved_bytes));
        for (size_t j = 0; j < host->node_count; j++)
            if (host->nodes[j].total.statistics.samples > 0)
                keep_tighter(&advice.headroom, cgroup_of(&host->nodes[j]));
    }
    bool stopped = incidents_stopped_job(record) || may_have_run_out(timeline);
    if (unseen && (!stopped || !advice.need.host || timeline->lacks_all_ranks))
        advice.basis = ADVICE_UNSEEN;
    else if (!advice.need.host ||
             (timeline_is_too_short(timeline) && !incidents_stopped_job(record)))
        advice.basis = ADVICE_NONE;
    else if (stopped)
        advice.basis = ADVICE_STOPPED;
    else if (record->end.outcome != OUTCOME_FINISHED || !record_is_complete(record) ||
             timeline->open_nodes > 0)
        advice.basis = ADVICE_PART;
    else
        advice.basis = ADVICE_WHOLE;
    if (advice.basis >= ADVICE_PART)
        make_request(&advice);
    return advice;
}

struct advice advice_of_snapshot(const struct summary *summary)
{
    struct advice advice = {.need = {.limit = UNKNOWN, .used = UNKNOWN}};

    for (size_t i = 0; i < summary->host_count; i++) {
        const struct host_summary *host = &summary->hosts[i];
        struct allowance need = {
            .host = host->name,
            .limit = host->reserved_bytes,
            .used = sum_known(host->ranks.total, max64(host->daemons.total, 0)),
            .cache = UNKNOWN,
            .partial = host->ranks.partial ||
                       gaps_hide_a_launch(summary->snapshot->gaps, summary->snapshot->gap_count)};

        keep_tighter(&advice.reserved, need);
        if (need.used > advice.need.used) {
            advice.need = need;
            advice.need.limit = UNKNOWN;
            advice.with_daemon = host->daemons.total >= 0;
        }
    }
    if (summary->ranks.partial) {
        advice.basis = ADVICE_UNSEEN;
    } else if (advice.need.host) {
        advice.basis = ADVICE_PART;
        make_request(&advice);
    }
    return advice;
}

const char *advice_doubt(const struct advice *advice, const struct record *record)
{
    if (advice->basis != ADVICE_PART)
        return "";
    if (record->end.outcome != OUTCOME_FINISHED)
        return "; a run seen to its finish may need more";
    return "; the profile is incomplete, so the job may need more";
}
