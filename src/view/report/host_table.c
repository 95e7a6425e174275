/* The tables with a row for each host, and for each step. */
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
    BRIEF_STEP_NAME = 24
};

#define RANK_HEADINGS ">Ranks", ">Mean", ">Min", ">Max", ">Total"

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

static void add_snapshot_row(struct grid *grid, const struct figures *figures,
                             const struct host_figures *host)
{
    const struct daemon_totals *daemons = &host->daemons;

    if (figures->daemons.count)
        add_daemon_cells(grid, daemons, daemons->read > 0);
    add_rank_cells(grid, &host->ranks);
    grid_size(grid, host->memory_bytes);
    /* PSS and RSS cannot be added, so a host with daemons of both sorts takes a second row. */
    if (daemons->read > 0 && daemons->read < daemons->count) {
        grid_text(grid, host->name)->brief = xstrdup("");
        add_daemon_cells(grid, daemons, false);
        while (grid->cell_count % grid->column_count)
            grid_text(grid, "");
    }
}

static void add_peak_row(struct report *report, struct grid *grid, const struct host_figures *host)
{
    const struct sum *ranks = &host->series[SERIES_RANKS];

    grid_count(grid, (int64_t)host->ranks.peers);
    grid_keyed(grid, host->ranks.total.bytes, report_amount(report, host->ranks.total).text);
    grid_keyed(grid, ranks->peak.time_ms, format_duration(ranks->peak.time_ms).text);
    grid_size(grid, ranks->statistics.pss.mean);
    grid_keyed(grid, host->daemons.total.bytes, report_amount(report, host->daemons.total).text);
    grid_size(grid, host->memory_bytes);
}

static struct grid *open_table(struct report *report, const struct figures *figures)
{
    if (!figures->snapshot)
        return document_table(report->document, "Host", ">Ranks", ">Peak", ">At", ">Mean",
                              ">Daemon", ">Memory");
    return document_table(report->document, "Host", figures->daemons.count ? "Daemon" : NULL,
                          figures->daemons.count ? ">Its PSS" : NULL, RANK_HEADINGS,
                          report->in_full ? ">Memory" : "+>Memory");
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

static void add_spread(struct report *report, const struct figures *figures)
{
    bool partial;
    struct spread spread = spread_of_hosts(figures, &partial);

    if (spread.median != UNKNOWN)
        document_fact(report->document, "Host totals", "%smin %s, median %s, max %s",
                      partial ? "as read: " : "", format_size(spread.min).text,
                      format_size(spread.median).text, format_size(spread.max).text);
}

void add_host_table(struct report *report, const struct figures *figures)
{
    size_t count = figures->host_count, brief_rows = 0, page_rows = 0;
    bool whole = report->in_full || count <= BRIEF_HOSTS;

    if (count == 0)
        return;
    struct grid *grid = open_table(report, figures);
    size_t domain = report->in_full ? 0 : shared_domain(figures);
    bool *brief = extreme_hosts(figures, LARGEST_HOSTS, SMALLEST_HOSTS);
    bool *on_page =
        figures == report->lead ? extreme_hosts(figures, PAGE_ROWS / 2, PAGE_ROWS / 2) : NULL;

    for (size_t i = 0; i < count; i++) {
        const struct host_figures *host = &figures->hosts[i];

        grid->detail = !whole && !brief[i];
        if (grid->detail && !(on_page && (on_page[i] || count <= PAGE_ROWS)))
            continue;
        brief_rows += !grid->detail;
        page_rows++;
        grid_text(grid, host->name)->brief = must(strndup(host->name, strlen(host->name) - domain));
        if (figures->snapshot)
            add_snapshot_row(grid, figures, host);
        else
            add_peak_row(report, grid, host);
    }
    if (page_rows < count)
        document_note(report->document,
                      "These are the extremes: %zu of %zu hosts; --hosts gives all.", page_rows,
                      count)
            ->detail = true;
    if (!whole) {
        grid_left_out(grid,
                      "(the extremes: %zu of %zu hosts; 'memprofile report --hosts' shows all)",
                      brief_rows, count);
        add_spread(report, figures);
    }
    document_gap(report->document);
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

        grid->detail = !report->in_full && i >= BRIEF_STEPS;
        grid_clipped(grid, label ? label : "-", report->in_full ? SIZE_MAX : BRIEF_STEP_NAME, "");
        add_rank_cells(grid, &figures->steps[i]->ranks);
    }
    if (grid->detail)
        grid_left_out(grid, "(%d of %zu steps; 'memprofile report --hosts' shows all)", BRIEF_STEPS,
                      figures->step_count);
    document_gap(report->document);
}
