/* The view for spreadsheets and plots: a row for each point of each timeline, and for each process
 * of each snapshot. Its columns are an interface: add at the end, and never rename. */
#include "report/report.h"

#include <stdlib.h>

#include "report/csv.h"
#include "report/summary.h"
#include "report/timeline.h"

struct subject {
    const char *source;
    const char *kind;
    const char *host;
    const char *step;
    int32_t rank;
    int32_t pid;
};

static const char *const columns[] = {
    "time_s",    "kind",        "host",    "step",        "rank",   "pid", "pss_bytes",
    "rss_bytes", "vsize_bytes", "quality", "lower_bound", "source", NULL};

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
    csv_end_row(csv);
}

static void put_total(struct csv *csv, const char *kind, const char *host,
                      const struct curve *curve)
{
    struct subject subject = {"timeline", kind, host, NULL, UNKNOWN, UNKNOWN};

    for (size_t i = 0; i < curve->count; i++) {
        struct moment moment = curve->moments[i];

        if (moment.thinned && moment.quality == POINT_MEASURED)
            moment.quality = POINT_ESTIMATED;
        put_row(csv, &subject, &moment);
    }
}

static void put_history(struct csv *csv, const char *kind, const struct history *history)
{
    struct subject subject = {"timeline",    kind,          history->node->host,
                              history->step, history->rank, history->pid};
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

static void put_usage(struct csv *csv, const struct subject *subject, int64_t time_ms,
                      const struct usage *usage)
{
    struct memory memory = usage_memory(usage);

    put_row(csv, subject,
            &(struct moment){
                .time_ms = time_ms, .pss = memory.pss, .rss = memory.rss, .vsize = memory.vsize});
}

static void put_figures(struct csv *csv, const char *kind, const char *host, int64_t time_ms,
                        const struct rank_figures *ranks)
{
    struct moment moment = MOMENT_UNKNOWN;

    moment.time_ms = time_ms;
    moment.pss = ranks->total;
    moment.partial = ranks->partial;
    put_row(csv, &(struct subject){"snapshot", kind, host, NULL, UNKNOWN, UNKNOWN}, &moment);
}

static void put_snapshot(struct csv *csv, const struct record *record,
                         const struct snapshot *snapshot)
{
    int64_t time_ms = snapshot->round.time_ms;
    struct summary summary;

    summary_build(&summary, record, snapshot);
    put_figures(csv, "job", NULL, time_ms, &summary.ranks);
    for (size_t i = 0; i < summary.host_count; i++)
        put_figures(csv, "node", summary.hosts[i].name, time_ms, &summary.hosts[i].ranks);
    for (size_t i = 0; i < summary.answer_count; i++) {
        const struct node *node = summary.answers[i].node;
        const struct reading *reading = summary.answers[i].reading;
        const struct usage **ranks = ranks_in_order(reading);
        struct subject subject = {"snapshot", "daemon", node->host,
                                  NULL,       UNKNOWN,  node->daemon_pid};

        if (node->daemon_name)
            put_usage(csv, &subject, time_ms, &reading->daemon);
        for (size_t j = 0; j < reading->rank_count; j++) {
            subject = (struct subject){"snapshot",     "rank",         node->host,
                                       ranks[j]->step, ranks[j]->rank, ranks[j]->pid};
            put_usage(csv, &subject, time_ms, ranks[j]);
        }
        free(ranks);
    }
    summary_release(&summary);
}

void report_csv(FILE *out, const struct record *record)
{
    struct csv csv = {.out = out};

    csv_heading(&csv, columns);
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            put_snapshot(&csv, record, &record->snapshots[i]);
    put_timelines(&csv, record);
}
