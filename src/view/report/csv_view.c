/* The view for spreadsheets and plots: a row for each point of each timeline, and for each process
 * of each snapshot. Its columns are an interface: add at the end, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/gpu_figures.h"
#include "analysis/placement.h"
#include "view/csv.h"

struct subject {
    const char *source;
    const char *kind;
    const char *host;
    const char *step;
    const char *step_label;
    int32_t rank;
    int32_t pid;
    const struct round *mark; /* this and what follows may be NULL */
    const struct mapping *mapping;
    const char *binding;
    const struct numa_use *numa;
    bool is_far;
    bool is_gpu; /* the size is of GPU memory, and not PSS */
    const struct device_figures *device;
};

struct sheet {
    struct csv csv;
    bool with_gpu;
};

static const char *const columns[] = {
    "time_s",    "kind",         "host",    "step",        "rank",           "pid",  "pss_bytes",
    "rss_bytes", "vsize_bytes",  "quality", "lower_bound", "source",         "mark", "occurrence",
    "mapping",   "mapping_kind", "binding", "numa_node",   "resident_bytes", "far",  "step_label"};

/* Only a record with a GPU has these. */
static const char *const gpu_columns[] = {"gpu_bytes", "gpu_id", "gpu_memory_bytes",
                                          "gpu_used_bytes"};

static const char *quality_of(const struct moment *moment)
{
    if (moment->pss < 0 && moment->quality != POINT_SPIKE)
        return NULL;
    return point_quality_name(moment->quality);
}

static void put_row(struct sheet *sheet, const struct subject *subject, const struct moment *moment)
{
    struct csv *csv = &sheet->csv;

    csv_seconds(csv, moment->time_ms);
    csv_text(csv, subject->kind);
    csv_text(csv, subject->host);
    csv_text(csv, subject->step);
    csv_known(csv, subject->rank);
    csv_known(csv, subject->pid > 0 ? subject->pid : UNKNOWN);
    csv_known(csv, subject->is_gpu ? UNKNOWN : moment->pss);
    csv_known(csv, moment->rss);
    csv_known(csv, moment->vsize);
    csv_text(csv, quality_of(moment));
    csv_known(csv, moment->partial);
    csv_text(csv, subject->source);
    csv_text(csv, subject->mark ? subject->mark->mark : NULL);
    csv_known(csv, subject->mark ? subject->mark->occurrence : UNKNOWN);
    csv_text(csv, subject->mapping ? subject->mapping->name : NULL);
    csv_text(csv, subject->mapping ? mapping_kind_name(subject->mapping->kind) : NULL);
    csv_text(csv, subject->binding);
    csv_known(csv, subject->numa ? subject->numa->index : UNKNOWN);
    csv_known(csv, subject->numa ? subject->numa->resident_bytes : UNKNOWN);
    csv_known(csv, subject->numa ? subject->is_far : UNKNOWN);
    csv_text(csv, subject->step_label);
    if (sheet->with_gpu) {
        csv_known(csv, subject->is_gpu ? moment->pss : UNKNOWN);
        csv_text(csv, subject->device ? subject->device->id : NULL);
        csv_known(csv, subject->device ? subject->device->memory : UNKNOWN);
        csv_known(csv, subject->device ? subject->device->used : UNKNOWN);
    }
    csv_end_row(csv);
}

static void put_total(struct sheet *sheet, const char *kind, const char *host,
                      const struct curve *curve)
{
    struct subject subject = {
        .source = "timeline", .kind = kind, .host = host, .rank = UNKNOWN, .pid = UNKNOWN};

    for (size_t i = 0; i < curve->count; i++) {
        struct moment moment = curve->moments[i];

        if (moment.thinned && moment.quality == POINT_MEASURED)
            moment.quality = POINT_ESTIMATED;
        put_row(sheet, &subject, &moment);
    }
}

static void put_history(struct sheet *sheet, const struct job *job, const char *kind,
                        const struct history *history)
{
    struct subject subject = {.source = "timeline",
                              .kind = kind,
                              .host = history->node->host,
                              .step = history->step,
                              .step_label = job_step_label(job, history->step),
                              .rank = history->rank,
                              .pid = history->pid};
    struct curve curve = history_curve(history);

    for (size_t i = 0; i < curve.count; i++)
        put_row(sheet, &subject, &curve.moments[i]);
    curve_release(&curve);
}

static void put_timelines(struct sheet *sheet, const struct job *job)
{
    put_total(sheet, "job", NULL, &job->series[SERIES_RANKS].curve);
    for (size_t i = 0; i < job->host_count; i++) {
        struct curve curve = job_host_curve(&job->hosts[i], SERIES_RANKS);

        put_total(sheet, "node", job->hosts[i].name, &curve);
        curve_release(&curve);
    }
    for (size_t i = 0; i < job->node_count; i++)
        put_history(sheet, job, "daemon", &job->nodes[i]->series[SERIES_DAEMONS]);
    for (size_t i = 0; i < job->rank_count; i++)
        put_history(sheet, job, "rank", job->ranks[i]);
}

static void put_gpu_curve(struct sheet *sheet, struct subject subject, const struct curve *curve)
{
    subject.source = "timeline";
    subject.is_gpu = true;
    for (size_t i = 0; i < curve->count; i++) {
        struct moment moment = curve->moments[i];

        moment.rss = moment.vsize = UNKNOWN;
        put_row(sheet, &subject, &moment);
    }
}

static void put_gpu_sum(struct sheet *sheet, const char *kind, const char *host,
                        struct node_history *const *nodes, size_t count)
{
    struct gpu_history sum = history_gpu_sum(nodes, count);

    put_gpu_curve(sheet, (struct subject){.kind = kind, .host = host, .rank = UNKNOWN}, &sum.curve);
    curve_release(&sum.curve);
}

static void put_gpu_timelines(struct sheet *sheet, const struct job *job)
{
    put_gpu_sum(sheet, "job_gpu", NULL, job->nodes, job->node_count);
    for (size_t i = 0; i < job->host_count; i++) {
        const struct job_host *host = &job->hosts[i];

        put_gpu_sum(sheet, "node_gpu", host->name, host->nodes, host->node_count);
    }
    for (size_t i = 0; i < job->rank_count; i++) {
        const struct history *rank = job->ranks[i];

        if (rank->extras->gpu)
            put_gpu_curve(sheet,
                          (struct subject){.kind = "rank_gpu",
                                           .host = rank->node->host,
                                           .step = rank->step,
                                           .step_label = job_step_label(job, rank->step),
                                           .rank = rank->rank,
                                           .pid = rank->pid},
                          &rank->extras->gpu->curve);
    }
}

static struct subject subject_in(const struct snapshot *snapshot, const char *kind,
                                 const char *host)
{
    bool is_mark = snapshot_is_mark(snapshot);
    const char *source = is_mark ? "mark" : snapshot->round.mark ? "near_peak" : "snapshot";

    return (struct subject){.source = source,
                            .kind = kind,
                            .host = host,
                            .rank = UNKNOWN,
                            .pid = UNKNOWN,
                            .mark = is_mark ? &snapshot->round : NULL};
}

static void put_size(struct sheet *sheet, struct subject subject, int64_t time_ms,
                     struct amount size)
{
    struct moment moment = MOMENT_UNKNOWN;

    moment.time_ms = time_ms;
    moment.pss = size.bytes;
    moment.partial = size.partial;
    put_row(sheet, &subject, &moment);
}

static void put_usage(struct sheet *sheet, const struct figures *figures, const struct node *node,
                      const struct usage *usage, bool is_daemon)
{
    const struct snapshot *snapshot = figures->snapshot;
    struct subject subject = subject_in(snapshot, is_daemon ? "daemon" : "rank", node->host);
    struct memory memory = usage_memory(usage);
    int64_t time_ms = snapshot->round.time_ms;
    int32_t far = placement_far_node(node, usage);

    subject.step = is_daemon ? NULL : usage->step;
    subject.step_label = job_step_label(figures->job, subject.step);
    subject.rank = is_daemon ? (int32_t)UNKNOWN : usage->rank;
    subject.pid = is_daemon ? node->daemon_pid : usage->pid;
    subject.binding = usage->binding;
    put_row(sheet, &subject,
            &(struct moment){.time_ms = time_ms,
                             .pss = memory.pss,
                             .rss = memory.rss,
                             .vsize = memory.vsize,
                             .partial = usage_is_lower_bound(usage)});
    subject.kind = is_daemon ? "daemon_numa" : "rank_numa";
    for (size_t i = 0; i < usage->numa_count; i++) {
        subject.numa = &usage->numa[i];
        subject.is_far = far != UNKNOWN && usage->numa[i].index == far;
        put_size(sheet, subject, time_ms, AMOUNT_UNKNOWN);
    }
}

static void put_mappings(struct sheet *sheet, const struct snapshot *snapshot, const char *kind,
                         const struct breakdown_part *part)
{
    struct subject subject = subject_in(snapshot, kind, NULL);

    for (size_t i = 0; i < part->row_count; i++) {
        subject.mapping = &part->rows[i];
        put_size(sheet, subject, snapshot->round.time_ms,
                 (struct amount){part->rows[i].pss, part->partial, false});
    }
}

static void put_breakdown(struct sheet *sheet, const struct figures *figures)
{
    const struct snapshot *snapshot = figures->snapshot;
    struct breakdown breakdown;

    breakdown_of(&breakdown, figures);
    put_mappings(sheet, snapshot, "rank_mapping", &breakdown.ranks);
    put_mappings(sheet, snapshot, "daemon_mapping", &breakdown.daemons);
    if (breakdown.agent_count > 0)
        put_size(sheet, subject_in(snapshot, "agents", NULL), snapshot->round.time_ms,
                 (struct amount){.bytes = breakdown.agent_pss});
    breakdown_release(&breakdown);
}

static void put_gpu(struct sheet *sheet, struct subject subject, int64_t time_ms,
                    struct amount held)
{
    subject.is_gpu = true;
    put_size(sheet, subject, time_ms, held);
}

static void put_gpus(struct sheet *sheet, const struct figures *figures)
{
    const struct snapshot *snapshot = figures->snapshot;
    struct gpu_figures gpu = gpu_figures_of(figures);
    size_t count;
    struct rank_amount *ranks =
        figures_list_ranks(figures, figures->nodes, figures->node_count, &count);

    put_gpu(sheet, subject_in(snapshot, "job_gpu", NULL), gpu.time_ms, gpu.total);
    for (size_t i = 0; i < figures->host_count; i++)
        put_gpu(sheet, subject_in(snapshot, "node_gpu", figures->hosts[i].name), gpu.time_ms,
                gpu_of_host(figures, &figures->hosts[i]));
    for (size_t i = 0; i < gpu.device_count; i++) {
        struct subject subject = subject_in(snapshot, "gpu", gpu.devices[i].host);

        subject.device = &gpu.devices[i];
        put_gpu(sheet, subject, gpu.time_ms, gpu.devices[i].job);
    }
    for (size_t i = 0; i < count; i++) {
        struct subject subject = subject_in(snapshot, "rank_gpu", ranks[i].node->host);

        subject.step = ranks[i].step;
        subject.step_label = job_step_label(figures->job, subject.step);
        subject.rank = ranks[i].rank;
        subject.pid = rank_usage(&ranks[i]).pid;
        put_gpu(sheet, subject, gpu.time_ms, gpu_of_rank(figures, &ranks[i]));
    }
    free(ranks);
    gpu_figures_release(&gpu);
}

static void put_snapshot(struct sheet *sheet, const struct job *job,
                         const struct snapshot *snapshot)
{
    struct figures figures;

    figures_of_snapshot(&figures, job, snapshot);
    put_size(sheet, subject_in(snapshot, "job", NULL), figures.time_ms, figures.ranks.total);
    for (size_t i = 0; i < figures.host_count; i++)
        put_size(sheet, subject_in(snapshot, "node", figures.hosts[i].name), figures.time_ms,
                 figures.hosts[i].ranks.total);
    for (size_t i = 0; i < figures.node_count; i++) {
        const struct node_figures *node = &figures.nodes[i];
        size_t count;
        struct rank_amount *ranks = figures_list_ranks(&figures, node, 1, &count);

        if (node->node->daemon_name)
            put_usage(sheet, &figures, node->node, &node->reading->daemon, true);
        for (size_t j = 0; j < count; j++) {
            struct usage usage = rank_usage(&ranks[j]);

            put_usage(sheet, &figures, node->node, &usage, false);
        }
        free(ranks);
    }
    if (snapshot_has_mappings(snapshot))
        put_breakdown(sheet, &figures);
    if (sheet->with_gpu)
        put_gpus(sheet, &figures);
    figures_release(&figures);
}

void report_csv(FILE *out, const struct record *record)
{
    const struct snapshot *split = breakdown_snapshot(record);
    struct sheet sheet = {{.out = out}, record->has_gpu};
    struct job job;

    job_build(&job, record);
    for (size_t i = 0; i < COUNT_OF(columns); i++)
        csv_text(&sheet.csv, columns[i]);
    for (size_t i = 0; sheet.with_gpu && i < COUNT_OF(gpu_columns); i++)
        csv_text(&sheet.csv, gpu_columns[i]);
    csv_end_row(&sheet.csv);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]) || &record->snapshots[i] == split)
            put_snapshot(&sheet, &job, &record->snapshots[i]);
    put_timelines(&sheet, &job);
    if (sheet.with_gpu)
        put_gpu_timelines(&sheet, &job);
    job_release(&job);
}
