/* The efficiency report as JSON and CSV. */
#include <math.h>

#include "view/efficiency/efficiency.h"
#include "view/fields.h"

static const char *const bound_names[] = {
    [USE_EXACT] = "exact", [USE_UPPER_BOUND] = "upper bound", [USE_LOWER_BOUND] = "lower bound"};

/* A sum over a million jobs may not fit 64 bits. */
static struct field sum_field(const char *name, double bytes)
{
    return bytes < 0x1p63 ? INT(name, bytes) : FIELD(FIELD_REAL, name, .real = bytes);
}

#define SUM_FIELDS(row)                                                                            \
    sum_field("reserved_bytes", (row)->reserved), sum_field("used_bytes", (row)->used),            \
        sum_field("wasted_bytes", (row)->wasted),                                                  \
        REAL("wasted_gib_hours", (row)->timed > 0 ? (row)->wasted_gib_hours : NAN)

/* CSV has no column for the flag: a spreadsheet would take its dash for the start of a formula. */
#define SUGGESTION_FIELDS(it)                                                                      \
    KNOWN("suggested_bytes", (it)->bytes),                                                         \
        TEXT("suggested_per", request_scope_names[(it)->scope]),                                   \
        TEXT("suggested_request", (it)->text), TEXT("no_request_because", (it)->why_not),          \
        INT("uncovered_jobs", (it)->uncovered), TEXT("request_for_largest", (it)->text_for_all)

static void put_job(struct emitter *out, const struct job_list *list,
                    const struct accounted_job *job)
{
    bool is_csv = out->columns;

    put_object(
        out, NULL, TEXT("job", job->id), TEXT("user", job->user), TEXT("cluster", job->cluster),
        WHEN(list->label != LABEL_NONE, TEXT(group_words[list->label], group_of(list, job))),
        KNOWN("reserved_bytes", job_reserved(job)), KNOWN("used_bytes", job->used),
        WHEN(job->skipped, TEXT(is_csv ? "skipped" : "reason", job->skipped)),
        WHEN(job->unrecorded, BOOL("no_record", true)),
        WHEN(is_csv || !job->skipped,
             TEXT("used_is", job->used < 0 ? NULL : bound_names[job->bound]),
             KNOWN("cpus", job->cpus), KNOWN("nodes", job->nodes),
             KNOWN("elapsed_s", job->elapsed_s), BOOL("default_reservation", job->by_default),
             BOOL("killed_for_memory", job->killed)));
}

static void put_row(struct emitter *out, const char *group, const struct usage_row *row)
{
    const struct suggestion *shapes = row->suggestion.shapes;

    _Static_assert(BIN_COUNT == 5, "each bin has a column");
    open_object(out, NULL, TEXT(group, row->group || row->by_default ? row->name : NULL),
                BOOL("default_reservation", row->by_default), INT("jobs", row->count),
                ARRAY("bins", INT("under_10", row->bins[0]), INT("from_10_to_25", row->bins[1]),
                      INT("from_25_to_80", row->bins[2]), INT("from_80_to_105", row->bins[3]),
                      INT("from_105", row->bins[4])),
                SUM_FIELDS(row), INT("timed_jobs", row->timed),
                INT("upper_bound_jobs", row->upper_bounds),
                INT("lower_bound_jobs", row->lower_bounds), SUGGESTION_FIELDS(&row->suggestion));
    if (!out->columns)
        FOR_ARRAY (out, "shapes", i, row->suggestion.shape_count)
            put_object(out, NULL, INT("jobs", shapes[i].jobs), SUGGESTION_FIELDS(&shapes[i]));
    put_fields(out, INT("killed_jobs", row->killed));
    close_object(out);
}

void efficiency_json(FILE *file, const struct user_totals *totals,
                     const struct efficiency_options *options)
{
    const struct job_list *list = totals->list;
    struct emitter out = json_emitter(file, 2);

    open_with_fields(&out, NULL, NULL);
    for (int skipped = 0; skipped < 2; skipped++)
        FOR_ARRAY (&out, skipped ? "skipped" : "jobs", i, list->count)
            if ((list->jobs[i].skipped != NULL) == skipped)
                put_job(&out, list, &list->jobs[i]);
    put_fields(&out, WHEN(list->label != LABEL_NONE, TEXT("by", group_words[list->label])));
    FOR_ARRAY (&out, list->label == LABEL_NONE ? "users" : "groups", i, totals->row_count)
        put_row(&out, group_words[list->label], &totals->rows[i]);
    put_fields(
        &out,
        TEXT("sorted_by", list->label == LABEL_MONTH ? "month"
                          : totals->by_time          ? "wasted_gib_hours"
                                                     : "wasted_bytes"),
        OBJECT("total", INT("jobs", totals->all.count), SUM_FIELDS(&totals->all),
               INT("killed_jobs", totals->all.killed)),
        OBJECT("filters", INT("minjobs", totals->lifted_min_jobs ? 0 : totals->filters.min_jobs),
               INT("minrsv_bytes", totals->lifted_min_per_cpu ? 0 : totals->filters.min_per_cpu),
               BOOL("nodefault", totals->filters.no_default),
               INT("lifted_for_rows", totals->revealed_rows)),
        OBJECT("hidden_jobs", INT("minjobs", totals->hidden_few),
               INT("minrsv", totals->hidden_small), INT("nodefault", totals->hidden_default)),
        INT("replaced_records", list->replaced), INT("bad_line_count", list->bad_lines),
        TEXTS("bad_lines", list->complaints, list->complaint_count),
        TEXTS("unreadable", options->failures.list, options->failures.count),
        TEXTS("notes", list->notes, list->note_count));
    close_object(&out);
}

void efficiency_csv(FILE *file, const struct user_totals *totals,
                    const struct efficiency_options *options)
{
    const char *group = group_words[totals->list->label];
    const char *const *job_columns =
        COLUMNS("job", "user", "cluster", "cpus", "nodes", "elapsed_s", "reserved_bytes",
                "used_bytes", "used_is", "default_reservation", "skipped",
                totals->list->label == LABEL_NONE ? NULL : group);
    const char *const *group_columns = COLUMNS(
        group, "jobs", "under_10", "from_10_to_25", "from_25_to_80", "from_80_to_105", "from_105",
        "reserved_bytes", "used_bytes", "wasted_bytes", "wasted_gib_hours", "timed_jobs",
        "upper_bound_jobs", "lower_bound_jobs", "suggested_bytes", "suggested_per");
    struct emitter out = csv_emitter(file, options->every_job ? job_columns : group_columns);

    if (options->every_job)
        for (size_t i = 0; i < totals->listed_count; i++)
            put_job(&out, totals->list, &totals->list->jobs[totals->listed[i]]);
    else
        for (size_t i = 0; i < totals->row_count; i++)
            put_row(&out, group, &totals->rows[i]);
}
