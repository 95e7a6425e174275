/* The view for spreadsheets and plots: a row for each point of each timeline, and for each process
 * of each snapshot. Its columns are an interface: add at the end, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/placement.h"
#include "analysis/summary.h"
#include "analysis/timeline.h"
#include "view/csv.h"

struct subject {
    const char *source;
    const char *kind;
    const char *host;
    const char *step;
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
    "mapping",   "mapping_kind", "binding", "numa_node",   "resident_bytes", "far",  NULL};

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

static void put_history(struct csv *csv, const char *kind, const struct history *history)
{
    struct subject subject = {.source = "timeline",
                              .kind = kind,
                              .host = history->node->host,
                              .step = history->step,
                              .rank = history->rank,
                              .pid = history->pid};
    const struct curve *curve = &history->curve;

    for (size_t i = 0; i < curve->count; i++)
        put_row(csv, &subject, &curve->moments[i]);
}

static void put_timelines(struct csv *csv, const struct record *record)
{
    struct timeline timeline;

    timeline_build(&timeline, record);
    put_total(csv, "job", NULL, &timeline.curve);
    for (size_t i = 0; i < timeline.host_count; i++)
        put_total(csv, "node", timeline.hosts[i].name, &timeline.hosts[i].curve);
    for (size_t i = 0; i < timeline.node_count; i++)
        put_history(csv, "daemon", &timeline.nodes[i].daemon);
    for (size_t i = 0; i < timeline.rank_count; i++)
        put_history(csv, "rank", timeline.ranks[i]);
    timeline_release(&timeline);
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

static void put_pss(struct csv *csv, struct subject subject, int64_t time_ms, int64_t pss,
                    bool partial)
{
    struct moment moment = MOMENT_UNKNOWN;

    moment.time_ms = time_ms;
    moment.pss = pss;
    moment.partial = partial;
    put_row(csv, &subject, &moment);
}

static void put_usage(struct csv *csv, const struct snapshot *snapshot, const struct node *node,
                      const struct usage *usage, bool is_daemon)
{
    struct subject subject = subject_in(snapshot, is_daemon ? "daemon" : "rank", node->host);
    struct memory memory = usage_memory(usage);
    int64_t time_ms = snapshot->round.time_ms;
    int32_t far = placement_far_node(node, usage);

    subject.step = is_daemon ? NULL : usage->step;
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
        put_pss(csv, subject, time_ms, UNKNOWN, false);
    }
}

static void put_mappings(struct csv *csv, const struct snapshot *snapshot, const char *kind,
                         const struct breakdown_part *part)
{
    struct subject subject = subject_in(snapshot, kind, NULL);

    for (size_t i = 0; i < part->row_count; i++) {
        subject.mapping = &part->rows[i];
        put_pss(csv, subject, snapshot->round.time_ms, part->rows[i].pss, part->partial);
    }
}

static void put_breakdown(struct csv *csv, const struct record *record,
                          const struct snapshot *snapshot)
{
    struct breakdown breakdown;

    breakdown_build(&breakdown, record, snapshot);
    put_mappings(csv, snapshot, "rank_mapping", &breakdown.ranks);
    put_mappings(csv, snapshot, "daemon_mapping", &breakdown.daemons);
    if (breakdown.agent_count > 0)
        put_pss(csv, subject_in(snapshot, "agents", NULL), snapshot->round.time_ms,
                breakdown.agent_pss, false);
    breakdown_release(&breakdown);
}

static void put_snapshot(struct csv *csv, const struct record *record,
                         const struct snapshot *snapshot)
{
    int64_t time_ms = snapshot->round.time_ms;
    struct summary summary;

    summary_build(&summary, record, snapshot);
    put_pss(csv, subject_in(snapshot, "job", NULL), time_ms, summary.ranks.total,
            summary.ranks.partial);
    for (size_t i = 0; i < summary.host_count; i++) {
        const struct host_summary *host = &summary.hosts[i];

        put_pss(csv, subject_in(snapshot, "node", host->name), time_ms, host->ranks.total,
                host->ranks.partial);
    }
    for (size_t i = 0; i < summary.answer_count; i++) {
        const struct node *node = summary.answers[i].node;
        const struct reading *reading = summary.answers[i].reading;
        const struct usage **ranks = ranks_in_order(reading);

        if (node->daemon_name)
            put_usage(csv, snapshot, node, &reading->daemon, true);
        for (size_t j = 0; j < reading->rank_count; j++)
            put_usage(csv, snapshot, node, ranks[j], false);
        free(ranks);
    }
    summary_release(&summary);
    if (snapshot_has_mappings(snapshot))
        put_breakdown(csv, record, snapshot);
}

void report_csv(FILE *out, const struct record *record)
{
    const struct snapshot *split = breakdown_snapshot(record);
    struct csv csv = {.out = out};

    csv_heading(&csv, columns);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]) || &record->snapshots[i] == split)
            put_snapshot(&csv, record, &record->snapshots[i]);
    put_timelines(&csv, record);
}
