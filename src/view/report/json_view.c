/* The view for programs. Its field names are an interface: add, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/placement.h"
#include "analysis/summary.h"
#include "base/alloc.h"
#include "base/json_writer.h"
#include "view/report/breakdown_view.h"
#include "view/report/watch_json.h"

enum {
    JSON_FORMAT_VERSION = 1,
    DEPTH_OF_A_RANK = 6 /* each rank gets one line */
};

static void put_usage(struct json_writer *json, const struct node *node, const struct usage *usage)
{
    struct memory memory = usage_memory(usage);

    json_put_known(json, "processes", usage->processes > 0 ? usage->processes : UNKNOWN);
    json_put_text(json, "state", process_state_name(usage_state(usage)));
    json_put_text(json, "problem", usage->problem);
    json_put_known(json, "pss_bytes", memory.pss);
    json_put_bool(json, "is_lower_bound", usage_is_lower_bound(usage));
    json_put_known(json, "pss_anon_bytes", memory.pss_anon);
    json_put_known(json, "pss_file_bytes", memory.pss_file);
    json_put_known(json, "pss_shmem_bytes", memory.pss_shmem);
    json_put_known(json, "rss_bytes", memory.rss);
    json_put_known(json, "hwm_bytes", memory.hwm);
    json_put_known(json, "vsize_bytes", memory.vsize);
    json_put_known(json, "swap_bytes", memory.swap);
    json_put_known(json, "hugetlb_bytes", memory.hugetlb);
    json_put_text(json, "binding", usage->binding);
    if (usage->numa_count == 0)
        return;
    json_open_array(json, "numa");
    for (size_t i = 0; i < usage->numa_count; i++) {
        json_open_object(json, NULL);
        json_put_known(json, "index", usage->numa[i].index);
        json_put_known(json, "resident_bytes", usage->numa[i].resident_bytes);
        json_close_object(json);
    }
    json_close_array(json);
    json_put_known(json, "far_numa_node", placement_far_node(node, usage));
}

static void put_pid(struct json_writer *json, int32_t pid)
{
    json_put_known(json, "pid", pid > 0 ? pid : UNKNOWN);
}

static void put_rank_figures(struct json_writer *json, const struct rank_figures *ranks)
{
    json_put_int(json, "rank_count", (int64_t)ranks->count);
    json_put_int(json, "ranks_measured", (int64_t)ranks->read);
    json_put_known(json, "rank_pss_total_bytes", ranks->total);
    json_put_bool(json, "rank_pss_total_is_lower_bound", ranks->partial);
    json_put_known(json, "rank_pss_mean_bytes", ranks->mean);
    json_put_known(json, "rank_pss_min_bytes", ranks->min);
    json_put_known(json, "rank_pss_max_bytes", ranks->max);
    json_put_known(json, "rank_swap_bytes", ranks->swap);
    json_put_known(json, "rank_hugetlb_bytes", ranks->hugetlb);
}

static void put_daemon(struct json_writer *json, const struct answer *answer)
{
    if (!answer->node->daemon_name) {
        json_put_null(json, "daemon");
        return;
    }
    json_open_object(json, "daemon");
    json_put_text(json, "name", answer->node->daemon_name);
    put_pid(json, answer->node->daemon_pid);
    put_usage(json, answer->node, &answer->reading->daemon);
    json_close_object(json);
}

static void put_numa(struct json_writer *json, const struct node *node)
{
    json_open_array(json, "numa");
    for (size_t i = 0; i < node->numa_count; i++) {
        json_open_object(json, NULL);
        json_put_known(json, "index", node->numa[i].index);
        json_put_known(json, "memory_bytes", node->numa[i].bytes);
        json_put_text(json, "cpus", node->numa[i].cpus);
        json_close_object(json);
    }
    json_close_array(json);
}

static void put_node(struct json_writer *json, const struct summary *summary,
                     const struct answer *answer)
{
    struct rank_figures figures = summary_node_ranks(summary, answer);
    const struct usage **ranks = ranks_in_order(answer->reading);

    json_open_object(json, NULL);
    json_put_text(json, "host", answer->node->host);
    json_put_seconds(json, "time_s", answer->reading->time_ms);
    json_put_known(json, "memory_bytes", answer->node->memory_bytes);
    json_put_known(json, "reserved_bytes", answer->node->reserved_bytes);
    put_numa(json, answer->node);
    put_daemon(json, answer);
    put_rank_figures(json, &figures);
    json_open_array(json, "ranks");
    for (size_t i = 0; i < answer->reading->rank_count; i++) {
        json_open_object(json, NULL);
        json_put_known(json, "rank", ranks[i]->rank);
        json_put_text(json, "step", ranks[i]->step);
        put_pid(json, ranks[i]->pid);
        put_usage(json, answer->node, ranks[i]);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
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

static void put_missing(struct json_writer *json, const struct snapshot *snapshot)
{
    size_t count = snapshot->gap_count;
    struct gap *gaps = xcalloc(count, sizeof *gaps);

    for (size_t i = 0; i < count; i++)
        gaps[i] = snapshot->gaps[i];
    SORT(gaps, count, compare_gaps);
    json_open_array(json, "missing_nodes");
    for (size_t i = 0; i < count; i++)
        if (gaps[i].host && (i == 0 || compare_names(gaps[i - 1].host, gaps[i].host) != 0))
            json_put_text(json, NULL, gaps[i].host);
    json_close_array(json);
    json_open_array(json, "missing");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "host", gaps[i].host);
        json_put_text(json, "ranks", gaps[i].ranks);
        json_put_text(json, "step", gaps[i].step);
        json_put_text(json, "cause", gaps[i].cause);
        json_close_object(json);
    }
    json_close_array(json);
    free(gaps);
}

static void put_totals(struct json_writer *json, const struct summary *summary)
{
    const struct rank_figures *ranks = &summary->ranks;

    json_open_object(json, "totals");
    json_put_int(json, "host_count", (int64_t)summary->host_count);
    put_rank_figures(json, ranks);
    json_put_known(json, "daemon_pss_total_bytes", summary->daemons.total);
    json_put_bool(json, "daemon_pss_total_is_lower_bound", summary_lacks_daemons(summary));
    json_put_real(json, "daemon_share", summary_daemon_share(summary));
    json_put_real(json, "imbalance", rank_imbalance(ranks));
    if (ranks->largest) {
        json_open_object(json, "largest_rank");
        json_put_known(json, "rank", ranks->largest->rank);
        json_put_text(json, "step", ranks->largest->step);
        json_put_text(json, "host", ranks->largest_host);
        json_put_known(json, "pss_bytes", ranks->max);
        json_close_object(json);
    } else {
        json_put_null(json, "largest_rank");
    }
    json_close_object(json);
}

static void put_snapshot(struct json_writer *json, const char *key, const struct record *record,
                         const struct snapshot *snapshot)
{
    bool is_mark = snapshot_is_mark(snapshot);
    struct summary summary;

    summary_build(&summary, record, snapshot);
    json_open_object(json, key);
    json_put_seconds(json, "time_s", snapshot->round.time_ms);
    json_put_text(json, "mark", is_mark ? snapshot->round.mark : NULL);
    json_put_known(json, "occurrence", is_mark ? snapshot->round.occurrence : UNKNOWN);
    json_put_bool(json, "complete", snapshot_is_complete(snapshot));
    put_missing(json, snapshot);
    put_totals(json, &summary);
    breakdown_put(json, record, snapshot);
    json_open_array(json, "nodes");
    for (size_t i = 0; i < summary.answer_count; i++)
        put_node(json, &summary, &summary.answers[i]);
    json_close_array(json);
    json_close_object(json);
    summary_release(&summary);
}

static void put_run(struct json_writer *json, const struct record *record)
{
    const struct run *run = &record->run;

    json_open_object(json, "run");
    json_put_text(json, "memprofile_version", run->version);
    json_put_text(json, "command", run->command);
    json_put_text(json, "launcher", run->launcher);
    json_put_text(json, "transport", run->transport);
    json_put_text(json, "user", run->user);
    json_put_known(json, "started_unix_s", run->started_unix_s);
    json_put_seconds(json, "first_timer_s", run->first_timer_ms);
    json_put_seconds(json, "duration_s", record->end.time_ms);
    json_put_known(json, "exit_status", record->end.exit_status);
    json_open_array(json, "steps");
    for (size_t i = 0; i < record->step_count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "name", record->steps[i].name);
        json_put_known(json, "size", record->steps[i].size);
        json_put_text(json, "hosts", record->steps[i].hosts);
        json_put_text(json, "scheduler_job", record->steps[i].scheduler_job);
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void put_notes(struct json_writer *json, const struct record *record)
{
    json_open_array(json, "notes");
    for (size_t i = 0; i < record->incident_count; i++) {
        const struct incident *incident = &record->incidents[i];
        const struct node *node = record_node(record, incident->node);

        if (incident->kind != INCIDENT_NOTE)
            continue;
        json_open_object(json, NULL);
        json_put_seconds(json, "time_s", incident->time_ms);
        json_put_text(json, "host", node ? node->host : NULL);
        json_put_text(json, "text", incident->text);
        json_close_object(json);
    }
    json_close_array(json);
}

void report_json(FILE *out, const struct record *record)
{
    struct json_writer json = {.out = out, .indent_depth = DEPTH_OF_A_RANK};
    const struct snapshot *split = breakdown_snapshot(record);

    json_open_object(&json, NULL);
    json_put_int(&json, "format_version", JSON_FORMAT_VERSION);
    json_put_text(&json, "outcome", outcome_name(record->end.outcome));
    json_put_bool(&json, "complete", record_is_complete(record));
    put_run(&json, record);
    put_notes(&json, record);
    json_open_array(&json, "snapshots");
    for (size_t i = 0; i < record->snapshot_count; i++)
        if (!snapshot_is_near_peak(&record->snapshots[i]))
            put_snapshot(&json, NULL, record, &record->snapshots[i]);
    json_close_array(&json);
    if (split && snapshot_is_near_peak(split))
        put_snapshot(&json, "near_peak", record, split);
    else
        json_put_null(&json, "near_peak");
    breakdown_put(&json, record, split);
    watch_json_put(&json, record);
    json_close_object(&json);
}
