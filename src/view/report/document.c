/* The order of a report: the verdict, then the detail. */
#include <string.h>
#include <time.h>

#include "analysis/breakdown.h"
#include "analysis/stacks/moment.h"
#include "base/text.h"
#include "view/report/sections.h"

enum {
    SUMMARY_LINES = 30,
    PAGE_INCOMPLETE_SNAPSHOTS = 20
};

static bool mark_matches(const struct snapshot *snapshot, const char *name)
{
    char number[16];

    if (!snapshot_is_mark(snapshot) || !text_starts_with(name, snapshot->round.mark))
        return false;
    const char *rest = name + strlen(snapshot->round.mark);
    snprintf(number, sizeof number, "#%d", (int)snapshot->round.occurrence);
    return !*rest || text_equal(rest + (*rest == ' '), number);
}

const struct snapshot *mark_find(const struct record *record, const char *name, bool last,
                                 struct error *error)
{
    const struct snapshot *found = NULL;

    for (size_t i = 0; i < record->snapshot_count && (last || !found); i++)
        if (mark_matches(&record->snapshots[i], name))
            found = &record->snapshots[i];
    if (!found)
        error_set(error, "the record has no mark '%s'; report --marks lists those that it has",
                  name);
    return found;
}

static bool end_is_unrecorded(const struct job *job)
{
    return job->ending == ENDING_UNKNOWN && job->record->end.outcome == OUTCOME_UNKNOWN &&
           !job->record->running;
}

static void add_verdict(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    struct document *document = report->document;
    const char *finding = finding_verdict(&report->findings);
    bool was_stopped =
        job->ending == ENDING_OUT_OF_MEMORY || job->record->end.outcome == OUTCOME_LIMIT;
    bool has_ended = !job->record->running && !end_is_unrecorded(job),
         complete = job_is_complete(job);
    bool is_well = complete && !finding &&
                   job->incident_count + job->growing_count + job->gpu_growing_count == 0;
    enum tone tone = was_stopped || job->cut_short ? TONE_BAD : is_well ? TONE_GOOD : TONE_WARNING;
    bool tells_why = has_ended && !was_stopped;

    if (end_is_unrecorded(job))
        document_verdict(document, tone, "The record stops before the job's end");
    else
        document_verdict(document, tone, "The job %s",
                         format_ending(job->record, job->ending).text);
    if (tells_why && job->growing_count > 0)
        document_append(document, ", with %zu rank%s growing steadily, as with a leak",
                        job->growing_count, plural(job->growing_count));
    else if (tells_why && job->gpu_growing_count > 0)
        document_append(document, ", with the GPU memory of %zu rank%s growing steadily",
                        job->gpu_growing_count, plural(job->gpu_growing_count));
    else if (tells_why && finding)
        document_append(document, ", with %s", finding);
    if (!complete && (has_ended || was_stopped))
        document_append(document, "; the profile is incomplete");
    add_troubles(report, peak);
}

/* What the flags ask for. */
static void add_ranks(struct report *report, const struct figures *figures)
{
    if (report->options.every_rank)
        add_rank_tables(report, figures, true);
    if (report->options.every_process)
        add_process_table(report, figures);
}

static void add_legend(struct report *report)
{
    if (report->has_estimate)
        document_note(report->document, "~ marks an estimate: PSS was not read at that very time.");
}

static void add_snapshot(struct report *report, const struct figures *figures)
{
    const struct round *round = &figures->snapshot->round;
    struct document *document = report->document;

    if (add_unseen(report, figures))
        document_gap(document);
    if (round->mark)
        document_heading(document, "Mark '%s'%s", round->mark, mark_suffix(round).text);
    if (report->job->record->run.attached && !round->mark)
        document_heading(document, "Memory (PSS) on attaching");
    else
        document_heading(document, "Memory (PSS) at %s", format_duration(round->time_ms).text);
    document_append(document, ": %s%s",
                    format_shape(figures->ranks.peers, figures->hosts_with_peers).text,
                    figures->complete ? "" : " (incomplete)");
    document_gap(document);
    add_facts(report, figures);
    add_far_memory(report, figures);
    add_caveats(report, figures);
    document_gap(document);
    document->extra = EXTRA_HOSTS;
    add_host_table(report, figures);
    add_step_table(report, figures);
    document->extra = EXTRA_NONE;
    add_gpus(report, figures);
    add_ranks(report, figures);
}

/* With its sites and mappings. A summary has room for the sites of only one moment. */
static void add_whole_snapshot(struct report *report, const struct snapshot *snapshot)
{
    const struct record *record = report->job->record;
    const struct stacks *stacks = stacks_of_snapshot(record, snapshot);
    SCOPED(figures) figures = figures_at(report->job, snapshot);

    add_snapshot(report, &figures);
    if (stacks && !(report->is_summary && stacks_untimed(record))) {
        add_sites(report, stacks, NULL);
        document_gap(report->document);
    }
    report->document->extra = EXTRA_MAPPINGS;
    add_mapping_tables(report, &figures);
    report->document->extra = EXTRA_NONE;
}

static void add_peak(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    struct document *document = report->document;

    document_heading(document, "Memory (PSS)");
    if (job->duration_ms >= 0)
        document_append(document, " over %s", format_duration(job->duration_ms).text);
    document_append(document, ": %s; ",
                    format_shape(peak->ranks.peers, peak->hosts_with_peers).text);
    if (end_is_unrecorded(job))
        document_append(document, "the job's end is not recorded");
    else
        document_append(document, "the job %s", format_ending(job->record, job->ending).text);
    add_facts(report, peak);
    add_caveats(report, peak);
    if (report->in_full) {
        document_gap(document);
        add_host_table(report, peak);
    }
    add_gpus(report, peak);
    add_ranks(report, peak);
    add_legend(report);
}

/* A summary shows only the last timer whole, unless its answers are still coming in. The table of
 * marks has all. */
static void add_course(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    const struct snapshot *last = NULL;
    bool with_timers = !report->options.is_live || job->record->run.attached;
    size_t timers = 0;

    if (job->watched)
        add_peak(report, peak);
    for (size_t i = 0; with_timers && i < job->record->snapshot_count; i++) {
        const struct snapshot *snapshot = &job->record->snapshots[i];

        if (snapshot->round.mark)
            continue;
        if (!last || !job->record->running || snapshot->reading_count >= last->reading_count ||
            snapshot->gap_count > 0)
            last = snapshot;
        timers++;
        if (!report->is_summary)
            add_whole_snapshot(report, snapshot);
    }
    if (report->is_summary && last)
        add_whole_snapshot(report, last);
    add_run_caveats(report);
    report->document->extra = EXTRA_MARKS;
    add_mark_table(report, report->is_summary && timers > 1);
    report->document->extra = EXTRA_NONE;
}

/* A timer's snapshot has shown its own. */
static void add_untimed_mappings(struct report *report)
{
    const struct snapshot *snapshot = breakdown_snapshot(report->job->record);
    struct document *document = report->document;

    if (!snapshot || !snapshot->round.mark)
        return;
    const struct round *round = &snapshot->round;
    SCOPED(figures) figures = figures_at(report->job, snapshot);

    document->extra = report->job->record->stacks_count ? EXTRA_NEVER : EXTRA_MAPPINGS;
    document_gap(document);
    if (snapshot_is_mark(snapshot))
        document_heading(document, "Where the memory (PSS) was at mark '%s'%s, the largest split",
                         round->mark, mark_suffix(round).text);
    else
        document_heading(document, "Where the memory (PSS) was at %s, %s",
                         format_duration(round->time_ms).text,
                         breakdown_is_at(snapshot, MOMENT_LIMIT)  ? "at the limit"
                         : breakdown_is_at(snapshot, MOMENT_KILL) ? "before the kill"
                                                                  : "the largest split");
    add_far_memory(report, &figures);
    document_gap(document);
    add_ranks(report, &figures);
    add_mapping_tables(report, &figures);
    document->extra = EXTRA_NONE;
}

static void add_untimed_sites(struct report *report)
{
    const struct record *record = report->job->record;

    add_sites(report, stacks_untimed(record), NULL);
    if (record->run.sampling.stacks && record->stacks_count == 0)
        document_notice(report->document, TONE_WARNING, "No stacks",
                        "none were read while the job ran");
}

/* The record does not say whether a variable or a flag made the setting. */
static void add_what_ended_it(struct report *report)
{
    const struct record *record = report->job->record;
    size_t timers = 0;

    if (record->end.outcome == OUTCOME_LIMIT)
        document_paragraph(
            report->document,
            "MEMPROFILE_LIMIT (--limit) ended the job; MEMPROFILE=watch alone would not.");
    if (record->end.outcome != OUTCOME_ABORTED || record->run.attached)
        return;
    for (size_t i = 0; i < record->snapshot_count; i++)
        timers += !record->snapshots[i].round.mark;
    document_paragraph(report->document, "The job %s.",
                       format_ending(record, report->job->ending).text);
    if (record->run.first_timer_ms >= 0)
        document_paragraph(
            report->document,
            "MEMPROFILE=%.10g%s (--at) ended it; MEMPROFILE_ABORT=no (--no-abort) would not.",
            (double)record->run.first_timer_ms / 1000, timers > 1 ? ",..." : "");
}

/* No other section says why a mark is incomplete, and those on the rest name only a few hosts. */
static void add_lacks_in_full(struct report *report, const struct figures *peak)
{
    const struct record *record = report->job->record;
    size_t count = 0;

    report->in_full = true;
    document_heading(report->document, "What is missing, in full")->folded = true;
    if (report->job->watched || job_has_curves(report->job)) {
        add_unseen(report, peak);
        add_caveats(report, peak);
    }
    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];
        SCOPED(figures) figures = figures_at(report->job, snapshot);

        if (figures.complete || snapshot_is_near_peak(snapshot) ||
            ++count > PAGE_INCOMPLETE_SNAPSHOTS)
            continue;
        document_paragraph(report->document, "The snapshot %s%s is incomplete.",
                           snapshot->round.mark ? "" : "at ", snapshot_name(snapshot).text);
        add_unseen(report, &figures);
        add_caveats(report, &figures);
    }
    if (count > PAGE_INCOMPLETE_SNAPSHOTS)
        document_paragraph(report->document, "So are %zu more.", count - PAGE_INCOMPLETE_SNAPSHOTS);
    add_run_caveats(report);
}

/* The figures that lead a page, unless they have been shown; then its charts. */
static void add_lead(struct report *report, const struct figures *lead)
{
    const struct job *job = report->job;

    if (!lead->snapshot && !job->watched && job_has_curves(job))
        add_peak(report, lead);
    else if (lead->snapshot && lead->snapshot->round.mark)
        add_snapshot(report, lead);
    else if (!job->watched && job->record->snapshot_count == 0)
        document_paragraph(report->document, "No rank's PSS was measured.");
    if (lead->snapshot && job->record->snapshot_count > 1)
        document_chart(report->document, snapshots_chart(job));
    if (lead->ranks.count > 0) {
        document_heading(report->document, "Ranks");
        add_rank_spread(report, lead);
        if (lead->snapshot || !report->options.every_rank)
            add_rank_tables(report, lead, false);
        if (!report->options.every_process)
            add_process_table(report, lead);
    }
    add_host_spread(report, lead, SERIES_RANKS);
    add_host_spread(report, lead, SERIES_DAEMONS);
}

static void add_page(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    const struct run *run = &job->record->run;
    const struct snapshot *split = breakdown_snapshot(job->record);
    const struct snapshot *largest = job_has_curves(job) ? NULL : job_largest_snapshot(job, false);
    SCOPED(figures) at_largest = largest ? figures_at(job, largest) : (struct figures){0};
    time_t started = (time_t)run->started_unix_s;
    struct tm parts;
    char date[64];

    report->lead = largest;
    add_verdict(report, peak);
    add_course(report, peak);
    add_untimed_sites(report);
    add_lead(report, largest ? &at_largest : peak);
    add_untimed_mappings(report);
    add_what_ended_it(report);
    if (started > 0 && gmtime_r(&started, &parts) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts))
        document_note(report->document, "%s at %s.",
                      run->attached ? "Profiling began, with the job already running,"
                                    : "The job started",
                      date);
    if (!run->sampling.mappings && !split)
        document_note(report->document,
                      "Run with --detail, or MEMPROFILE_DETAIL=mappings, to split "
                      "PSS by library, heap, stack and shared segment.");
    if (split && split != largest) {
        SCOPED(figures) figures = figures_at(job, split);

        document_heading(report->document, "Each rank, with its NUMA nodes (%s)",
                         snapshot_name(split).text)
            ->folded = true;
        add_rank_tables(report, &figures, false);
    }
    if (!job_is_complete(job))
        add_lacks_in_full(report, peak);
}

static void add_text(struct report *report, const struct figures *peak)
{
    if (!report->job->watched)
        add_troubles(report, peak);
    add_course(report, peak);
    add_untimed_mappings(report);
    add_untimed_sites(report);
    if (report->is_summary)
        document_note(
            report->document,
            "(This is the summary. 'memprofile report --all' shows the rest from a record.)");
    add_what_ended_it(report);
}

static struct document *open_document(const struct job *job)
{
    return document_create("Memory profile", job->record->run.command);
}

/* All of it if that fits, and else a summary. */
static void add_run(struct report *report)
{
    SCOPED(figures) peak = figures_at(report->job, NULL);
    /* A live run that was asked for snapshots may keep no record from which to see the rest. */
    bool is_final = report->options.is_live && !report->job->watched;

    findings_build(&report->findings, report->job->record);
    if (report->for_page) {
        add_page(report, &peak);
        return;
    }
    add_text(report, &peak);
    if (report->options.every_section || is_final ||
        document_lines(report->document) <= SUMMARY_LINES)
        return;
    document_free(report->document);
    report->document = open_document(report->job);
    report->has_estimate = report->told_of_root = false;
    report->is_summary = true;
    add_text(report, &peak);
    document_fit(report->document, SUMMARY_LINES, EXTRA_NEVER);
}

void report_write(FILE *out, const struct job *job, enum document_format format,
                  const struct report_options *options)
{
    const struct record *record = job->record;
    struct report report = {open_document(job), job, *options,
                            .in_full = options->every_host || options->every_rank,
                            .for_page = document_shows_detail(format)};
    struct label time = format_duration(options->time_ms);

    if (options->has_time) {
        add_ranks_at(&report, options->time_ms);
        add_legend(&report);
        if (options->stacks &&
            !text_equal(time.text, format_duration(options->stacks->time_ms).text))
            document_note(report.document, "The sites are those that were read nearest to %s.",
                          time.text);
    }
    if (options->has_time || options->stacks) {
        add_sites(&report, options->stacks, options->rank);
    } else if (options->mark) {
        for (size_t i = 0; i < record->snapshot_count; i++)
            if (mark_matches(&record->snapshots[i], options->mark))
                add_whole_snapshot(&report, &record->snapshots[i]);
    } else if (options->snapshot) {
        for (const struct snapshot *earlier = record->snapshots; earlier < options->snapshot;
             earlier++)
            report.told_of_root |= !earlier->round.mark;
        add_whole_snapshot(&report, options->snapshot);
    } else {
        add_run(&report);
    }
    document_finish(report.document, format, out);
    findings_release(&report.findings);
}
