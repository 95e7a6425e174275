/* The efficiency report as one page. */
#include <stdlib.h>

#include "view/efficiency/scatter.h"
#include "view/efficiency/views.h"
#include "view/efficiency/wording.h"
#include "view/html/page.h"

enum {
    MAX_ROWS = 2000,
    MAX_PLOTS = 20,
    MAX_LISTED_JOBS = 2000
};

static void write_verdict(FILE *out, const struct audit *audit, const struct view_options *options)
{
    const struct usage_row *total = &audit->total;
    char *headline = audit_headline(audit);
    char count[24];

    page_verdict_open(out, total->count ? TONE_PLAIN : TONE_WARNING, "%s", headline);
    free(headline);
    if (total->count > 0) {
        page_figure(out, "Wasted", (audit->by_time ? row_gib_hours(total) : row_wasted(total)).text,
                    audit->by_time ? "GiB-hours" : "summed over the jobs");
        snprintf(count, sizeof count, "%zu", total->bins[0]);
        page_figure(out, "Jobs under 10%", count, "of their reservation");
        snprintf(count, sizeof count, "%zu", total->bins[BIN_COUNT - 1]);
        page_figure(out, "Jobs at 105% or more", count, "of their reservation");
    }
    for (size_t i = 0; i < options->failure_count; i++)
        page_notice(out, TONE_BAD, "Not read: %s", options->failures[i]);
    if (audit->ledger->bad_lines > 0)
        page_notice(out, TONE_WARNING, "Lines that could not be read: %zu. See the notes below.",
                    audit->ledger->bad_lines);
    page_verdict_close(out);
}

static void write_rows(FILE *out, const struct audit *audit)
{
    page_section(out, "Each user's jobs, by the share of their reservation that they used");

    struct page_table table = page_table_open(
        out, (const char *const[]){"User", ">Jobs", "><10%", ">10-25%", ">25-80%", ">80-105%",
                                   ">105%+", ">Wasted", ">GiB-hours", "Ask for", NULL});
    for (size_t i = 0; i < audit->row_count && i < MAX_ROWS; i++) {
        const struct usage_row *row = &audit->rows[i];

        page_cell(&table, row->name);
        page_cell_count(&table, (int64_t)row->count);
        for (int bin = 0; bin < BIN_COUNT; bin++)
            page_cell_count(&table, (int64_t)row->bins[bin]);
        page_cell(&table, row_wasted(row).text);
        page_cell(&table, row_gib_hours(row).text);
        page_cell_printf(&table, "%s%s", row->suggestion.text, row_suggestion_mark(row));
    }
    page_table_close(&table);
    if (audit->row_count > MAX_ROWS)
        page_note(out, "The %d most wasteful of %zu rows; --format csv has them all.", MAX_ROWS,
                  audit->row_count);
}

static void write_remark(void *out, enum remark_kind kind, const char *label, const char *text)
{
    if (kind == REMARK_FAULT)
        page_notice(out, TONE_WARNING, "%s: %s", label, text);
    else
        page_note(out, "%s: %s", label, text);
}

static void write_plots(FILE *out, const struct audit *audit)
{
    page_section(out, "Used against reserved");
    if (audit->row_count > MAX_PLOTS)
        page_note(out, "The %d most wasteful of %zu rows; --graphs writes a file for each.",
                  MAX_PLOTS, audit->row_count);
    for (size_t i = 0; i < audit->row_count && i < MAX_PLOTS; i++)
        scatter_write(out, CHART_IN_PAGE, audit, &audit->rows[i]);
}

struct listing {
    struct page_table table;
    size_t count;
};

static void list_job(void *context, const struct account *job)
{
    struct listing *listing = context;
    struct page_table *table = &listing->table;

    if (listing->count++ >= MAX_LISTED_JOBS)
        return;
    page_cell(table, job->id);
    page_cell_printf(table, "%s%s", job->user ? job->user : "-",
                     job->by_default ? DEFAULT_SUFFIX : "");
    page_cell_count(table, job->cpus);
    page_cell(table, job_run_time(job).text);
    page_cell_size(table, job_reserved(job));
    page_cell(table, job_use(job).text);
    page_cell(table, job_share(job).text);
    page_cell(table, job->skipped ? job->skipped : "");
}

static void write_jobs(FILE *out, const struct audit *audit)
{
    page_section(out, "Jobs");

    struct listing listing = {
        .table =
            page_table_open(out, (const char *const[]){"Job", "User", ">CPUs", ">Time", ">Reserved",
                                                       ">Used", ">Share", "Skipped", NULL})};
    audit_each_job(audit, list_job, &listing);
    page_table_close(&listing.table);
    if (listing.count > MAX_LISTED_JOBS)
        page_note(out, "The first %d of %zu jobs; --jobs --format csv has them all.",
                  MAX_LISTED_JOBS, listing.count);
}

void efficiency_html(FILE *out, const struct audit *audit, const struct view_options *options)
{
    page_open(out, "Memory used against memory reserved", NULL);
    write_verdict(out, audit, options);
    if (audit->row_count > 0)
        write_rows(out, audit);
    audit_remarks(audit, write_remark, out);
    if (audit->row_count > 0)
        write_plots(out, audit);
    if (options->every_job)
        write_jobs(out, audit);
    page_close(out);
}
