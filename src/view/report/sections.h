/* The sections of a report. Each adds to its document, or adds nothing if it has nothing to say.
 * Those that take figures serve a snapshot and the peak alike. */
#ifndef VIEW_REPORT_SECTIONS_H
#define VIEW_REPORT_SECTIONS_H

#include "analysis/gpu_figures.h"
#include "view/document.h"
#include "view/phrase.h"
#include "view/report/options.h"

enum {
    PAGE_ROWS = 2000 /* a longer table on a page is cut, and says so */
};

/* What a summary has if there is room, the most wanted first. See document_fit. */
enum extra {
    EXTRA_NONE,
    EXTRA_DAEMON_SITES,
    EXTRA_SITES,
    EXTRA_TIMELINE,
    EXTRA_MARKS,
    EXTRA_MAPPINGS,
    EXTRA_GROWING_SITES,
    EXTRA_LARGEST,
    EXTRA_DEVICES,
    EXTRA_OWNERS,
    EXTRA_COST,
    EXTRA_NEVER
};

struct report {
    struct document *document;
    const struct job *job;
    struct report_options options;
    bool in_full;  /* no list of hosts, ranks or causes is cut short */
    bool for_page; /* so that detail is worth adding */
    bool is_summary;
    bool has_finding;
    bool legacy; /* scripts parse it, so steps go by their names and no daemon is excused */
    const struct figures *lead; /* what a page's headlines and charts are of; else NULL */
    bool has_estimate;          /* a figure was marked, so the legend is due */
    bool told_of_root;          /* the note on daemons that belong to root has been given */
};

/* A size as amount_phrase gives it, noting whether the legend is due. */
static inline struct phrase report_amount(struct report *report, struct amount amount)
{
    report->has_estimate |= amount.estimated && amount.bytes != UNKNOWN;
    return amount_phrase(amount);
}

static inline const char *report_step(const struct report *report, const char *step)
{
    return report->legacy ? step : job_step_label(report->job, step);
}

/* incidents.c: limits that were passed and ranks that were killed. */
void add_scheduler_kill(struct report *report);
void add_incidents(struct report *report);

/* caveats.c. First, the parts of the job that may be unseen; false if there are none. Then what
 * else the figures lack. */
bool add_unseen(struct report *report, const struct figures *figures);
void add_caveats(struct report *report, const struct figures *figures);
void add_far_memory(struct report *report, const struct figures *figures);

/* The record's notes, and whether it stops short or the job ended before its first timer. */
void add_run_caveats(struct report *report);

/* facts.c: the total or peak, the request, what went wrong, and then the lesser figures. */
void add_facts(struct report *report, const struct figures *figures);

/* gpu_section.c: the facts of GPU memory, and the table of devices. */
void add_gpus(struct report *report, const struct figures *figures);

/* host_table.c, rank_table.c, mark_table.c and mapping_table.c. */
void add_host_table(struct report *report, const struct figures *figures);
void add_step_table(struct report *report, const struct figures *figures);
void add_rank_tables(struct report *report, const struct figures *figures);
void add_page_rank_table(struct report *report, const struct figures *figures);
void add_ranks_at(struct report *report, int64_t time_ms);
void add_mark_table(struct report *report);
void add_mapping_tables(struct report *report, const struct figures *figures);

/* process_table.c. The second is one more line of the fact that the rank grows. */
void add_process_table(struct report *report, const struct figures *figures);
void add_growing_process(struct report *report, const struct history *rank);

/* findings.c: the causes that the stacks show, and what to do about them. */
void add_findings(struct report *report);
const char *finding_verdict(const struct record *record); /* of the largest, or NULL */

/* site_tables.c. `stacks` may be NULL, and `rank` is NULL for all of theirs. */
void add_sites(struct report *report, const struct stacks *stacks, const struct rank_sites *rank);

/* The rest is for a page. time_charts.c: */
int64_t chart_end_ms(const struct job *job); /* of one that has curves */
struct chart *job_chart(const struct job *job);
struct chart *hosts_chart(const struct figures *peak);
struct chart *gpu_chart(const struct job *job, const struct gpu_figures *peak);
struct chart *snapshots_chart(const struct job *job); /* NULL if there are fewer than two */

/* mapping_table.c: the ranks at the time of the mappings. */
void add_mapping_folds(struct report *report);

/* rank_charts.c: the heat map and the outliers. */
void add_rank_charts(struct report *report, const struct figures *figures);

/* host_bars.c: bars and outliers, of hosts and of daemons. */
void add_host_bars(struct report *report, const struct figures *figures);

/* outliers.c. Name every one, and release them. `noun` is singular. */
void add_outliers(struct outliers *outliers, struct document *document, const char *noun);

#endif
