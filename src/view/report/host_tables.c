/* The tables with a row for each host, each step and each mark. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/extremes.h"
#include "base/alloc.h"
#include "base/text.h"
#include "view/report/sections.h"

/* With the job's figures above them, these many rows fit a screen of 24 lines. */
enum {
    BRIEF_HOSTS = 12,
    BRIEF_STEPS = 6,
    LARGEST_HOSTS = 3,
    SMALLEST_HOSTS = 2,
    BRIEF_MARKS = 10,
    MARKS_AT_EACH_END = 4,
    BRIEF_NAME = 24
};

#define RANK_HEADINGS ">Ranks", ">Mean", ">Min", ">Max", ">Total"

bool offer_row(struct report *report, bool in_text, bool on_page)
{
    bool is_shown = in_text || (on_page && report->for_page);

    report->rows_offered++;
    report->rows_shown += is_shown;
    return is_shown;
}

void note_left_out(struct report *report, const char *which, const char *noun, const char *flag)
{
    if (report->rows_shown < report->rows_offered)
        document_note(report->document, "(%s: %zu of %zu %s; 'memprofile report %s' shows all)",
                      which, report->rows_shown, report->rows_offered, noun, flag);
    report->rows_offered = report->rows_shown = 0;
}

static void add_rank_cells(struct grid *grid, const struct rank_totals *ranks)
{
    if (ranks->compared == ranks->peers)
        grid_count(grid, (int64_t)ranks->peers);
    else
        grid_printf(grid, "%zu of %zu", ranks->compared, ranks->peers)->key =
            (double)ranks->compared;
    grid_size(grid, ranks->mean.bytes);
    grid_size(grid, ranks->min.bytes);
    grid_size(grid, ranks->max.bytes);
    grid_bound(grid, ranks->total.bytes, ranks->total.partial);
}

static void add_daemon_cells(struct grid *grid, const struct daemon_totals *daemons, bool read)
{
    const char *name = read ? daemons->read_name : daemons->unread_name;
    size_t count = read ? daemons->read : daemons->count - daemons->read;

    grid_text(grid, count > 1 ? phrase_of("%s+%zu", name, count - 1).text : name);
    if (read)
        grid_size(grid, daemons->total.bytes);
    else if (daemons->unread_rss == UNKNOWN)
        grid_text(grid, NULL);
    else
        grid_printf(grid, "RSS %s", format_size(daemons->unread_rss).text);
}

static void add_snapshot_row(struct grid *grid, const struct host_figures *host)
{
    const struct daemon_totals *daemons = &host->daemons;

    add_daemon_cells(grid, daemons, daemons->read > 0);
    add_rank_cells(grid, &host->ranks);
    grid_size(grid, host->memory_bytes);
    /* PSS and RSS cannot be added, so a host with daemons of both sorts takes a second row. */
    if (daemons->read > 0 && daemons->read < daemons->count) {
        grid_text(grid, host->name);
        grid_brief(grid, "");
        add_daemon_cells(grid, daemons, false);
        while (grid->cell_count % grid->column_count)
            grid_text(grid, "");
    }
}

static void add_peak_row(struct report *report, struct grid *grid, const struct host_figures *host)
{
    const struct sum *ranks = &host->series[SERIES_RANKS];

    grid_count(grid, (int64_t)host->ranks.peers);
    report_cell(report, grid, host->ranks.total);
    grid_keyed(grid, ranks->peak.time_ms, format_duration(ranks->peak.time_ms).text);
    grid_size(grid, ranks->statistics.pss.mean);
    report_cell(report, grid, host->daemons.total);
    grid_size(grid, host->memory_bytes);
}

/* The length of a domain that every host has, and that would only push the figures off the screen.
 * The tail of a numeric address is not one. */
static size_t shared_domain(const struct figures *figures)
{
    const char *domain = strchr(figures->hosts[0].name, '.');

    if (!domain || !isalpha((unsigned char)domain[1]))
        return 0;
    for (size_t i = 0; i < figures->host_count; i++)
        if (!text_equal(strchr(figures->hosts[i].name, '.'), domain))
            return 0;
    return strlen(domain);
}

void add_host_table(struct report *report, const struct figures *figures)
{
    struct document *document = report->document;
    size_t count = figures->host_count;
    bool whole = report->in_full || count <= BRIEF_HOSTS, partial;

    if (count == 0)
        return;
    struct grid *grid =
        figures->snapshot ? document_table(document, "Host", "?Daemon", "?>Its PSS", RANK_HEADINGS,
                                           report->in_full ? ">Memory" : "+>Memory")
                          : document_table(document, "Host", ">Ranks", ">Peak", ">At", ">Mean",
                                           ">Daemon", ">Memory");
    size_t domain = report->in_full ? 0 : shared_domain(figures);
    bool *brief = extreme_hosts(figures, LARGEST_HOSTS, SMALLEST_HOSTS);
    bool *on_page = extreme_hosts(figures, PAGE_ROWS / 2, PAGE_ROWS / 2);
    struct spread spread = spread_of_hosts(figures, &partial);

    for (size_t i = 0; i < count; i++) {
        const struct host_figures *host = &figures->hosts[i];

        if (!offer_row(report, whole || brief[i],
                       figures->snapshot == report->lead && (on_page[i] || count <= PAGE_ROWS)))
            continue;
        grid_text(grid, host->name);
        grid_brief(grid, phrase_of("%.*s", (int)(strlen(host->name) - domain), host->name).text);
        if (figures->snapshot)
            add_snapshot_row(grid, host);
        else
            add_peak_row(report, grid, host);
    }
    note_left_out(report, "the extremes", "hosts", "--hosts");
    if (!whole && spread.median != UNKNOWN)
        document_fact(document, "Host totals", "%smin %s, median %s, max %s",
                      partial ? "as read: " : "", format_size(spread.min).text,
                      format_size(spread.median).text, format_size(spread.max).text);
    document_gap(document);
    free(on_page);
    free(brief);
}

void add_step_table(struct report *report, const struct figures *figures)
{
    if (figures->step_count < 2)
        return;
    struct grid *grid = document_table(report->document, "Step", RANK_HEADINGS);

    for (size_t i = 0; i < figures->step_count; i++) {
        const char *label = figures->steps[i]->label;

        if (!offer_row(report, report->in_full || i < BRIEF_STEPS, true))
            continue;
        grid_clipped(grid, label ? label : "-", report->in_full ? SIZE_MAX : BRIEF_NAME, "");
        add_rank_cells(grid, &figures->steps[i]->ranks);
    }
    note_left_out(report, "the first", "steps", "--hosts");
    document_gap(report->document);
}

struct mark_row {
    const struct round *round;
    struct rank_totals ranks;
    struct amount daemons;
    struct amount gpu;
};

static void add_mark_row(struct grid *grid, const struct mark_row *row, struct amount before,
                         bool in_full)
{
    const char *name = row->round->mark ? row->round->mark : "(timer)";
    struct amount total = row->ranks.total;
    int64_t change = total.bytes - max64(before.bytes, 0);

    grid_clipped(grid, *name ? name : "\"\"", in_full ? SIZE_MAX : BRIEF_NAME,
                 mark_suffix(row->round).text);
    grid_keyed(grid, row->round->time_ms, format_duration(row->round->time_ms).text);
    grid_count(grid, (int64_t)row->ranks.compared);
    grid_bound(grid, total.bytes, total.partial);
    if (amount_is_whole(total) && amount_is_whole(before))
        grid_printf(grid, "%c%s", change < 0 ? '-' : '+', format_size(llabs(change)).text)->key =
            (double)change;
    else
        grid_text(grid, NULL);
    grid_bound(grid, row->ranks.max.bytes, total.partial);
    grid_bound(grid, row->gpu.bytes, row->gpu.partial);
    grid_size(grid, row->ranks.mean.bytes);
    grid_size(grid, row->ranks.min.bytes);
    grid_bound(grid, row->daemons.bytes, row->daemons.partial);
}

void add_mark_table(struct report *report, bool with_timers)
{
    const struct record *record = report->job->record;
    bool in_full = report->in_full || report->options.every_mark;
    struct mark_row *rows = NULL;
    size_t count = 0, largest = 0;

    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (snapshot->round.mark ? !snapshot_is_mark(snapshot) : !with_timers)
            continue;
        SCOPED(figures) figures = figures_at(report->job, snapshot);
        SCOPED(gpu_figures) gpu = gpu_figures_of(&figures);

        *XAPPEND(rows, count) =
            (struct mark_row){&snapshot->round, figures.ranks, figures.daemons.total, gpu.total};
        if (figures.ranks.total.bytes > rows[largest].ranks.total.bytes)
            largest = count - 1;
    }
    if (count == 0)
        return;
    document_gap(report->document);
    document_heading(report->document, "Marks")->detail = true;
    struct grid *grid = document_table(report->document, with_timers ? "Snapshot" : "Mark", ">At",
                                       ">Ranks", ">Total", ">Change", ">Max rank", "?>GPU total",
                                       "+>Mean rank", "+>Min rank", "+>Daemons");

    for (size_t i = 0; i < count; i++) {
        bool is_notable = i == largest || i < MARKS_AT_EACH_END || count - i <= MARKS_AT_EACH_END;

        if (offer_row(report, in_full || count <= BRIEF_MARKS || is_notable, i < PAGE_ROWS))
            add_mark_row(grid, &rows[i], i ? rows[i - 1].ranks.total : AMOUNT_UNKNOWN, in_full);
    }
    if (!with_timers && !report->for_page && report->rows_shown == count)
        document_note(report->document, "('memprofile report --mark NAME' shows one in full)");
    note_left_out(report, "first, largest, last", with_timers ? "snapshots" : "marks",
                  with_timers ? "--all" : "--marks");
    document_gap(report->document);
    free(rows);
}
