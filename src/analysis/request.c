#include "analysis/request.h"

#include <inttypes.h>
#include <signal.h>
#include <stdio.h>

/* Which rank left the mark is not known, so take the one that it would add most to. */
static int64_t unseen_excess(const struct node_history *node)
{
    if (!node || node->unseen_rss <= 0)
        return 0;
    int64_t least = node->unseen_rss;

    for (size_t i = 0; i < node->rank_count; i++)
        least = min64(least, max64(node->ranks[i]->statistics.rss.high, 0));
    return node->unseen_rss - least;
}

static struct amount need_of(const struct host_figures *host, bool launch_is_hidden)
{
    struct amount need = host->ranks.total;
    int64_t unseen = 0;

    for (size_t i = 0; i < host->node_count; i++)
        unseen = max64(unseen, unseen_excess(host->nodes[i].history));
    need.bytes = sum_known(need.bytes, sum_known(max64(host->daemons.total.bytes, 0), unseen));
    need.estimated |= unseen > 0 || host->daemons.total.estimated;
    need.partial |= launch_is_hidden;
    return need;
}

static void keep_tighter(struct allowance *best, struct allowance other)
{
    if (other.limit > 0 && other.used.bytes >= 0 &&
        (!best->host || other.limit - other.used.bytes < best->limit - best->used.bytes))
        *best = other;
}

/* The cgroup is read at samples only, so it misses a spike between two. */
static void add_cgroup(struct allowance *headroom, const struct node_history *node)
{
    const struct history *ranks = &node->series[SERIES_RANKS];
    bool missed = ranks->peak.quality == POINT_SPIKE && ranks->peak.pss > node->cgroup.used;
    struct amount used = {missed ? ranks->peak.pss : node->cgroup.used, .estimated = missed};

    if (ranks->statistics.samples > 0)
        keep_tighter(headroom, (struct allowance){node->node->host, node->cgroup.limit, used,
                                                  node->cgroup.cache, .is_cgroup = true});
}

static void add_host(struct advice *advice, const struct host_figures *host, struct amount used)
{
    struct allowance need = {host->name, UNKNOWN, used, .cache = UNKNOWN};

    if (used.bytes > advice->need.used.bytes) {
        advice->need = need;
        advice->with_daemon = host->daemons.total.bytes >= 0;
    }
    need.limit = host->reserved_bytes;
    keep_tighter(&advice->reserved, need);
    if (!host->series)
        return;
    need.limit = host->memory_bytes;
    keep_tighter(&advice->headroom, need);
    for (size_t i = 0; i < host->node_count; i++)
        add_cgroup(&advice->headroom, host->nodes[i].history);
}

static enum advice_basis basis_of(const struct figures *figures, bool has_need, bool unseen)
{
    const struct job *job = figures->job;
    const struct end *end = &job->record->end;

    if (figures->snapshot)
        return unseen ? ADVICE_UNSEEN : has_need ? ADVICE_MOMENT : ADVICE_NONE;

    /* The out-of-memory killer may have taken the sampler too, or outrun its last message. */
    bool stopped =
        job->stopped_for_memory || (end->exit_status == 128 + SIGKILL && job->open_nodes > 0);
    if (unseen && (!stopped || !has_need || job->lacks_all_ranks))
        return ADVICE_UNSEEN;
    if (!has_need || (job->too_short && !job->stopped_for_memory))
        return ADVICE_NONE;
    if (stopped)
        return ADVICE_STOPPED;
    if (end->outcome != OUTCOME_FINISHED)
        return ADVICE_UNFINISHED;
    return figures->complete && job_is_complete(job) ? ADVICE_WHOLE : ADVICE_INCOMPLETE;
}

struct advice advice_for(const struct figures *figures)
{
    struct advice advice = {.need = {.limit = UNKNOWN, .used = AMOUNT_UNKNOWN}};
    bool hidden = gaps_hide_a_launch(figures->gaps, figures->gap_count);
    bool unseen = figures->ranks.total.partial;

    for (size_t i = 0; i < figures->host_count; i++) {
        add_host(&advice, &figures->hosts[i], need_of(&figures->hosts[i], hidden));
        unseen |= figures->hosts[i].ranks.total.partial;
    }
    advice.basis = basis_of(figures, advice.need.host != NULL, unseen);
    if (advice.basis >= ADVICE_MOMENT) {
        int64_t used = advice.need.used.bytes;
        struct rounded_request request = advice_round(used / MIB + (used % MIB != 0));

        advice.need.limit = request.bytes;
        snprintf(advice.flag.text, sizeof advice.flag.text, "--mem=%" PRId64 "%c", request.number,
                 request.unit);
    }
    return advice;
}

struct rounded_request advice_round(int64_t need_mib)
{
    int64_t mib = (max64(need_mib, 1) * (100 + ADVICE_MARGIN_PERCENT) + 99) / 100;
    int64_t step = mib <= 1000 ? 10 : mib <= 10000 ? 100 : 1024;

    mib = (mib + step - 1) / step * step;
    return (struct rounded_request){.bytes = min64(mib, INT64_MAX / MIB) * MIB,
                                    .number = step == 1024 ? mib / 1024 : mib,
                                    .unit = step == 1024 ? 'G' : 'M'};
}
