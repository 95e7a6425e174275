/* The view for spreadsheets and plots: a row for each point of each timeline, and for each process
 * of each snapshot. Its columns are an interface: add at the end, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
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
};

static const char *const columns[] = {
    "time_s",    "kind",         "host",    "step",        "rank",           "pid",  "pss_bytes",
    "rss_bytes", "vsize_bytes",  "quality", "lower_bound", "source",         "mark", "occurrence",
    "mapping",   "mapping_kind", "binding", "numa_node",   "resident_bytes", "far",  "step_label",
    NULL};

static const char *quality_of(const struct moment *moment)
{
    if (moment->pss < 0 && moment->quality != POINT_SPIKE)
        return NULL;
    return point_quality_name(moment->quality);
}

static void put_row(struct csv *csv, const struct subject *subject, const struct moment *moment)
{
    csv_seconds(csv, moment->time_ms);
    csv_text(csv, subject->kind);
    csv_text(csv, subject->host);
    csv_text(csv, subject->step);
    csv_known(csv, subject->rank);
    csv_known(csv, subject->pid > 0 ? subject->pid : UNKNOWN);
    csv_known(csv, moment->pss);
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
    csv_end_row(csv);
}

static void put_total(struct csv *csv, const char *kind, const char *host,
                      const struct curve *curve)
{
    struct subject subject = {
        .source = "timeline", .kind = kind, .host = host, .rank = UNKNOWN, .pid = UNKNOWN};

    for (size_t i = 0; i < curve->count; i++) {
        struct moment moment = curve->moments[i];

        if (moment.thinned && moment.quality == POINT_MEASURED)
            moment.quality = POINT_ESTIMATED;
        put_row(csv, &subject, &moment);
    }
}

static void put_history(struct csv *csv, const struct job *job, const char *kind,
                        const struct history *history)
{
    struct subject subject = {.source = "timeline",
                              .kind = kind,
                              .host = history->node->host,
                              .step = history->step,
                              .step_label = job_step_label(job, history->step),
                              .rank = history->rank,
                              .pid = history->pid};
    const struct curve *curve = &history->curve;

    for (size_t i = 0; i < curve->count; i++)
        put_row(csv, &subject, &curve->moments[i]);
}

static void put_timelines(struct csv *csv, const struct job *job)
{
    put_total(csv, "job", NULL, &job->series[SERIES_RANKS].curve);
    for (size_t i = 0; i < job->host_count; i++)
        put_total(csv, "node", job->hosts[i].name, &job->hosts[i].series[SERIES_RANKS].curve);
    for (size_t i = 0; i < job->histories.node_count; i++)
        put_history(csv, job, "daemon", &job->histories.nodes[i]->series[SERIES_DAEMONS]);
    for (size_t i = 0; i < job->rank_count; i++)
        put_history(csv, job, "rank", job->ranks[i]);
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

static void put_pss(struct csv *csv, struct subject subject, int64_t time_ms, struct amount pss)
{
    struct moment moment = MOMENT_UNKNOWN;

    moment.time_ms = time_ms;
    moment.pss = pss.bytes;
    moment.partial = pss.partial;
    put_row(csv, &subject, &moment);
}

static void put_usage(struct csv *csv, const struct figures *figures, const struct node *node,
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
    put_row(csv, &subject,
            &(struct moment){.time_ms = time_ms,
                             .pss = memory.pss,
                             .rss = memory.rss,
                             .vsize = memory.vsize,
                             .partial = usage_is_lower_bound(usage)});
    subject.kind = is_daemon ? "daemon_numa" : "rank_numa";
    for (size_t i = 0; i < usage->numa_count; i++) {
        subject.numa = &usage->numa[i];
        subject.is_far = far != UNKNOWN && usage->numa[i].index == far;
        put_pss(csv, subject, time_ms, AMOUNT_UNKNOWN);
    }
}

static void put_mappings(struct csv *csv, const struct snapshot *snapshot, const char *kind,
                         const struct breakdown_part *part)
{
    struct subject subject = subject_in(snapshot, kind, NULL);

    for (size_t i = 0; i < part->row_count; i++) {
        subject.mapping = &part->rows[i];
        put_pss(csv, subject, snapshot->round.time_ms,
                (struct amount){part->rows[i].pss, part->partial, false});
    }
}

static void put_breakdown(struct csv *csv, const struct figures *figures)
{
    const struct snapshot *snapshot = figures->snapshot;
    struct breakdown breakdown;

    breakdown_of(&breakdown, figures);
    put_mappings(csv, snapshot, "rank_mapping", &breakdown.ranks);
    put_mappings(csv, snapshot, "daemon_mapping", &breakdown.daemons);
    if (breakdown.agent_count > 0)
        put_pss(csv, subject_in(snapshot, "agents", NULL), snapshot->round.time_ms,
                (struct amount){.bytes = breakdown.agent_pss});
    breakdown_release(&breakdown);
}

static void put_snapshot(struct csv *csv, const struct job *job, const struct snapshot *snapshot)
{
    struct figures figures;

    figures_of_snapshot(&figures, job, snapshot);
    put_pss(csv, subject_in(snapshot, "job", NULL), figures.time_ms, figures.ranks.total);
    for (size_t i = 0; i < figures.host_count; i++)
        put_pss(csv, subject_in(snapshot, "node", figures.hosts[i].name), figures.time_ms,
                figures.hosts[i].ranks.total);
    for (size_t i = 0; i < figures.node_count; i++) {
        const struct node_figures *node = &figures.nodes[i];
        size_t count;
        struct rank_amount *ranks = figures_list_ranks(&figures, node, 1, &count);

        if (node->node->daemon_name)
            put_usage(csv, &figures, node->node, &node->reading->daemon, true);
        for (size_t j = 0; j < count; j++)
            put_usage(csv, &figures, node->node, ranks[j].usage, false);
        free(ranks);
    }
    if (snapshot_has_mappings(snapshot))
        put_breakdown(csv, &figures);
    figures_release(&figures);
}

void report_csv(FILE *out, const struct record *record)
{
    const struct snapshot *split = breakdown_snapshot(record);
    struct csv csv = {.out = out};
    struct job job;

    job_build(&job, record);
    csv_heading(&csv, columns);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]) || &record->snapshots[i] == split)
            put_snapshot(&csv, &job, &record->snapshots[i]);
    put_timelines(&csv, &job);
    job_release(&job);
}
