/* The view for spreadsheets and plots: a row for each point of each timeline, and for each process
 * of each snapshot. Its columns are an interface: add at the end, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/placement.h"
#include "view/report/shared_fields.h"

#define PLAIN_COLUMNS                                                                              \
    "time_s", "kind", "host", "step", "rank", "pid", "pss_bytes", "rss_bytes", "vsize_bytes",      \
        "quality", "lower_bound", "source", "mark", "occurrence", "mapping", "mapping_kind",       \
        "binding", "numa_node", "resident_bytes", "far", "step_label"

static const char *const columns[] = {PLAIN_COLUMNS, NULL};
static const char *const columns_with_gpu[] = {PLAIN_COLUMNS,      "gpu_bytes",      "gpu_id",
                                               "gpu_memory_bytes", "gpu_used_bytes", NULL};

/* The fields that say what a row is about. */
#define SUBJECT(kind, ...) FIELDS(TEXT("kind", kind), __VA_ARGS__)
#define OF_HOST(kind, name) SUBJECT(kind, TEXT("host", name))

/* `snapshot` is NULL for a point of a timeline. With `is_gpu`, its size is GPU memory, not PSS. */
static void put_row(struct emitter *out, const struct snapshot *snapshot, bool is_gpu,
                    const struct moment *moment, const struct field *subject)
{
    bool is_mark = snapshot && snapshot_is_mark(snapshot);
    const char *source = !snapshot              ? "timeline"
                         : is_mark              ? "mark"
                         : snapshot->round.mark ? "near_peak"
                                                : "snapshot";

    put_object(out, NULL, SECONDS("time_s", moment->time_ms), GROUP(subject),
               KNOWN(is_gpu ? "gpu_bytes" : "pss_bytes", moment->pss),
               WHEN(!is_gpu, KNOWN("rss_bytes", moment->rss), KNOWN("vsize_bytes", moment->vsize)),
               WHEN(moment->pss >= 0 || moment->quality == POINT_SPIKE,
                    TEXT("quality", point_quality_name(moment->quality))),
               BOOL("lower_bound", moment->partial), TEXT("source", source),
               WHEN(is_mark, TEXT("mark", snapshot->round.mark),
                    KNOWN("occurrence", snapshot->round.occurrence)));
}

/* A sum of timelines is an estimate where one of them was thinned. */
static void put_curve(struct emitter *out, bool is_gpu, bool is_sum, const struct curve *curve,
                      const struct field *subject)
{
    for (size_t i = 0; i < curve->count; i++) {
        struct moment moment = curve->moments[i];

        if (is_sum && moment.thinned && moment.quality == POINT_MEASURED)
            moment.quality = POINT_ESTIMATED;
        put_row(out, NULL, is_gpu, &moment, subject);
    }
}

static void put_history(struct emitter *out, const struct job *job, const char *kind,
                        const struct history *history)
{
    SCOPED(curve) curve = history_curve(history);

    put_curve(out, false, false, &curve,
              SUBJECT(kind, RANK_FIELDS(job, history), PID_FIELD(history->pid)));
}

static void put_timelines(struct emitter *out, const struct job *job)
{
    put_curve(out, false, true, &job->series[SERIES_RANKS].curve, OF_HOST("job", NULL));
    for (size_t i = 0; i < job->host_count; i++) {
        SCOPED(curve) curve = job_host_curve(&job->hosts[i], SERIES_RANKS);

        put_curve(out, false, true, &curve, OF_HOST("node", job->hosts[i].name));
    }
    for (size_t i = 0; i < job->node_count; i++)
        put_history(out, job, "daemon", &job->nodes[i]->series[SERIES_DAEMONS]);
    for (size_t i = 0; i < job->rank_count; i++)
        put_history(out, job, "rank", job->ranks[i]);
}

static void put_gpu_timelines(struct emitter *out, const struct job *job)
{
    SCOPED(curve) total = history_gpu_sum(job->nodes, job->node_count).curve;

    put_curve(out, true, false, &total, OF_HOST("job_gpu", NULL));
    for (size_t i = 0; i < job->host_count; i++) {
        const struct job_host *host = &job->hosts[i];
        SCOPED(curve) curve = history_gpu_sum(host->nodes, host->node_count).curve;

        put_curve(out, true, false, &curve, OF_HOST("node_gpu", host->name));
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];

        if (rank->extras->gpu)
            put_curve(out, true, false, &rank->extras->gpu->curve,
                      SUBJECT("rank_gpu", RANK_FIELDS(job, rank), PID_FIELD(rank->pid)));
    }
}

static void put_size(struct emitter *out, const struct figures *figures, bool is_gpu,
                     struct amount size, const struct field *subject)
{
    struct moment moment = {figures->time_ms, size.bytes, UNKNOWN, UNKNOWN,
                            .partial = size.partial};

    put_row(out, figures->snapshot, is_gpu, &moment, subject);
}

static void put_usage(struct emitter *out, const struct figures *figures, const struct node *node,
                      const struct usage *usage, bool is_daemon)
{
    struct memory memory = usage_memory(usage);
    int32_t far = placement_far_node(node, usage), pid = is_daemon ? node->daemon_pid : usage->pid;
    const char *step = is_daemon ? NULL : usage->step;
    struct field process = OBJECT(NULL, TEXT("host", node->host), STEP_FIELDS(figures->job, step),
                                  KNOWN("rank", is_daemon ? UNKNOWN : usage->rank), PID_FIELD(pid),
                                  TEXT("binding", usage->binding));

    put_row(out, figures->snapshot, false,
            &(struct moment){figures->time_ms, memory.pss, memory.rss, memory.vsize,
                             .partial = usage_is_lower_bound(usage)},
            SUBJECT(is_daemon ? "daemon" : "rank", process));
    for (size_t i = 0; i < usage->numa_count; i++)
        put_size(out, figures, false, AMOUNT_UNKNOWN,
                 SUBJECT(is_daemon ? "daemon_numa" : "rank_numa", process,
                         KNOWN("numa_node", usage->numa[i].index),
                         KNOWN("resident_bytes", usage->numa[i].resident_bytes),
                         BOOL("far", far != UNKNOWN && usage->numa[i].index == far)));
}

static void put_mappings(struct emitter *out, const struct figures *figures, const char *kind,
                         const struct breakdown_part *part)
{
    for (size_t i = 0; i < part->row_count; i++)
        put_size(out, figures, false, (struct amount){part->rows[i].pss, part->partial, false},
                 SUBJECT(kind, TEXT("mapping", part->rows[i].name),
                         TEXT("mapping_kind", mapping_kind_name(part->rows[i].kind))));
}

static void put_breakdown(struct emitter *out, const struct figures *figures)
{
    SCOPED(breakdown) breakdown;

    breakdown_of(&breakdown, figures);
    put_mappings(out, figures, "rank_mapping", &breakdown.ranks);
    put_mappings(out, figures, "daemon_mapping", &breakdown.daemons);
    if (breakdown.agent_count > 0)
        put_size(out, figures, false, (struct amount){.bytes = breakdown.agent_pss},
                 OF_HOST("agents", NULL));
}

static void put_gpus(struct emitter *out, const struct figures *figures)
{
    SCOPED(gpu_figures) gpu = gpu_figures_of(figures);
    size_t count;
    struct rank_amount *ranks =
        figures_list_ranks(figures, figures->nodes, figures->node_count, &count);

    put_size(out, figures, true, gpu.total, OF_HOST("job_gpu", NULL));
    for (size_t i = 0; i < figures->host_count; i++)
        put_size(out, figures, true, gpu_of_host(figures, &figures->hosts[i]),
                 OF_HOST("node_gpu", figures->hosts[i].name));
    for (size_t i = 0; i < gpu.device_count; i++) {
        const struct device_figures *device = &gpu.devices[i];

        put_size(out, figures, true, device->job,
                 SUBJECT("gpu", TEXT("host", device->host), TEXT("gpu_id", device->id),
                         KNOWN("gpu_memory_bytes", device->memory),
                         KNOWN("gpu_used_bytes", device->used)));
    }
    for (size_t i = 0; i < count; i++)
        put_size(out, figures, true, gpu_of_rank(figures, &ranks[i]),
                 SUBJECT("rank_gpu", RANK_FIELDS(figures->job, &ranks[i]),
                         PID_FIELD(ranks[i].usage->pid)));
    free(ranks);
}

static void put_snapshot(struct emitter *out, const struct job *job,
                         const struct snapshot *snapshot)
{
    SCOPED(figures) figures = figures_at(job, snapshot);

    put_size(out, &figures, false, figures.ranks.total, OF_HOST("job", NULL));
    for (size_t i = 0; i < figures.host_count; i++)
        put_size(out, &figures, false, figures.hosts[i].ranks.total,
                 OF_HOST("node", figures.hosts[i].name));
    for (size_t i = 0; i < figures.node_count; i++) {
        const struct node_figures *node = &figures.nodes[i];
        size_t count;
        struct rank_amount *ranks = figures_list_ranks(&figures, node, 1, &count);

        if (node->node->daemon_name)
            put_usage(out, &figures, node->node, &node->reading->daemon, true);
        for (size_t j = 0; j < count; j++)
            put_usage(out, &figures, node->node, ranks[j].usage, false);
        free(ranks);
    }
    if (snapshot_has_mappings(snapshot))
        put_breakdown(out, &figures);
    if (job->record->has_gpu)
        put_gpus(out, &figures);
}

void report_csv(FILE *file, const struct job *job)
{
    const struct record *record = job->record;
    const struct snapshot *split = breakdown_snapshot(record);
    struct emitter out = csv_emitter(file, record->has_gpu ? columns_with_gpu : columns);

    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]) || &record->snapshots[i] == split)
            put_snapshot(&out, job, &record->snapshots[i]);
    put_timelines(&out, job);
    if (record->has_gpu)
        put_gpu_timelines(&out, job);
}
