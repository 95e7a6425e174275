/* The notes under the efficiency report, which go to standard error for a format that has none. */
#include "view/efficiency/efficiency.h"

#include <inttypes.h>

#include "analysis/request.h"
#include "base/buffer.h"
#include "view/phrase.h"

enum {
    LISTED_ROWS = 5,
    LISTED_BAD_LINES = 10 /* more would push the table off the screen */
};

/* Without `with_key`, only what is a caveat too. */
static void explain_columns(const struct user_totals *totals, struct document *to, bool with_key)
{
    const struct usage_row *total = &totals->total;
    size_t untimed = total->count - total->timed;

    if (total->timed > 0 && untimed > 0)
        document_fact(
            to, "Wasted",
            "Reserved and not used. The GiB-hours leave out %zu job%s with no run time; the "
            "plain sum has every job. Rows are in the order of the %s.",
            untimed, plural(untimed),
            totals->list->label == LABEL_MONTH ? "months"
            : totals->by_time                  ? "GiB-hours"
                                               : "plain sum");
    else if (with_key)
        document_fact(to, "Wasted", "Reserved and not used, %s.",
                      total->timed
                          ? "times the hours that each job ran"
                          : "summed over the jobs. They have no run times to weight it by");
    if (!with_key)
        return;
    document_fact(to, "Ask for", "Enough for %d%% of the row's jobs%s, plus %d%%.",
                  SUGGESTION_PERCENTILE, total->killed ? " and as much as any killed job had" : "",
                  ADVICE_MARGIN_PERCENT);
    for (size_t i = 0; i < totals->row_count; i++) {
        if (totals->rows[i].by_default) {
            document_fact(to, DEFAULT_SUFFIX,
                          "Jobs that asked for nothing and got the default reservation.");
            break;
        }
    }
}

static void explain_requests(const struct user_totals *totals, struct document *to)
{
    size_t said = 0;

    for (const struct usage_row *row = totals->rows; row < totals->rows + totals->row_count;
         row++) {
        const struct suggestion *suggestion = &row->suggestion;

        if (suggestion->uncovered == 0 || suggestion->shapes || said++ >= LISTED_ROWS)
            continue;
        if (suggestion->why_not)
            document_fact(to, "No request", "For %.60s, %s.", row->name, suggestion->why_not);
        else
            document_fact(to, "Larger", "The request for %.60s leaves out %zu job%s%s%s.",
                          row->name, suggestion->uncovered, plural(suggestion->uncovered),
                          suggestion->text_for_all ? "; the largest needs " : " of unknown need",
                          suggestion->text_for_all ? suggestion->text_for_all : "");
    }
    if (said > LISTED_ROWS)
        document_fact(to, "Larger", "Jobs are left out in %zu more row%s; see --format json.",
                      said - LISTED_ROWS, plural(said - LISTED_ROWS));
}

static void explain_bounds(const struct usage_row *total, struct document *to)
{
    if (total->upper_bounds > 0)
        document_fact(
            to, "Bounds",
            "For %zu job%s the use is an upper bound: peaks were added that may not have "
            "coincided. The waste may be larger, and a job over 100%% may have kept to its "
            "limit.",
            total->upper_bounds, plural(total->upper_bounds));
    if (total->lower_bounds > 0)
        document_fact(
            to, "Bounds",
            "For %zu job%s the use is a lower bound: it covers only part of the job. The waste "
            "may be smaller, and a request marked * may be too small.",
            total->lower_bounds, plural(total->lower_bounds));
}

static void explain_filters(const struct user_totals *totals, struct document *to)
{
    struct label least = format_size(totals->filters.min_per_cpu);
    int64_t few = totals->filters.min_jobs;

    if (totals->lifted_min_per_cpu)
        document_fact(
            to, "Filters",
            "Jobs that reserved %s per CPU or less are shown, as the default --minrsv would "
            "leave no row.",
            least.text);
    if (totals->lifted_min_jobs)
        document_fact(to, "Filters",
                      "Rows of %" PRId64
                      " jobs or fewer are shown, as the default --minjobs would leave "
                      "none.",
                      few);
    if (totals->revealed_rows > 0)
        document_fact(
            to, "Filters",
            "The default filters are lifted for %zu row%s, as they would hide over %d%% of the "
            "waste.",
            totals->revealed_rows, plural(totals->revealed_rows), MAX_HIDDEN_PERCENT);
    if (totals->hidden_default > 0)
        document_fact(to, "Hidden",
                      "%zu job%s on the default reservation; to see all, leave out --nodefault.",
                      totals->hidden_default, plural(totals->hidden_default));
    if (totals->hidden_small > 0)
        document_fact(to, "Hidden",
                      "%zu job%s that reserved %s per CPU or less; to see all, use --minrsv=0.",
                      totals->hidden_small, plural(totals->hidden_small), least.text);
    if (totals->hidden_rows > 0)
        document_fact(to, "Hidden",
                      "%zu row%s of at most %" PRId64 " job%s (%zu job%s in all); to see all, use "
                      "--minjobs=0.",
                      totals->hidden_rows, plural(totals->hidden_rows), few, plural((size_t)few),
                      totals->hidden_few, plural(totals->hidden_few));
}

static void explain_skips(const struct user_totals *totals, struct document *to)
{
    for (size_t i = 0; i < totals->skip_count; i++) {
        const struct skip_count *skip = &totals->skips[i];

        document_fact(to, "Skipped", "%zu job%s: %s (%.60s%s).", skip->count, plural(skip->count),
                      skip->reason, skip->first->id,
                      skip->count > 1 ? " and others; --jobs lists them" : "");
    }
}

static void explain_unrecorded(const struct job_list *list, struct document *to)
{
    SCOPED(buffer) ids = {0};
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        if (list->jobs[i].unrecorded && count++ < LISTED_ROWS)
            buffer_printf(&ids, "%s%.60s", count > 1 ? ", " : "", list->jobs[i].id);
    if (count > 0)
        document_fact(to, "No record", "%zu job%s that the scheduler ran: %s%s.", count,
                      plural(count), buffer_text(&ids),
                      count > LISTED_ROWS ? " and others; see no_record in --format json" : "");
}

static void explain_input(const struct job_list *list, struct document *to)
{
    size_t listed = (size_t)min64((int64_t)list->complaint_count, LISTED_BAD_LINES);

    if (list->replaced > 0)
        document_fact(to, "Repeated", "%zu record%s gave way to a later one of the same job.",
                      list->replaced, plural(list->replaced));
    for (size_t i = 0; i < list->note_count; i++)
        document_fact(to, "Note", "%s", list->notes[i]);
    for (size_t i = 0; i < listed; i++)
        document_notice(to, TONE_WARNING, "Bad line", "%s", list->complaints[i]);
    if (list->bad_lines > listed)
        document_notice(to, TONE_WARNING, "Bad lines", "%zu in all; --format json names up to %d.",
                        list->bad_lines, MAX_COMPLAINTS);
}

void efficiency_remarks(const struct user_totals *totals, struct document *to, bool with_key)
{
    if (totals->row_count > 0)
        explain_columns(totals, to, with_key);
    explain_requests(totals, to);
    explain_bounds(&totals->all, to);
    explain_filters(totals, to);
    explain_skips(totals, to);
    explain_unrecorded(totals->list, to);
    explain_input(totals->list, to);
}
