#include "view/report/incidents.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/units.h"
#include "view/prose.h"

enum {
    BRIEF_INCIDENTS = 2
};

static bool is_for_memory(const struct incident *incident)
{
    return incident->kind != INCIDENT_NOTE && incident->kind != INCIDENT_KILLED;
}

bool incidents_stopped_job(const struct record *record)
{
    for (size_t i = 0; i < record->incident_count; i++)
        if (is_for_memory(&record->incidents[i]))
            return true;
    return record->end.outcome == OUTCOME_LIMIT;
}

static int compare_incidents(const void *left, const void *right)
{
    const struct incident *a = *(const struct incident *const *)left;
    const struct incident *b = *(const struct incident *const *)right;

    if (a->time_ms != b->time_ms)
        return compare64(a->time_ms, b->time_ms);
    if (is_for_memory(a) != is_for_memory(b))
        return is_for_memory(a) ? -1 : 1;
    return (a > b) - (a < b);
}

const struct incident **incidents_select(const struct record *record, size_t *count)
{
    const struct incident **list = xcalloc(record->incident_count, sizeof(const struct incident *));
    bool we_ended = record->end.outcome == OUTCOME_ABORTED || record->end.outcome == OUTCOME_LIMIT;
    size_t all = 0;

    for (size_t i = 0; i < record->incident_count; i++)
        if (record->incidents[i].kind != INCIDENT_NOTE)
            list[all++] = &record->incidents[i];
    array_sort(list, all, sizeof(const struct incident *), compare_incidents);
    *count = 0;
    for (size_t i = 0; i < all; i++)
        if (is_for_memory(list[i]) || (i == 0 && !we_ended))
            list[(*count)++] = list[i];
    return list;
}

static void name_place(struct buffer *text, const struct record *record,
                       const struct incident *incident)
{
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
        buffer_printf(text, " of step %s", incident->step);
    if (node)
        buffer_printf(text, " on %s", node->host);
}

static void describe_limit(struct buffer *text, const struct incident *incident, const char *place)
{
    static const char *const names[] = {[INCIDENT_RANK_LIMIT] = "rank",
                                        [INCIDENT_NODE_LIMIT] = "node",
                                        [INCIDENT_JOB_LIMIT] = "job"};

    buffer_printf(text, "The %s limit of %s was passed at %s: %s held %s", names[incident->kind],
                  format_size(incident->limit).text, format_duration(incident->time_ms).text, place,
                  format_size(incident->pss).text);
    if (incident->limit > 0 && incident->pss > incident->limit)
        buffer_printf(text, ", %s (%.1f%%) over", format_size(incident->pss - incident->limit).text,
                      100 * (double)(incident->pss - incident->limit) / (double)incident->limit);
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

static void print_incident(FILE *out, const struct record *record, const struct incident *incident)
{
    struct buffer place = {0};
    struct buffer text = {0};
    const char *label = incident->kind == INCIDENT_OOM      ? "OUT OF MEMORY"
                        : incident->kind == INCIDENT_KILLED ? "KILLED"
                                                            : "MEMORY LIMIT";

    name_place(&place, record, incident);
    if (incident->kind == INCIDENT_OOM || incident->kind == INCIDENT_KILLED)
        describe_kill(&text, incident, buffer_text(&place));
    else
        describe_limit(&text, incident, buffer_text(&place));
    if (incident->text)
        buffer_printf(&text, " (%s)", incident->text);
    prose_print(out, label, "%s", buffer_text(&text));
    buffer_release(&text);
    buffer_release(&place);
}

void incidents_print(FILE *out, const struct record *record, bool in_full)
{
    size_t count;
    const struct incident **list = incidents_select(record, &count);
    size_t shown = in_full || count < BRIEF_INCIDENTS ? count : BRIEF_INCIDENTS;

    for (size_t i = 0; i < shown; i++)
        print_incident(out, record, list[i]);
    if (shown < count)
        prose_print(out, "", "and %zu more; 'memprofile report --hosts' lists all", count - shown);
    if (count)
        putc('\n', out);
    free(list);
}
