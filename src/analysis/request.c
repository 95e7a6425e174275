#include "analysis/request.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

#include "launchers/launcher.h"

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
    bool stopped = job->stopped_for_memory ||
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
    /* A scheduler that kills a batch script for its memory kills the collector too. */
    if (job->has_unsampled_launch || (unexplained && end->outcome == OUTCOME_UNKNOWN &&
                                      !job->record->running && job_is_polled(job)))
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

/* Enough to run twice as long at its rate of growth; without one, twice what it had. */
static void guess_next_try(struct advice *advice, const struct figures *figures)
{
    const struct allowance *room = &advice->headroom;
    double had =
        (double)max64(advice->to_cover, room->is_cgroup || room->is_reservation ? room->limit : 0);
    double more = advice->forecast.rate * (double)figures->job->duration_ms / 1000;

    advice->next_try = request_for(
        figures->job, (int64_t)fmin(had + (more > 0 ? more : had), 0x1p60), &advice->next_flag);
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
