#include "view/report/watch_json.h"

#include <math.h>

#include "analysis/request.h"
#include "analysis/runs/summary.h"
#include "view/report/gpu_json.h"
#include "view/report/process_json.h"

void watch_json_put_step(struct json_writer *json, const struct job *job, const char *step)
{
    json_put_text(json, "step", step);
    json_put_text(json, "step_label", job_step_label(job, step));
}

static void put_extent(struct json_writer *json, const char *key, const struct extent *extent)
{
    json_open_object(json, key);
    json_put_known(json, "high_bytes", extent->high);
    json_put_known(json, "low_bytes", extent->low);
    json_put_known(json, "mean_bytes", extent->mean);
    json_close_object(json);
}

static void put_statistics(struct json_writer *json, const struct statistics *statistics)
{
    json_open_object(json, "statistics");
    json_put_known(json, "samples", statistics->samples);
    put_extent(json, "pss", &statistics->pss);
    put_extent(json, "rss", &statistics->rss);
    put_extent(json, "vsize", &statistics->vsize);
    json_put_known(json, "vsize_peak_bytes", statistics->vsize_peak);
    json_put_known(json, "hwm_bytes", statistics->hwm);
    json_close_object(json);
}

static void put_moment(struct json_writer *json, const char *key, const struct moment *moment)
{
    json_put_known(json, key, moment->pss);
    json_put_seconds(json, "time_s", moment->time_ms);
    json_put_text(json, "quality", moment->pss < 0 ? NULL : point_quality_name(moment->quality));
    json_put_bool(json, "estimated", moment_is_estimate(moment));
    json_put_bool(json, "is_lower_bound", moment->partial);
}

static void put_history(struct json_writer *json, const struct history *history)
{
    put_moment(json, "pss_bytes", &history->peak);
    json_put_known(json, "rss_bytes", history->peak.rss);
    if (history->extras->earlier_hwm != UNKNOWN)
        json_put_int(json, "earlier_hwm_bytes", history->extras->earlier_hwm);
    json_put_text(json, "problem", history->extras->problem);
    put_statistics(json, &history->statistics);
}

static void put_outside_pss(struct json_writer *json, int64_t swap, int64_t hugetlb)
{
    json_put_known(json, "swap_bytes", swap);
    json_put_known(json, "hugetlb_bytes", hugetlb);
}

static void put_rank_name(struct json_writer *json, const struct job *job,
                          const struct history *rank)
{
    json_put_known(json, "rank", rank->rank);
    watch_json_put_step(json, job, rank->step);
    json_put_text(json, "host", rank->node->host);
}

static void put_node(struct json_writer *json, const struct node_figures *figures)
{
    const struct node_history *node = figures->history;

    json_open_object(json, NULL);
    json_put_text(json, "host", node->node->host);
    json_put_int(json, "rank_count", (int64_t)node->rank_count);
    json_put_bool(json, "final", node->last.final);
    json_put_seconds(json, "known_until_s", node->last.time_ms);
    put_history(json, &node->series[SERIES_RANKS]);
    json_put_known(json, "unseen_rss_bytes", node->unseen_rss);
    json_put_known(json, "cgroup_limit_bytes", node->cgroup.limit);
    json_put_known(json, "cgroup_used_bytes", node->cgroup.used);
    json_put_known(json, "cgroup_cache_bytes", node->cgroup.cache);
    gpu_json_put_node(json, figures);
    if (node->node->daemon_name) {
        json_open_object(json, "daemon");
        json_put_text(json, "name", node->node->daemon_name);
        json_put_known(json, "pid", node->node->daemon_pid);
        put_history(json, &node->series[SERIES_DAEMONS]);
        json_close_object(json);
    } else {
        json_put_null(json, "daemon");
    }
    json_close_object(json);
}

static void put_host(struct json_writer *json, const struct host_figures *host)
{
    json_open_object(json, NULL);
    json_put_text(json, "host", host->name);
    json_put_int(json, "rank_count", (int64_t)host->ranks.count);
    put_moment(json, "pss_bytes", &host->series[SERIES_RANKS].peak);
    put_outside_pss(json, host->ranks.swap.bytes, host->ranks.hugetlb.bytes);
    json_put_known(json, "daemon_pss_bytes", host->daemons.total.bytes);
    json_put_known(json, "memory_bytes", host->memory_bytes);
    json_put_known(json, "reserved_bytes", host->reserved_bytes);
    json_close_object(json);
}

static void put_peak(struct json_writer *json, const struct figures *peak)
{
    const struct job *job = peak->job;

    json_open_object(json, "peak");
    put_moment(json, "job_pss_bytes", &job->series[SERIES_RANKS].peak);
    put_outside_pss(json, peak->ranks.swap.bytes, peak->ranks.hugetlb.bytes);
    json_put_real(json, "imbalance", peak->ranks.compared > 1 ? peak->ranks.imbalance : NAN);
    put_statistics(json, &job->series[SERIES_RANKS].statistics);
    gpu_json_put(json, peak);
    json_open_array(json, "hosts");
    for (size_t i = 0; i < peak->host_count; i++)
        put_host(json, &peak->hosts[i]);
    json_close_array(json);
    json_open_array(json, "nodes");
    for (size_t i = 0; i < peak->node_count; i++)
        put_node(json, &peak->nodes[i]);
    json_close_array(json);
    json_open_array(json, "ranks");
    for (size_t i = 0; i < job->rank_count; i++) {
        json_open_object(json, NULL);
        put_rank_name(json, job, job->ranks[i]);
        json_put_known(json, "pid", job->ranks[i]->pid);
        json_put_seconds(json, "ended_s", job->ranks[i]->ended_ms);
        put_history(json, job->ranks[i]);
        put_outside_pss(json, job->ranks[i]->extras->swap, job->ranks[i]->extras->hugetlb);
        gpu_json_put_rank(json, peak, &(struct rank_amount){.history = job->ranks[i]});
        process_json_put_processes(json, job->ranks[i]);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void put_growing(struct json_writer *json, const struct job *job)
{
    json_open_array(json, "growing");
    for (size_t i = 0; i < job->rank_count; i++) {
        if (job->ranks[i]->growth <= 0)
            continue;
        json_open_object(json, NULL);
        put_rank_name(json, job, job->ranks[i]);
        json_put_real(json, "bytes_per_s", job->ranks[i]->growth);
        process_json_put_grower(json, job->ranks[i]);
        json_close_object(json);
    }
    json_close_array(json);
}

/* Opens the object and returns true, or puts null. */
static bool open_allowance(struct json_writer *json, const char *key, const char *limit_key,
                           const struct allowance *allowance)
{
    if (!allowance->host || allowance->limit == UNKNOWN) {
        json_put_null(json, key);
        return false;
    }
    json_open_object(json, key);
    json_put_text(json, "host", allowance->host);
    json_put_known(json, limit_key, allowance->limit);
    json_put_known(json, "used_bytes", allowance->used.bytes);
    json_put_bool(json, "estimated", allowance->used.estimated);
    json_put_bool(json, "used_is_lower_bound", allowance->used.partial);
    return true;
}

void watch_json_put_earlier_peak(struct json_writer *json, const struct figures *figures)
{
    if (!figures->job->record->run.attached)
        return;
    struct allowance earlier = advice_for(figures).earlier;

    if (!earlier.host) {
        json_put_null(json, "earlier_peak");
        return;
    }
    json_open_object(json, "earlier_peak");
    json_put_text(json, "host", earlier.host);
    json_put_int(json, "need_bytes", earlier.used.bytes);
    json_close_object(json);
}

static void put_advice(struct json_writer *json, const struct figures *peak)
{
    struct advice advice = advice_for(peak);
    const struct allowance *room = &advice.headroom;

    watch_json_put_earlier_peak(json, peak);
    if (open_allowance(json, "headroom", "limit_bytes", room)) {
        json_put_text(json, "against",
                      room->is_cgroup        ? "cgroup"
                      : room->is_reservation ? "reservation"
                                             : "host");
        json_put_int(json, "free_bytes", allowance_left(room));
        json_put_known(json, "cache_bytes", room->cache);
        json_put_int(json, "other_bytes", room->other);
        json_close_object(json);
    }
    if (open_allowance(json, "reserved", "reserved_bytes", &advice.reserved))
        json_close_object(json);
    if (open_allowance(json, "forecast", "limit_bytes", &advice.forecast.room)) {
        json_put_real(json, "bytes_per_s", advice.forecast.rate);
        json_put_seconds(json, "left_s", advice.forecast.left_ms);
        json_close_object(json);
    }
    struct allowance next = advice.need;

    next.limit = advice.next_try > 0 ? advice.next_try : UNKNOWN;
    if (open_allowance(json, "next_try", "request_bytes", &next)) {
        json_put_text(json, "flag", *advice.next_flag.text ? advice.next_flag.text : NULL);
        json_close_object(json);
    }
    if (open_allowance(json, "advice", "request_bytes", &advice.need)) {
        json_put_text(json, "flag", advice.flag.text);
        json_put_int(json, "margin_percent", ADVICE_MARGIN_PERCENT);
        json_put_bool(json, "covers_whole_run", advice.basis == ADVICE_WHOLE);
        json_put_bool(json, "part_of_job", run_is_part_of_job(peak->job->record));
        json_put_text(json, "basis", need_measure_name(advice.parts.measure));
        json_put_known(json, "unmapped_shared_bytes", advice.parts.unmapped_shared);
        json_put_known(json, "kernel_bytes", advice.parts.kernel);
        put_outside_pss(json, advice.parts.swap, advice.parts.hugetlb);
        json_put_known(json, "reclaimable_bytes", advice.parts.reclaimable);
        json_put_text(json, "least_flag", *advice.least_flag.text ? advice.least_flag.text : NULL);
        json_close_object(json);
    }
}

static void put_cost(struct json_writer *json, const struct job_cost *cost)
{
    json_open_object(json, "cost");
    json_put_known(json, "sampler_cpu_us", cost->sampler_cpu_us);
    json_put_real(json, "core_share", cost->core_share);
    json_put_known(json, "walks", cost->walks);
    json_put_known(json, "collector_cpu_us", cost->collector_cpu_us);
    json_close_object(json);
}

void watch_json_put_gap(struct json_writer *json, const struct job *job, const struct gap *gap)
{
    json_put_text(json, "host", gap->host);
    json_put_text(json, "ranks", gap->ranks);
    watch_json_put_step(json, job, gap->step);
    json_put_text(json, "cause", gap->cause);
}

static void put_gaps(struct json_writer *json, const struct job *job)
{
    const struct record *record = job->record;

    json_open_array(json, "gaps");
    for (size_t i = 0; i < record->gap_count; i++) {
        json_open_object(json, NULL);
        json_put_seconds(json, "since_s", record->gaps[i].time_ms);
        watch_json_put_gap(json, job, &record->gaps[i]);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_scheduler(struct json_writer *json, const struct job *job)
{
    const struct scheduler_verdict *scheduler = &job->record->scheduler;

    if (!scheduler->name) {
        json_put_null(json, "scheduler");
        return;
    }
    json_open_object(json, "scheduler");
    json_put_text(json, "name", scheduler->name);
    json_put_text(json, "enforces", scheduler->enforces);
    json_put_bool(json, "ended_for_memory", job_was_killed_by_scheduler(job));
    json_close_object(json);
}

void watch_json_put_incident(struct json_writer *json, const struct job *job,
                             const struct incident *incident)
{
    const struct node *node = record_node(job->record, incident->node);

    json_put_text(json, "kind", incident_kind_name(incident->kind));
    json_put_seconds(json, "time_s", incident->time_ms);
    json_put_text(json, "host", node ? node->host : NULL);
    watch_json_put_step(json, job, incident->step);
    json_put_known(json, "rank", incident->rank);
    json_put_known(json, "limit_bytes", incident->limit);
    json_put_known(json, "pss_bytes", incident->pss);
    json_put_known(json, "rss_bytes", incident->rss);
    json_put_known(json, "gpu_bytes", incident->gpu > 0 ? incident->gpu : UNKNOWN);
    json_put_text(json, "text", incident->text);
}

static void put_incidents(struct json_writer *json, const struct job *job)
{
    json_open_array(json, "incidents");
    for (size_t i = 0; i < job->incident_count; i++) {
        json_open_object(json, NULL);
        watch_json_put_incident(json, job, job->incidents[i]);
        json_close_object(json);
    }
    json_close_array(json);
}

void watch_json_put(struct json_writer *json, const struct job *job)
{
    static const char *const keys[] = {"peak",     "growing",  "headroom", "reserved",
                                       "forecast", "next_try", "advice",   "cost"};
    struct figures peak;

    put_scheduler(json, job);
    put_incidents(json, job);
    put_gaps(json, job);
    if (!job->watched) {
        for (size_t i = 0; i < COUNT_OF(keys); i++)
            json_put_null(json, keys[i]);
        return;
    }
    int indent_depth = json->indent_depth;

    json->indent_depth = json->depth + 2; /* each rank gets one line */
    figures_of_peak(&peak, job);
    put_peak(json, &peak);
    put_growing(json, job);
    put_advice(json, &peak);
    put_cost(json, &job->cost);
    figures_release(&peak);
    json->indent_depth = indent_depth;
}
