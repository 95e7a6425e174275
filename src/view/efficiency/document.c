/* The efficiency report for people. */
#include "view/efficiency/efficiency.h"

#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "view/phrase.h"

enum {
    LONGEST_NAME = 40,
    MAX_ROWS = 2000, /* in a table, but for a terminal's */
    MAX_PLOTS = 20,  /* and as many more, of rows with a killed job */
    NAMED_KILLS = 5,
    MAX_SHAPES = 5,       /* of one row */
    JOBS_PER_PART = 10000 /* a terminal gets its list in parts, as a document is held in memory */
};

#define TITLE "Memory used against memory reserved"

static const char *const group_headings[] = {"User", "Account", "Partition", "Name", "Month"};

struct draft {
    struct document *document;
    enum document_format format;
    FILE *out;
    const struct job_list *list;
    uint8_t *plots; /* by the list's jobs: the number of the plot that has it, or 0 */
};

static bool has_room(const struct draft *draft, size_t row)
{
    return draft->format == DOCUMENT_TERMINAL || row < MAX_ROWS;
}

static struct phrase format_wasted(const struct usage_row *row)
{
    return row->wasted < 0x1p63 ? format_figure((int64_t)row->wasted, false, false)
                                : phrase_of("%.1f EiB", row->wasted / 0x1p60);
}

static struct phrase format_gib_hours(const struct usage_row *row)
{
    double hours = row->wasted_gib_hours;

    if (row->timed == 0)
        return phrase_of("-");
    return phrase_of("%s%.*f", row->timed < row->count ? ">=" : "", hours < 1 ? 3 : hours < 1000,
                     hours);
}

static void add_verdict(struct document *document, const struct user_totals *totals)
{
    const struct usage_row *total = &totals->all;
    size_t all = totals->list->count;
    const char *bound = total->upper_bounds   ? total->lower_bounds ? "about " : "at most "
                        : total->lower_bounds ? "at least "
                                              : "";

    if (totals->total.count == 0)
        document_verdict(document, TONE_WARNING, "No job %s (%zu read).",
                         totals->skipped == all ? "has both a reservation and a use"
                                                : "passes the filters",
                         all);
    else
        document_verdict(document, TONE_PLAIN, "%zu job%s%s used %s%.1f%% of the memory reserved.",
                         total->count, plural(total->count),
                         total->count < all ? phrase_of(" (of %zu read)", all).text : "", bound,
                         100 * total->used / total->reserved);
}

static void add_headline(struct document *document, const char *label, const char *figure,
                         const char *remark)
{
    struct block *fact = document_fact(document, label, "%s %s", figure, remark);

    fact->detail = true;
    document_headline(fact, figure, remark);
}

static void add_totals(struct document *document, const struct user_totals *totals)
{
    const struct usage_row *total = &totals->all;
    bool by_time = 2 * total->timed > total->count;
    struct phrase all = phrase_of("of %zu job%s", total->count, plural(total->count));

    add_headline(document, "Wasted",
                 (by_time ? format_gib_hours(total) : format_wasted(total)).text,
                 by_time ? "GiB-hours" : "summed over the jobs");
    add_headline(document, "Used under 10%", phrase_of("%zu", total->bins[0]).text, all.text);
    add_headline(document, "Used 105% or more", phrase_of("%zu", total->bins[BIN_COUNT - 1]).text,
                 all.text);
}

static struct grid_cell *add_user(struct grid *table, const char *user, bool by_default)
{
    return grid_clipped(table, user ? user : "-", LONGEST_NAME, by_default ? DEFAULT_SUFFIX : "");
}

static void add_users(const struct draft *draft, const struct user_totals *totals)
{
    bool hours = totals->total.timed > 0, bytes = totals->total.timed < totals->total.count;

    document_heading(draft->document, "Each %s's jobs, " EFFICIENCY_PHRASE ":",
                     group_words[totals->list->label]);
    document_gap(draft->document);
    struct grid *table =
        document_table(draft->document, group_headings[totals->list->label], ">Jobs", "><10%",
                       ">10-25", ">25-80", ">80-105", ">105%+", bytes ? ">Wasted" : NULL,
                       !hours  ? NULL
                       : bytes ? ">GiB-h"
                               : ">Wasted GiB-h",
                       "Ask for", "?+>Killed");
    for (size_t i = 0; i < totals->row_count && has_room(draft, i); i++) {
        const struct usage_row *row = &totals->rows[i];

        add_user(table, row->group, row->by_default)->link = draft->plots[row->jobs[0]];
        grid_count(table, (int64_t)row->count);
        for (int bin = 0; bin < BIN_COUNT; bin++)
            grid_count(table, (int64_t)row->bins[bin]);
        if (bytes)
            grid_text(table, format_wasted(row).text)->key = row->wasted;
        if (hours)
            grid_text(table, format_gib_hours(row).text)->key =
                row->timed ? row->wasted_gib_hours : NAN;
        if (row->suggestion.shapes)
            grid_text(table, "by shape, below");
        else if (row->suggestion.text)
            grid_printf(table, "%s%s", row->suggestion.text, row->lower_bounds ? " *" : "")->key =
                (double)row->suggestion.bytes;
        else
            grid_text(table, NULL);
        grid_count(table, (int64_t)row->killed)->tone = row->killed ? TONE_BAD : TONE_PLAIN;
    }
    if (!has_room(draft, totals->row_count - 1))
        document_note(draft->document,
                      "The %d most wasteful of %zu rows; --format csv has them all.", MAX_ROWS,
                      totals->row_count);
}

static void add_shapes(const struct draft *draft, const struct user_totals *totals)
{
    struct grid *table = NULL;
    size_t more = 0;

    for (size_t i = 0; i < totals->row_count && has_room(draft, i); i++) {
        const struct usage_row *row = &totals->rows[i];
        size_t count = row->suggestion.shape_count;

        if (count > 0 && !table) {
            document_gap(draft->document);
            table = document_table(draft->document, group_headings[totals->list->label], ">Jobs",
                                   ">Left out", "Ask for, by shape of job");
        }
        for (size_t j = 0; j < count && j < MAX_SHAPES; j++) {
            const struct suggestion *shape = &row->suggestion.shapes[j];

            add_user(table, row->group, row->by_default);
            grid_count(table, (int64_t)shape->jobs);
            grid_count(table, (int64_t)shape->uncovered);
            grid_printf(table, "%s%s", shape->text ? shape->text : shape->why_not,
                        shape->text && row->lower_bounds ? " *" : "");
        }
        more += count > MAX_SHAPES ? count - MAX_SHAPES : 0;
    }
    if (more > 0)
        document_note(draft->document, "--format json has %zu rarer shape%s too.", more,
                      plural(more));
}

static uint8_t *choose_plots(const struct user_totals *totals)
{
    uint8_t *plots = xcalloc(totals->list->count, sizeof *plots), count = 0;

    for (size_t i = 0; i < totals->row_count && count < 2 * MAX_PLOTS; i++) {
        const struct usage_row *row = &totals->rows[i];

        if (i >= MAX_PLOTS && !row->killed)
            continue;
        count++;
        for (size_t j = 0; j < row->count; j++)
            plots[row->jobs[j]] = count;
    }
    return plots;
}

static void add_plots(const struct draft *draft, const struct user_totals *totals)
{
    struct document *document = draft->document;

    document_heading(document, "Used against reserved");
    if (totals->row_count > MAX_PLOTS)
        document_note(document, "The %d %s of %zu rows%s; --graphs writes a file for each.",
                      MAX_PLOTS, totals->list->label == LABEL_MONTH ? "earliest" : "most wasteful",
                      totals->row_count,
                      totals->total.killed ? ", and as many with a killed job" : "");
    for (size_t i = 0; i < totals->row_count; i++)
        if (draft->plots[totals->rows[i].jobs[0]])
            document_chart(document, scatter_create(totals, &totals->rows[i]));
}

static void add_job(const struct draft *draft, struct grid *table, const struct accounted_job *job)
{
    static const char *const signs[] = {
        [USE_EXACT] = "", [USE_UPPER_BOUND] = "<=", [USE_LOWER_BOUND] = ">="};
    /* Rounded down to a tenth, so that it agrees with the job's bin. */
    double percent = floor(1000 * (double)job->used / (double)job->reserved) / 10;

    grid_clipped(table, job->id, LONGEST_NAME, "")->link = draft->plots[job - draft->list->jobs];
    add_user(table, job->user, job->by_default);
    grid_count(table, job->cpus);
    grid_keyed(table, job->elapsed_s,
               format_duration(job->elapsed_s < 0 ? UNKNOWN : INT64_C(1000) * job->elapsed_s).text);
    grid_size(table, job_reserved(job));
    grid_printf(table, "%s%s", job->used < 0 ? "" : signs[job->bound], format_size(job->used).text)
        ->key = job->used < 0 ? NAN : (double)job->used;
    if (job->skipped)
        grid_text(table, job->skipped);
    else if (job->killed)
        grid_text(table, "killed")->tone = TONE_BAD;
    else
        grid_printf(table, "%.1f%%", percent)->key = percent;
}

/* `all` says where to find those that are left out. */
static void add_jobs(struct draft *draft, const uint32_t *jobs, size_t count, const char *all)
{
    struct grid *table = NULL;

    for (size_t i = 0; i < count && has_room(draft, i); i++) {
        const struct accounted_job *job = &draft->list->jobs[jobs[i]];

        if (i > 0 && i % JOBS_PER_PART == 0) {
            document_finish(draft->document, draft->format, draft->out);
            draft->document = document_create(TITLE, NULL);
        }
        if (i % JOBS_PER_PART == 0 || !job->skipped != !draft->list->jobs[jobs[i - 1]].skipped) {
            document_gap(draft->document);
            table = document_table(draft->document, "Job", "User", ">CPUs", ">Time", ">Reserved",
                                   ">Used", job->skipped ? "Skipped" : ">Share");
        }
        add_job(draft, table, job);
    }
    if (count > 0 && !has_room(draft, count - 1))
        document_note(draft->document, "The first %d of %zu jobs; %s has them all.", MAX_ROWS,
                      count, all);
}

/* The filters hide none of these. */
static void add_kills(const struct draft *draft, const struct user_totals *totals)
{
    SCOPED(buffer) names = {0};
    size_t count = totals->all.killed;

    for (size_t i = 0; i < count && i < NAMED_KILLS; i++) {
        const struct accounted_job *job = &draft->list->jobs[totals->killed[i]];

        buffer_printf(&names, "%s%.40s (%.40s)", i > 0 ? ", " : "", job->id,
                      job->user ? job->user : "-");
    }
    document_notice(draft->document, TONE_WARNING, "Killed",
                    "%zu job%s ran out of memory: %s%s. Such a job wasted nothing, and needs more "
                    "than it reserved, by an unknown amount.",
                    count, plural(count), buffer_text(&names),
                    count > NAMED_KILLS ? " and others" : "");
}

void efficiency_write(FILE *out, enum document_format format, const struct user_totals *totals,
                      const struct efficiency_options *options)
{
    struct document *document = document_create(TITLE, NULL);
    struct draft draft = {.document = document,
                          .format = format,
                          .out = out,
                          .list = totals->list,
                          .plots = choose_plots(totals)};

    add_verdict(document, totals);
    if (totals->all.killed > 0)
        add_kills(&draft, totals);
    for (size_t i = 0; i < options->failures.count; i++)
        document_notice(document, TONE_BAD, "Not read", "%s", options->failures.list[i]);
    if (totals->list->bad_lines > 0)
        document_notice(document, TONE_WARNING, NULL,
                        "Lines that could not be read: %zu. See the notes below.",
                        totals->list->bad_lines)
            ->detail = true;
    if (totals->row_count > 0) {
        add_totals(document, totals);
        add_users(&draft, totals);
        add_shapes(&draft, totals);
    }
    document_gap(document);
    efficiency_remarks(totals, document, true);
    if (totals->all.killed > 0 && document_shows_detail(format)) {
        document_heading(document, "Jobs that were killed for memory");
        add_jobs(&draft, totals->killed, totals->all.killed, "--format json");
    }
    if (totals->row_count > 0 && document_shows_detail(format))
        add_plots(&draft, totals);
    if (options->every_job) {
        document_gap(document);
        document_heading(document, "Jobs");
        add_jobs(&draft, totals->listed, totals->listed_count, "--jobs --format csv");
    }
    document_finish(draft.document, format, out);
    free(draft.plots);
}
