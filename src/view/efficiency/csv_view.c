/* The efficiency report for a spreadsheet. */
#include "view/csv.h"
#include "view/efficiency/efficiency.h"

static void put_sum(struct csv *csv, double sum, int decimals)
{
    char text[64];

    snprintf(text, sizeof text, "%.*f", decimals, sum);
    csv_text(csv, text);
}

struct job_table {
    struct csv *csv;
    const struct job_list *list;
};

static void put_job(void *context, const struct accounted_job *job)
{
    const struct job_table *table = context;
    struct csv *csv = table->csv;

    csv_text(csv, job->id);
    csv_text(csv, job->user);
    csv_text(csv, job->cluster);
    csv_known(csv, job->cpus);
    csv_known(csv, job->nodes);
    csv_known(csv, job->elapsed_s);
    csv_known(csv, job_reserved(job));
    csv_known(csv, job->used);
    csv_text(csv, job->used < 0 ? NULL : bound_names[job->bound]);
    csv_known(csv, job->by_default);
    csv_text(csv, job->skipped);
    if (table->list->label != LABEL_NONE)
        csv_text(csv, group_of(table->list, job));
    csv_end_row(csv);
}

static void put_row(struct csv *csv, const struct usage_row *row)
{
    csv_text(csv, row->group || row->by_default ? row->name : NULL);
    csv_known(csv, (int64_t)row->count);
    for (int bin = 0; bin < BIN_COUNT; bin++)
        csv_known(csv, (int64_t)row->bins[bin]);
    put_sum(csv, row->reserved, 0);
    put_sum(csv, row->used, 0);
    put_sum(csv, row->wasted, 0);
    if (row->timed > 0)
        put_sum(csv, row->wasted_gib_hours, 6);
    else
        csv_text(csv, NULL);
    csv_known(csv, (int64_t)row->timed);
    csv_known(csv, (int64_t)row->upper_bounds);
    csv_known(csv, (int64_t)row->lower_bounds);
    /* Not the flag: a spreadsheet would take its dash for the start of a formula. */
    csv_known(csv, row->suggestion.bytes);
    csv_text(csv, request_scope_names[row->suggestion.scope]);
    csv_end_row(csv);
}

void efficiency_csv(FILE *out, const struct user_totals *totals,
                    const struct efficiency_options *options)
{
    const char *group = group_words[totals->list->label];
    const char *const job_columns[] = {"job",
                                       "user",
                                       "cluster",
                                       "cpus",
                                       "nodes",
                                       "elapsed_s",
                                       "reserved_bytes",
                                       "used_bytes",
                                       "used_is",
                                       "default_reservation",
                                       "skipped",
                                       totals->list->label == LABEL_NONE ? NULL : group,
                                       NULL};
    const char *const group_columns[] = {group,
                                         "jobs",
                                         "under_10",
                                         "from_10_to_25",
                                         "from_25_to_80",
                                         "from_80_to_105",
                                         "from_105",
                                         "reserved_bytes",
                                         "used_bytes",
                                         "wasted_bytes",
                                         "wasted_gib_hours",
                                         "timed_jobs",
                                         "upper_bound_jobs",
                                         "lower_bound_jobs",
                                         "suggested_bytes",
                                         "suggested_per",
                                         NULL};
    struct csv csv = {.out = out};

    csv_heading(&csv, options->every_job ? job_columns : group_columns);
    if (options->every_job)
        user_totals_each_job(totals, put_job, &(struct job_table){&csv, totals->list});
    else
        for (size_t i = 0; i < totals->row_count; i++)
            put_row(&csv, &totals->rows[i]);
}
