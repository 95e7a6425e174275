/* What a record's page says in words: how the job went, and what the figures lack. The sentences
 * on incidents and gaps are the terminal's own, so that the two cannot disagree. */
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/advice.h"
#include "base/alloc.h"
#include "view/html/page.h"
#include "view/prose.h"
#include "view/report/caveats.h"
#include "view/report/html_sections.h"
#include "view/report/incidents.h"

enum {
    PROSE_BYTES = 128 * 1024,
    PROSE_SNAPSHOTS = 20
};

typedef void prose_writer(FILE *out, const struct view *view, bool in_full);

/* The caller frees it. */
static char *capture(prose_writer *writer, const struct view *view, bool in_full)
{
    char *text = NULL;
    size_t length;
    FILE *stream = must(open_memstream(&text, &length));

    writer(stream, view, in_full);
    if (fclose(stream) != 0)
        out_of_memory();
    return text;
}

static void print_incidents(FILE *out, const struct view *view, bool in_full)
{
    incidents_print(out, view->record, in_full);
}

static void print_unseen(FILE *out, const struct view *view, bool in_full)
{
    if (timeline_is_watched(view->record))
        caveats_unseen_in_timeline(out, &view->timeline, in_full);
    else if (view->summary_count > 0)
        caveats_unseen_in_snapshot(out, view->largest ? view->largest : view->summaries, in_full);
}

static void print_caveats(FILE *out, const struct view *view, bool in_full)
{
    size_t lacking = 0;

    for (size_t i = 0; i < view->summary_count; i++) {
        const struct summary *summary = &view->summaries[i];

        if (snapshot_is_complete(summary->snapshot) && !summary_lacks_daemons(summary))
            continue;
        if (++lacking > PROSE_SNAPSHOTS && !in_full)
            continue;
        prose_print(out, NULL, "The snapshot %s%s is incomplete.",
                    summary->snapshot->round.mark ? "" : "at ",
                    snapshot_name(summary->snapshot).text);
        caveats_unseen_in_snapshot(out, summary, in_full);
        caveats_of_snapshot(out, summary, in_full);
    }
    if (lacking > PROSE_SNAPSHOTS && !in_full)
        prose_print(out, NULL, "So are %zu more.", lacking - PROSE_SNAPSHOTS);
    if (view->record->run.sampling.watch) {
        caveats_unseen_in_timeline(out, &view->timeline, in_full);
        caveats_of_timeline(out, &view->timeline, in_full);
    }
    caveats_of_run(out, view->record, in_full);
}

void section_missing(const struct view *view)
{
    char *text = capture(print_caveats, view, true);
    bool brief = strlen(text) > PROSE_BYTES;

    if (brief) {
        free(text);
        text = capture(print_caveats, view, false);
    }
    page_section(view->out, "What is missing");
    if (!*text)
        page_paragraph(view->out, "Nothing: the record is complete.");
    page_preformatted(view->out, text);
    free(text);
}

static void open_verdict(const struct view *view, bool unseen)
{
    const struct record *record = view->record;
    const struct end *end = &record->end;
    bool complete = record_is_complete(record) && !unseen;
    const char *lack = complete ? "" : "; the profile is incomplete";
    bool killed = false;

    for (size_t i = 0; i < record->incident_count; i++)
        killed |= record->incidents[i].kind == INCIDENT_OOM;
    if (killed)
        page_verdict_open(view->out, TONE_BAD, "The job ran out of memory%s", lack);
    else if (incidents_stopped_job(record))
        page_verdict_open(view->out, TONE_BAD, "A memory limit ended the job%s", lack);
    else if (end->outcome == OUTCOME_FAILED && end->exit_status > 0)
        page_verdict_open(view->out, TONE_BAD, "The job failed with status %" PRId32 "%s",
                          end->exit_status, lack);
    else if (end->outcome == OUTCOME_FAILED)
        page_verdict_open(view->out, TONE_BAD, "The job failed%s", lack);
    else if (end->outcome == OUTCOME_UNKNOWN)
        page_verdict_open(view->out, TONE_WARNING, "The record stops before the job's end");
    else
        page_verdict_open(view->out, complete ? TONE_GOOD : TONE_WARNING, "The job %s%s",
                          end->outcome == OUTCOME_FINISHED ? "finished" : "was ended as asked",
                          lack);
}

static PRINTF_LIKE(4, 5) void figure(FILE *out, const char *label, const char *value,
                                     const char *format, ...)
{
    char remark[512];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(remark, sizeof remark, format, arguments);
    va_end(arguments);
    page_figure(out, label, value, remark);
}

static void write_size(FILE *out, size_t ranks, size_t hosts)
{
    struct label count;

    snprintf(count.text, sizeof count.text, "%zu", ranks);
    figure(out, "Ranks", count.text, "%zu host%s reported", hosts, plural(hosts));
}

static void write_request(FILE *out, const struct timeline *timeline)
{
    struct advice advice = advice_of(timeline);
    const struct allowance *need = &advice.need, *reserved = &advice.reserved;
    struct phrase used = format_figure(need->used, need->estimated, need->partial);

    if (advice.basis == ADVICE_UNSEEN)
        page_figure(out, "Request per node", NULL, "part of the job may be unseen");
    else if (advice.basis == ADVICE_STOPPED)
        figure(out, "Request per node", NULL, "stopped at %s on %s; it needs more", used.text,
               need->host);
    else if (advice.basis != ADVICE_NONE)
        figure(out, "Request per node", advice.flag.text, "%s on %s%s, plus %d%%%s", used.text,
               need->host, advice.with_daemon ? " with its daemon" : "", ADVICE_MARGIN_PERCENT,
               advice_doubt(&advice, timeline->record));
    if (reserved->host)
        figure(out, "Reserved", format_size(reserved->limit).text, "on %s, of which %s was used",
               reserved->host,
               format_figure(reserved->used, reserved->estimated, reserved->partial).text);
}

static void write_watched(const struct view *view)
{
    const struct timeline *timeline = &view->timeline;
    const struct moment *peak = &timeline->peak;
    const struct history *largest = NULL;
    size_t growing = 0;

    figure(view->out, "Peak (PSS)", format_moment(peak).text, "at %s of %s",
           format_duration(peak->time_ms).text, format_duration(timeline->duration_ms).text);
    if (timeline_is_watched(view->record))
        write_request(view->out, timeline);
    for (size_t i = 0; i < timeline->rank_count; i++) {
        const struct history *rank = timeline->ranks[i];

        growing += rank->growth > 0;
        if (timeline_compares(timeline, rank) && (!largest || rank->peak.pss > largest->peak.pss))
            largest = rank;
    }
    if (largest)
        page_figure(view->out, "Largest rank",
                    format_figure(largest->peak.pss, moment_is_estimate(&largest->peak),
                                  largest->peak.partial)
                        .text,
                    history_name(timeline, largest).text);
    write_size(view->out, timeline_count_peers(timeline, timeline->ranks, timeline->rank_count),
               timeline->host_count);
    if (growing > 0)
        page_paragraph(view->out, "%zu rank%s grew steadily to the end, as with a leak.", growing,
                       plural(growing));
    if (timeline_is_too_short(timeline))
        page_paragraph(view->out,
                       "The ranks ended within one interval: the true peak may be higher.");
}

static void write_snapshot(const struct view *view)
{
    const struct summary *summary = view->largest;
    const struct rank_figures *ranks = &summary->ranks;

    figure(view->out, "Job total (PSS)", format_figure(ranks->total, false, ranks->partial).text,
           "%s%s", view->summary_count > 1 ? "in the largest snapshot: " : "snapshot: ",
           snapshot_name(summary->snapshot).text);
    if (ranks->largest)
        page_figure(view->out, "Largest rank",
                    format_figure(ranks->max, false, usage_is_lower_bound(ranks->largest)).text,
                    format_rank(ranks->largest->rank,
                                summary->step_count > 1 ? ranks->largest->step : NULL,
                                ranks->largest_host)
                        .text);
    if (summary->daemons.count > 0)
        figure(view->out, "Daemons",
               format_figure(summary->daemons.total, false, summary_lacks_daemons(summary)).text,
               "in %zu daemon%s", summary->daemons.read, plural(summary->daemons.read));
    write_size(view->out, ranks->peers, summary->host_count);
}

void section_verdict(const struct view *view)
{
    char *incidents = capture(print_incidents, view, false);
    char *unseen = capture(print_unseen, view, false);

    open_verdict(view, *unseen);
    page_preformatted(view->out, unseen);
    page_preformatted(view->out, incidents);
    if (view->has_curves)
        write_watched(view);
    else if (view->largest)
        write_snapshot(view);
    else
        page_paragraph(view->out, "No rank's PSS was measured.");
    page_verdict_close(view->out);
    free(unseen);
    free(incidents);
}
