/* The sections of a report. Each adds to its document, or adds nothing if it has nothing to say.
 * Those that take figures serve a snapshot and the peak alike. */
#ifndef VIEW_REPORT_SECTIONS_H
#define VIEW_REPORT_SECTIONS_H

#include "analysis/gpu_figures.h"
#include "analysis/stacks/findings.h"
#include "base/keyed_list.h"
#include "view/phrase.h"
#include "view/report/report.h"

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
    EXTRA_HOSTS,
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
    struct findings findings; /* none, unless it is of the whole run */
    bool legacy; /* scripts parse it, so steps go by their names and no daemon is excused */
    const struct snapshot *lead; /* that a page's headlines and charts are of; NULL for the peak */
    bool has_estimate;           /* a figure was marked, so the legend is due */
    bool told_of_root;           /* the note on daemons that belong to root has been given */
    struct keyed_list remarks;   /* that caveats.c is gathering */
    size_t rows_offered, rows_shown; /* of the table that is being filled */
};

/* A size as amount_phrase gives it, noting whether the legend is due. */
static inline struct phrase report_amount(struct report *report, struct amount amount)
{
    report->has_estimate |= amount.estimated && amount.bytes != UNKNOWN;
    return amount_phrase(amount);
}

static inline struct grid_cell *report_cell(struct report *report, struct grid *grid,
                                            struct amount amount)
{
    return grid_keyed(grid, amount.bytes, report_amount(report, amount).text);
}

/* Repeat the last fact at the top of a page, if it is of the figures that lead there. */
static inline void add_headline(const struct report *report, const struct figures *figures,
                                const char *figure, const char *remark)
{
    if (figures->snapshot == report->lead)
        document_headline(report->document->last, figure, remark);
}

static inline const char *report_step(const struct report *report, const char *step)
{
    return report->legacy ? step : job_step_label(report->job, step);
}

static inline struct phrase rank_name(const struct figures *figures, const struct rank_amount *rank)
{
    return format_rank(rank->rank, figures_step_label(figures, rank->step), rank->node->host);
}

/* host_tables.c, for any table that may lack room. Offer each row, and fill it only if that gives
 * true. Then say, if some were left out, `which` of the `noun` it has and what `flag` shows all. */
bool offer_row(struct report *report, bool in_text, bool on_page);
void note_left_out(struct report *report, const char *which, const char *noun, const char *flag);

/* incidents.c: limits that were passed and ranks that were killed. The second has before them the
 * findings, what is unseen at the peak, and a kill by the scheduler. */
void add_incidents(struct report *report);
void add_troubles(struct report *report, const struct figures *peak);

/* findings.c: the causes that the stacks show, and what to do about them. */
void add_findings(struct report *report);
const char *finding_verdict(const struct findings *findings); /* of the largest, or NULL */

/* caveats.c. First, the parts of the job that may be unseen; false if there are none. Then what
 * else the figures lack. */
bool add_unseen(struct report *report, const struct figures *figures);
void add_caveats(struct report *report, const struct figures *figures);
void add_far_memory(struct report *report, const struct figures *figures);
void add_gpu_problems(struct report *report, const struct figures *figures,
                      const struct gpu_figures *gpu);

/* The record's notes, and whether it stops short or the job ended before its first timer. */
void add_run_caveats(struct report *report);

/* facts.c: the total or peak, the request, what went wrong, and then the lesser figures. */
void add_facts(struct report *report, const struct figures *figures);

/* gpu_section.c: the facts of GPU memory, and the table of devices. */
void add_gpus(struct report *report, const struct figures *figures);

/* host_tables.c: a row for each host, step or mark. */
void add_host_table(struct report *report, const struct figures *figures);
void add_step_table(struct report *report, const struct figures *figures);
void add_mark_table(struct report *report, bool with_timers);

/* rank_tables.c: a row for each rank or process. */
void add_rank_tables(struct report *report, const struct figures *figures, bool whole);
void add_ranks_at(struct report *report, int64_t time_ms);
void add_process_table(struct report *report, const struct figures *figures);

/* mapping_tables.c and site_tables.c. `stacks` may be NULL, and `rank` is NULL for all of theirs.
 */
void add_mapping_tables(struct report *report, const struct figures *figures);
void add_sites(struct report *report, const struct stacks *stacks, const struct rank_sites *rank);

/* The rest is for a page. time_charts.c: */
int64_t chart_end_ms(const struct job *job); /* of one that has curves */
struct chart *time_chart(const char *title, const char *measure);
struct chart *job_chart(const struct job *job);
struct chart *hosts_chart(const struct figures *peak);
struct chart *gpu_chart(const struct job *job, const struct gpu_figures *peak);
struct chart *snapshots_chart(const struct job *job);

/* spread.c: the heat map of the ranks, the bars of the hosts or daemons, and the outliers of each.
 */
void add_rank_spread(struct report *report, const struct figures *figures);
void add_host_spread(struct report *report, const struct figures *figures, enum series_name series);

#endif
