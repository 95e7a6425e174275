/* Limits that were passed and ranks that were killed. */
#include <inttypes.h>

#include "base/buffer.h"
#include "view/report/report.h"
#include "view/report/sections.h"

enum {
    BRIEF_INCIDENTS = 2
};

static void name_place(struct buffer *text, const struct report *report,
                       const struct incident *incident)
{
    const struct record *record = report->job->record;
    const struct node *node = record_node(record, incident->node);

    if (incident->kind == INCIDENT_JOB_LIMIT) {
        buffer_add_text(text, "the job");
        return;
    }
    if (incident->kind == INCIDENT_NODE_LIMIT)
        buffer_add_text(text, "the ranks");
    else if (incident->rank < 0)
        buffer_add_text(text, "a rank");
    else
        buffer_printf(text, "rank %" PRId32, incident->rank);
    if (incident->kind != INCIDENT_NODE_LIMIT && incident->step && record->step_count > 1)
        buffer_printf(text, " of %s%s", report->legacy ? "step " : "",
                      report_step(report, incident->step));
    if (node)
        buffer_printf(text, " on %s", node->host);
}

static void describe_limit(struct buffer *text, const struct incident *incident, const char *place)
{
    static const char *const names[] = {[INCIDENT_RANK_LIMIT] = "rank",
                                        [INCIDENT_NODE_LIMIT] = "node",
                                        [INCIDENT_JOB_LIMIT] = "job"};
    bool of_gpu = incident->gpu > 0;
    int64_t held = of_gpu ? incident->gpu : incident->pss;

    buffer_printf(text, "The %s limit of %s was passed at %s: %s held %s%s",
                  of_gpu ? "GPU" : names[incident->kind], format_size(incident->limit).text,
                  format_duration(incident->time_ms).text, place, format_size(held).text,
                  of_gpu ? " of GPU memory" : "");
    if (incident->limit > 0 && held > incident->limit)
        buffer_printf(text, ", %s (%.1f%%) over", format_size(held - incident->limit).text,
                      100 * (double)(held - incident->limit) / (double)incident->limit);
    buffer_add_text(text, ".");
}

/* The killer's name stays on the first line, where a search of a job's log will find it whole. */
static void describe_kill(struct buffer *text, const struct incident *incident, const char *place)
{
    if (incident->kind == INCIDENT_OOM)
        buffer_printf(text, "The kernel's out-of-memory killer struck %s", place);
    else
        buffer_printf(text, "A SIGKILL, not from the out-of-memory killer, ended %s", place);
    buffer_printf(text, " at %s.", format_duration(incident->time_ms).text);
    if (incident->kind == INCIDENT_OOM && incident->limit > 0)
        buffer_printf(text, " Its cgroup's limit is %s.", format_size(incident->limit).text);
    else if (incident->kind == INCIDENT_OOM)
        buffer_add_text(text, " No cgroup limit is known.");
    if (incident->pss >= 0 || incident->rss >= 0)
        buffer_printf(text, " Last known: PSS %s, RSS %s.", format_size(incident->pss).text,
                      format_size(incident->rss).text);
}

static void add_incident(struct report *report, const struct incident *incident)
{
    struct buffer place = {0};
    struct buffer text = {0};
    const char *label = incident->kind == INCIDENT_OOM      ? "OUT OF MEMORY"
                        : incident->kind == INCIDENT_KILLED ? "KILLED"
                                                            : "MEMORY LIMIT";

    name_place(&place, report, incident);
    if (incident->kind == INCIDENT_OOM || incident->kind == INCIDENT_KILLED)
        describe_kill(&text, incident, buffer_text(&place));
    else
        describe_limit(&text, incident, buffer_text(&place));
    if (incident->text)
        buffer_printf(&text, " (%s)", incident->text);
    document_notice(report->document, TONE_BAD, label, "%s", buffer_text(&text));
    buffer_release(&text);
    buffer_release(&place);
}

static const char *scheduler_of(const struct job *job)
{
    return job->record->scheduler.name ? job->record->scheduler.name : "The scheduler";
}

static struct phrase describe_overrun(const struct job *job)
{
    const struct overrun *over = &job->overrun;

    if (!over->host)
        return (struct phrase){""};
    return phrase_of(" It held %s of %s on %s, where %s was reserved.",
                     format_size(over->used).text, job->enforcement == ENFORCES_RSS ? "RSS" : "PSS",
                     over->host, format_size(over->reserved).text);
}

bool report_memory_kill(struct buffer *text, const struct record *record)
{
    struct job job;
    struct buffer place = {0};

    job_build(&job, record);
    bool was_killed = job.ending == ENDING_OUT_OF_MEMORY;

    if (job_was_killed_by_scheduler(&job))
        buffer_printf(text, "%s ended the job for its memory.%s", scheduler_of(&job),
                      describe_overrun(&job).text);
    for (size_t i = 0; was_killed && i < job.incident_count && place.length == 0; i++) {
        if (job.incidents[i]->kind != INCIDENT_OOM)
            continue;
        name_place(&place, &(struct report){.job = &job}, job.incidents[i]);
        describe_kill(text, job.incidents[i], buffer_text(&place));
    }
    buffer_release(&place);
    job_release(&job);
    return was_killed;
}

void add_scheduler_kill(struct report *report)
{
    const struct job *job = report->job;
    const char *name = scheduler_of(job);
    const char *id = record_scheduler_job(job->record);
    struct phrase held = describe_overrun(job);

    if (job_was_killed_by_scheduler(job) && job->record->end.outcome == OUTCOME_UNKNOWN)
        document_notice(report->document, TONE_BAD, "OUT OF MEMORY",
                        "%s most likely killed the job for its memory, as the record stops at its "
                        "reservation.%s%s",
                        name, held.text,
                        id ? phrase_of(" The output of job %.64s will say.", id).text : "");
    else if (job_was_killed_by_scheduler(job))
        document_notice(report->document, TONE_BAD, "OUT OF MEMORY",
                        "%s ended the job for its memory.%s", name, held.text);
    else if (job->signs.over_reservation && job->record->running)
        document_notice(report->document, TONE_BAD, "OVER ITS RESERVATION",
                        "%s kills a job like this one, which is still running.%s", name, held.text);
    else
        return;
    document_gap(report->document);
}

void add_incidents(struct report *report)
{
    size_t count = report->job->incident_count;
    size_t shown = report->in_full || count < BRIEF_INCIDENTS ? count : BRIEF_INCIDENTS;

    for (size_t i = 0; i < shown; i++)
        add_incident(report, report->job->incidents[i]);
    if (shown < count)
        document_fact(report->document, "", "and %zu more; 'memprofile report --hosts' lists all",
                      count - shown);
    if (count)
        document_gap(report->document);
}
