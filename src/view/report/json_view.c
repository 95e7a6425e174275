/* The view for programs. Its field names are an interface: add, and never rename. */
#include "view/report/report.h"

#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/placement.h"
#include "analysis/stacks/moment.h"
#include "base/alloc.h"
#include "base/json_writer.h"
#include "view/report/gpu_json.h"
#include "view/report/process_json.h"
#include "view/report/stacks_json.h"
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

static void put_rank_totals(struct json_writer *json, const struct rank_totals *ranks)
{
    json_put_int(json, "rank_count", (int64_t)ranks->count);
    json_put_int(json, "ranks_measured", (int64_t)ranks->read);
    json_put_known(json, "rank_pss_total_bytes", ranks->total.bytes);
    json_put_bool(json, "rank_pss_total_is_lower_bound", ranks->total.partial);
    json_put_known(json, "rank_pss_mean_bytes", ranks->mean.bytes);
    json_put_known(json, "rank_pss_min_bytes", ranks->min.bytes);
    json_put_known(json, "rank_pss_max_bytes", ranks->max.bytes);
    json_put_known(json, "rank_swap_bytes", ranks->swap.bytes);
    json_put_known(json, "rank_hugetlb_bytes", ranks->hugetlb.bytes);
}

static void put_daemon(struct json_writer *json, const struct node_figures *answer)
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

static void put_node(struct json_writer *json, const struct figures *figures,
                     const struct node_figures *answer)
{
    struct rank_totals totals = figures_of_node(figures, answer);
    size_t count;
    struct rank_amount *ranks = figures_list_ranks(figures, answer, 1, &count);

    json_open_object(json, NULL);
    json_put_text(json, "host", answer->node->host);
    json_put_seconds(json, "time_s", answer->reading->time_ms);
    json_put_known(json, "memory_bytes", answer->node->memory_bytes);
    json_put_known(json, "reserved_bytes", answer->node->reserved_bytes);
    put_numa(json, answer->node);
    gpu_json_put_node(json, answer);
    put_daemon(json, answer);
    put_rank_totals(json, &totals);
    json_open_array(json, "ranks");
    for (size_t i = 0; i < count; i++) {
        struct usage usage = rank_usage(&ranks[i]);

        json_open_object(json, NULL);
        json_put_known(json, "rank", ranks[i].rank);
        watch_json_put_step(json, figures->job, ranks[i].step);
        put_pid(json, usage.pid);
        put_usage(json, answer->node, &usage);
        gpu_json_put_rank(json, figures, &ranks[i]);
        process_json_put_members(json, answer->reading, &usage);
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

static void put_missing(struct json_writer *json, const struct figures *figures)
{
    size_t count = figures->gap_count;
    struct gap *gaps = xcalloc(count, sizeof *gaps);

    for (size_t i = 0; i < count; i++)
        gaps[i] = figures->gaps[i];
    SORT(gaps, count, compare_gaps);
    json_open_array(json, "missing_nodes");
    for (size_t i = 0; i < count; i++)
        if (gaps[i].host && (i == 0 || compare_names(gaps[i - 1].host, gaps[i].host) != 0))
            json_put_text(json, NULL, gaps[i].host);
    json_close_array(json);
    json_open_array(json, "missing");
    for (size_t i = 0; i < count; i++) {
        json_open_object(json, NULL);
        watch_json_put_gap(json, figures->job, &gaps[i]);
        json_close_object(json);
    }
    json_close_array(json);
    free(gaps);
}

static void put_totals(struct json_writer *json, const struct figures *figures)
{
    const struct rank_totals *ranks = &figures->ranks;

    json_open_object(json, "totals");
    json_put_int(json, "host_count", (int64_t)figures->host_count);
    put_rank_totals(json, ranks);
    json_put_known(json, "daemon_pss_total_bytes", figures->daemons.total.bytes);
    json_put_bool(json, "daemon_pss_total_is_lower_bound", figures->daemons.total.partial);
    json_put_real(json, "daemon_share", figures->daemon_share);
    json_put_real(json, "imbalance", ranks->imbalance);
    if (ranks->largest.node) {
        json_open_object(json, "largest_rank");
        json_put_known(json, "rank", ranks->largest.rank);
        watch_json_put_step(json, figures->job, ranks->largest.step);
        json_put_text(json, "host", ranks->largest.node->host);
        json_put_known(json, "pss_bytes", ranks->max.bytes);
        json_close_object(json);
    } else {
        json_put_null(json, "largest_rank");
    }
    json_close_object(json);
}

static void put_part(struct json_writer *json, const char *key, const struct breakdown_part *part)
{
    if (part->row_count == 0) {
        json_put_null(json, key);
        return;
    }
    json_open_object(json, key);
    json_put_int(json, "count", (int64_t)part->count);
    json_put_int(json, "pss_bytes", part->total);
    json_put_bool(json, "is_lower_bound", part->partial);
    json_put_bool(json, "includes_script", part->has_script);
    json_put_int(json, "profiler_pss_bytes", part->own);
    json_open_object(json, "pss_bytes_by_kind");
    for (enum mapping_kind kind = 0; kind <= MAPPING_PROFILER; kind++)
        json_put_int(json, mapping_kind_name(kind), part->by_kind[kind]);
    json_close_object(json);
    json_open_array(json, "mappings");
    for (size_t i = 0; i < part->row_count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "name", part->rows[i].name);
        json_put_text(json, "kind", mapping_kind_name(part->rows[i].kind));
        json_put_int(json, "pss_bytes", part->rows[i].pss);
        json_put_known(json, "pss_mean_bytes", breakdown_mean(part, part->rows[i].pss));
        json_close_object(json);
    }
    json_close_array(json);
    json_close_object(json);
}

static void put_breakdown(struct json_writer *json, const struct figures *figures)
{
    struct breakdown breakdown;

    if (!figures->snapshot || !snapshot_has_mappings(figures->snapshot)) {
        json_put_null(json, "breakdown");
        return;
    }
    breakdown_of(&breakdown, figures);
    json_open_object(json, "breakdown");
    json_put_seconds(json, "time_s", figures->time_ms);
    put_part(json, "ranks", &breakdown.ranks);
    put_part(json, "daemons", &breakdown.daemons);
    json_put_known(json, "agent_pss_bytes", breakdown.agent_pss);
    json_close_object(json);
    breakdown_release(&breakdown);
}

static void put_snapshot(struct json_writer *json, const char *key, const struct figures *figures)
{
    const struct round *round = &figures->snapshot->round;
    bool is_mark = snapshot_is_mark(figures->snapshot);

    json_open_object(json, key);
    json_put_seconds(json, "time_s", figures->time_ms);
    json_put_text(json, "mark", is_mark ? round->mark : NULL);
    json_put_known(json, "occurrence", is_mark ? round->occurrence : UNKNOWN);
    json_put_bool(json, "complete", figures->complete);
    put_missing(json, figures);
    put_totals(json, figures);
    gpu_json_put(json, figures);
    watch_json_put_earlier_peak(json, figures);
    put_breakdown(json, figures);
    stacks_json_put(json, figures->job, stacks_of_snapshot(figures->job->record, figures->snapshot),
                    NULL);
    json_open_array(json, "nodes");
    for (size_t i = 0; i < figures->node_count; i++)
        put_node(json, figures, &figures->nodes[i]);
    json_close_array(json);
    json_close_object(json);
}

static void put_snapshots(struct json_writer *json, const struct job *job)
{
    const struct snapshot *split = breakdown_snapshot(job->record);
    struct figures figures = {0};

    json_open_array(json, "snapshots");
    for (size_t i = 0; i < job->record->snapshot_count; i++) {
        if (snapshot_is_near_peak(&job->record->snapshots[i]))
            continue;
        figures_of_snapshot(&figures, job, &job->record->snapshots[i]);
        put_snapshot(json, NULL, &figures);
        figures_release(&figures);
    }
    json_close_array(json);
    if (split)
        figures_of_snapshot(&figures, job, split);
    if (split && snapshot_is_near_peak(split))
        put_snapshot(json, "near_peak", &figures);
    else
        json_put_null(json, "near_peak");
    put_breakdown(json, &figures);
    figures_release(&figures);
}

static void put_run(struct json_writer *json, const struct job *job)
{
    const struct record *record = job->record;
    const struct run *run = &record->run;

    json_open_object(json, "run");
    json_put_text(json, "memprofile_version", run->version);
    json_put_text(json, "command", run->command);
    json_put_text(json, "launcher", run->launcher);
    json_put_text(json, "transport", run->transport);
    json_put_bool(json, "attached", run->attached);
    json_put_text(json, "user", run->user);
    json_put_known(json, "started_unix_s", run->started_unix_s);
    json_put_known(json, "size", run->size);
    json_put_seconds(json, "first_timer_s", run->first_timer_ms);
    json_put_seconds(json, "duration_s", record->end.time_ms);
    json_put_known(json, "exit_status", record->end.exit_status);
    json_open_array(json, "steps");
    for (size_t i = 0; i < record->step_count; i++) {
        json_open_object(json, NULL);
        json_put_text(json, "name", record->steps[i].name);
        json_put_text(json, "label", job_step_label(job, record->steps[i].name));
        json_put_text(json, "command", record->steps[i].command);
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

void report_json_with(FILE *out, const struct record *record, const struct report_options *options)
{
    struct json_writer json = {.out = out, .indent_depth = DEPTH_OF_A_RANK};
    struct job job;

    job_build(&job, record);
    json_open_object(&json, NULL);
    json_put_int(&json, "format_version", JSON_FORMAT_VERSION);
    json_put_text(&json, "outcome", record_outcome_name(record));
    json_put_text(&json, "ending", ending_name(job.ending));
    json_put_bool(&json, "running", record->running);
    json_put_bool(&json, "complete", job_is_complete(&job));
    put_run(&json, &job);
    put_notes(&json, record);
    put_snapshots(&json, &job);
    watch_json_put(&json, &job);
    stacks_json_put(&json, &job, options->stacks ? options->stacks : stacks_of_run(record),
                    options->rank);
    json_close_object(&json);
    job_release(&job);
}

void report_json(FILE *out, const struct record *record)
{
    report_json_with(out, record, &(struct report_options){0});
}
