/* Limits that were passed and ranks that were killed. */
#include <inttypes.h>

#include "view/report/sections.h"

#define OUT_OF_MEMORY "OUT OF MEMORY"

enum {
    BRIEF_INCIDENTS = 2
};

static struct phrase place_of(const struct report *report, const struct incident *incident)
{
    const struct record *record = report->job->record;
    const struct node *node = record_node(record, incident->node);
    struct phrase place =
        incident->rank < 0 ? phrase_of("a rank") : phrase_of("rank %" PRId32, incident->rank);

    if (incident->kind == INCIDENT_JOB_LIMIT)
        return phrase_of("the job");
    if (incident->kind == INCIDENT_NODE_LIMIT)
        place = phrase_of("the ranks");
    else if (incident->step && record->step_count > 1)
        place = phrase_of("%s of %s%.100s", place.text, report->legacy ? "step " : "",
                          report_step(report, incident->step));
    return node ? phrase_of("%s on %s", place.text, node->host) : place;
}

static void add_limit(struct report *report, const struct incident *incident)
{
    static const char *const names[] = {[INCIDENT_RANK_LIMIT] = "rank",
                                        [INCIDENT_NODE_LIMIT] = "node",
                                        [INCIDENT_JOB_LIMIT] = "job"};
    bool of_gpu = incident->gpu > 0;
    int64_t held = of_gpu ? incident->gpu : incident->pss;

    document_notice(report->document, TONE_BAD, "MEMORY LIMIT",
                    "The %s limit of %s was passed at %s: %s held %s%s",
                    of_gpu ? "GPU" : names[incident->kind], format_size(incident->limit).text,
                    format_duration(incident->time_ms).text, place_of(report, incident).text,
                    format_size(held).text, of_gpu ? " of GPU memory" : "");
    if (incident->limit > 0 && held > incident->limit)
        document_append(report->document, ", %s (%.1f%%) over",
                        format_size(held - incident->limit).text,
                        100 * (double)(held - incident->limit) / (double)incident->limit);
    document_append(report->document, ".");
}

/* The killer's name stays on the first line, where a search of a job's log will find it whole. */
static void add_kill(struct report *report, const struct incident *incident)
{
    struct document *document = report->document;
    bool is_oom = incident->kind == INCIDENT_OOM;

    document_notice(document, TONE_BAD, is_oom ? OUT_OF_MEMORY : "KILLED", "%s %s at %s.",
                    is_oom ? "The kernel's out-of-memory killer struck"
                           : "A SIGKILL, not from the out-of-memory killer, ended",
                    place_of(report, incident).text, format_duration(incident->time_ms).text);
    if (is_oom && incident->limit > 0)
        document_append(document, " Its cgroup's limit is %s.", format_size(incident->limit).text);
    else if (is_oom)
        document_append(document, " No cgroup limit is known.");
    if (incident->pss >= 0 || incident->rss >= 0)
        document_append(document, " Last known: PSS %s, RSS %s.", format_size(incident->pss).text,
                        format_size(incident->rss).text);
}

void add_incidents(struct report *report)
{
    size_t count = report->job->incident_count;
    size_t shown = report->in_full || count < BRIEF_INCIDENTS ? count : BRIEF_INCIDENTS;

    for (size_t i = 0; i < shown; i++) {
        const struct incident *incident = report->job->incidents[i];

        if (incident->kind == INCIDENT_OOM || incident->kind == INCIDENT_KILLED)
            add_kill(report, incident);
        else
            add_limit(report, incident);
        if (incident->text)
            document_append(report->document, " (%s)", incident->text);
    }
    if (shown < count)
        document_fact(report->document, "", "and %zu more; 'memprofile report --hosts' lists all",
                      count - shown);
    if (count)
        document_gap(report->document);
}

static void add_scheduler_kill(struct report *report)
{
    const struct job *job = report->job;
    const struct overrun *over = &job->overrun;
    struct document *document = report->document;
    const char *name = job->record->scheduler.name ? job->record->scheduler.name : "The scheduler";
    bool is_guess = job_was_killed_by_scheduler(job) && job->record->end.outcome == OUTCOME_UNKNOWN;

    if (is_guess)
        document_notice(
            document, TONE_BAD, OUT_OF_MEMORY,
            "%s most likely killed the job for its memory, as the record stops at its reservation.",
            name);
    else if (job_was_killed_by_scheduler(job))
        document_notice(document, TONE_BAD, OUT_OF_MEMORY, "%s ended the job for its memory.",
                        name);
    else if (job->signs.over_reservation && job->record->running)
        document_notice(document, TONE_BAD, "OVER ITS RESERVATION",
                        "%s kills a job like this one, which is still running.", name);
    else
        return;
    if (over->host)
        document_append(document, " It held %s of %s on %s, where %s was reserved.",
                        format_size(over->used).text,
                        job->enforcement == ENFORCES_RSS ? "RSS" : "PSS", over->host,
                        format_size(over->reserved).text);
    if (is_guess && record_scheduler_job(job->record))
        document_append(document, " The output of job %.64s will say.",
                        record_scheduler_job(job->record));
    document_gap(document);
}

void add_troubles(struct report *report, const struct figures *peak)
{
    add_findings(report);
    if (report->job->watched)
        add_unseen(report, peak);
    else if (report->findings.count > 0)
        document_gap(report->document);
    add_scheduler_kill(report);
    add_incidents(report);
}

bool report_memory_kill(struct buffer *text, const struct record *record)
{
    SCOPED(job) job;
    struct report report = {.document = document_create(NULL, NULL), .job = &job};

    job_build(&job, record);
    if (job_was_killed_by_scheduler(&job))
        add_scheduler_kill(&report);
    for (size_t i = 0; job.ending == ENDING_OUT_OF_MEMORY && i < job.incident_count; i++)
        if (job.incidents[i]->kind == INCIDENT_OOM)
            add_kill(&report, job.incidents[i]);
    if (report.document->first)
        buffer_add_text(text, report.document->first->text);
    document_free(report.document);
    return job.ending == ENDING_OUT_OF_MEMORY;
}
