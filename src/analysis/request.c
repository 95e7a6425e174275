#include "analysis/request.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "launchers/launcher.h"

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
        struct need need = *node->need;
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

enum {
    FARTHEST_FORECAST = 30 /* times what has been seen */
};

static int64_t room_in(const struct allowance *allowance)
{
    return allowance->limit - sum_known(allowance->used.bytes, allowance->other);
}

static void keep_tighter(struct allowance *best, struct allowance other)
{
    if (other.limit > 0 && other.used.bytes >= 0 &&
        (!best->host || room_in(&other) < room_in(best)))
        *best = other;
}

/* A cgroup is read whenever its ranks have grown, so one with less than the host's ranks has only
 * some of them. Only then is its own figure the use. */
static void add_cgroup(struct allowance *headroom, const struct host_figures *host,
                       const struct host_need *need, const struct node_history *node)
{
    const struct cgroup_use *cgroup = &node->cgroup;
    const struct moment *peak = &host->series[SERIES_RANKS].peak;
    bool has_some = peak->quality != POINT_SPIKE &&
                    peak->pss - peak->pss / 8 - max64(need->reclaimable, 0) > cgroup->used;
    struct amount used = has_some ? (struct amount){.bytes = cgroup->used} : need->total;

    if (node->series[SERIES_RANKS].statistics.samples > 0 && used.bytes >= 0)
        keep_tighter(headroom,
                     (struct allowance){host->name, cgroup->limit, used, cgroup->cache,
                                        max64(cgroup->used - used.bytes, 0), .is_cgroup = true});
}

static void add_host(struct advice *advice, const struct job *job, const struct host_figures *host,
                     const struct host_need *parts)
{
    struct allowance need = {host->name, UNKNOWN, parts->total, .cache = UNKNOWN};
    struct allowance ever = need;

    ever.used.bytes = sum_known(need.used.bytes, parts->earlier);
    ever.used.estimated |= parts->earlier > 0;
    if (parts->earlier > 0 && ever.used.bytes > advice->earlier.used.bytes)
        advice->earlier = ever;
    if (ever.used.bytes > advice->need.used.bytes) {
        advice->need = ever;
        advice->parts = *parts;
        advice->with_daemon = host->daemons.total.bytes >= 0;
    }
    need.limit = host->reserved_bytes;
    keep_tighter(&advice->reserved, need);
    if (!host->series)
        return;
    need.is_reservation = job->record->scheduler.name && host->reserved_bytes > 0;
    if (!need.is_reservation) {
        need.limit = host->memory_bytes;
        need.other = parts->hugetlb > 0 ? 0 : max64(host->ranks.hugetlb.bytes, 0);
    }
    keep_tighter(&advice->headroom, need);
    for (size_t i = 0; i < host->node_count; i++)
        add_cgroup(&advice->headroom, host, parts, host->nodes[i].history);
}

static int64_t time_left(double rate, int64_t seen_ms, int64_t used, int64_t limit)
{
    if (limit <= 0 || used < 0)
        return UNKNOWN;
    if (used >= limit)
        return 0;
    if (rate <= 0)
        return UNKNOWN;
    double left_ms = 1000 * (double)(limit - used) / rate;

    return left_ms > fmin(FARTHEST_FORECAST * (double)seen_ms, 0x1p62) ? UNKNOWN
                                                                       : (int64_t)ceil(left_ms);
}

struct forecast forecast_of_host(const struct figures *figures, const struct host_figures *host)
{
    struct host_need need = need_of_host(figures, host);
    struct advice own = {0};

    need.total.partial |= gaps_hide_a_launch(figures->gaps, figures->gap_count);
    add_host(&own, figures->job, host, &need);
    struct allowance room = own.headroom.host
                                ? own.headroom
                                : (struct allowance){host->name, UNKNOWN, .used = need.total};

    return (struct forecast){
        room, host->growth,
        time_left(host->growth, figures->job->duration_ms, room.used.bytes, room.limit)};
}

static void add_forecast(struct forecast *first, const struct figures *figures,
                         const struct host_figures *host)
{
    if (host->growth <= 0 || figures->job->ending == ENDING_FINISHED)
        return;
    struct forecast own = forecast_of_host(figures, host);

    if (!first->room.host || (double)allowance_left(&own.room) / own.rate <
                                 (double)allowance_left(&first->room) / first->rate)
        *first = own;
}

static enum advice_basis basis_of(const struct figures *figures, const struct advice *advice,
                                  bool unseen)
{
    const struct job *job = figures->job;
    const struct end *end = &job->record->end;
    bool has_need = advice->need.host != NULL;

    if (figures->snapshot)
        return unseen ? ADVICE_UNSEEN : has_need ? ADVICE_MOMENT : ADVICE_NONE;

    /* The out-of-memory killer may have taken the sampler too, or outrun its last message. */
    bool unexplained = job->ending <= ENDING_FAILED;
    bool stopped = job->stopped_for_memory || job_failed_after_refusal(job) ||
                   (unexplained && job->signs.sigkill &&
                    (job_is_polled(job) || (job->signs.cut_off && end->outcome == OUTCOME_FAILED)));
    if (unseen && (!stopped || !has_need || job->lacks_all_ranks))
        return ADVICE_UNSEEN;
    if (!has_need || (job->too_short && !job->stopped_for_memory))
        return ADVICE_NONE;
    if (stopped)
        return ADVICE_STOPPED;
    if (advice->forecast.room.host)
        return ADVICE_GROWING;
    /* A scheduler that kills a batch script for its memory kills the collector too. A site's
     * sampler misses most steps that are as brief as one that it found and could not sample. */
    if ((job->has_unsampled_launch && !job->record->run.hosts) ||
        (unexplained && end->outcome == OUTCOME_UNKNOWN && !job->record->running &&
         job_is_polled(job)))
        return ADVICE_UNSEEN;
    if (job->record->run.attached)
        return ADVICE_ATTACHED;
    if (job->ending != ENDING_FINISHED || job->signs.sigkill)
        return ADVICE_UNFINISHED;
    return figures->complete && job_is_complete(job) ? ADVICE_WHOLE : ADVICE_INCOMPLETE;
}

enum {
    MOST_IN_MIB = 10000 /* a larger request is in whole GiB */
};

/* The batch shell is outside the profile, and a scheduler that kills on RSS counts it in full. */
#define SHELL_RSS (8 * MIB)

/* Writes the flag, and returns what it asks for. */
static int64_t request_for(const struct job *job, int64_t bytes, struct label *flag)
{
    int64_t request = advice_request(bytes);

    *flag = advice_flag(job->record->scheduler.name, request);
    return request;
}

/* Enough to run twice as long at its rate of growth, but at most twice what it had: a higher rate
 * is that of a last brief climb. */
static void guess_next_try(struct advice *advice, const struct figures *figures)
{
    const struct allowance *room = &advice->headroom;
    double had =
        (double)max64(advice->to_cover, room->is_cgroup || room->is_reservation ? room->limit : 0);
    double more = advice->forecast.rate * (double)figures->job->duration_ms / 1000;

    advice->next_try =
        request_for(figures->job, (int64_t)fmin(had + (more > 0 ? fmin(more, had) : had), 0x1p60),
                    &advice->next_flag);
    for (const struct host_figures *host = figures->hosts;
         host < figures->hosts + figures->host_count; host++)
        if (host->name == advice->need.host && host->memory_bytes > 0 &&
            advice->next_try > host->memory_bytes)
            *advice->next_flag.text = '\0';
}

struct advice advice_for(const struct figures *figures)
{
    const struct job *job = figures->job;
    struct advice advice = {.need = {.limit = UNKNOWN, .used = AMOUNT_UNKNOWN}};
    bool hidden = gaps_hide_a_launch(figures->gaps, figures->gap_count);
    bool unseen = figures->ranks.total.partial;
    int64_t least = 0, rss = 0;
    struct label flag;

    for (size_t i = 0; i < figures->host_count; i++) {
        struct host_need need = need_of_host(figures, &figures->hosts[i]);

        need.total.partial |= hidden;
        add_host(&advice, job, &figures->hosts[i], &need);
        add_forecast(&advice.forecast, figures, &figures->hosts[i]);
        unseen |= figures->hosts[i].ranks.total.partial;
        least = max64(least, sum_known(need.least, need.earlier));
        rss = max64(rss, sum_known(need.rss, need.earlier_rss));
    }
    advice.to_cover =
        sum_known(advice.need.used.bytes, job->enforcement == ENFORCES_RSS ? SHELL_RSS : 0);
    advice.for_earlier_attempt = job->record->earlier_need > max64(advice.to_cover, 0);
    advice.to_cover = advice.for_earlier_attempt ? job->record->earlier_need : advice.to_cover;
    least = max64(least, job->record->earlier_need);
    advice.basis = basis_of(figures, &advice, unseen);
    if (advice.basis == ADVICE_STOPPED &&
        (job->signs.oom_kill || job->ending == ENDING_OUT_OF_MEMORY))
        guess_next_try(&advice, figures);
    if (advice.basis < ADVICE_MOMENT)
        return advice;
    advice.need.limit = request_for(job, advice.to_cover, &advice.flag);
    if (!job_is_polled(job) && request_for(job, least, &flag) < advice.need.limit)
        advice.least_flag = flag;
    if (job->record->scheduler.name && job->enforcement == ENFORCES_UNKNOWN &&
        rss > advice.need.limit)
        request_for(job, sum_known(rss, SHELL_RSS), &advice.rss_flag);
    return advice;
}

struct rounded_request advice_round(int64_t need_mib)
{
    int64_t mib = (max64(need_mib, 1) * (100 + ADVICE_MARGIN_PERCENT) + 99) / 100;
    int64_t step = mib <= 1000 ? 10 : mib <= MOST_IN_MIB ? 100 : 1024;

    mib = (mib + step - 1) / step * step;
    return (struct rounded_request){.bytes = min64(mib, INT64_MAX / MIB) * MIB,
                                    .number = step == 1024 ? mib / 1024 : mib,
                                    .unit = step == 1024 ? 'G' : 'M'};
}

int64_t advice_request(int64_t need_bytes)
{
    return advice_round(need_bytes / MIB + (need_bytes % MIB > 0)).bytes;
}

struct label advice_size(int64_t request)
{
    bool is_large = request > MOST_IN_MIB * MIB;
    struct label label;

    snprintf(label.text, sizeof label.text, "%" PRId64 "%c", request / (is_large ? GIB : MIB),
             is_large ? 'G' : 'M');
    return label;
}

struct label advice_flag(const char *scheduler, int64_t request)
{
    const struct launcher *row = launcher_of_name(scheduler);
    const char *const *words = (row ? row : launcher_scheduler())->request_words;
    bool is_large = request > MOST_IN_MIB * MIB;
    struct label label;

    snprintf(label.text, sizeof label.text, "%s%" PRId64 "%s", words[0],
             request / (is_large ? GIB : MIB), words[1 + is_large]);
    return label;
}
