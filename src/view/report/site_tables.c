/* Which code holds the memory: the summary of the sites, and the list of them all. */
#include <math.h>

#include "analysis/stacks/moment.h"
#include "base/text.h"
#include "view/report/sections.h"
#include "view/stacks/export.h"
#include "view/stacks/labels.h"

enum {
    LARGEST_SHOWN = 5,
    SUMS_SHOWN = 30,
    GROWING_SHOWN = 3,
    CHART_MOMENTS = 32,
    CHART_SITES = 6, /* one for each colour */
    BRIEF_LEGEND = 36,
    PAGE_SITES = 200,
    PAGE_FRAMES = 10000,
    BRIEF_SITE = 50,
    BRIEF_DAEMON_SITE = 44,
    BRIEF_GROWING = 66,
    BRIEF_FRAME = 63,
    NEAR_PEAK_PERCENT = 3
};

static struct phrase share_of(const struct site_list *list, int64_t bytes)
{
    return format_share(bytes, list->total);
}

static struct phrase resident_of(const struct site_figures *site)
{
    return format_figure(site->resident, site_size_is_rough(site->resident, site->error), false);
}

static struct phrase holders_of(const struct report *report, const struct site_list *list,
                                const struct site *site)
{
    return list->rank ? phrase_of("%d", (int)list->rank->rank) : site_holders(report->job, site);
}

/* The sites are read apart from the timeline, which may have seen the peak at another time. Then
 * the title says how they compare. */
static void add_site_title(struct report *report, const struct site_list *list)
{
    const struct stacks *stacks = list->stacks;
    struct moment peak = history_held_peak(report->job->nodes, report->job->node_count);
    struct label time = format_duration(stacks->time_ms), peak_time = format_duration(peak.time_ms);
    bool is_apart = stacks->moment == MOMENT_PEAK && !list->rank && peak.pss > 0 &&
                    (!text_equal(time.text, peak_time.text) ||
                     peak.pss - peak.pss / 100 * NEAR_PEAK_PERCENT > list->total);

    document_gap(report->document);
    document_heading(report->document, "What holds the memory %s: %s",
                     is_apart ? phrase_of("at %s", time.text).text
                              : stacks_moment_phrase(report->job->record, stacks).text,
                     format_size(list->total).text);
    if (is_apart && list->total >= peak.pss)
        document_append(report->document, ", as much as the peak at %s", peak_time.text);
    else if (is_apart)
        document_append(report->document, ", %s of the peak at %s",
                        format_share(list->total, peak.pss).text, peak_time.text);
    else if (list->rank)
        document_append(report->document, " in %s",
                        stacks_rank_phrase(report->job, list->rank->step, list->rank->rank).text);
    else if (stacks->rank_count > 0)
        document_append(report->document, " in %d rank%s", (int)stacks->rank_count,
                        plural((size_t)stacks->rank_count));
}

static void add_owners(struct report *report, const struct site_list *list)
{
    const struct sum *series = report->job->series;

    report->document->extra = EXTRA_OWNERS;
    document_fact(report->document, "Owners", "application %s (%s), MPI %s (%s)",
                  format_size(site_list_application(list)).text,
                  share_of(list, site_list_application(list)).text, format_size(list->of_mpi).text,
                  share_of(list, list->of_mpi).text);
    if (list->of_profiler > 0)
        document_fact(report->document, "", "memprofile itself %s (%s)",
                      format_size(list->of_profiler).text, share_of(list, list->of_profiler).text);
    document_fact(report->document, "Named", "%s, in %zu site%s", share_of(list, list->named).text,
                  list->count, plural(list->count));
    report->document->extra = EXTRA_SITES;
    if (max64(series[SERIES_SWAP].peak.pss, series[SERIES_HUGETLB].peak.pss) >= MIB)
        document_fact(report->document, "Sizes", "include swap, and hugetlb that is not shared");
}

static void add_growing(struct report *report, const struct site_list *list)
{
    size_t count = 0;

    for (const struct site_figures *row = list->sites; row < list->sites + list->count; row++) {
        if (!(row->growth > 0) || ++count > GROWING_SHOWN)
            continue;
        struct phrase holders = holders_of(report, list, row->site);

        document_warning(report->document, "Growing site", "%s",
                         site_label(list, row, BRIEF_GROWING).text);
        document_warning(report->document, "", "by %s, to %s, in rank%s %s",
                         format_rate(row->growth).text, resident_of(row).text,
                         holders_are_several(holders.text) ? "s" : "", holders.text);
    }
    if (count > GROWING_SHOWN)
        document_fact(report->document, "", "and %zu more", count - GROWING_SHOWN);
}

static size_t rows_shown(const struct report *report, const struct site_list *list)
{
    size_t most = report->options.by == BY_STACK ? LARGEST_SHOWN
                  : !report->options.every_site  ? SUMS_SHOWN
                  : report->for_page             ? PAGE_ROWS
                                                 : SIZE_MAX;

    return list->count < most ? list->count : most;
}

/* `size` is the first heading. The columns of detail are for a page's long table. */
static void add_table(struct report *report, const struct site_list *list, const char *size,
                      size_t rows, bool in_detail)
{
    bool of_daemons = list->stacks->of_daemons;

    document_gap(report->document);
    struct grid *grid =
        document_table(report->document, size, ">Share", of_daemons ? "In" : "Ranks", "?>Requested",
                       "?>Error", "?>Growth", site_noun(list->by));

    for (size_t i = 0; i < rows && i < list->count; i++) {
        const struct site_figures *row = &list->sites[i];
        bool grows = in_detail && row->growth > 0;

        grid_keyed(grid, row->resident, resident_of(row).text);
        grid_keyed(grid, row->resident, share_of(list, row->resident).text);
        if (of_daemons)
            grid_text(grid, row->site->holder_count == 1 ? row->site->holders[0].step : "several");
        else
            grid_holders(grid, holders_of(report, list, row->site).text);
        grid_size(grid, in_detail ? row->requested : UNKNOWN);
        grid_size(grid, in_detail ? row->error : UNKNOWN);
        grid_text(grid, grows ? format_rate(row->growth).text : NULL)->key =
            grows ? row->growth : NAN;
        grid_site(grid, list, row, of_daemons ? BRIEF_DAEMON_SITE : BRIEF_SITE);
    }
    document_gap(report->document);
}

static void add_devices(struct report *report, const struct site_list *host)
{
    SCOPED(site_list) list;

    site_list_build(&list, host->stacks, host->rank, BY_DEVICE_LINE);
    if (list.count == 0)
        return;
    document_gap(report->document);
    document_heading(report->document, "What Kokkos holds on GPUs then, apart from PSS: %s",
                     format_size(list.total).text);
    add_table(report, &list, ">Size", rows_shown(report, &list), false);
}

static void add_site_caveats(struct report *report, const struct site_list *list)
{
    const struct stacks *stacks = list->stacks;
    struct name_lacks lacks = site_list_name_lacks(list);

    if (stacks->unsampled_count > 0)
        document_notice(report->document, TONE_WARNING, "No stacks",
                        "for some or all allocations in %d of %d %s%s%s%s",
                        (int)stacks->unsampled_count, (int)stacks->rank_count,
                        stacks->of_daemons ? "daemon" : "rank", plural((size_t)stacks->rank_count),
                        stacks->problem ? ": " : "", stacks->problem ? stacks->problem : "");
    else if (stacks->problem)
        document_notice(report->document, TONE_WARNING, "Incomplete", "%s", stacks->problem);
    if (lacks.stripped)
        document_fact(report->document, "No names",
                      "only for code in %s, shown as %s+0x...; build it with -g and do not strip "
                      "it, or install its debug package",
                      text_basename(lacks.stripped), text_basename(lacks.stripped));
    if (lacks.without_lines)
        document_fact(report->document, "No lines",
                      "for files and lines in %s, build it with -g or install its debug package",
                      text_basename(lacks.without_lines));
}

static void add_site_legend(struct report *report, const struct site_list *list)
{
    bool is_rough = false;

    for (size_t i = 0; i < list->count; i++)
        if (i < rows_shown(report, list) || list->sites[i].growth > 0 || report->options.every_site)
            is_rough |= site_size_is_rough(list->sites[i].resident, list->sites[i].error);
    if (is_rough)
        document_note(report->document, "~ marks a size that is estimated from samples.");
    if (list->by == BY_FUNCTION)
        document_note(report->document, "A function includes what it calls, so the rows overlap.");
    if (!report->options.every_site && list->count > rows_shown(report, list))
        document_note(report->document,
                      report->options.by == BY_STACK
                          ? "'memprofile report --stacks RECORD' lists every site."
                          : "Add --stacks for every row.");
}

static void add_site_in_full(struct report *report, const struct site_list *list,
                             const struct site_figures *figures)
{
    const struct site *site = figures->site;
    struct document *document = report->document;
    struct phrase holders = holders_of(report, list, site);

    document_gap(document);
    document_fact(document, resident_of(figures).text, "%s; %s, %s",
                  share_of(list, figures->resident).text, site_kind_name(site->kind),
                  site->of_mpi ? "MPI" : site_owner_name(list->stacks, site));
    if (site->label)
        document_append(document, "; \"%s\"", site->label);
    if (figures->requested >= 0)
        document_append(document, "; %s requested", format_size(figures->requested).text);
    if (figures->error > 0)
        document_append(document, "; error %s", format_size(figures->error).text);
    if (!list->rank && !holders_are_several(holders.text))
        document_fact(document, "", "in rank %s", holders.text);
    else if (!list->rank && site->largest_rank >= 0)
        document_fact(document, "", "in ranks %s; most in %s: %s", holders.text,
                      stacks_rank_phrase(report->job, site->largest_step, site->largest_rank).text,
                      format_size(site->largest_resident).text);
    if (figures->growth > 0)
        document_warning(document, "", "grows by %s", format_rate(figures->growth).text);
    for (size_t depth = 0; depth < site->frame_count; depth++) {
        struct phrase frame = frame_description(site_frame(list->stacks, site, depth), BRIEF_FRAME);

        document_fact(document, "", "%s%s", site_is_call_stack(site) ? "at " : "",
                      report->for_page ? clipped(frame.text).text : frame.text);
    }
}

static void add_every_site(struct report *report, const struct site_list *by_line)
{
    SCOPED(site_list) list;
    size_t shown = 0;

    site_list_build(&list, by_line->stacks, by_line->rank, BY_STACK);
    sites_add_growth(&list, report->job->record);
    document_gap(report->document);
    document_heading(report->document, "Each site, with its innermost frame first");
    for (size_t lines = 0; shown < list.count && (lines < PAGE_FRAMES || !report->for_page);) {
        lines += 2 + list.sites[shown].site->frame_count;
        add_site_in_full(report, &list, &list.sites[shown++]);
    }
    if (shown < list.count)
        document_note(report->document, "The page leaves out %zu smaller sites; the table has all.",
                      list.count - shown);
}

/* Of the lines that have no layer yet, the one that is largest at any moment; or NULL. */
static const struct site_figures *next_layer(const struct site_list *lists, size_t count,
                                             const struct table *drawn,
                                             const struct site_list **from)
{
    const struct site_figures *best = NULL;

    for (const struct site_list *list = lists; list < lists + count; list++) {
        const struct site_figures *row = list->sites, *end = row + list->count;

        while (row < end && table_get(drawn, &row->key, sizeof row->key))
            row++;
        if (row < end && row->resident > (best ? best->resident : 0)) {
            best = row;
            *from = list;
        }
    }
    return best;
}

static struct chart *sites_chart(const struct stacks *const *moments, size_t count)
{
    struct chart *chart = time_chart("The largest sites over time, in all ranks", "PSS");
    struct site_list lists[CHART_MOMENTS];
    double below[CHART_MOMENTS] = {0};
    SCOPED(table) drawn = {0};
    const struct site_list *from;
    const struct site_figures *layer;

    for (size_t i = 0; i < count; i++)
        site_list_build(&lists[i], moments[i], NULL, BY_LINE);
    while (drawn.count < CHART_SITES && (layer = next_layer(lists, count, &drawn, &from))) {
        chart_series(chart, SERIES_LAYER, colour_of(drawn.count),
                     site_label(from, layer, BRIEF_LEGEND).text);
        for (size_t i = 0; i < count; i++) {
            double low = below[i];

            for (size_t j = 0; j < lists[i].count; j++)
                if (lists[i].sites[j].key == layer->key)
                    below[i] += (double)lists[i].sites[j].resident;
            chart_band_point(chart, (double)moments[i]->time_ms, low, below[i]);
        }
        xtable_put(&drawn, &layer->key, sizeof layer->key, chart);
    }
    chart_series(chart, SERIES_LAYER, COLOUR_GREY, "all other sites");
    for (size_t i = 0; i < count; i++) {
        chart_band_point(chart, (double)moments[i]->time_ms, below[i], (double)lists[i].total);
        site_list_release(&lists[i]);
    }
    return chart;
}

/* A page has one chart, and it is just above the flame graph that it moves. */
static void add_graphs(struct report *report, const struct site_list *list)
{
    const struct record *record = report->job->record;
    const struct stacks *moments[CHART_MOMENTS];
    size_t count = 0;

    if (list->stacks->time_ms >= 0 &&
        (report->options.stacks || list->stacks == stacks_of_run(record)))
        count = stacks_over_time(record, list->stacks, moments, CHART_MOMENTS);
    if (count > 1)
        document_chart(report->document, sites_chart(moments, count));
    document_flame(report->document, flame_data(report->job, count ? moments : &list->stacks,
                                                count ? count : 1, list));
}

static void add_daemon_sites(struct report *report, const struct stacks *stacks)
{
    SCOPED(site_list) list;

    site_list_build(&list, stacks, NULL,
                    report->options.by > BY_LINE ? report->options.by : BY_LINE);
    document_gap(report->document);
    document_heading(report->document, "What holds the daemons' memory %s: %s in %d",
                     stacks->moment == MOMENT_ROUND ? "then" : "at their largest",
                     format_size(list.total).text, (int)stacks->rank_count);
    add_table(report, &list, ">Resident",
              report->options.every_site ? SIZE_MAX : 2 * (size_t)LARGEST_SHOWN, false);
    add_site_caveats(report, &list);
}

void add_sites(struct report *report, const struct stacks *stacks, const struct rank_sites *rank)
{
    const struct record *record = report->job->record;
    struct document *document = report->document;

    if (!stacks)
        return;
    if (stacks->site_count == 0) {
        document_gap(document);
        document_notice(document, TONE_WARNING, "No stacks", "%s",
                        stacks->problem ? stacks->problem : "no rank could be read");
        return;
    }
    SCOPED(site_list) list, sums = {0};
    const struct site_list *rows = report->options.by > BY_LINE ? &sums : &list;
    bool has_graph =
        report->for_page && (report->options.stacks || stacks == stacks_of_run(record) ||
                             stacks == stacks_untimed(record));

    site_list_build(&list, stacks, rank, BY_LINE);
    sites_add_growth(&list, record);
    if (rows == &sums)
        site_list_build(&sums, stacks, rank, report->options.by);
    document->extra = EXTRA_SITES;
    add_site_title(report, &list);
    add_table(report, rows, ">Resident", rows_shown(report, rows), false);
    document->extra = report->findings.count ? EXTRA_NEVER : EXTRA_GROWING_SITES;
    add_growing(report, &list);
    add_owners(report, &list);
    add_site_caveats(report, &list);
    add_site_legend(report, rows);
    document->extra = EXTRA_DEVICES;
    add_devices(report, &list);
    if (has_graph)
        add_graphs(report, &list);
    if (report->options.every_site && report->options.by == BY_STACK) {
        add_every_site(report, &list);
    } else if (has_graph) {
        document_heading(document,
                         list.count > PAGE_SITES ? "The %zu largest sites" : "All %zu sites",
                         list.count > PAGE_SITES ? PAGE_SITES : list.count)
            ->folded = true;
        add_table(report, &list, ">Resident", PAGE_SITES, true);
        document_end_fold(document);
    }
    document->extra = EXTRA_DAEMON_SITES;
    if (!rank && (stacks = stacks_of_daemons(record, stacks)))
        add_daemon_sites(report, stacks);
    document->extra = EXTRA_NONE;
}
