/* What the figures lack, in words. Things with one cause share a sentence. */
#include <stdlib.h>

#include "analysis/lacks.h"
#include "analysis/placement.h"
#include "launchers/launcher.h"
#include "view/report/remarks.h"
#include "view/report/sections.h"

static const char *const labels[LACK_KINDS] = {
    [LACK_MISSING] = "Missing",         [LACK_UNREADABLE] = "Unreadable",
    [LACK_PARTLY_READ] = "Partly read", [LACK_READ_LATE] = "Read late",
    [LACK_NOT_STARTED] = "Not started", [LACK_EXITED] = "Exited",
    [LACK_NOT_SAMPLED] = "Not sampled", [LACK_DAEMON] = "No daemon PSS",
    [LACK_CUT_OFF] = "Cut off"};

static struct remarks open_remarks(const struct report *report)
{
    return (struct remarks){.step_word = report->legacy ? "step " : NULL};
}

static void remark_lack(struct remarks *remarks, const struct report *report,
                        const struct lack *lack, const char *cause)
{
    struct topic topic = {labels[lack->kind], cause, report_step(report, lack->step)};

    if (lack->host)
        remarks_add_host(remarks, &topic, lack->host);
    else if (lack->kind == LACK_MISSING)
        remarks_add_ranks(remarks, &topic, lack->ranks);
    else
        remarks_add_rank(remarks, &topic, lack->rank);
}

bool add_unseen(struct report *report, const struct figures *figures)
{
    struct remarks remarks = open_remarks(report);
    size_t count, unseen = 0;
    struct lack *lacks = lacks_of(figures, &count);

    for (; unseen < count && lack_is_unseen(&lacks[unseen]); unseen++)
        remark_lack(&remarks, report, &lacks[unseen], lacks[unseen].cause);
    remarks_finish(&remarks, report->document, TONE_WARNING, report->in_full);
    free(lacks);
    return unseen > 0;
}

static bool is_root_daemon(const struct lack *lack)
{
    const struct launcher *launcher = lack->daemon ? launcher_of_daemon(lack->daemon) : NULL;

    return lack->kind == LACK_DAEMON && launcher && launcher->root_daemons;
}

void add_caveats(struct report *report, const struct figures *figures)
{
    struct remarks remarks = open_remarks(report);
    struct phrase causes[LACK_KINDS];
    const char *root_daemon = NULL;
    bool too_early = false;
    size_t count;
    struct lack *lacks = lacks_of(figures, &count);

    for (size_t i = 0; i < count; i++) {
        const struct lack *lack = &lacks[i];
        const char *cause = causes[lack->kind].text;

        if (lack->kind == LACK_READ_LATE)
            causes[lack->kind] =
                phrase_of("not at %s, but as late as %s", format_duration(figures->time_ms).text,
                          format_duration(lack->time_ms).text);
        else if (lack->kind == LACK_CUT_OFF)
            causes[lack->kind] =
                phrase_of("known only up to %s%s", format_duration(lack->time_ms).text,
                          report->job->open_nodes > 1 ? " in the worst case" : "");
        else
            cause = lack->cause;
        if (is_root_daemon(lack) && !report->legacy)
            root_daemon = lack->daemon;
        else if (!lack_is_unseen(lack))
            remark_lack(&remarks, report, lack, cause);
        too_early |= lack->kind == LACK_NOT_STARTED;
    }
    remarks_finish(&remarks, report->document, TONE_PLAIN, report->in_full);
    if (root_daemon && !report->told_of_root)
        document_fact(report->document, "Note",
                      "%s belongs to root, so it has no PSS; this is expected", root_daemon);
    report->told_of_root |= root_daemon != NULL;
    if (too_early)
        document_paragraph(report->document,
                           "The snapshot came before all ranks had started; try a later time.");
    else if (figures->snapshot && figures->ranks.count == 0 && figures->gap_count == 0)
        document_paragraph(report->document, "No rank was running at this time; try a later one.");
    free(lacks);
}

void add_far_memory(struct report *report, const struct figures *figures)
{
    static const char cause[] = PLACEMENT_FAR_CAUSE;
    struct remarks remarks = {0};

    for (size_t i = 0; i < figures->node_count; i++) {
        const struct node_figures *node = &figures->nodes[i];

        for (size_t j = 0; j < node->rank_count; j++) {
            struct usage rank = node->reading->ranks[j];

            if (placement_far_node(node->node, &rank) != UNKNOWN)
                remarks_add_rank(
                    &remarks,
                    &(struct topic){"Far memory", cause, figures_step_label(figures, rank.step)},
                    rank.rank);
        }
    }
    remarks_finish(&remarks, report->document, TONE_WARNING, report->in_full);
}

void add_run_caveats(struct report *report)
{
    const struct record *record = report->job->record;
    const struct end *end = &record->end;
    struct remarks remarks = {0};

    for (size_t i = 0; i < record->incident_count; i++) {
        const struct incident *incident = &record->incidents[i];
        const struct node *node = record_node(record, incident->node);

        if (incident->kind == INCIDENT_NOTE && incident->text)
            remarks_add_host(&remarks, &(struct topic){"Note", incident->text, NULL},
                             node ? node->host : NULL);
    }
    remarks_finish(&remarks, report->document, TONE_PLAIN, report->in_full);
    if (record->timelines.thinned)
        document_paragraph(
            report->document,
            "The timelines were thinned to save memory, so the job's peak and mean and "
            "the rates of growth are estimates. With a record, 'memprofile report "
            "--format json' uses every point.");
    if (record->running) {
        document_paragraph(report->document, "The job is running: these are its figures so far.");
    } else if (end->outcome == OUTCOME_UNKNOWN) {
        document_paragraph(report->document, "The record stops short%s.",
                           report->job->ending == ENDING_UNKNOWN
                               ? ": the job is still running, or was cut off"
                               : ", so the job's last moments are missing");
    } else if (job_ended_before_timer(report->job)) {
        document_paragraph(report->document, "The job %s%s%s, before the snapshot at %s.",
                           format_ending(record, report->job->ending).text,
                           end->time_ms == UNKNOWN ? "" : " after ",
                           end->time_ms == UNKNOWN ? "" : format_duration(end->time_ms).text,
                           format_duration(record->run.first_timer_ms).text);
        document_paragraph(
            report->document,
            "Choose an earlier time, or follow the whole run with MEMPROFILE=watch.");
    }
}
