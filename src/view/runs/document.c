/* Several runs for people. The request is last, as a terminal shows the end. */
#include <math.h>
#include <stdlib.h>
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
    bool partial = run->state != RUN_WHOLE || run->part_of_job;

    add_name(table, run->program);
    grid_count(table, run->ranks);
    grid_keyed(table, run->duration_ms, format_duration(run->duration_ms).text);
    grid_keyed(table, run->peak.bytes,
               phrase_of("%s%s", run->peak.partial && run->peak.bytes >= 0 ? ">=" : "",
                         format_figure(run->peak.bytes, run->peak.estimated, false).text)
                   .text);
    add_request_cell(table, run->request, partial);
    grid_text(table, run_state_words[run->state].name)->tone = run->state == RUN_WHOLE ? TONE_PLAIN
                                                               : run->state == RUN_KILLED
                                                                   ? TONE_BAD
                                                                   : TONE_WARNING;
    grid_text(table, run->file);
    grid_bound(table, run->need, partial);
    grid_text(table, run->user);
    grid_text(table, run->job_label);
    add_start(table, run->started_unix_s);
    grid_count(table, run->hosts_with_ranks);
}

static int compare_needs(const void *left, const void *right)
{
    const struct run_summary *a = *(void *const *)left, *b = *(void *const *)right;

    return a->need != b->need ? compare64(b->need, a->need) : compare64(a - b, 0);
}

static void add_runs(struct document *document, const struct run_list *list, size_t room)
{
    void **runs = xcalloc(list->count, sizeof *runs);

    for (size_t i = 0; i < list->count; i++)
        runs[i] = &list->runs[i];
    document_gap(document);
    struct block *heading = document_heading(document, "Runs");
    heading->detail = true;
    heading->folded = list->count > BRIEF_RUNS && room > BRIEF_RUNS;
    struct grid *table =
        document_table(document, list->name_count == 1 ? "+Program" : "Program", ">Ranks", ">Time",
                       ">Peak", ">Request", "State", "Record", "+>Need per node", "+User", "+Job",
                       "+Start (UTC)", "+>Hosts");
    if (room < list->count) {
        SORT(runs, list->count, compare_needs);
        document_note(document, "The %zu of %zu runs that need most; " ALL_IN_CSV ".", room,
                      list->count);
    }
    for (size_t i = 0; i < list->count && i < room; i++)
        add_run(table, runs[i]);
    document_note(document, "Peak is the PSS of all ranks. A request is for each node.");
    if (heading->folded)
        document_end_fold(document);
    free((void *)runs);
}

static double distance_from_median(const struct run_summary *run)
{
    return fabs((double)run->need / (double)max64(run->group->spread.median, 1) - 1);
}

/* The high ones first, as they decide the request. */
static int compare_outliers(const void *left, const void *right)
{
    const struct run_summary *a = *(void *const *)left, *b = *(void *const *)right;
    double far_a = distance_from_median(a), far_b = distance_from_median(b);

    if (a->outlier != b->outlier)
        return b->outlier - a->outlier;
    return far_a > far_b ? -1 : far_a < far_b ? 1 : compare_needs(left, right);
}

static void add_outliers(struct document *document, const struct run_list *list, size_t room)
{
    void **runs = xcalloc(list->outlier_count, sizeof *runs);
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        if (list->runs[i].outlier)
            runs[count++] = &list->runs[i];
    SORT(runs, count, compare_outliers);
    document_gap(document);
    document_heading(document, "Outliers: need per node, against the program's median");
    document_gap(document);
    struct grid *table = document_table(document, "Program", "Side", ">Need", ">Median", "Record");
    for (size_t i = 0; i < count && i < room; i++) {
        const struct run_summary *run = runs[i];

        add_name(table, run->program);
        grid_text(table, outlier_side(run))->tone = run->outlier > 0 ? TONE_BAD : TONE_WARNING;
        grid_bound(table, run->need, run->state != RUN_WHOLE);
        grid_size(table, run->group->spread.median);
        grid_text(table, run->file);
    }
    if (room < count)
        document_note(document, "%zu of %zu outliers; " ALL_IN_CSV ".", room, count);
    free((void *)runs);
}

static void add_programs(struct document *document, const struct run_list *list, size_t room)
{
    document_gap(document);
    document_heading(document, "Programs: need per node, and the request for all its runs");
    document_gap(document);
    struct grid *table = document_table(document, "Program", "User", ">Runs", ">Whole", ">Median",
                                        ">Largest", ">Request");
    for (size_t i = 0; i < list->programs.count && i < room; i++) {
        const struct run_group *program = list->programs.items[i];

        add_name(table, program->first->program);
        add_name(table, program->first->user);
        grid_count(table, (int64_t)program->count);
        grid_count(table, (int64_t)program->states[RUN_WHOLE]);
        grid_size(table, program->spread.median);
        grid_bound(table, program->largest->need, program->states[RUN_WHOLE] < program->count);
        add_request_cell(table, program->least_request, program->request == UNKNOWN);
    }
    if (room < list->programs.count)
        document_note(document, "The %zu of %zu rows that need most; --format json has them all.",
                      room, list->programs.count);
}

static void add_unread(struct document *document, const struct run_list *list)
{
    size_t shown = list->unread.count < BRIEF_UNREAD ? list->unread.count : BRIEF_UNREAD;

    for (size_t i = 0; i < shown; i++)
        document_notice(document, TONE_BAD, "Not read", "%s", list->unread.list[i]);
    if (shown < list->unread.count)
        document_notice(document, TONE_BAD, "Not read", "and %zu more; --format json names all",
                        list->unread.count - shown);
    if (list->passed_over > 0)
        document_fact(document, "Passed over", "%zu file%s not named *.jsonl", list->passed_over,
                      plural(list->passed_over));
}

static void add_states(struct document *document, const struct run_list *list)
{
    for (enum run_state state = 0; state < RUN_WHOLE; state++) {
        const struct run_summary *first = list->runs;
        size_t count = list->all.states[state];

        if (count == 0)
            continue;
        while (first->state != state)
            first++;
        document_notice(document, state == RUN_KILLED ? TONE_BAD : TONE_WARNING,
                        state <= RUN_UNMEASURED ? "No request" : "May need more",
                        "%zu run%s %s: %s%s", count, plural(count), run_state_words[state].meaning,
                        first->file, count > 1 ? phrase_of(" and %zu more", count - 1).text : "");
    }
    if (list->all.parts_of_jobs > 0)
        document_notice(document, TONE_WARNING, "May need more",
                        "%zu run%s inside a batch job, of which the rest was not seen",
                        list->all.parts_of_jobs, plural(list->all.parts_of_jobs));
}

static void add_request(struct document *document, const struct run_list *list)
{
    const struct run_group *all = &list->all;
    struct phrase runs = phrase_of("%s%s", all->count == 1 ? "the run" : "every run",
                                   list->unread.count ? " that was read" : "");
    struct phrase basis = phrase_of("%s in %.300s, plus %d%%", format_size(all->largest->need).text,
                                    all->largest->file, ADVICE_MARGIN_PERCENT);

    if (all->request != UNKNOWN) {
        struct label flag = advice_flag(all->largest->scheduler, all->request);

        document_headline(document_fact(document, "Request", "%s per node covers %s (%s)",
                                        flag.text, runs.text, basis.text),
                          flag.text, phrase_of("per node, for %s", runs.text).text);
    } else {
        size_t open = all->count - all->states[RUN_WHOLE] + all->parts_of_jobs;
        struct phrase none = phrase_of("none is known to cover %s", runs.text);

        document_headline(document_fact(document, "Request",
                                        "%s: %zu of %zu may need more than was seen", none.text,
                                        open, all->count),
                          NULL, none.text);
        if (all->least_request != UNKNOWN)
            document_fact(document, "", "what was seen takes %s per node (%s)",
                          advice_size(all->least_request).text, basis.text);
    }
    if (list->needing_more_rss > 0)
        document_fact(
            document, "",
            "if the scheduler kills on RSS, %zu run%s may need more; see each one's report",
            list->needing_more_rss, plural(list->needing_more_rss))
            ->tone = TONE_WARNING;
    if (list->shared_count > 0)
        document_notice(document, TONE_WARNING, "Side by side",
                        "A request is for one launch, and in %zu job%s several shared a host. "
                        "Together, those of job %s take %s per node.",
                        list->shared_count, plural(list->shared_count), list->shared->name,
                        advice_size(advice_request(list->shared->need)).text);
}

static void add_verdict(struct document *document, const struct run_list *list)
{
    size_t count = list->all.count, whole = list->all.states[RUN_WHOLE];
    size_t unread = list->unread.count, outliers = list->outlier_count;
    const char *program = list->all.first->program;

    document_verdict(
        document, whole == count && unread == 0 ? TONE_GOOD : TONE_WARNING,
        "%zu run%s of %s: %zu seen whole%s%s.", count, plural(count),
        list->name_count == 1 && program
            ? phrase_of("%.100s", program).text
            : phrase_of("%zu program%s", list->name_count, plural(list->name_count)).text,
        whole, outliers ? phrase_of(", %zu outlier%s", outliers, plural(outliers)).text : "",
        unread ? phrase_of("; %zu more could not be read", unread).text : "");
}

void runs_write(FILE *out, enum document_format format, const struct run_list *list)
{
    struct document *document = document_create("Memory of several runs", NULL);
    bool is_page = document_shows_detail(format);

    add_verdict(document, list);
    add_runs(document, list, is_page ? PAGE_ROWS : BRIEF_RUNS);
    if (list->outlier_count > 0)
        add_outliers(document, list, is_page ? PAGE_ROWS : BRIEF_ROWS);
    if (list->programs.count > 1)
        add_programs(document, list, is_page ? PAGE_ROWS : BRIEF_RUNS);
    document_gap(document);
    add_unread(document, list);
    add_states(document, list);
    add_request(document, list);
    document_finish(document, format, out);
}
