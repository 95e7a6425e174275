/* Several runs for people. The request is last, as a terminal shows the end. */
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "analysis/request.h"
#include "base/alloc.h"
#include "view/phrase.h"
#include "view/runs/runs.h"

enum {
    BRIEF_RUNS = 30,
    BRIEF_ROWS = 10, /* of the other tables */
    BRIEF_UNREAD = 5,
    PAGE_ROWS = 2000,
    LONGEST_NAME = 16
};

#define ALL_IN_CSV "--format csv has them all"

struct draft {
    struct document *document;
    const struct run_overview *overview;
    bool for_page;
};

static size_t rows_shown(const struct draft *draft, size_t count, size_t brief)
{
    size_t room = draft->for_page ? PAGE_ROWS : brief;

    return count < room ? count : room;
}

static void add_name(struct grid *table, const char *name)
{
    grid_clipped(table, name ? name : "-", LONGEST_NAME, "");
}

static void add_request_cell(struct grid *table, int64_t bytes, bool partial)
{
    grid_keyed(table, bytes,
               bytes == UNKNOWN
                   ? NULL
                   : phrase_of("%s%s", partial ? ">=" : "", advice_size(bytes).text).text);
}

static void add_start(struct grid *table, int64_t unix_s)
{
    time_t time = (time_t)unix_s;
    struct tm parts;
    char date[64];
    bool known = unix_s > 0 && gmtime_r(&time, &parts) &&
                 strftime(date, sizeof date, "%Y-%m-%d %H:%M", &parts);

    grid_text(table, known ? date : NULL);
}

static void add_run(struct grid *table, const struct run_summary *run)
{
    add_name(table, run->program);
    grid_count(table, run->ranks);
    grid_keyed(table, run->duration_ms, format_duration(run->duration_ms).text);
    grid_keyed(table, run->peak.bytes,
               phrase_of("%s%s", run->peak.partial && run->peak.bytes >= 0 ? ">=" : "",
                         format_figure(run->peak.bytes, run->peak.estimated, false).text)
                   .text);
    add_request_cell(table, run_request(run), run->state != RUN_WHOLE || run->part_of_job);
    grid_text(table, run_state_words[run->state].name)->tone = run->state == RUN_WHOLE ? TONE_PLAIN
                                                               : run->state == RUN_KILLED
                                                                   ? TONE_BAD
                                                                   : TONE_WARNING;
    grid_text(table, run->file);
    grid_bound(table, run->need, run->state != RUN_WHOLE || run->part_of_job);
    grid_text(table, run->user);
    grid_text(table, run_job_name(run));
    add_start(table, run->started_unix_s);
    grid_count(table, run->hosts_with_ranks);
}

static int compare_needs(const void *left, const void *right)
{
    const struct run_row *a = left, *b = right;
    int order = compare64(b->run->need, a->run->need);

    return order ? order : (a->run > b->run) - (a->run < b->run);
}

static void add_runs(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;
    size_t count = overview->all.count, shown = rows_shown(draft, count, BRIEF_RUNS);
    struct run_row *rows =
        memcpy(xcalloc(count, sizeof *rows), overview->rows, count * sizeof *rows);

    document_gap(draft->document);
    struct block *heading = document_heading(draft->document, "Runs");
    heading->detail = true;
    heading->folded = shown > BRIEF_RUNS;
    struct grid *table =
        document_table(draft->document, overview->name_count == 1 ? "+Program" : "Program",
                       ">Ranks", ">Time", ">Peak", ">Request", "State", "Record", "+>Need per node",
                       "+User", "+Job", "+Start (UTC)", "+>Hosts");
    if (shown < count)
        SORT(rows, count, compare_needs);
    for (size_t i = 0; i < shown; i++)
        add_run(table, rows[i].run);
    if (shown < count)
        document_note(draft->document, "The %zu of %zu runs that need most; " ALL_IN_CSV ".", shown,
                      count);
    document_note(draft->document, "Peak is the PSS of all ranks. A request is for each node.");
    if (heading->folded)
        document_end_fold(draft->document);
    free(rows);
}

static double over_median(const struct run_row *row)
{
    return (double)row->run->need / (double)max64(row->program->spread.median, 1);
}

/* The high ones first, as they decide the request. */
static int compare_outliers(const void *left, const void *right)
{
    const struct run_row *a = left, *b = right;
    double far_a = fabs(over_median(a) - 1), far_b = fabs(over_median(b) - 1);

    if (a->outlier != b->outlier)
        return b->outlier - a->outlier;
    return far_a > far_b ? -1 : far_a < far_b ? 1 : compare_needs(a, b);
}

static void add_outliers(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;
    size_t count = 0, shown = rows_shown(draft, overview->outlier_count, BRIEF_ROWS);
    struct run_row *rows = NULL;

    for (size_t i = 0; i < overview->all.count; i++)
        if (overview->rows[i].outlier)
            *XAPPEND(rows, count) = overview->rows[i];
    if (!rows)
        return;
    SORT(rows, count, compare_outliers);
    document_gap(draft->document);
    document_heading(draft->document, "Outliers: need per node, against the program's median");
    document_gap(draft->document);
    struct grid *table =
        document_table(draft->document, "Program", "Side", ">Need", ">Median", "Record");
    for (size_t i = 0; i < shown; i++) {
        add_name(table, rows[i].run->program);
        grid_text(table, outlier_side(&rows[i]))->tone =
            rows[i].outlier > 0 ? TONE_BAD : TONE_WARNING;
        grid_bound(table, rows[i].run->need, rows[i].run->state != RUN_WHOLE);
        grid_size(table, rows[i].program->spread.median);
        grid_text(table, rows[i].run->file);
    }
    if (shown < count)
        document_note(draft->document, "%zu of %zu outliers; " ALL_IN_CSV ".", shown, count);
    free(rows);
}

static void add_programs(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;
    size_t shown = rows_shown(draft, overview->program_count, BRIEF_RUNS);

    document_gap(draft->document);
    document_heading(draft->document, "Programs: need per node, and the request for all its runs");
    document_gap(draft->document);
    struct grid *table = document_table(draft->document, "Program", "User", ">Runs", ">Whole",
                                        ">Median", ">Largest", ">Request");
    for (size_t i = 0; i < shown; i++) {
        const struct run_group *program = overview->programs[i];
        bool partial = program->states[RUN_WHOLE] < program->count;

        add_name(table, program->first->program);
        add_name(table, program->first->user);
        grid_count(table, (int64_t)program->count);
        grid_count(table, (int64_t)program->states[RUN_WHOLE]);
        grid_size(table, program->spread.median);
        grid_bound(table, program->largest->need, partial);
        add_request_cell(table, run_group_least_request(program),
                         run_group_request(program) == UNKNOWN);
    }
    if (shown < overview->program_count)
        document_note(draft->document,
                      "The %zu of %zu rows that need most; --format json has them all.", shown,
                      overview->program_count);
}

static void add_unread(const struct draft *draft)
{
    const struct run_list *list = draft->overview->list;
    size_t shown = list->unread_count < BRIEF_UNREAD ? list->unread_count : BRIEF_UNREAD;

    for (size_t i = 0; i < shown; i++)
        document_notice(draft->document, TONE_BAD, "Not read", "%s", list->unread[i]);
    if (shown < list->unread_count)
        document_notice(draft->document, TONE_BAD, "Not read",
                        "and %zu more; --format json names all", list->unread_count - shown);
    if (list->passed_over > 0)
        document_fact(draft->document, "Passed over", "%zu file%s not named *.jsonl",
                      list->passed_over, plural(list->passed_over));
}

static void add_states(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;

    for (enum run_state state = 0; state < RUN_WHOLE; state++) {
        const struct run_summary *first = overview->list->runs;
        size_t count = overview->all.states[state];

        if (count == 0)
            continue;
        while (first->state != state)
            first++;
        document_notice(draft->document, state == RUN_KILLED ? TONE_BAD : TONE_WARNING,
                        state <= RUN_UNMEASURED ? "No request" : "May need more",
                        "%zu run%s %s: %s%s", count, plural(count), run_state_words[state].meaning,
                        first->file, count > 1 ? phrase_of(" and %zu more", count - 1).text : "");
    }
    if (overview->all.parts_of_jobs > 0)
        document_notice(draft->document, TONE_WARNING, "May need more",
                        "%zu run%s inside a batch job, of which the rest was not seen",
                        overview->all.parts_of_jobs, plural(overview->all.parts_of_jobs));
}

static void add_request(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;
    const struct run_group *all = &overview->all;
    struct document *document = draft->document;
    int64_t request = run_group_request(all), least = run_group_least_request(all);
    struct phrase runs = phrase_of("%s%s", all->count == 1 ? "the run" : "every run",
                                   overview->list->unread_count ? " that was read" : "");

    if (request != UNKNOWN) {
        document_headline(document_fact(document, "Request",
                                        "%s per node covers %s (%s in %s, plus %d%%)",
                                        advice_flag(all->largest->scheduler, request).text,
                                        runs.text, format_size(all->largest->need).text,
                                        all->largest->file, ADVICE_MARGIN_PERCENT),
                          advice_flag(all->largest->scheduler, request).text,
                          phrase_of("per node, for %s", runs.text).text);
    } else {
        size_t open = all->count - all->states[RUN_WHOLE] + all->parts_of_jobs;

        document_headline(document_fact(document, "Request",
                                        "none is known to cover %s: %zu of %zu may need more than "
                                        "was seen",
                                        runs.text, open, all->count),
                          NULL, phrase_of("none is known to cover %s", runs.text).text);
        if (least != UNKNOWN)
            document_fact(document, "", "what was seen takes %s per node (%s in %s, plus %d%%)",
                          advice_size(least).text, format_size(all->largest->need).text,
                          all->largest->file, ADVICE_MARGIN_PERCENT);
    }
    if (overview->needing_more_rss > 0)
        document_fact(
            document, "",
            "if the scheduler kills on RSS, %zu run%s may need more; see each one's report",
            overview->needing_more_rss, plural(overview->needing_more_rss))
            ->tone = TONE_WARNING;
    if (overview->shared.count > 0)
        document_notice(document, TONE_WARNING, "Side by side",
                        "A request is for one launch, and in %zu job%s several shared a host. "
                        "Together, those of job %s take %s per node.",
                        overview->shared.count, plural(overview->shared.count),
                        overview->shared.job,
                        advice_size(advice_request(overview->shared.need)).text);
}

static void add_verdict(const struct draft *draft)
{
    const struct run_overview *overview = draft->overview;
    size_t count = overview->all.count, whole = overview->all.states[RUN_WHOLE];
    size_t unread = overview->list->unread_count, outliers = overview->outlier_count;
    const char *program = overview->all.first->program;

    document_verdict(
        draft->document, whole == count && unread == 0 ? TONE_GOOD : TONE_WARNING,
        "%zu run%s of %s: %zu seen whole%s%s.", count, plural(count),
        overview->name_count == 1 && program
            ? phrase_of("%.100s", program).text
            : phrase_of("%zu program%s", overview->name_count, plural(overview->name_count)).text,
        whole, outliers ? phrase_of(", %zu outlier%s", outliers, plural(outliers)).text : "",
        unread ? phrase_of("; %zu more could not be read", unread).text : "");
}

void runs_write(FILE *out, enum document_format format, const struct run_overview *overview)
{
    struct draft draft = {document_create("Memory of several runs", NULL), overview,
                          document_shows_detail(format)};

    add_verdict(&draft);
    add_runs(&draft);
    add_outliers(&draft);
    if (overview->program_count > 1)
        add_programs(&draft);
    document_gap(draft.document);
    add_unread(&draft);
    add_states(&draft);
    add_request(&draft);
    document_finish(draft.document, format, out);
}
