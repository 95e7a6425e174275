/* The order of a report: the verdict, then the detail. */
#include "view/report/report.h"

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
    return job->ending == ENDING_UNKNOWN && job->record->end.outcome == OUTCOME_UNKNOWN;
}

static void add_verdict(struct report *report)
{
    const struct job *job = report->job;
    struct phrase ending = format_ending(job->record, job->ending);
    bool complete = job_is_complete(job);
    const char *lack = complete ? "" : "; the profile is incomplete";
    const char *finding = finding_verdict(job->record);
    bool is_well = complete && !finding && job->incident_count == 0;
    enum tone tone = job->cut_short ? TONE_BAD : is_well ? TONE_GOOD : TONE_WARNING;

    if (job->ending == ENDING_OUT_OF_MEMORY || job->record->end.outcome == OUTCOME_LIMIT)
        document_verdict(report->document, TONE_BAD, "The job %s%s", ending.text, lack);
    else if (job->record->running)
        document_verdict(report->document, tone, "The job %s", ending.text);
    else if (end_is_unrecorded(job))
        document_verdict(report->document, tone, "The record stops before the job's end");
    else if (job->growing_count > 0)
        document_verdict(report->document, job->cut_short ? TONE_BAD : TONE_WARNING,
                         "The job %s, with %zu rank%s growing steadily, as with a leak%s",
                         ending.text, job->growing_count, plural(job->growing_count), lack);
    else if (job->gpu_growing_count > 0)
        document_verdict(report->document, job->cut_short ? TONE_BAD : TONE_WARNING,
                         "The job %s, with the GPU memory of %zu rank%s growing steadily%s",
                         ending.text, job->gpu_growing_count, plural(job->gpu_growing_count), lack);
    else
        document_verdict(report->document, tone, "The job %s%s%s%s", ending.text,
                         finding ? ", with " : "", finding ? finding : "", lack);
    report->document->last->detail = true;
}

static void add_title(struct report *report, const struct figures *figures)
{
    const struct job *job = report->job;
    bool attached = job->record->run.attached;
    struct phrase size = format_shape(figures->ranks.peers, figures->hosts_with_peers);

    if (figures->snapshot) {
        const struct round *round = &figures->snapshot->round;

        if (round->mark)
            document_heading(report->document, "Mark '%s'%s", round->mark, mark_suffix(round).text);
        document_heading(report->document, "Memory (PSS) %s: %s%s",
                         attached && !round->mark
                             ? "on attaching"
                             : phrase_of("at %s", format_duration(round->time_ms).text).text,
                         size.text, figures->complete ? "" : " (incomplete)");
        return;
    }
    struct phrase ending =
        !job->record->running && end_is_unrecorded(job)
            ? phrase_of("the job's end is not recorded")
            : phrase_of("the job %s", format_ending(job->record, job->ending).text);

    document_heading(
        report->document, "Memory (PSS)%s%s: %s; %s", job->duration_ms < 0 ? "" : " over ",
        job->duration_ms < 0 ? "" : format_duration(job->duration_ms).text, size.text, ending.text);
}

static void add_snapshot(struct report *report, const struct figures *figures, bool with_mappings)
{
    if (add_unseen(report, figures))
        document_gap(report->document);
    add_title(report, figures);
    document_gap(report->document);
    add_facts(report, figures);
    add_far_memory(report, figures);
    add_caveats(report, figures);
    document_gap(report->document);
    add_host_table(report, figures);
    add_step_table(report, figures);
    add_gpus(report, figures);
    if (report->options.every_rank)
        add_rank_tables(report, figures);
    if (report->options.every_process)
        add_process_table(report, figures);
    if (!with_mappings)
        return;
    const struct stacks *stacks = stacks_of_snapshot(report->job->record, figures->snapshot);

    add_sites(report, stacks, NULL);
    if (stacks)
        document_gap(report->document);
    add_mapping_tables(report, figures);
}

static void add_snapshot_at(struct report *report, const struct snapshot *snapshot)
{
    if (report->lead && report->lead->snapshot == snapshot) {
        add_snapshot(report, report->lead, true);
        return;
    }
    struct figures figures = figures_at(report->job, snapshot);
    add_snapshot(report, &figures, true);
    figures_release(&figures);
}

static void add_peak(struct report *report, const struct figures *peak)
{
    add_title(report, peak);
    add_facts(report, peak);
    add_caveats(report, peak);
    if (report->in_full) {
        document_gap(report->document);
        add_host_table(report, peak);
    }
    add_gpus(report, peak);
    if (report->options.every_rank)
        add_rank_tables(report, peak);
    if (report->options.every_process)
        add_process_table(report, peak);
    if (report->has_estimate)
        document_note(report->document, "~ marks an estimate: PSS was not read at that very time.");
}

/* A timer's snapshot has shown its own. */
static void add_untimed_mappings(struct report *report)
{
    const struct snapshot *snapshot = breakdown_snapshot(report->job->record);

    if (!snapshot || !snapshot->round.mark)
        return;
    const struct round *round = &snapshot->round;
    struct figures figures = figures_at(report->job, snapshot);
    report->document->extra = report->job->record->stacks_count ? EXTRA_NEVER : EXTRA_MAPPINGS;
    document_gap(report->document);
    if (snapshot_is_mark(snapshot))
        document_heading(report->document,
                         "Where the memory (PSS) was at mark '%s'%s, the largest split",
                         round->mark, mark_suffix(round).text);
    else
        document_heading(report->document, "Where the memory (PSS) was at %s, %s",
                         format_duration(round->time_ms).text,
                         breakdown_is_at(snapshot, MOMENT_LIMIT)  ? "at the limit"
                         : breakdown_is_at(snapshot, MOMENT_KILL) ? "before the kill"
                                                                  : "the largest split");
    add_far_memory(report, &figures);
    document_gap(report->document);
    if (report->options.every_rank)
        add_rank_tables(report, &figures);
    if (report->options.every_process)
        add_process_table(report, &figures);
    add_mapping_tables(report, &figures);
    report->document->extra = EXTRA_NONE;
    figures_release(&figures);
}

static void add_untimed_sites(struct report *report)
{
    const struct record *record = report->job->record;

    add_sites(report, stacks_untimed(record), NULL);
    if (record->run.sampling.stacks && record->stacks_count == 0)
        document_notice(report->document, TONE_WARNING, "No stacks",
                        "none were read while the job ran");
}

/* No other section says why a mark is incomplete, and those on the rest name only a few hosts. */
static void add_lacks_in_full(const struct report *report, const struct figures *peak)
{
    const struct record *record = report->job->record;
    struct report full = *report;
    size_t count = 0;

    full.in_full = true;
    if (job_is_complete(report->job))
        return;
    document_heading(full.document, "What is missing, in full")->folded = true;
    if (report->job->watched || job_has_curves(report->job)) {
        add_unseen(&full, peak);
        add_caveats(&full, peak);
    }
    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (snapshot_is_near_peak(snapshot))
            continue;
        struct figures figures = figures_at(report->job, snapshot);
        if (!figures.complete && ++count <= PAGE_INCOMPLETE_SNAPSHOTS) {
            document_paragraph(full.document, "The snapshot %s%s is incomplete.",
                               snapshot->round.mark ? "" : "at ", snapshot_name(snapshot).text);
            add_unseen(&full, &figures);
            add_caveats(&full, &figures);
        }
        figures_release(&figures);
    }
    if (count > PAGE_INCOMPLETE_SNAPSHOTS)
        document_paragraph(full.document, "So are %zu more.", count - PAGE_INCOMPLETE_SNAPSHOTS);
    add_run_caveats(&full);
}

static void add_page_sections(struct report *report, const struct figures *peak)
{
    const struct job *job = report->job;
    const struct figures *lead = report->lead;
    struct chart *snapshots = lead->snapshot ? snapshots_chart(job) : NULL;

    report->document->detail = true;
    if (lead == peak && !job->watched && job_has_curves(job))
        add_peak(report, peak);
    else if (lead->snapshot && lead->snapshot->round.mark)
        add_snapshot(report, lead, false);
    else if (lead == peak && !job->watched && job->record->snapshot_count == 0)
        document_paragraph(report->document, "No rank's PSS was measured.");
    if (snapshots)
        document_chart(report->document, snapshots);
    if (lead->ranks.count > 0) {
        document_heading(report->document, "Ranks");
        add_rank_charts(report, lead);
        if (lead->snapshot || !report->options.every_rank)
            add_page_rank_table(report, lead);
        if (!report->options.every_process)
            add_process_table(report, lead);
    }
    add_host_bars(report, lead);
    report->document->detail = false;
}

static void add_page_end(struct report *report, const struct figures *peak)
{
    const struct record *record = report->job->record;
    time_t started = (time_t)record->run.started_unix_s;
    struct tm parts;
    char date[64];

    report->document->detail = true;
    if (started > 0 && gmtime_r(&started, &parts) &&
        strftime(date, sizeof date, "%Y-%m-%d %H:%M:%S UTC", &parts))
        document_note(report->document, "%s at %s.",
                      record->run.attached ? "Profiling began, with the job already running,"
                                           : "The job started",
                      date);
    if (!record->run.sampling.mappings && !breakdown_snapshot(record))
        document_note(report->document,
                      "Run with --detail, or MEMPROFILE_DETAIL=mappings, to split "
                      "PSS by library, heap, stack and shared segment.");
    add_mapping_folds(report);
    add_lacks_in_full(report, peak);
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

/* Snapshots on a timer were asked for by name, so they are shown whole. */
static bool wants_summary(const struct report *report, bool with_timers)
{
    const struct report_options *options = &report->options;

    return report->job->watched && !report->for_page && !report->in_full &&
           !options->every_section && !options->every_process && !options->every_mapping &&
           !options->every_mark && !(with_timers && report->job->record->run.first_timer_ms >= 0);
}

static void add_text_end(struct report *report)
{
    add_untimed_sites(report);
    if (!report->job->watched)
        add_findings(report);
    struct block *hint = document_note(
        report->document,
        "(This is the summary. 'memprofile report --all' shows the rest from a record.)");

    add_what_ended_it(report);
    hint->detail =
        !report->is_summary || !document_fit(report->document, SUMMARY_LINES, EXTRA_NEVER);
}

static void add_run(struct report *report, bool with_timers)
{
    const struct job *job = report->job;
    const struct record *record = job->record;
    const struct snapshot *largest = NULL;
    struct figures peak = figures_at(job, NULL), at_largest;

    if (report->for_page) {
        largest = job_has_curves(job) ? NULL : job_largest_snapshot(job, false);
        if (largest)
            at_largest = figures_at(job, largest);
        report->lead = largest ? &at_largest : &peak;
        add_verdict(report);
    }
    report->is_summary = wants_summary(report, with_timers);
    if (report->for_page || !job->watched) {
        add_scheduler_kill(report);
        if (job->watched)
            add_unseen(report, &peak);
        add_incidents(report);
    }
    if (report->for_page)
        add_findings(report);
    if (job->watched)
        add_peak(report, &peak);
    for (size_t i = 0; with_timers && i < record->snapshot_count; i++)
        if (!record->snapshots[i].round.mark)
            add_snapshot_at(report, &record->snapshots[i]);
    add_run_caveats(report);
    report->document->extra = EXTRA_MARKS;
    add_mark_table(report);
    report->document->extra = EXTRA_NONE;
    if (report->for_page) {
        add_untimed_sites(report);
        add_page_sections(report, &peak);
    }
    add_untimed_mappings(report);
    if (report->for_page) {
        add_what_ended_it(report);
        add_page_end(report, &peak);
    } else {
        add_text_end(report);
    }
    report->lead = NULL;
    if (largest)
        figures_release(&at_largest);
    figures_release(&peak);
}

static void add_marks_in_full(struct report *report)
{
    const struct record *record = report->job->record;

    for (size_t i = 0; i < record->snapshot_count; i++)
        if (mark_matches(&record->snapshots[i], report->options.mark))
            add_snapshot_at(report, &record->snapshots[i]);
}

static void add_time(struct report *report)
{
    const struct stacks *stacks = report->options.stacks;
    struct label time = format_duration(report->options.time_ms);

    add_ranks_at(report, report->options.time_ms);
    if (stacks && !text_equal(time.text, format_duration(stacks->time_ms).text))
        document_note(report->document, "The sites are those that were read nearest to %s.",
                      time.text);
    add_sites(report, stacks, report->options.rank);
}

static struct report open_report(struct job *job, const struct record *record,
                                 enum document_format format, const struct report_options *options)
{
    job_build(job, record);
    return (struct report){.document = document_create("Memory profile", record->run.command),
                           .job = job,
                           .options = options ? *options : (struct report_options){0},
                           .in_full = options && (options->every_host || options->every_rank),
                           .for_page = document_shows_detail(format)};
}

void report_write(FILE *out, const struct record *record, enum document_format format,
                  const struct report_options *options)
{
    struct job job;
    struct report report = open_report(&job, record, format, options);

    if (report.options.has_time)
        add_time(&report);
    else if (report.options.stacks)
        add_sites(&report, report.options.stacks, report.options.rank);
    else if (report.options.mark)
        add_marks_in_full(&report);
    else
        add_run(&report, true);
    document_finish(report.document, format, out);
    job_release(&job);
}

void report_snapshot_table(FILE *out, const struct record *record, const struct snapshot *snapshot)
{
    struct job job;
    struct report report = open_report(&job, record, DOCUMENT_TERMINAL, NULL);

    for (const struct snapshot *earlier = record->snapshots; earlier < snapshot; earlier++)
        report.told_of_root |= !earlier->round.mark;
    add_snapshot_at(&report, snapshot);
    document_finish(report.document, DOCUMENT_TERMINAL, out);
    job_release(&job);
}

void report_closing_table(FILE *out, const struct record *record)
{
    struct job job;
    struct report report = open_report(&job, record, DOCUMENT_TERMINAL, NULL);

    add_run(&report, false);
    document_finish(report.document, DOCUMENT_TERMINAL, out);
    job_release(&job);
}
