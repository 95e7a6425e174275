/* The fields that more than one of JSON, CSV, a trace and a comparison have. */
#ifndef VIEW_REPORT_SHARED_FIELDS_H
#define VIEW_REPORT_SHARED_FIELDS_H

#include "analysis/job.h"
#include "analysis/stacks/sites.h"
#include "view/fields.h"

#define PID_FIELD(pid) KNOWN("pid", (pid) > 0 ? (pid) : UNKNOWN)

/* A step's name as recorded, and its name for people. */
#define STEP_FIELDS(job, name) TEXT("step", name), TEXT("step_label", job_step_label(job, name))

/* The rank whose history this is. */
#define RANK_FIELDS(job, history)                                                                  \
    KNOWN("rank", (history)->rank), STEP_FIELDS(job, (history)->step),                             \
        TEXT("host", (history)->node->host)

#define GAP_FIELDS(job, gap)                                                                       \
    TEXT("host", (gap)->host),                                                                     \
        TEXT("ranks", (gap)->launch ? phrase_of("%s of %s", (gap)->ranks, (gap)->launch).text      \
                                    : (gap)->ranks),                                               \
        STEP_FIELDS(job, (gap)->step), TEXT("cause", (gap)->cause)

#define OUTCOME_FIELDS(job)                                                                        \
    TEXT("outcome", record_outcome_name((job)->record)), TEXT("ending", ending_name((job)->ending))

static inline const char *incident_host(const struct job *job, const struct incident *incident)
{
    const struct node *node = record_node(job->record, incident->node);

    return node ? node->host : NULL;
}

#define INCIDENT_FIELDS(job, incident)                                                             \
    TEXT("kind", incident_kind_name((incident)->kind)), SECONDS("time_s", (incident)->time_ms),    \
        TEXT("host", incident_host(job, incident)), STEP_FIELDS(job, (incident)->step),            \
        KNOWN("rank", (incident)->rank), KNOWN("limit_bytes", (incident)->limit),                  \
        KNOWN("pss_bytes", (incident)->pss), KNOWN("rss_bytes", (incident)->rss),                  \
        KNOWN("gpu_bytes", (incident)->gpu > 0 ? (incident)->gpu : UNKNOWN),                       \
        TEXT("text", (incident)->text)

/* Add "stacks" to the open object, of one rank unless that is NULL. Without stacks it is null if
 * the run asked for them, and else left out. */
void put_stacks(struct emitter *out, const struct job *job, const struct stacks *stacks,
                const struct rank_sites *rank, enum site_grouping by);

/* Add a site's "kind", "owner", "label" and "frames". */
void put_site(struct emitter *out, const struct site_list *list, const struct site_figures *row);

/* Add a site's "ranks" and "steps". */
void put_holders(struct emitter *out, const struct job *job, const struct site *site);

/* Add "findings". */
void put_findings(struct emitter *out, const struct job *job);

#endif
