#include "analysis/job.h"

#include <inttypes.h>
#include <math.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/order.h"
#include "base/alloc.h"
#include "base/text.h"

struct labelled {
    const char *label;
    int32_t number;
};

/* No two steps get one label, and none changes as the record gains more. */
static void label_steps(struct job *job)
{
    SCOPED(keyed_list) uses = {0}; /* for each label that is taken, how many wanted it */
    int32_t launched = 0;

    for (size_t i = 0; i < job->record->step_count; i++) {
        const struct step *step = &job->record->steps[i];
        struct labelled *own = keyed_item(&job->steps, step->name, strlen(step->name), sizeof *own);

        own->number = text_equal(step->name, STEP_COMMAND) ? 0 : ++launched;
        char *plain = step->command && *step->command ? xstrdup(step->command)
                      : own->number == 0              ? xstrdup("the script")
                                                      : xasprintf("step %" PRId32, own->number);
        char *label = xstrdup(plain);
        int *namesakes = keyed_item(&uses, plain, strlen(plain), sizeof(int)), *use = namesakes;

        while (*use) {
            free(label);
            label = xasprintf("%s #%d", plain, ++*namesakes);
            use = keyed_item(&uses, label, strlen(label), sizeof(int));
        }
        *use = 1;
        own->label = must((void *)arena_text(&job->steps.arena, label));
        free(label);
        free(plain);
    }
}

const char *job_step_label(const struct job *job, const char *name)
{
    const struct labelled *step = name ? table_get(&job->steps.index, name, strlen(name)) : NULL;

    return step ? step->label : name;
}

int32_t job_step_number(const struct job *job, const char *name)
{
    const struct labelled *step = name ? table_get(&job->steps.index, name, strlen(name)) : NULL;

    return step ? step->number : text_equal(name, STEP_COMMAND) ? 0 : (int32_t)UNKNOWN;
}

enum {
    LAST_MOMENTS_MS = 10000, /* before a job's end: the time that it may take to be killed */
    UNRECORDED_MS = 2000,    /* a record that stops early may lack this much */
    /* A node that is well reports within a quarter of its age, or a few seconds. */
    LEAST_SILENCE_MS = 15000,
    DRAWN_MOMENTS = 8192 /* of a total: far more than a chart has pixels */
};

/* A scheduler also counts the batch shell and our own processes. */
#define UNRECORDED_BYTES (16 * MIB)

static bool is_for_memory(const struct incident *incident)
{
    return incident->kind != INCIDENT_NOTE && incident->kind != INCIDENT_KILLED;
}

static int compare_incidents(const void *left, const void *right)
{
    const struct incident *a = *(const struct incident *const *)left;
    const struct incident *b = *(const struct incident *const *)right;

    if (a->time_ms != b->time_ms)
        return compare64(a->time_ms, b->time_ms);
    if (is_for_memory(a) != is_for_memory(b))
        return is_for_memory(a) ? -1 : 1;
    return (a > b) - (a < b);
}

static void select_incidents(struct job *job)
{
    const struct record *record = job->record;
    enum outcome outcome = record->end.outcome;
    const struct incident **list = xcalloc(record->incident_count, sizeof(const struct incident *));
    size_t all = 0;

    for (size_t i = 0; i < record->incident_count; i++)
        if (record->incidents[i].kind != INCIDENT_NOTE)
            list[all++] = &record->incidents[i];
    array_sort(list, all, sizeof(const struct incident *), compare_incidents);
    job->stopped_for_memory = outcome == OUTCOME_LIMIT;
    for (size_t i = 0; i < all; i++) {
        job->signs.oom_kill |= list[i]->kind == INCIDENT_OOM;
        job->stopped_for_memory |= is_for_memory(list[i]);
        if (is_for_memory(list[i]) ||
            (i == 0 && outcome != OUTCOME_ABORTED && outcome != OUTCOME_LIMIT))
            list[job->incident_count++] = list[i];
    }
    job->incidents = list;
}

static int compare_ranks(const void *left, const void *right)
{
    const struct history *a = *(const struct history *const *)left;
    const struct history *b = *(const struct history *const *)right;
    int order = compare_names(a->step, b->step);

    if (order == 0)
        order = compare64(a->rank, b->rank);
    return order ? order : compare_nodes(a->node, b->node);
}

static int compare_growth(const void *left, const void *right)
{
    double a = (*(const struct history *const *)left)->growth;
    double b = (*(const struct history *const *)right)->growth;

    return a > b ? -1 : a < b ? 1 : compare_ranks(left, right);
}

static int compare_gpu_growth(const void *left, const void *right)
{
    double a = (*(const struct history *const *)left)->extras->gpu->growth;
    double b = (*(const struct history *const *)right)->extras->gpu->growth;

    return a > b ? -1 : a < b ? 1 : compare_ranks(left, right);
}

static void add_rank(struct job *job, struct history *rank)
{
    int64_t first_ms = history_first(rank).time_ms;
    int64_t until_ms = rank->ended_ms == UNKNOWN ? job->duration_ms : rank->ended_ms;

    *XAPPEND(job->ranks, job->rank_count) = rank;
    if (rank->growth > 0)
        *XAPPEND(job->growing, job->growing_count) = rank;
    if (rank->extras->gpu && rank->extras->gpu->growth > 0)
        *XAPPEND(job->gpu_growing, job->gpu_growing_count) = rank;
    job->has_launched_steps |= !text_equal(rank->step, STEP_COMMAND);
    job->has_unsampled_launch |=
        rank->statistics.samples == 0 && !text_equal(rank->step, STEP_COMMAND);
    job->unsampled_ranks += rank->statistics.samples == 0;
    job->largest_rss = max64(job->largest_rss, rank->peak.rss);
    if (first_ms != UNKNOWN && until_ms - first_ms >= job->record->run.sampling.interval_ms)
        job->too_short = false;
}

static void list_ranks(struct job *job)
{
    for (size_t i = 0; i < job->node_count; i++)
        for (size_t j = 0; j < job->nodes[i]->rank_count; j++)
            add_rank(job, job->nodes[i]->ranks[j]);
    job->lacks_all_ranks =
        !job->has_launched_steps && gaps_hide_a_launch(job->record->gaps, job->record->gap_count);
    job->has_launched_steps |= job->lacks_all_ranks;
    array_sort(job->ranks, job->rank_count, sizeof(struct history *), compare_ranks);
    array_sort(job->growing, job->growing_count, sizeof(struct history *), compare_growth);
    array_sort(job->gpu_growing, job->gpu_growing_count, sizeof(struct history *),
               compare_gpu_growth);
}

static bool lasts_to_the_end(const struct job *job, const struct history *rank)
{
    return rank->ended_ms == UNKNOWN || rank->ended_ms >= job->duration_ms - LAST_MOMENTS_MS;
}

/* One rank's leak may be too small a part of its host to show there. */
static double host_growth(const struct job *job, const struct job_host *host)
{
    double whole = growth_rate(&host->series[SERIES_RANKS].curve, false), ranks = 0;

    for (size_t i = 0; i < host->node_count; i++)
        for (size_t j = 0; j < host->nodes[i]->rank_count; j++)
            if (lasts_to_the_end(job, host->nodes[i]->ranks[j]))
                ranks += host->nodes[i]->ranks[j]->growth;
    return whole > 0 ? whole : ranks;
}

static int64_t last_held(const struct history *series)
{
    SCOPED(curve) curve = history_curve(series);

    return max64(curve_now(&curve).bytes, 0);
}

static void find_present(struct job_host *host, bool sparse)
{
    const struct curve *curve = &host->series[SERIES_RANKS].curve;
    struct gpu_history gpu = history_gpu_sum(host->nodes, host->node_count);
    bool has_ended = true;

    host->gpu_now = gpu.last;
    host->gpu_peak = gpu.peak;
    curve_release(&gpu.curve);
    host->now = curve_now(curve);
    host->slope = curve_slope(curve, sparse);
    host->heard_ms = UNKNOWN;
    host->stale_ms = INT64_MAX;
    for (size_t i = 0; i < host->node_count; i++) {
        const struct node_history *node = host->nodes[i];
        const struct history *ranks = &node->series[SERIES_RANKS];
        int64_t age_ms = ranks->length ? ranks->known_ms - history_first(ranks).time_ms : 0;
        int64_t stale_ms = ranks->known_ms + (sparse ? 0 : max64(age_ms / 2, LEAST_SILENCE_MS));

        has_ended &= node->last.final;
        if (!node_is_open(node))
            continue;
        host->swap = sum_known(host->swap, last_held(&node->series[SERIES_SWAP]));
        host->hugetlb = sum_known(host->hugetlb, last_held(&node->series[SERIES_HUGETLB]));
        if (stale_ms < host->stale_ms) {
            host->stale_ms = stale_ms;
            host->heard_ms = ranks->known_ms;
        }
    }
    host->presence = has_ended      ? PRESENCE_ENDED
                     : curve->count ? PRESENCE_CURRENT
                                    : PRESENCE_WAITING;
}

static void sum_series(struct job *job)
{
    const struct record *record = job->record;
    struct sum *ranks = &job->series[SERIES_RANKS];
    bool hidden = gaps_hide_a_launch(record->gaps, record->gap_count);
    int64_t since_ms = INT64_MAX;

    for (enum series_name name = 0; name < SERIES_COUNT; name++) {
        for (size_t i = 0; i < job->host_count; i++) {
            struct job_host *host = &job->hosts[i];

            host->series[name] = history_sum(host->nodes, host->node_count, name, 0);
            host->series[name].peak.partial |= name == SERIES_RANKS && hidden;
            if (name == SERIES_RANKS) {
                host->growth = host_growth(job, host);
                find_present(host, !record->run.sampling.watch);
            }
            curve_release(&host->series[name].curve);
        }
        job->series[name] = history_sum(job->nodes, job->node_count, name,
                                        record->timelines.room ? DRAWN_MOMENTS : 0);
    }
    /* The script alone is not the job. */
    if (job->lacks_all_ranks) {
        int64_t samples = ranks->statistics.samples;

        curve_release(&ranks->curve);
        *ranks = history_sum(NULL, 0, SERIES_RANKS, 0);
        ranks->statistics.samples = samples;
    }
    for (size_t i = 0; i < record->gap_count; i++)
        since_ms = min64(since_ms, record->gaps[i].time_ms);
    for (size_t i = 0; i < ranks->curve.count; i++)
        ranks->curve.moments[i].partial |= ranks->curve.moments[i].time_ms >= since_ms;
    ranks->peak.partial |= record->gap_count > 0;
}

struct curve job_host_curve(const struct job_host *host, enum series_name name)
{
    return history_sum(host->nodes, host->node_count, name, 0).curve;
}

static int compare_node_histories(const void *a, const void *b)
{
    return compare_nodes((*(struct node_history *const *)a)->node,
                         (*(struct node_history *const *)b)->node);
}

static void list_nodes(struct job *job)
{
    const struct record *record = job->record;
    SCOPED(table) losses = {0};

    for (struct gap *gap = record->gaps; gap && gap < record->gaps + record->gap_count; gap++)
        if (gap->host)
            xtable_put(&losses, gap->host, strlen(gap->host), gap);
    for (size_t id = 0; id < record->timelines.node_count; id++) {
        struct node_history *node = record->timelines.nodes[id];

        if (!node)
            continue;
        history_update(node, table_get(&losses, node->node->host, strlen(node->node->host)));
        *XAPPEND(job->nodes, job->node_count) = node;
    }
    array_sort(job->nodes, job->node_count, sizeof(struct node_history *), compare_node_histories);
}

static void merge_nodes(struct job *job)
{
    double shares = 0;
    size_t timed = 0;

    for (size_t i = 0; i < job->node_count; i++) {
        const struct node_history *node = job->nodes[i];
        const struct history *ranks = &node->series[SERIES_RANKS];
        int64_t first_ms = history_first(ranks).time_ms;
        int64_t span_ms = first_ms != UNKNOWN ? ranks->known_ms - first_ms : 0;

        if (i == 0 || !text_equal(node->node->host, job->nodes[i - 1]->node->host))
            *XAPPEND(job->hosts, job->host_count) =
                (struct job_host){.name = node->node->host, .nodes = &job->nodes[i]};
        job->hosts[job->host_count - 1].node_count++;
        job->duration_ms = max64(job->duration_ms, ranks->known_ms);
        if (node_is_open(node))
            job->known_ms =
                job->open_nodes++ ? min64(job->known_ms, ranks->known_ms) : ranks->known_ms;
        if (node->unseen_rss > (job->unseen_peak ? job->unseen_peak->unseen_rss : 0))
            job->unseen_peak = node;
        job->cost.sampler_cpu_us = sum_available(job->cost.sampler_cpu_us, node->last.cpu_us);
        job->cost.walks = sum_available(job->cost.walks, node->last.walks);
        if (span_ms > 0 && node->last.cpu_us >= 0) {
            shares += (double)node->last.cpu_us / 1000 / (double)span_ms;
            timed++;
        }
    }
    if (timed)
        job->cost.core_share = shares / (double)timed;
}

/* A node's statistics see every sample, and its points only some. */
static int64_t highest_rss(const struct job_host *host, enum series_name name)
{
    int64_t rss = host->series[name].statistics.rss.high;

    for (size_t i = 0; i < host->node_count; i++)
        rss = max64(rss, host->nodes[i]->series[name].statistics.rss.high);
    return rss;
}

int64_t job_host_rss(const struct job_host *host)
{
    return sum_known(highest_rss(host, SERIES_RANKS), max64(highest_rss(host, SERIES_DAEMONS), 0));
}

static enum enforcement enforcement_of(const struct scheduler_verdict *scheduler)
{
    static const char *const names[] = {[ENFORCES_NOTHING] = "none",
                                        [ENFORCES_CGROUP] = "cgroup",
                                        [ENFORCES_PSS] = "pss",
                                        [ENFORCES_RSS] = "rss"};

    for (enum enforcement kind = ENFORCES_NOTHING; kind < COUNT_OF(names); kind++)
        if (text_equal(scheduler->enforces, names[kind]))
            return kind;
    return ENFORCES_UNKNOWN;
}

/* How much of its peak a host held in the last moments before `time_ms`, from 0 to 1. */
static double share_held_before(const struct job_host *host, int64_t time_ms)
{
    SCOPED(curve) curve = job_host_curve(host, SERIES_RANKS);
    int64_t peak = curve_peak(&curve).pss, high = 0;

    for (size_t i = 0; i < curve.count && curve.moments[i].time_ms <= time_ms; i++) {
        const struct moment *moment = &curve.moments[i];

        if (moment->time_ms > time_ms - LAST_MOMENTS_MS)
            high = max64(high, moment->pss);
        else if (!moment->brief)
            high = moment->pss;
    }
    high = curve.ended_ms == UNKNOWN || curve.ended_ms >= time_ms - LAST_MOMENTS_MS ? high : 0;
    return peak > 0 ? fmin((double)high / (double)peak, 1) : 1;
}

/* A peak that the scheduler's polls missed long before says nothing of why the job ended. */
static void find_overrun(struct job *job, const struct job_host *host, int64_t time_ms)
{
    struct overrun here = {host->name, UNKNOWN, job_host_rss(host)};

    if (job->enforcement == ENFORCES_PSS)
        here.used = sum_available(host->series[SERIES_RANKS].peak.pss,
                                  host->series[SERIES_DAEMONS].peak.pss);
    for (size_t i = 0; i < host->node_count; i++)
        here.reserved = max64(here.reserved, host->nodes[i]->node->reserved_bytes);
    if (here.reserved <= 0 || here.used < 0)
        return;
    double used = (double)here.used * share_held_before(host, time_ms);

    if (used + host->growth * UNRECORDED_MS / 1000 + UNRECORDED_BYTES < (double)here.reserved)
        return;
    here.used = (int64_t)fmin(used, 0x1p62);
    job->signs.near_reservation = true;
    /* The scheduler may have looked after our last sample. */
    if (!job->record->running)
        used += host->growth * (double)job->record->run.sampling.interval_ms / 1000;
    job->signs.over_reservation |= used > (double)here.reserved;
    if (!job->overrun.host || here.used - here.reserved > job->overrun.used - job->overrun.reserved)
        job->overrun = here;
}

static void review_ending(struct job *job)
{
    const struct record *record = job->record;
    bool has_timelines = record->run.sampling.watch; /* other than those made of snapshots */
    bool lost_a_rank = job->incident_count && job->incidents[0]->kind == INCIDENT_KILLED;
    int64_t time_ms =
        lost_a_rank ? sum_known(job->incidents[0]->time_ms, UNRECORDED_MS) : job->duration_ms;

    job->enforcement = enforcement_of(&record->scheduler);
    job->signs.sigkill = lost_a_rank || record->end.exit_status == 128 + SIGKILL;
    job->signs.cut_off = has_timelines && job->open_nodes > 0;
    for (size_t i = 0; has_timelines && job_is_polled(job) && i < job->host_count; i++)
        find_overrun(job, &job->hosts[i], time_ms);
    job->ending = ending_of(record, &job->signs);
    job->stopped_for_memory |= job->ending == ENDING_OUT_OF_MEMORY;
    job->cut_short = job->ending > ENDING_FINISHED && record->end.outcome != OUTCOME_ABORTED;
    if (lost_a_rank && job->ending == ENDING_OUT_OF_MEMORY)
        memmove(job->incidents, job->incidents + 1,
                --job->incident_count * sizeof(const struct incident *));
}

void job_build(struct job *job, const struct record *record)
{
    const struct end *end = &record->end;

    *job = (struct job){.record = record,
                        .watched = record_is_watched(record),
                        .too_short = true,
                        .duration_ms = end->time_ms,
                        .known_ms = UNKNOWN,
                        .largest_rss = UNKNOWN,
                        .cost = {UNKNOWN, NAN, UNKNOWN, end->collector_cpu_us}};
    label_steps(job);
    list_nodes(job);
    select_incidents(job);
    merge_nodes(job);
    list_ranks(job);
    sum_series(job);
    review_ending(job);
}

void job_update(struct job *job)
{
    job_release(job);
    job_build(job, job->record);
}

void job_release(struct job *job)
{
    for (enum series_name name = 0; name < SERIES_COUNT; name++)
        curve_release(&job->series[name].curve);
    free(job->incidents);
    free(job->nodes);
    free(job->hosts);
    free(job->ranks);
    free(job->growing);
    free(job->gpu_growing);
    keyed_list_release(&job->steps);
    *job = (struct job){.record = job->record};
}

static void add_present_host(struct job_present *present, struct job_host *host, bool is_missing)
{
    if (is_missing)
        host->presence = PRESENCE_MISSING;
    else if (host->presence == PRESENCE_CURRENT && present->time_ms > host->stale_ms)
        host->presence = PRESENCE_STALE;
    if (!presence_has_figures(host->presence))
        return;
    bool is_stale = host->presence == PRESENCE_STALE;

    present->stale_hosts += is_stale;
    present->swap = sum_known(present->swap, host->swap);
    present->hugetlb = sum_known(present->hugetlb, host->hugetlb);
    amount_add(&present->now, host->now);
    amount_add(&present->gpu_now, host->gpu_now);
    present->now.partial |= host->now.bytes < 0 && host->heard_ms != UNKNOWN;
    present->now.estimated |= is_stale;
    present->gpu_now.estimated |= is_stale;
    if (!is_stale && !isnan(host->slope))
        present->slope = host->slope + (isnan(present->slope) ? 0 : present->slope);
}

struct job_present job_present(struct job *job, int64_t unix_s)
{
    const struct record *record = job->record;
    const struct sum *ranks = &job->series[SERIES_RANKS];
    struct job_present present = {!record->run.sampling.watch,
                                  ranks->curve.known_ms,
                                  AMOUNT_UNKNOWN,
                                  amount_at(&ranks->peak),
                                  AMOUNT_UNKNOWN,
                                  NAN,
                                  .gaps = record->gaps,
                                  .gap_count = record->gap_count};
    int64_t started_s = record->run.started_unix_s, expected = 0;
    SCOPED(table) missing = {0};

    if (!present.sparse) {
        present.time_ms = max64(job->duration_ms, 0);
        if (record->running && started_s > 0 && started_s < unix_s)
            present.time_ms = max64(present.time_ms, (unix_s - started_s - 1) * 1000);
    } else if (record->snapshot_count > 0) {
        present.gaps = record->snapshots[record->snapshot_count - 1].gaps;
        present.gap_count = record->snapshots[record->snapshot_count - 1].gap_count;
    }
    for (size_t i = 0; i < present.gap_count; i++) {
        if (present.gaps[i].host)
            xtable_put(&missing, present.gaps[i].host, strlen(present.gaps[i].host), job);
        else if (!present.missing_ranks)
            present.missing_ranks = &present.gaps[i];
    }
    for (size_t i = 0; i < job->host_count; i++)
        add_present_host(&present, &job->hosts[i],
                         table_get(&missing, job->hosts[i].name, strlen(job->hosts[i].name)));
    present.missing_hosts = missing.count;
    /* Once the record has its end, its gaps say what never came. */
    for (size_t i = 0; !present.sparse && !record_has_end(record) && i < record->step_count; i++)
        expected += max64(record->steps[i].size, 0);
    present.awaited_ranks = (size_t)max64(expected - (int64_t)job->rank_count, 0);
    if (present.gap_count > 0 || present.awaited_ranks > 0)
        present.now.partial = present.peak.partial = present.gpu_now.partial = true;
    return present;
}

bool job_is_cut_off(const struct job *job)
{
    const struct record *record = job->record;
    bool was_left =
        record->run.attached && record->end.outcome == OUTCOME_ABORTED && record->gap_count == 0;

    return job->open_nodes > 0 && record->end.outcome != OUTCOME_LIMIT && !was_left;
}

bool job_timelines_are_whole(const struct job *job)
{
    return !job->series[SERIES_RANKS].peak.partial && !job_is_cut_off(job);
}

bool job_is_complete(const struct job *job)
{
    return record_is_complete(job->record) && (!job->watched || job_timelines_are_whole(job));
}

bool job_may_peak_higher(const struct job *job)
{
    const struct record *record = job->record;

    return !job->watched || record->end.outcome == OUTCOME_UNKNOWN || record->damaged ||
           record->gap_count > 0 || job->cut_short || job->open_nodes > 0 || job->too_short ||
           record->run.attached;
}

bool job_ended_before_timer(const struct job *job)
{
    const struct record *record = job->record;

    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            return false;
    return record->run.first_timer_ms != UNKNOWN &&
           (record->end.outcome == OUTCOME_FINISHED || record->end.outcome == OUTCOME_FAILED);
}
