/* The view for programs. Its field names are an interface: add, and never rename. */
#include "view/report/report.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/placement.h"
#include "analysis/request.h"
#include "analysis/runs/summary.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "view/report/shared_fields.h"

enum {
    JSON_FORMAT_VERSION = 1,
    /* Each rank gets one line. */
    DEPTH_OF_A_RANK = 6,
    DEPTH_OF_A_WATCHED_RANK = 3
};

/* Parts that a snapshot and the peak share. */

static void put_rank_gpu(struct emitter *out, const struct figures *figures,
                         const struct rank_amount *rank)
{
    const struct gpu_history *history = rank->history ? rank->history->extras->gpu : NULL;

    put_fields(out, KNOWN("gpu_bytes", gpu_of_rank(figures, rank).bytes),
               WHEN(history, BOOL("gpu_is_lower_bound", history->peak.partial),
                    SECONDS("gpu_time_s", history->peak_ms),
                    REAL("gpu_growth_bytes_per_s", history->growth)));
}

static void put_node_gpus(struct emitter *out, const struct node_figures *node)
{
    const struct gpu_use *use = node->gpu;

    FOR_ARRAY (out, "gpus", i, use->device_count) {
        const struct gpu_device *device = &use->devices[i];

        put_object(out, NULL, TEXT("id", device->id), TEXT("name", device->name),
                   KNOWN("memory_bytes", device->memory), KNOWN("job_bytes", device->job),
                   KNOWN("used_bytes", device->used), TEXT("problem", device->problem));
    }
    put_fields(out, WHEN(node->gpu_problem, TEXT("gpu_problem", node->gpu_problem)));
}

static void put_job_gpu(struct emitter *out, const struct figures *figures)
{
    SCOPED(gpu_figures) gpu = gpu_figures_of(figures);

    if (!gpu.exists)
        return;
    open_object(out, "gpu", KNOWN("job_bytes", gpu.total.bytes),
                BOOL("is_lower_bound", gpu.total.partial), SECONDS("time_s", gpu.time_ms),
                KNOWN("rank_max_bytes", gpu.max.bytes),
                KNOWN("rank_mean_bytes", gpu.mean.partial ? UNKNOWN : gpu.mean.bytes));
    FOR_ARRAY (out, "devices", i, gpu.device_count) {
        const struct device_figures *device = &gpu.devices[i];

        put_object(out, NULL, TEXT("host", device->host), TEXT("id", device->id),
                   TEXT("name", device->name), KNOWN("memory_bytes", device->memory),
                   KNOWN("job_bytes", device->job.bytes),
                   BOOL("is_lower_bound", device->job.partial), KNOWN("used_bytes", device->used),
                   KNOWN("free_bytes", device->free),
                   KNOWN("rank_count", device->job.bytes < 0 ? UNKNOWN : (int64_t)device->ranks),
                   BOOL("crowded", device->empty_beside > 0),
                   INT("stray_context_bytes", device->stray_bytes));
    }
    close_object(out);
}

static void put_earlier_peak(struct emitter *out, const struct figures *figures)
{
    if (!figures->job->record->run.attached)
        return;
    struct allowance earlier = advice_for(figures).earlier;

    put_fields(out, OBJECT_IF(earlier.host, "earlier_peak", TEXT("host", earlier.host),
                              INT("need_bytes", earlier.used.bytes)));
}

/* Snapshots. */

static void put_usage(struct emitter *out, const struct node *node, const struct usage *usage)
{
    struct memory memory = usage_memory(usage);

    put_fields(out, KNOWN("processes", usage->processes > 0 ? usage->processes : UNKNOWN),
               TEXT("state", process_state_name(usage_state(usage))),
               TEXT("problem", usage->problem), KNOWN("pss_bytes", memory.pss),
               BOOL("is_lower_bound", usage_is_lower_bound(usage)),
               KNOWN("pss_anon_bytes", memory.pss_anon), KNOWN("pss_file_bytes", memory.pss_file),
               KNOWN("pss_shmem_bytes", memory.pss_shmem), KNOWN("rss_bytes", memory.rss),
               KNOWN("hwm_bytes", memory.hwm), KNOWN("vsize_bytes", memory.vsize),
               KNOWN("swap_bytes", memory.swap), KNOWN("hugetlb_bytes", memory.hugetlb),
               TEXT("binding", usage->binding));
    if (usage->numa_count == 0)
        return;
    FOR_ARRAY (out, "numa", i, usage->numa_count)
        put_object(out, NULL, KNOWN("index", usage->numa[i].index),
                   KNOWN("resident_bytes", usage->numa[i].resident_bytes));
    put_fields(out, KNOWN("far_numa_node", placement_far_node(node, usage)));
}

static void put_rank_totals(struct emitter *out, const struct rank_totals *ranks)
{
    put_fields(out, INT("rank_count", ranks->count), INT("ranks_measured", ranks->read),
               KNOWN("rank_pss_total_bytes", ranks->total.bytes),
               BOOL("rank_pss_total_is_lower_bound", ranks->total.partial),
               KNOWN("rank_pss_mean_bytes", ranks->mean.bytes),
               KNOWN("rank_pss_min_bytes", ranks->min.bytes),
               KNOWN("rank_pss_max_bytes", ranks->max.bytes),
               KNOWN("rank_swap_bytes", ranks->swap.bytes),
               KNOWN("rank_hugetlb_bytes", ranks->hugetlb.bytes));
}

static void put_rank(struct emitter *out, const struct figures *figures,
                     const struct rank_amount *rank)
{
    size_t count;
    const struct member_use *members = reading_members(rank->reading, rank->usage, &count);

    open_object(out, NULL, KNOWN("rank", rank->rank), STEP_FIELDS(figures->job, rank->step),
                PID_FIELD(rank->usage->pid));
    put_usage(out, rank->node, rank->usage);
    put_rank_gpu(out, figures, rank);
    if (count > 0)
        FOR_ARRAY (out, "members", i, count)
            put_object(out, NULL, KNOWN("pid", members[i].pid), TEXT("command", members[i].command),
                       KNOWN("pss_bytes", members[i].pss));
    close_object(out);
}

static void put_node(struct emitter *out, const struct figures *figures,
                     const struct node_figures *answer)
{
    const struct node *node = answer->node;
    struct rank_totals totals = figures_of_node(figures, answer);
    size_t count;
    struct rank_amount *ranks = figures_list_ranks(figures, answer, 1, &count);

    open_object(out, NULL, TEXT("host", node->host), SECONDS("time_s", answer->reading->time_ms),
                KNOWN("memory_bytes", node->memory_bytes),
                KNOWN("reserved_bytes", node->reserved_bytes));
    FOR_ARRAY (out, "numa", i, node->numa_count)
        put_object(out, NULL, KNOWN("index", node->numa[i].index),
                   KNOWN("memory_bytes", node->numa[i].bytes), TEXT("cpus", node->numa[i].cpus));
    put_node_gpus(out, answer);
    if (open_object_if(out, node->daemon_name, "daemon", TEXT("name", node->daemon_name),
                       PID_FIELD(node->daemon_pid))) {
        put_usage(out, node, &answer->reading->daemon);
        close_object(out);
    }
    put_rank_totals(out, &totals);
    FOR_ARRAY (out, "ranks", i, count)
        put_rank(out, figures, &ranks[i]);
    close_object(out);
    free(ranks);
}

static int compare_gaps(const void *left, const void *right)
{
    const struct gap *a = left;
    const struct gap *b = right;
    int order = compare_names(a->host, b->host);

    if (order == 0)
        order = compare_names(a->step, b->step);
    return order ? order : compare_names(a->ranks, b->ranks);
}

static void put_missing(struct emitter *out, const struct figures *figures)
{
    size_t count = figures->gap_count;
    struct gap *gaps = xcalloc(count, sizeof *gaps);

    for (size_t i = 0; i < count; i++)
        gaps[i] = figures->gaps[i];
    SORT(gaps, count, compare_gaps);
    FOR_ARRAY (out, "missing_nodes", i, count)
        if (gaps[i].host && (i == 0 || compare_names(gaps[i - 1].host, gaps[i].host) != 0))
            put_fields(out, TEXT(NULL, gaps[i].host));
    FOR_ARRAY (out, "missing", i, count)
        put_object(out, NULL, GAP_FIELDS(figures->job, &gaps[i]));
    free(gaps);
}

static void put_totals(struct emitter *out, const struct figures *figures)
{
    const struct rank_totals *ranks = &figures->ranks;

    open_object(out, "totals", INT("host_count", figures->host_count));
    put_rank_totals(out, ranks);
    put_fields(out, KNOWN("daemon_pss_total_bytes", figures->daemons.total.bytes),
               BOOL("daemon_pss_total_is_lower_bound", figures->daemons.total.partial),
               REAL("daemon_share", figures->daemon_share), REAL("imbalance", ranks->imbalance),
               OBJECT_IF(ranks->largest.node, "largest_rank",
                         RANK_FIELDS(figures->job, &ranks->largest),
                         KNOWN("pss_bytes", ranks->max.bytes)));
    close_object(out);
}

static void put_part(struct emitter *out, const char *name, const struct breakdown_part *part)
{
    struct field by_kind[MAPPING_PROFILER + 2] = {0};

    for (enum mapping_kind kind = 0; kind <= MAPPING_PROFILER; kind++)
        by_kind[kind] = INT(mapping_kind_name(kind), part->by_kind[kind]);
    if (!open_object_if(out, part->row_count > 0, name, INT("count", part->count),
                        INT("pss_bytes", part->total), BOOL("is_lower_bound", part->partial),
                        BOOL("includes_script", part->has_script),
                        INT("profiler_pss_bytes", part->own),
                        FIELD(FIELD_OBJECT, "pss_bytes_by_kind", .members = by_kind)))
        return;
    FOR_ARRAY (out, "mappings", i, part->row_count) {
        const struct mapping *row = &part->rows[i];

        put_object(out, NULL, TEXT("name", row->name), TEXT("kind", mapping_kind_name(row->kind)),
                   INT("pss_bytes", row->pss),
                   KNOWN("pss_mean_bytes", breakdown_mean(part, row->pss)));
    }
    close_object(out);
}

static void put_breakdown(struct emitter *out, const struct figures *figures)
{
    if (!open_object_if(out, figures->snapshot && snapshot_has_mappings(figures->snapshot),
                        "breakdown", SECONDS("time_s", figures->time_ms)))
        return;
    SCOPED(breakdown) breakdown;

    breakdown_of(&breakdown, figures);
    put_part(out, "ranks", &breakdown.ranks);
    put_part(out, "daemons", &breakdown.daemons);
    put_fields(out, KNOWN("agent_pss_bytes", breakdown.agent_pss));
    close_object(out);
}

static void put_snapshot(struct emitter *out, const char *name, const struct figures *figures)
{
    const struct round *round = &figures->snapshot->round;
    bool is_mark = snapshot_is_mark(figures->snapshot);

    open_object(out, name, SECONDS("time_s", figures->time_ms),
                TEXT("mark", is_mark ? round->mark : NULL),
                KNOWN("occurrence", is_mark ? round->occurrence : UNKNOWN),
                BOOL("complete", figures->complete));
    put_missing(out, figures);
    put_totals(out, figures);
    put_job_gpu(out, figures);
    put_earlier_peak(out, figures);
    put_breakdown(out, figures);
    put_stacks(out, figures->job, stacks_of_snapshot(figures->job->record, figures->snapshot), NULL,
               BY_STACK);
    FOR_ARRAY (out, "nodes", i, figures->node_count)
        put_node(out, figures, &figures->nodes[i]);
    close_object(out);
}

static void put_snapshots(struct emitter *out, const struct job *job)
{
    const struct snapshot *split = breakdown_snapshot(job->record);
    SCOPED(figures) at_split = split ? figures_at(job, split) : (struct figures){0};

    FOR_ARRAY (out, "snapshots", i, job->record->snapshot_count) {
        if (snapshot_is_near_peak(&job->record->snapshots[i]))
            continue;
        SCOPED(figures) figures = figures_at(job, &job->record->snapshots[i]);

        put_snapshot(out, NULL, &figures);
    }
    if (split && snapshot_is_near_peak(split))
        put_snapshot(out, "near_peak", &at_split);
    else
        put_fields(out, NOTHING("near_peak"));
    put_breakdown(out, &at_split);
}

/* A watched run. */

#define OUTSIDE_PSS(swap, hugetlb) KNOWN("swap_bytes", swap), KNOWN("hugetlb_bytes", hugetlb)

#define EXTENT(name, extent)                                                                       \
    OBJECT(name, KNOWN("high_bytes", (extent).high), KNOWN("low_bytes", (extent).low),             \
           KNOWN("mean_bytes", (extent).mean))

#define PROCESS_FIELDS(process)                                                                    \
    KNOWN("pid", (process)->pid), TEXT("command", (process)->command),                             \
        KNOWN("count", (process)->count), BOOL("ended", (process)->ended),                         \
        KNOWN("pss_bytes", (process)->pss), BOOL("estimated", (process)->estimated),               \
        KNOWN("peak_pss_bytes", (process)->peak),                                                  \
        BOOL("peak_estimated", (process)->peak_estimated),                                         \
        KNOWN("growth_bytes_per_s", (process)->growth)

#define ALLOWANCE(name, limit_name, room, ...)                                                     \
    OBJECT_IF((room).host && (room).limit != UNKNOWN, name, TEXT("host", (room).host),             \
              KNOWN(limit_name, (room).limit), KNOWN("used_bytes", (room).used.bytes),             \
              BOOL("estimated", (room).used.estimated),                                            \
              BOOL("used_is_lower_bound", (room).used.partial), __VA_ARGS__)

#define STATISTICS(all)                                                                            \
    OBJECT("statistics", KNOWN("samples", (all).samples), EXTENT("pss", (all).pss),                \
           EXTENT("rss", (all).rss), EXTENT("vsize", (all).vsize),                                 \
           KNOWN("vsize_peak_bytes", (all).vsize_peak), KNOWN("hwm_bytes", (all).hwm))

#define PEAK_FIELDS(name, peak)                                                                    \
    KNOWN(name, (peak).pss), SECONDS("time_s", (peak).time_ms),                                    \
        TEXT("quality", (peak).pss < 0 ? NULL : point_quality_name((peak).quality)),               \
        BOOL("estimated", moment_is_estimate(&(peak))), BOOL("is_lower_bound", (peak).partial)

#define HISTORY_FIELDS(history)                                                                    \
    PEAK_FIELDS("pss_bytes", (history).peak), KNOWN("rss_bytes", (history).peak.rss),              \
        WHEN((history).extras->earlier_hwm != UNKNOWN,                                             \
             INT("earlier_hwm_bytes", (history).extras->earlier_hwm)),                             \
        TEXT("problem", (history).extras->problem), STATISTICS((history).statistics)

static void put_watched_host(struct emitter *out, const struct host_figures *host)
{
    put_object(out, NULL, TEXT("host", host->name), INT("rank_count", host->ranks.count),
               PEAK_FIELDS("pss_bytes", host->series[SERIES_RANKS].peak),
               OUTSIDE_PSS(host->ranks.swap.bytes, host->ranks.hugetlb.bytes),
               KNOWN("daemon_pss_bytes", host->daemons.total.bytes),
               KNOWN("memory_bytes", host->memory_bytes),
               KNOWN("reserved_bytes", host->reserved_bytes));
}

static void put_watched_node(struct emitter *out, const struct node_figures *figures)
{
    const struct node_history *node = figures->history;

    open_object(out, NULL, TEXT("host", node->node->host), INT("rank_count", node->rank_count),
                BOOL("final", node->last.final), SECONDS("known_until_s", node->last.time_ms),
                HISTORY_FIELDS(node->series[SERIES_RANKS]),
                KNOWN("unseen_rss_bytes", node->unseen_rss),
                KNOWN("cgroup_limit_bytes", node->cgroup.limit),
                KNOWN("cgroup_used_bytes", node->cgroup.used),
                KNOWN("cgroup_cache_bytes", node->cgroup.cache));
    put_node_gpus(out, figures);
    put_fields(out,
               OBJECT_IF(node->node->daemon_name, "daemon", TEXT("name", node->node->daemon_name),
                         KNOWN("pid", node->node->daemon_pid),
                         HISTORY_FIELDS(node->series[SERIES_DAEMONS])));
    close_object(out);
}

static void put_watched_rank(struct emitter *out, const struct figures *peak,
                             const struct history *rank)
{
    open_object(out, NULL, RANK_FIELDS(peak->job, rank), KNOWN("pid", rank->pid),
                SECONDS("ended_s", rank->ended_ms), HISTORY_FIELDS(*rank),
                OUTSIDE_PSS(rank->extras->swap, rank->extras->hugetlb));
    put_rank_gpu(out, peak, &(struct rank_amount){.history = rank});
    if (rank->extras->processes.count > 0) {
        put_fields(out, SECONDS("processes_time_s", rank->extras->processes.time_ms));
        FOR_ARRAY (out, "processes", i, rank->extras->processes.count)
            put_object(out, NULL, PROCESS_FIELDS(&rank->extras->processes.items[i]));
    }
    close_object(out);
}

static void put_peak(struct emitter *out, const struct figures *peak)
{
    const struct job *job = peak->job;

    open_object(out, "peak", PEAK_FIELDS("job_pss_bytes", job->series[SERIES_RANKS].peak),
                OUTSIDE_PSS(peak->ranks.swap.bytes, peak->ranks.hugetlb.bytes),
                REAL("imbalance", peak->ranks.compared > 1 ? peak->ranks.imbalance : NAN),
                STATISTICS(job->series[SERIES_RANKS].statistics));
    put_job_gpu(out, peak);
    FOR_ARRAY (out, "hosts", i, peak->host_count)
        put_watched_host(out, &peak->hosts[i]);
    FOR_ARRAY (out, "nodes", i, peak->node_count)
        put_watched_node(out, &peak->nodes[i]);
    FOR_ARRAY (out, "ranks", i, job->rank_count)
        put_watched_rank(out, peak, job->ranks[i]);
    close_object(out);
}

static void put_peak_steps(struct emitter *out, const struct job *job)
{
    size_t count;
    struct step_share *shares = job_peak_steps(job, &count);

    FOR_ARRAY (out, "peak_steps", i, count)
        put_object(out, NULL, STEP_FIELDS(job, shares[i].largest.step),
                   INT("ranks", (int64_t)shares[i].rank_count),
                   KNOWN("pss_bytes", shares[i].pss.bytes),
                   BOOL("estimated", shares[i].pss.estimated));
    free(shares);
}

static void put_growing(struct emitter *out, const struct job *job)
{
    FOR_ARRAY (out, "growing", i, job->rank_count) {
        const struct history *rank = job->ranks[i];
        const struct process_use *grower = history_grower(rank);

        if (rank->growth <= 0)
            continue;
        put_object(out, NULL, RANK_FIELDS(job, rank), REAL("bytes_per_s", rank->growth),
                   OBJECT_IF(grower, "process", PROCESS_FIELDS(grower)));
    }
}

static void put_advice(struct emitter *out, const struct figures *peak)
{
    struct advice advice = advice_for(peak);
    struct allowance room = advice.headroom, next = advice.need;

    next.limit = advice.next_try > 0 ? advice.next_try : UNKNOWN;
    put_earlier_peak(out, peak);
    put_fields(
        out,
        ALLOWANCE("headroom", "limit_bytes", room,
                  TEXT("against", room.is_cgroup        ? "cgroup"
                                  : room.is_reservation ? "reservation"
                                                        : "host"),
                  INT("free_bytes", allowance_left(&room)), KNOWN("cache_bytes", room.cache),
                  INT("other_bytes", room.other)),
        ALLOWANCE("reserved", "reserved_bytes", advice.reserved, GROUP(NULL)),
        ALLOWANCE("forecast", "limit_bytes", advice.forecast.room,
                  REAL("bytes_per_s", advice.forecast.rate),
                  SECONDS("left_s", advice.forecast.left_ms)),
        ALLOWANCE("next_try", "request_bytes", next,
                  TEXT("flag", *advice.next_flag.text ? advice.next_flag.text : NULL)),
        ALLOWANCE("advice", "request_bytes", advice.need, TEXT("flag", advice.flag.text),
                  INT("margin_percent", ADVICE_MARGIN_PERCENT),
                  BOOL("covers_whole_run", advice.basis == ADVICE_WHOLE),
                  BOOL("part_of_job", run_is_part_of_job(peak->job->record)),
                  TEXT("basis", need_measure_name(advice.parts.measure)),
                  KNOWN("unmapped_shared_bytes", advice.parts.unmapped_shared),
                  KNOWN("kernel_bytes", advice.parts.kernel),
                  OUTSIDE_PSS(advice.parts.swap, advice.parts.hugetlb),
                  KNOWN("reclaimable_bytes", advice.parts.reclaimable),
                  TEXT("least_flag", *advice.least_flag.text ? advice.least_flag.text : NULL)));
}

static void put_watched(struct emitter *out, const struct job *job)
{
    if (!job->watched) {
        put_fields(out, NOTHING("peak"), NOTHING("growing"), NOTHING("headroom"),
                   NOTHING("reserved"), NOTHING("forecast"), NOTHING("next_try"), NOTHING("advice"),
                   NOTHING("cost"));
        return;
    }
    out->json.indent_depth = DEPTH_OF_A_WATCHED_RANK;
    SCOPED(figures) peak = figures_at(job, NULL);
    put_peak(out, &peak);
    if (job->record->run.hosts)
        put_peak_steps(out, job);
    put_growing(out, job);
    put_advice(out, &peak);
    put_object(out, "cost", KNOWN("sampler_cpu_us", job->cost.sampler_cpu_us),
               REAL("core_share", job->cost.core_share), KNOWN("walks", job->cost.walks),
               KNOWN("collector_cpu_us", job->cost.collector_cpu_us));
    out->json.indent_depth = DEPTH_OF_A_RANK;
}

/* The run as a whole. */

static void put_run(struct emitter *out, const struct job *job)
{
    const struct record *record = job->record;
    const struct run *run = &record->run;

    open_object(out, "run", TEXT("memprofile_version", run->version), TEXT("command", run->command),
                TEXT("launcher", run->launcher), TEXT("transport", run->transport),
                BOOL("attached", run->attached), TEXT("user", run->user),
                KNOWN("started_unix_s", run->started_unix_s), KNOWN("size", run->size),
                SECONDS("first_timer_s", run->first_timer_ms),
                SECONDS("duration_s", record->end.time_ms),
                KNOWN("exit_status", record->end.exit_status));
    FOR_ARRAY (out, "steps", i, record->step_count) {
        const struct step *step = &record->steps[i];

        put_object(out, NULL, TEXT("name", step->name),
                   TEXT("label", job_step_label(job, step->name)), TEXT("command", step->command),
                   KNOWN("size", step->size), TEXT("hosts", step->hosts),
                   TEXT("scheduler_job", step->scheduler_job));
    }
    close_object(out);
}

static void put_ranks_at(struct emitter *out, const struct job *job, int64_t time_ms)
{
    struct ranks_at at = job_ranks_at(job, time_ms);

    open_object(out, "at", SECONDS("time_s", time_ms), KNOWN("pss_bytes", at.total.bytes),
                BOOL("estimated", at.total.estimated), BOOL("partial", at.total.partial));
    FOR_ARRAY (out, "ranks", i, at.count)
        put_object(out, NULL, RANK_FIELDS(job, at.ranks[i].history),
                   KNOWN("pss_bytes", at.ranks[i].pss.bytes),
                   BOOL("estimated", at.ranks[i].pss.estimated),
                   BOOL("partial", at.ranks[i].pss.partial));
    close_object(out);
    free(at.ranks);
}

void report_json(FILE *file, const struct job *job, const struct report_options *options)
{
    const struct record *record = job->record;
    const struct scheduler_verdict *scheduler = &record->scheduler;
    struct emitter out = json_emitter(file, DEPTH_OF_A_RANK);

    open_object(&out, NULL, INT("format_version", JSON_FORMAT_VERSION), OUTCOME_FIELDS(job),
                BOOL("running", record->running), BOOL("complete", job_is_complete(job)));
    if (record->run.sampling.stacks)
        put_findings(&out, job);
    put_run(&out, job);
    FOR_ARRAY (&out, "notes", i, record->incident_count) {
        const struct incident *note = &record->incidents[i];

        if (note->kind == INCIDENT_NOTE)
            put_object(&out, NULL, SECONDS("time_s", note->time_ms),
                       TEXT("host", incident_host(job, note)), TEXT("text", note->text));
    }
    put_snapshots(&out, job);
    put_fields(&out, OBJECT_IF(scheduler->name, "scheduler", TEXT("name", scheduler->name),
                               TEXT("enforces", scheduler->enforces),
                               BOOL("ended_for_memory", job_was_killed_by_scheduler(job))));
    FOR_ARRAY (&out, "incidents", i, job->incident_count)
        put_object(&out, NULL, INCIDENT_FIELDS(job, job->incidents[i]));
    FOR_ARRAY (&out, "gaps", i, record->gap_count)
        put_object(&out, NULL, SECONDS("since_s", record->gaps[i].time_ms),
                   GAP_FIELDS(job, &record->gaps[i]));
    put_watched(&out, job);
    if (options->has_time)
        put_ranks_at(&out, job, options->time_ms);
    put_stacks(&out, job, options->stacks ? options->stacks : stacks_of_run(record), options->rank,
               options->by);
    close_object(&out);
}
