/* The efficiency report for programs. */
#include <math.h>

#include "base/json_writer.h"
#include "view/efficiency/efficiency.h"

static void put_count(struct json_writer *json, const char *key, size_t count)
{
    json_put_int(json, key, (int64_t)count);
}

static void put_sum(struct json_writer *json, const char *key, double bytes)
{
    if (bytes < 0x1p63)
        json_put_int(json, key, (int64_t)bytes);
    else
        json_put_real(json, key, bytes);
}

static void put_texts(struct json_writer *json, const char *key, const char *const *texts,
                      size_t count)
{
    json_open_array(json, key);
    for (size_t i = 0; i < count; i++)
        json_put_text(json, NULL, texts[i]);
    json_close_array(json);
}

static void put_job(struct json_writer *json, const struct job_list *list,
                    const struct accounted_job *job)
{
    json_open_object(json, NULL);
    json_put_text(json, "job", job->id);
    json_put_text(json, "user", job->user);
    json_put_text(json, "cluster", job->cluster);
    if (list->label != LABEL_NONE)
        json_put_text(json, group_words[list->label], group_of(list, job));
    json_put_known(json, "reserved_bytes", job_reserved(job));
    json_put_known(json, "used_bytes", job->used);
    if (job->skipped) {
        json_put_text(json, "reason", job->skipped);
    } else {
        json_put_text(json, "used_is", bound_names[job->bound]);
        json_put_known(json, "cpus", job->cpus);
        json_put_known(json, "nodes", job->nodes);
        json_put_known(json, "elapsed_s", job->elapsed_s);
        json_put_bool(json, "default_reservation", job->by_default);
        json_put_bool(json, "killed_for_memory", job->killed);
    }
    json_close_object(json);
}

static void put_jobs(struct json_writer *json, const struct job_list *list, bool skipped)
{
    json_open_array(json, skipped ? "skipped" : "jobs");
    for (size_t i = 0; i < list->count; i++)
        if ((list->jobs[i].skipped != NULL) == skipped)
            put_job(json, list, &list->jobs[i]);
    json_close_array(json);
}

static void put_suggestion(struct json_writer *json, const struct suggestion *suggestion)
{
    json_put_known(json, "suggested_bytes", suggestion->bytes);
    json_put_text(json, "suggested_per", request_scope_names[suggestion->scope]);
    json_put_text(json, "suggested_request", suggestion->text);
    json_put_text(json, "no_request_because", suggestion->why_not);
    put_count(json, "uncovered_jobs", suggestion->uncovered);
    json_put_text(json, "request_for_largest", suggestion->text_for_all);
}

static void put_row(struct json_writer *json, const char *key, const struct usage_row *row)
{
    json_open_object(json, NULL);
    json_put_text(json, key, row->group || row->by_default ? row->name : NULL);
    json_put_bool(json, "default_reservation", row->by_default);
    put_count(json, "jobs", row->count);
    json_open_array(json, "bins");
    for (int bin = 0; bin < BIN_COUNT; bin++)
        put_count(json, NULL, row->bins[bin]);
    json_close_array(json);
    put_sum(json, "reserved_bytes", row->reserved);
    put_sum(json, "used_bytes", row->used);
    put_sum(json, "wasted_bytes", row->wasted);
    json_put_real(json, "wasted_gib_hours", row->timed > 0 ? row->wasted_gib_hours : NAN);
    put_count(json, "timed_jobs", row->timed);
    put_count(json, "upper_bound_jobs", row->upper_bounds);
    put_count(json, "lower_bound_jobs", row->lower_bounds);
    put_suggestion(json, &row->suggestion);
    json_open_array(json, "shapes");
    for (size_t i = 0; i < row->suggestion.shape_count; i++) {
        json_open_object(json, NULL);
        put_count(json, "jobs", row->suggestion.shapes[i].jobs);
        put_suggestion(json, &row->suggestion.shapes[i]);
        json_close_object(json);
    }
    json_close_array(json);
    put_count(json, "killed_jobs", row->killed);
    json_close_object(json);
}

static void put_all(struct json_writer *json, const struct usage_row *all)
{
    json_open_object(json, "total");
    put_count(json, "jobs", all->count);
    put_sum(json, "reserved_bytes", all->reserved);
    put_sum(json, "used_bytes", all->used);
    put_sum(json, "wasted_bytes", all->wasted);
    json_put_real(json, "wasted_gib_hours", all->timed > 0 ? all->wasted_gib_hours : NAN);
    put_count(json, "killed_jobs", all->killed);
    json_close_object(json);
}

static void put_filters(struct json_writer *json, const struct user_totals *totals)
{
    json_open_object(json, "filters");
    json_put_int(json, "minjobs", totals->lifted_min_jobs ? 0 : totals->filters.min_jobs);
    json_put_int(json, "minrsv_bytes",
                 totals->lifted_min_per_cpu ? 0 : totals->filters.min_per_cpu);
    json_put_bool(json, "nodefault", totals->filters.no_default);
    put_count(json, "lifted_for_rows", totals->revealed_rows);
    json_close_object(json);
    json_open_object(json, "hidden_jobs");
    put_count(json, "minjobs", totals->hidden_few);
    put_count(json, "minrsv", totals->hidden_small);
    put_count(json, "nodefault", totals->hidden_default);
    json_close_object(json);
}

void efficiency_json(FILE *out, const struct user_totals *totals,
                     const struct efficiency_options *options)
{
    const struct job_list *list = totals->list;
    struct json_writer json = {.out = out, .indent_depth = 2};

    json_open_object(&json, NULL);
    put_jobs(&json, list, false);
    put_jobs(&json, list, true);
    if (list->label != LABEL_NONE)
        json_put_text(&json, "by", group_words[list->label]);
    json_open_array(&json, list->label == LABEL_NONE ? "users" : "groups");
    for (size_t i = 0; i < totals->row_count; i++)
        put_row(&json, group_words[list->label], &totals->rows[i]);
    json_close_array(&json);
    json_put_text(&json, "sorted_by",
                  list->label == LABEL_MONTH ? "month"
                  : totals->by_time          ? "wasted_gib_hours"
                                             : "wasted_bytes");
    put_all(&json, &totals->all);
    put_filters(&json, totals);
    put_count(&json, "replaced_records", list->replaced);
    put_count(&json, "bad_line_count", list->bad_lines);
    put_texts(&json, "bad_lines", list->complaints, list->complaint_count);
    put_texts(&json, "unreadable", (const char *const *)options->failures, options->failure_count);
    put_texts(&json, "notes", list->notes, list->note_count);
    json_close_object(&json);
}
