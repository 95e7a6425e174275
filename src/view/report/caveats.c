/* What the figures lack, in words. Hosts and ranks are gathered by what there is to say of them, so
 * that a thousand with one cause make one sentence: "3 hosts (n2, n7, n10): no answer". */
#include <inttypes.h>
#include <stdlib.h>

#include "analysis/omissions.h"
#include "analysis/placement.h"
#include "base/alloc.h"
#include "base/text.h"
#include "launchers/launcher.h"
#include "view/report/sections.h"

enum {
    BRIEF_SENTENCES = 4,   /* for each label */
    BRIEF_LIST_WIDTH = 32, /* a list is cut at the next comma */
    BRIEF_CAUSE_WIDTH = 1000
};

/* What one sentence says, and of whom. */
struct remark {
    /* These are told apart by their pointers, as a record's strings are interned. */
    struct topic {
        const char *label;
        const char *cause; /* may be NULL */
        const char *step;  /* its label; NULL if it goes without saying */
        const char *noun;  /* `hosts`, `ranks` or `rank_lists` */
    } topic;
    struct subject {
        const char *name; /* a host, or a list such as "4-7" or RANKS_ALL; NULL for a rank */
        int32_t rank;
    } * subjects;
    size_t count;
    bool done;
};

static const char hosts[] = "hosts", ranks[] = "ranks", rank_lists[] = "lists";

static void remark(struct report *report, struct topic topic, const char *name, int32_t rank)
{
    struct remark *remark = keyed_item(&report->remarks, &topic, sizeof topic, sizeof *remark);

    remark->topic = topic;
    if (name || rank >= 0)
        *(struct subject *)must(ARENA_APPEND(&report->remarks.arena, remark->subjects,
                                             remark->count)) = (struct subject){name, rank};
}

static int compare_subjects(const void *left, const void *right)
{
    const struct subject *a = left, *b = right;

    return a->name ? compare_names(a->name, b->name) : compare64(a->rank, b->rank);
}

/* Each name once, and ranks as ranges. Returns how many hosts or ranks they are. */
static size_t list_subjects(struct buffer *list, struct remark *remark)
{
    const struct subject *first = remark->subjects, *end = first + remark->count;
    size_t count = 0;

    SORT(remark->subjects, remark->count, compare_subjects);
    for (const struct subject *last = first; first < end; first = ++last) {
        while (last + 1 < end && text_equal(last->name, last[1].name) &&
               last[1].rank - last->rank <= 1)
            last++;
        count += first->name ? 1 : (size_t)(last - first) + 1;
        buffer_add_text(list, list->length ? ", " : "");
        for (const char *at = first->name; at && *at; at++) /* lines are wrapped only at spaces */
            buffer_printf(list, "%c%s", *at, *at == ',' && at[1] != ' ' ? " " : "");
        if (!first->name)
            buffer_printf(list, "%" PRId32, first->rank);
        if (last->rank > first->rank)
            buffer_printf(list, "-%" PRId32, last->rank);
    }
    if (list->failed)
        out_of_memory();
    return count;
}

static void add_sentence(struct report *report, enum tone tone, struct remark *remark)
{
    const struct topic *topic = &remark->topic;
    struct document *document = report->document;
    SCOPED(buffer) list = {0};
    size_t count = remark->count ? list_subjects(&list, remark) : 0;
    const char *text = buffer_text(&list),
               *cut = strchr(text + strnlen(text, report->in_full ? list.length : BRIEF_LIST_WIDTH),
                             ',');
    bool is_launch = topic->noun == rank_lists && text_equal(text, RANKS_ALL);
    bool is_long = topic->cause && !report->in_full && strlen(topic->cause) > BRIEF_CAUSE_WIDTH;
    int width = cut ? (int)(cut - text) : -1;

    if (is_launch)
        document_notice(document, tone, topic->label, "all ranks");
    else if (count > 1 && topic->noun != rank_lists)
        document_notice(document, tone, topic->label, "%zu %s (%.*s%s)", count, topic->noun, width,
                        text, cut ? ", ..." : "");
    else
        document_notice(document, tone, topic->label, "%s%.*s%s",
                        topic->noun == hosts || count == 0 ? ""
                        : strpbrk(text, ",-")              ? "ranks "
                                                           : "rank ",
                        width, text, cut ? ", ..." : "");
    if (topic->step)
        document_append(document, "%s%s%s", count ? " of " : "",
                        report->legacy && !is_launch ? "step " : "", topic->step);
    if (topic->cause)
        document_append(document, "%s%.*s%s", count || topic->step ? ": " : "",
                        is_long ? BRIEF_CAUSE_WIDTH : -1, topic->cause, is_long ? "..." : "");
}

/* Add the sentences, label by label, and forget them. Labels are few, so this stays linear. */
static void add_remarks(struct report *report, enum tone tone)
{
    for (size_t i = 0; i < report->remarks.count; i++) {
        const struct remark *first = report->remarks.items[i];
        const char *label = first->done ? NULL : first->topic.label;
        size_t count = 0;

        for (size_t j = i; label && j < report->remarks.count; j++) {
            struct remark *each = report->remarks.items[j];

            if (!text_equal(each->topic.label, label))
                continue;
            each->done = true;
            if (++count <= BRIEF_SENTENCES || report->in_full)
                add_sentence(report, tone, each);
        }
        if (count > BRIEF_SENTENCES && !report->in_full)
            document_notice(report->document, tone, label,
                            "and %zu more; 'memprofile report --hosts' lists all",
                            count - BRIEF_SENTENCES);
    }
    keyed_list_release(&report->remarks);
}

static void remark_omission(struct report *report, const struct omission *omission,
                            const char *cause)
{
    static const char *const labels[OMISSION_KINDS] = {
        [OMISSION_MISSING] = "Missing",         [OMISSION_UNREADABLE] = "Unreadable",
        [OMISSION_PARTLY_READ] = "Partly read", [OMISSION_READ_LATE] = "Read late",
        [OMISSION_NOT_STARTED] = "Not started", [OMISSION_EXITED] = "Exited",
        [OMISSION_NOT_SAMPLED] = "Not sampled", [OMISSION_DAEMON] = "No daemon PSS",
        [OMISSION_CUT_OFF] = "Cut off"};
    const char *step = omission->launch ? omission->launch : report_step(report, omission->step);
    const char *noun = omission->host ? hosts : omission->ranks ? rank_lists : ranks;

    remark(report, (struct topic){labels[omission->kind], cause, step, noun},
           omission->host ? omission->host : omission->ranks, omission->rank);
}

static void remark_host(struct report *report, const char *label, const char *cause,
                        const char *host)
{
    if (cause)
        remark(report, (struct topic){label, cause, NULL, hosts}, host, UNKNOWN);
}

bool add_unseen(struct report *report, const struct figures *figures)
{
    size_t count, unseen = 0;
    struct omission *omissions = omissions_of(figures, &count);

    for (; unseen < count && omission_is_unseen(&omissions[unseen]); unseen++)
        remark_omission(report, &omissions[unseen], omissions[unseen].cause);
    add_remarks(report, TONE_WARNING);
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
            remark_omission(report, omission, cause);
        too_early |= omission->kind == OMISSION_NOT_STARTED;
    }
    add_remarks(report, TONE_PLAIN);
    if (root_daemon && !report->told_of_root)
        document_fact(report->document, "Note",
                      "%s belongs to root, so it has no PSS; this is expected", root_daemon);
    report->told_of_root |= root_daemon != NULL;
    if (too_early)
        document_paragraph(report->document,
                           "The snapshot came before all ranks had started; try a later time.");
    else if (figures->snapshot && figures->ranks.count == 0 && figures->gap_count == 0)
        document_paragraph(report->document,
                           report->job->record->running && figures->snapshot->reading_count == 0
                               ? "No node has answered yet."
                               : "No rank was running at this time; try a later one.");
    free(omissions);
}

void add_far_memory(struct report *report, const struct figures *figures)
{
    for (size_t i = 0; i < figures->node_count; i++) {
        for (size_t j = 0; j < figures->nodes[i].rank_count; j++) {
            const struct usage *rank = &figures->nodes[i].reading->ranks[j];

            if (placement_far_node(figures->nodes[i].node, rank) != UNKNOWN)
                remark(report,
                       (struct topic){"Far memory", PLACEMENT_FAR_CAUSE,
                                      figures_step_label(figures, rank->step), ranks},
                       NULL, rank->rank);
        }
    }
    add_remarks(report, TONE_WARNING);
}

void add_gpu_problems(struct report *report, const struct figures *figures,
                      const struct gpu_figures *gpu)
{
    static const char label[] = "GPU unknown";

    for (size_t i = 0; i < figures->node_count; i++)
        if (figures->nodes[i].rank_count > 0)
            remark_host(report, label, figures->nodes[i].gpu_problem, figures->nodes[i].node->host);
    for (size_t i = 0; i < gpu->device_count; i++)
        remark_host(report, label, gpu->devices[i].problem, gpu->devices[i].host);
    add_remarks(report, TONE_WARNING);
}

void add_run_caveats(struct report *report)
{
    const struct record *record = report->job->record;
    const struct end *end = &record->end;

    for (size_t i = 0; i < record->incident_count; i++) {
        const struct incident *incident = &record->incidents[i];
        const struct node *node = record_node(record, incident->node);

        if (incident->kind == INCIDENT_NOTE)
            remark_host(report, "Note", incident->text, node ? node->host : NULL);
    }
    add_remarks(report, TONE_PLAIN);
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
