/* What the figures lack, in words. Things with one cause share a sentence. */
#include <stdlib.h>

#include "analysis/omissions.h"
#include "analysis/placement.h"
#include "launchers/launcher.h"
#include "view/report/remarks.h"

static const char *const labels[OMISSION_KINDS] = {
    [OMISSION_MISSING] = "Missing",         [OMISSION_UNREADABLE] = "Unreadable",
    [OMISSION_PARTLY_READ] = "Partly read", [OMISSION_READ_LATE] = "Read late",
    [OMISSION_NOT_STARTED] = "Not started", [OMISSION_EXITED] = "Exited",
    [OMISSION_NOT_SAMPLED] = "Not sampled", [OMISSION_DAEMON] = "No daemon PSS",
    [OMISSION_CUT_OFF] = "Cut off"};

static void remark_omission(struct keyed_list *remarks, const struct report *report,
                            const struct omission *omission, const char *cause)
{
    const char *step = omission->launch ? omission->launch : report_step(report, omission->step);

    remarks_add(remarks, (struct topic){labels[omission->kind], cause, step},
                (struct subject){omission->host, omission->ranks, omission->rank});
}

static void remark_host(struct keyed_list *remarks, const char *label, const char *cause,
                        const char *host)
{
    if (cause)
        remarks_add(remarks, (struct topic){label, cause, NULL},
                    (struct subject){host, NULL, UNKNOWN});
}

bool add_unseen(struct report *report, const struct figures *figures)
{
    struct keyed_list remarks = {0};
    size_t count, unseen = 0;
    struct omission *omissions = omissions_of(figures, &count);

    for (; unseen < count && omission_is_unseen(&omissions[unseen]); unseen++)
        remark_omission(&remarks, report, &omissions[unseen], omissions[unseen].cause);
    remarks_finish(&remarks, report, TONE_WARNING);
    free(omissions);
    return unseen > 0;
}

static bool is_root_daemon(const struct omission *omission)
{
    const struct launcher *launcher =
        omission->daemon ? launcher_of_daemon(omission->daemon) : NULL;

    return omission->kind == OMISSION_DAEMON && launcher && launcher->root_daemons;
}

void add_caveats(struct report *report, const struct figures *figures)
{
    struct keyed_list remarks = {0};
    struct phrase causes[OMISSION_KINDS];
    const char *root_daemon = NULL;
    bool too_early = false;
    size_t count;
    struct omission *omissions = omissions_of(figures, &count);

    for (size_t i = 0; i < count; i++) {
        const struct omission *omission = &omissions[i];
        const char *cause = causes[omission->kind].text;

        if (omission->kind == OMISSION_READ_LATE)
            causes[omission->kind] =
                phrase_of("not at %s, but as late as %s", format_duration(figures->time_ms).text,
                          format_duration(omission->time_ms).text);
        else if (omission->kind == OMISSION_CUT_OFF)
            causes[omission->kind] =
                phrase_of("known only up to %s%s", format_duration(omission->time_ms).text,
                          report->job->open_nodes > 1 ? " in the worst case" : "");
        else
            cause = omission->cause;
        if (is_root_daemon(omission) && !report->legacy)
            root_daemon = omission->daemon;
        else if (!omission_is_unseen(omission))
            remark_omission(&remarks, report, omission, cause);
        too_early |= omission->kind == OMISSION_NOT_STARTED;
    }
    remarks_finish(&remarks, report, TONE_PLAIN);
    if (root_daemon && !report->told_of_root)
        document_fact(report->document, "Note",
                      "%s belongs to root, so it has no PSS; this is expected", root_daemon);
    report->told_of_root |= root_daemon != NULL;
    if (too_early)
        document_paragraph(report->document,
                           "The snapshot came before all ranks had started; try a later time.");
    else if (figures->snapshot && figures->ranks.count == 0 && figures->gap_count == 0)
        document_paragraph(report->document, "No rank was running at this time; try a later one.");
    free(omissions);
}

void add_far_memory(struct report *report, const struct figures *figures)
{
    struct keyed_list remarks = {0};

    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++) {
            const struct usage *rank = &figures->nodes[i].reading->ranks[j];

            if (placement_far_node(figures->nodes[i].node, rank) != UNKNOWN)
                remarks_add(&remarks,
                            (struct topic){"Far memory", PLACEMENT_FAR_CAUSE,
                                           figures_step_label(figures, rank->step)},
                            (struct subject){.rank = rank->rank});
        }
    }
    remarks_finish(&remarks, report, TONE_WARNING);
}

void add_gpu_problems(struct report *report, const struct figures *figures,
                      const struct gpu_figures *gpu)
{
    static const char label[] = "GPU unknown";
    struct keyed_list remarks = {0};

    for (size_t i = 0; i < figures->node_count; i++)
        if (figures->nodes[i].rank_count > 0)
            remark_host(&remarks, label, gpu_problem_of_node(&figures->nodes[i]),
                        figures->nodes[i].node->host);
    for (size_t i = 0; i < gpu->device_count; i++)
        remark_host(&remarks, label, gpu->devices[i].problem, gpu->devices[i].host);
    remarks_finish(&remarks, report, TONE_WARNING);
}

void add_run_caveats(struct report *report)
{
    const struct record *record = report->job->record;
    const struct end *end = &record->end;
    struct keyed_list remarks = {0};

    for (size_t i = 0; i < record->incident_count; i++) {
        const struct incident *incident = &record->incidents[i];
        const struct node *node = record_node(record, incident->node);

        if (incident->kind == INCIDENT_NOTE)
            remark_host(&remarks, "Note", incident->text, node ? node->host : NULL);
    }
    remarks_finish(&remarks, report, TONE_PLAIN);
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
        document_paragraph(report->document, "The job %s",
                           format_ending(record, report->job->ending).text);
        if (end->time_ms != UNKNOWN)
            document_append(report->document, " after %s", format_duration(end->time_ms).text);
        document_append(report->document, ", before the snapshot at %s.",
                        format_duration(record->run.first_timer_ms).text);
        document_paragraph(
            report->document,
            "Choose an earlier time, or follow the whole run with MEMPROFILE=watch.");
    }
}
