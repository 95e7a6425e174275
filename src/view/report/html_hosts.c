/* The sections of a record's page on hosts and their daemons: at their peaks if there are
 * timelines, or else in the largest snapshot. */
#include <stdlib.h>

#include "base/alloc.h"
#include "view/html/chart.h"
#include "view/html/page.h"
#include "view/report/html_outliers.h"
#include "view/report/html_sections.h"

enum {
    MAX_BARS = 16
};

struct row {
    struct member host;
    bool partial;
    const char *daemon_name;
    size_t ranks;
    int64_t memory_bytes;
};

struct rows {
    struct row *items;
    size_t count;
    struct phrase measure;
};

static struct row row_in_time(const struct host_history *host, bool daemon)
{
    const struct moment *peak = daemon ? &host->daemon_peak : &host->peak;

    return (struct row){{host->name, NULL, UNKNOWN, peak->pss, moment_is_estimate(peak)},
                        peak->partial,
                        host->nodes->node->daemon_name,
                        host->rank_count,
                        host->memory_bytes};
}

static struct row row_in_snapshot(const struct host_summary *host, bool daemon)
{
    return (struct row){
        {host->name, NULL, UNKNOWN, daemon ? host->daemons.total : host->ranks.total, false},
        daemon ? host->daemons.read < host->daemons.count : host->ranks.partial,
        host->daemon_name,
        host->ranks.count,
        host->memory_bytes};
}

static int compare_rows(const void *left, const void *right)
{
    const struct member *a = &((const struct row *)left)->host;
    const struct member *b = &((const struct row *)right)->host;

    return a->pss != b->pss ? compare64(b->pss, a->pss) : member_compare(a, b);
}

/* Largest first. */
static struct rows gather(const struct view *view, bool daemon)
{
    struct rows rows = {.measure = {"peak"}};
    size_t hosts = view->timeline.host_count;

    if (!view->has_curves) {
        if (!view->largest)
            return rows;
        hosts = view->largest->host_count;
        rows.measure = snapshot_name(view->largest->snapshot);
    }
    for (size_t i = 0; i < hosts; i++) {
        struct row row = view->has_curves ? row_in_time(&view->timeline.hosts[i], daemon)
                                          : row_in_snapshot(&view->largest->hosts[i], daemon);

        if (daemon ? row.daemon_name || row.host.pss >= 0 : row.ranks > 0)
            *XAPPEND(rows.items, rows.count) = row;
    }
    SORT(rows.items, rows.count, compare_rows);
    return rows;
}

/* The index of the n-th row shown, when only the first and last of them fit in `room`. */
static size_t from_both_ends(size_t n, size_t count, size_t room)
{
    return count <= room || n < room / 2 ? n : count - room + n;
}

static void write_bars(FILE *out, const struct rows *rows, bool daemon)
{
    struct bar bars[MAX_BARS];
    char *labels[MAX_BARS];
    size_t count = rows->count < MAX_BARS ? rows->count : MAX_BARS;
    char *title =
        xasprintf("PSS of %s (%s)%s", daemon ? "each daemon" : "each host's ranks",
                  rows->measure.text, count < rows->count ? ": the largest and the smallest" : "");

    for (size_t i = 0; i < count; i++) {
        const struct row *row = &rows->items[from_both_ends(i, rows->count, MAX_BARS)];
        bool named = daemon && row->daemon_name;

        labels[i] = xasprintf("%s%s%s%s", named ? row->daemon_name : "", named ? " on " : "",
                              row->host.host, row->partial ? " (at least)" : "");
        bars[i] = (struct bar){labels[i], plottable(row->host.pss),
                               daemon ? COLOUR_PURPLE : COLOUR_BLUE, NULL, row->host.estimated};
    }
    chart_bars(out, CHART_IN_PAGE, title, AXIS_BYTES, bars, count);
    for (size_t i = 0; i < count; i++)
        free(labels[i]);
    free(title);
}

static void write_table(FILE *out, const struct rows *rows)
{
    if (rows->count > SECTION_TABLE_ROWS)
        page_fold_open(out, "A table of the %d largest and smallest, of %zu",
                       SECTION_TABLE_ROWS / 2, rows->count);
    else
        page_fold_open(out, "As a table");
    struct page_table table = page_table_open(
        out, (const char *const[]){"Host", ">Ranks", ">PSS", ">Host's memory", NULL});

    for (size_t i = 0; i < rows->count && i < SECTION_TABLE_ROWS; i++) {
        const struct row *row = &rows->items[from_both_ends(i, rows->count, SECTION_TABLE_ROWS)];

        page_cell(&table, member_name(&row->host).text);
        page_cell_count(&table, (int64_t)row->ranks);
        page_cell(&table, format_figure(row->host.pss, row->host.estimated, row->partial).text);
        page_cell_size(&table, row->memory_bytes);
    }
    page_table_close(&table);
    page_fold_close(out);
}

static void write_section(const struct view *view, bool daemon)
{
    struct rows rows = gather(view, daemon);
    struct outliers outliers = {0};
    struct member *peers = NULL;
    size_t peer_count = 0;

    if (rows.count == 0)
        return;
    page_section(view->out, "%s", daemon ? "Daemons" : "Hosts");
    write_bars(view->out, &rows, daemon);
    write_table(view->out, &rows);
    /* A launcher that runs no ranks is no peer of the daemons that do. */
    for (size_t i = 0; i < rows.count; i++)
        if (rows.items[i].ranks > 0 && rows.items[i].host.pss >= 0 && !rows.items[i].partial)
            *XAPPEND(peers, peer_count) = rows.items[i].host;
    outliers_find(&outliers, peers, peer_count, rows.measure.text);
    outliers_finish(&outliers, view->out, daemon ? "daemon" : "host");
    free(peers);
    free(rows.items);
}

void section_hosts(const struct view *view)
{
    write_section(view, false);
}

void section_daemons(const struct view *view)
{
    write_section(view, true);
}
