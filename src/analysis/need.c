#include "analysis/need.h"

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

/* The difference of two sizes, which is never negative. An UNKNOWN one counts as nothing. */
static int64_t less(int64_t size, int64_t part)
{
    return max64(max64(size, 0) - max64(part, 0), 0);
}

static struct need need_of_node(const struct node_figures *node)
{
    return node->reading ? node->reading->need : node->history->need;
}

static int64_t swap_and_hugetlb(const struct need *need)
{
    return sum_available(need->swap, need->hugetlb);
}

static int64_t beside_pss(const struct need *need)
{
    return sum_available(need->unmapped_shared, swap_and_hugetlb(need));
}

/* Nodes that share a host see the same cgroup and the same files, so each part counts once, at its
 * highest. The total is that of the node which saw most beside PSS, with the others' peaks. */
static struct need merge_nodes(const struct host_figures *host)
{
    struct need all = NEED_UNKNOWN;
    int64_t peaks = 0, own_peak = 0;

    for (size_t i = 0; i < host->node_count; i++) {
        const struct node_figures *node = &host->nodes[i];
        struct need need = need_of_node(node);
        int64_t peak = node->history ? max64(node->history->series[SERIES_RANKS].peak.pss, 0) : 0;

        all.charge = max64(all.charge, need.charge);
        if (node->rank_count == 0)
            continue;
        peaks = sum_known(peaks, peak);
        if (beside_pss(&need) > beside_pss(&all)) {
            all.swap = need.swap;
            all.hugetlb = need.hugetlb;
            all.unmapped_shared = need.unmapped_shared;
            all.total = need.total;
            own_peak = peak;
        }
        all.kernel = max64(all.kernel, need.kernel);
        all.reclaimable = max64(all.reclaimable, need.reclaimable);
    }
    all.total = sum_known(all.total, less(peaks, own_peak));
    /* Without a cgroup, each node knows only the swap of its own ranks. */
    if (host->node_count > 1 && all.swap >= 0 && host->ranks.swap.bytes > all.swap) {
        all.total = sum_known(all.total, host->ranks.swap.bytes - all.swap);
        all.swap = host->ranks.swap.bytes;
    }
    return all;
}

static int64_t snapshot_rss(const struct host_figures *host)
{
    int64_t rss = UNKNOWN;

    for (size_t i = 0; i < host->node_count; i++) {
        const struct reading *reading = host->nodes[i].reading;

        for (size_t j = 0; j < reading->rank_count; j++)
            rss = sum_available(rss, usage_memory(&reading->ranks[j]).rss);
        if (host->nodes[i].counts_daemon)
            rss = sum_available(rss, usage_memory(&reading->daemon).rss);
    }
    return rss;
}

/* Memory that was unmapped or in swap at one time may be the very memory of the ranks' peak at
 * another, so the two are added only as far as they were seen together. What went with a spike was
 * not seen. */
static void take_parts(struct host_need *need, const struct host_figures *host, struct need seen)
{
    int64_t peak = need->ranks;

    if (host->series && seen.total >= 0 && host->series[SERIES_RANKS].peak.quality != POINT_SPIKE) {
        int64_t together = less(less(seen.total, seen.kernel), swap_and_hugetlb(&seen));

        if (together > peak)
            need->ranks = min64(peak, less(together, seen.unmapped_shared));
        else
            seen.unmapped_shared = min64(seen.unmapped_shared, 0);
    }
    /* One node may take for unmapped what another's ranks map. The charge has it once. */
    if (host->node_count > 1 && seen.charge >= 0)
        seen.unmapped_shared =
            min64(seen.unmapped_shared, less(seen.charge, less(need->ranks, seen.reclaimable)));
    if (sum_available(need->ranks, seen.unmapped_shared) < peak)
        need->ranks = less(peak, seen.unmapped_shared);
    need->unmapped_shared = seen.unmapped_shared;
    need->kernel = seen.kernel;
    int64_t rest =
        less(less(seen.total, need->ranks), sum_available(need->unmapped_shared, need->kernel));
    need->hugetlb = host->series ? min64(seen.hugetlb, rest) : seen.hugetlb;
    need->swap = host->series ? min64(seen.swap, less(rest, need->hugetlb)) : seen.swap;
    need->reclaimable = min64(seen.reclaimable, need->ranks);
}

/* A host's ranks as we first saw them, and how far their high-water marks were above that. */
struct arrival {
    int64_t pss, rss;
    int64_t fallen;
};

static void add_arrival(struct arrival *arrival, const struct node_figures *node)
{
    for (size_t i = 0; node->reading && i < node->reading->rank_count; i++) {
        struct memory memory = usage_memory(&node->reading->ranks[i]);
        int64_t fallen = memory.rss < 0 ? 0 : less(memory.hwm, memory.rss);

        /* The kernel's mark is approximate. */
        if (fallen >= memory.rss / 100 + MIB)
            arrival->fallen = sum_known(arrival->fallen, fallen);
    }
    struct moment first =
        node->reading ? MOMENT_UNKNOWN : history_first(&node->history->series[SERIES_RANKS]);

    if (first.time_ms == UNKNOWN)
        return;
    arrival->pss = sum_available(arrival->pss, first.pss);
    arrival->rss = sum_available(arrival->rss, first.rss);
    for (size_t i = 0; i < node->history->rank_count; i++) {
        const struct history *rank = node->history->ranks[i];
        int64_t rss = history_first(rank).rss;

        arrival->fallen = sum_known(arrival->fallen, less(rank->extras->earlier_hwm, rss));
    }
}

/* Ranks of one program tend to peak together, so all their marks are taken to be of one moment, and
 * what they have let go of since to have been private. */
static void add_earlier(struct host_need *need, const struct host_figures *host)
{
    struct arrival arrival = {0};

    for (size_t i = 0; i < host->node_count; i++)
        add_arrival(&arrival, &host->nodes[i]);
    need->earlier = need->earlier_rss = arrival.fallen;
    if (host->series && arrival.fallen > 0) {
        const struct moment *peak = &host->series[SERIES_RANKS].peak;

        need->earlier = less(sum_known(arrival.pss, arrival.fallen), peak->pss);
        need->earlier_rss = less(sum_known(arrival.rss, arrival.fallen), peak->rss);
    }
    if (need->measure == MEASURE_RSS)
        need->earlier = need->earlier_rss;
}

struct host_need need_of_host(const struct figures *figures, const struct host_figures *host)
{
    const struct job *job = figures->job;
    struct host_need need = {host->ranks.total,
                             MEASURE_PSS,
                             host->ranks.total.bytes,
                             host->daemons.total.bytes,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             UNKNOWN,
                             0,
                             0};
    struct need seen = merge_nodes(host);
    int64_t unseen = 0;

    if (need.ranks < 0)
        return need;
    for (size_t i = 0; i < host->node_count; i++)
        unseen = max64(unseen, unseen_excess(host->nodes[i].history));
    take_parts(&need, host, seen);
    need.ranks = sum_known(need.ranks, unseen);
    need.rss = sum_known(host->series ? job_host_rss(&job->hosts[host - figures->hosts])
                                      : snapshot_rss(host),
                         sum_available(unseen, need.swap));
    need.total.bytes = sum_available(sum_available(need.ranks, need.daemons),
                                     sum_available(need.unmapped_shared, need.kernel));
    need.total.bytes = sum_available(need.total.bytes, sum_available(need.swap, need.hugetlb));
    need.total.estimated |= unseen > 0 || host->daemons.total.estimated;
    if (seen.charge >= 0) {
        need.measure = MEASURE_CGROUP;
        need.other = less(seen.charge, need.total.bytes);
        need.total.bytes += need.other;
    }
    if (job->enforcement == ENFORCES_RSS && need.rss >= need.total.bytes) {
        need.measure = MEASURE_RSS;
        need.total.bytes = need.rss;
    }
    /* A scheduler that polls kills before anything is reclaimed. */
    need.least = job_is_polled(job) ? need.total.bytes
                                    : max64(less(need.total.bytes, need.reclaimable), seen.charge);
    if (job->record->run.attached)
        add_earlier(&need, host);
    return need;
}

const char *need_measure_name(enum need_measure measure)
{
    static const char *const names[] = {
        [MEASURE_PSS] = "pss", [MEASURE_RSS] = "rss", [MEASURE_CGROUP] = "cgroup"};

    return names[measure];
}
