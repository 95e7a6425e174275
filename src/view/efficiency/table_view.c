/* The efficiency report for a terminal. */
#include <stdlib.h>

#include "view/efficiency/views.h"
#include "view/efficiency/wording.h"
#include "view/grid.h"
#include "view/prose.h"

enum {
    LONGEST_NAME = 40,
    JOBS_PER_GRID = 10000 /* a grid is held in memory until it is printed */
};

struct listing {
    FILE *out;
    struct grid *grid;
    size_t count;
    bool has_skipped;
};

static void end_listing(struct listing *listing)
{
    if (listing->grid) {
        grid_finish(listing->grid, listing->out);
        putc('\n', listing->out);
    }
}

static void list_job(void *context, const struct account *job)
{
    static const char *const figures[] = {"CPUs", "Time", "Reserved", "Used"};
    struct listing *listing = context;

    if (listing->count++ % JOBS_PER_GRID == 0 || (job->skipped && !listing->has_skipped)) {
        end_listing(listing);
        listing->has_skipped = job->skipped;
        listing->grid = grid_create();
        grid_column(listing->grid, "Job", GRID_LEFT);
        grid_column(listing->grid, "User", GRID_LEFT);
        for (size_t i = 0; i < COUNT_OF(figures); i++)
            grid_column(listing->grid, figures[i], GRID_RIGHT);
        grid_column(listing->grid, job->skipped ? "Skipped" : "Share",
                    job->skipped ? GRID_LEFT : GRID_RIGHT);
    }
    grid_clipped(listing->grid, job->id, LONGEST_NAME, "");
    grid_clipped(listing->grid, job->user ? job->user : "-", LONGEST_NAME,
                 job->by_default ? DEFAULT_SUFFIX : "");
    grid_count(listing->grid, job->cpus);
    grid_text(listing->grid, job_run_time(job).text);
    grid_size(listing->grid, job_reserved(job));
    grid_text(listing->grid, job_use(job).text);
    grid_text(listing->grid, job->skipped ? job->skipped : job_share(job).text);
}

static void print_rows(FILE *out, const struct audit *audit)
{
    static const char *const bins[BIN_COUNT] = {"<10%", "10-25", "25-80", "80-105", "105%+"};
    bool hours = audit->total.timed > 0, bytes = audit->total.timed < audit->total.count;
    struct grid *grid = grid_create();

    grid_column(grid, "User", GRID_LEFT);
    grid_column(grid, "Jobs", GRID_RIGHT);
    for (int bin = 0; bin < BIN_COUNT; bin++)
        grid_column(grid, bins[bin], GRID_RIGHT);
    if (bytes)
        grid_column(grid, "Wasted", GRID_RIGHT);
    if (hours)
        grid_column(grid, bytes ? "GiB-h" : "Wasted GiB-h", GRID_RIGHT);
    grid_column(grid, "Ask for", GRID_LEFT);
    for (const struct usage_row *row = audit->rows; row < audit->rows + audit->row_count; row++) {
        grid_clipped(grid, row->user ? row->user : "-", LONGEST_NAME,
                     row->by_default ? DEFAULT_SUFFIX : "");
        grid_count(grid, (int64_t)row->count);
        for (int bin = 0; bin < BIN_COUNT; bin++)
            grid_count(grid, (int64_t)row->bins[bin]);
        if (bytes)
            grid_text(grid, row_wasted(row).text);
        if (hours)
            grid_text(grid, row_gib_hours(row).text);
        grid_printf(grid, "%s%s", row->suggestion.text, row_suggestion_mark(row));
    }
    grid_finish(grid, out);
}

static void print_remark(void *out, enum remark_kind kind, const char *label, const char *text)
{
    (void)kind;
    prose_print(out, label, "%s", text);
}

void efficiency_table(FILE *out, const struct audit *audit, const struct view_options *options)
{
    char *headline = audit_headline(audit);

    if (options->every_job) {
        struct listing listing = {.out = out};

        audit_each_job(audit, list_job, &listing);
        end_listing(&listing);
    }
    prose_print(out, NULL, "%s", headline);
    free(headline);
    if (audit->row_count > 0) {
        fputs("Each user's jobs, by the share of their reservation that they used:\n\n", out);
        print_rows(out, audit);
    }
    putc('\n', out);
    audit_remarks(audit, print_remark, out);
    for (size_t i = 0; i < options->failure_count; i++)
        prose_print(out, "Not read", "%s", options->failures[i]);
}
