/* A page's sections on the hosts and on their daemons. */
#include <stdlib.h>

#include "analysis/extremes.h"
#include "base/alloc.h"
#include "view/report/sections.h"

enum {
    MAX_BARS = 16
};

static void add_bars(struct report *report, const struct figures *figures, enum series_name series,
                     const struct placing *order, size_t count, const char *measure)
{
    bool of_daemons = series == SERIES_DAEMONS;
    struct bar bars[MAX_BARS];
    struct phrase labels[MAX_BARS];
    size_t shown = count < MAX_BARS ? count : MAX_BARS;

    for (size_t i = 0; i < shown; i++) {
        const struct host_figures *host =
            &figures->hosts[order[from_both_ends(i, count, MAX_BARS)].index];
        struct amount amount = host_amount(host, series);
        const char *daemon = of_daemons ? host->daemons.read_name : NULL;

        labels[i] = phrase_of("%s%s%s%s", daemon ? daemon : "", daemon ? " on " : "", host->name,
                              amount.partial ? " (at least)" : "");
        bars[i] = (struct bar){labels[i].text, plottable(amount.bytes),
                               of_daemons ? COLOUR_PURPLE : COLOUR_BLUE, NULL, amount.estimated};
    }
    document_bars(report->document,
                  phrase_of("PSS of %s (%s)%s", of_daemons ? "each daemon" : "each host's ranks",
                            measure, shown < count ? ": the largest and the smallest" : "")
                      .text,
                  AXIS_BYTES, bars, shown);
}

static void add_section(struct report *report, const struct figures *figures,
                        enum series_name series)
{
    struct phrase measure =
        figures->snapshot ? snapshot_name(figures->snapshot) : phrase_of("peak");
    bool in_time = !figures->snapshot && series == SERIES_RANKS;
    struct outliers outliers = {0};
    size_t count, peer_count = 0;
    struct placing *order = hosts_by_size(figures, series, &count);
    struct chart_member *peers = xcalloc(count, sizeof *peers);

    if (count > 0)
        document_heading(report->document, "%s", series == SERIES_RANKS ? "Hosts" : "Daemons");
    if (count > 0 && in_time && job_has_curves(report->job))
        document_chart(report->document, hosts_chart(figures));
    add_bars(report, figures, series, order, count, measure.text);
    /* A launcher that runs no ranks is no peer of the daemons that do. */
    for (size_t i = 0; i < count; i++) {
        const struct host_figures *host = &figures->hosts[order[i].index];
        struct amount amount = host_amount(host, series);

        if (host->ranks.count > 0 && !amount.partial)
            peers[peer_count++] =
                (struct chart_member){host->name, NULL, UNKNOWN, amount.bytes, amount.estimated};
    }
    outliers_find(&outliers, peers, peer_count, measure.text);
    add_outliers(&outliers, report->document, series == SERIES_RANKS ? "host" : "daemon");
    if (in_time && !report->in_full)
        add_host_table(report, figures);
    free(peers);
    free(order);
}

void add_host_bars(struct report *report, const struct figures *figures)
{
    add_section(report, figures, SERIES_RANKS);
    add_section(report, figures, SERIES_DAEMONS);
}
