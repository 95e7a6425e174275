/* Which code holds the memory: the summary of the sites, and the list of them all. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/stacks/moment.h"
#include "analysis/stacks/site_growth.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/plain.h"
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
    LONGEST_TEXT = 200,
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

static char *holders_of(const struct report *report, const struct site_list *list,
                        const struct site *site)
{
    return list->rank ? xasprintf("%d", (int)list->rank->rank) : site_holders(report->job, site);
}

static void add_site_title(struct report *report, const struct site_list *list)
{
    const struct stacks *stacks = list->stacks;
    struct phrase whose =
        list->rank ? stacks_rank_phrase(report->job, list->rank->step, list->rank->rank)
        : stacks->rank_count > 0
            ? phrase_of("%d rank%s", (int)stacks->rank_count, plural((size_t)stacks->rank_count))
            : phrase_of("the job");

    document_gap(report->document);
    document_heading(report->document, "What holds the memory %s: %s in %s",
                     stacks_moment_phrase(report->job->record, stacks).text,
                     format_size(list->total).text, whose.text);
    document_gap(report->document);
}

static void add_owners(struct report *report, const struct site_list *list)
{
    const struct sum *series = report->job->series;
    struct curve parts[] = {series[SERIES_RANKS].curve, series[SERIES_SWAP].curve,
                            series[SERIES_HUGETLB].curve};
    struct curve all = curve_sum(parts, COUNT_OF(parts));
    int64_t peak = curve_peak(&all).pss;

    curve_release(&all);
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
    if (list->stacks->moment == MOMENT_PEAK && !list->rank &&
        peak - peak / 100 * NEAR_PEAK_PERCENT > list->total)
        document_fact(report->document, "Read at", "%s of the job's peak of %s",
                      format_share(list->total, peak).text, format_size(peak).text);
}

static int compare_growth(const void *left, const void *right)
{
    const struct site_figures *a = left, *b = right;

    return a->growth != b->growth ? (a->growth < b->growth ? 1 : -1)
                                  : compare64(a->site - b->site, 0);
}

static void add_growing(struct report *report, const struct site_list *list)
{
    struct site_figures *growing = xcalloc(list->growing_count, sizeof *growing);
    size_t count = 0;

    for (size_t i = 0; i < list->count; i++)
        if (list->sites[i].growth > 0)
            growing[count++] = list->sites[i];
    SORT(growing, count, compare_growth);
    for (size_t i = 0; i < count && i < GROWING_SHOWN; i++) {
        char *label = site_label(list, &growing[i], BRIEF_GROWING);
        char *holders = holders_of(report, list, growing[i].site);

        document_fact(report->document, "Growing site", "%s", label)->tone = TONE_WARNING;
        document_fact(report->document, "", "by %s, to %s, in rank%s %s",
                      format_rate(growing[i].growth).text, resident_of(&growing[i]).text,
                      holders_are_several(holders) ? "s" : "", holders)
            ->tone = TONE_WARNING;
        free(holders);
        free(label);
    }
    if (count > GROWING_SHOWN)
        document_fact(report->document, "", "and %zu more", count - GROWING_SHOWN);
    free(growing);
}

static void add_site_cells(const struct report *report, struct grid *grid,
                           const struct site_list *list, const struct site_figures *site)
{
    char *holders = holders_of(report, list, site->site);

    grid_keyed(grid, site->resident, resident_of(site).text);
    grid_keyed(grid, site->resident, share_of(list, site->resident).text);
    grid_text(grid, holders)->brief = brief_holders(holders);
    free(holders);
}

static size_t rows_shown(const struct report *report, const struct site_list *list)
{
    size_t most = report->options.by == BY_STACK ? LARGEST_SHOWN
                  : !report->options.every_site  ? SUMS_SHOWN
                  : report->for_page             ? PAGE_ROWS
                                                 : SIZE_MAX;

    return list->count < most ? list->count : most;
}

static void add_largest(struct report *report, const struct site_list *list, const char *size)
{
    struct grid *grid =
        document_table(report->document, size, ">Share", "Ranks", site_noun(list->by));

    for (size_t i = 0; i < rows_shown(report, list); i++) {
        add_site_cells(report, grid, list, &list->sites[i]);
        grid_site(grid, list, &list->sites[i], BRIEF_SITE);
    }
}

static void add_devices(struct report *report, const struct site_list *host)
{
    struct site_list list;

    site_list_build_devices(&list, host->stacks, host->rank);
    if (list.count > 0) {
        document_gap(report->document);
        document_heading(report->document, "What Kokkos holds on GPUs then, apart from PSS: %s",
                         format_size(list.total).text);
        document_gap(report->document);
        add_largest(report, &list, ">Size");
    }
    site_list_release(&list);
}

static void add_page_table(struct report *report, const struct site_list *list)
{
    size_t count = list->count < PAGE_SITES ? list->count : PAGE_SITES;

    document_heading(report->document,
                     count < list->count ? "The %zu largest sites" : "All %zu sites", count)
        ->folded = true;
    struct grid *grid = document_table(report->document, ">Resident", ">Share", "Ranks",
                                       ">Requested", ">Error", ">Growth", "Site");

    for (size_t i = 0; i < count; i++) {
        const struct site_figures *site = &list->sites[i];

        add_site_cells(report, grid, list, site);
        grid_size(grid, site->requested);
        grid_size(grid, site->error);
        grid_text(grid, site->growth > 0 ? format_rate(site->growth).text : NULL)->key =
            site->growth > 0 ? site->growth : NAN;
        grid_site(grid, list, site, BRIEF_SITE);
    }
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
                      "%s has no symbols for its sites; build it with -g and do not strip it, or "
                      "install its debug package",
                      text_basename(lacks.stripped));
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
    char *holders = holders_of(report, list, site);
    struct buffer text = {0};

    buffer_printf(&text, "%s; %s, %s", share_of(list, figures->resident).text,
                  site_kind_name(site->kind),
                  site->of_mpi ? "MPI" : site_owner_name(list->stacks, site));
    if (site->label)
        buffer_printf(&text, "; \"%s\"", site->label);
    if (figures->requested >= 0)
        buffer_printf(&text, "; %s requested", format_size(figures->requested).text);
    if (figures->error > 0)
        buffer_printf(&text, "; error %s", format_size(figures->error).text);
    document_gap(document);
    document_fact(document, resident_of(figures).text, "%s", buffer_text(&text));
    if (!list->rank && !holders_are_several(holders))
        document_fact(document, "", "in rank %s", holders);
    else if (!list->rank && site->largest_rank >= 0)
        document_fact(document, "", "in ranks %s; most in %s: %s", holders,
                      stacks_rank_phrase(report->job, site->largest_step, site->largest_rank).text,
                      format_size(site->largest_resident).text);
    if (figures->growth > 0)
        document_fact(document, "", "grows by %s", format_rate(figures->growth).text)->tone =
            TONE_WARNING;
    for (size_t depth = 0; depth < site->frame_count; depth++) {
        char *frame = frame_description(site_frame(list->stacks, site, depth), BRIEF_FRAME);
        char *clipped = plain_clip(frame, report->for_page ? LONGEST_TEXT : SIZE_MAX);

        document_fact(document, "", "%s%s", site_is_call_stack(site) ? "at " : "", clipped);
        free(clipped);
        free(frame);
    }
    buffer_release(&text);
    free(holders);
}

static void add_every_site(struct report *report, const struct site_list *by_line)
{
    struct site_list list;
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
    site_list_release(&list);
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
    struct chart *chart = chart_create("The largest sites over time, in all ranks",
                                       (struct axis){"Time", AXIS_MILLISECONDS, .from_zero = true},
                                       (struct axis){"PSS", AXIS_BYTES, .from_zero = true});
    struct site_list lists[CHART_MOMENTS];
    double below[CHART_MOMENTS] = {0};
    struct table drawn = {0};
    const struct site_list *from;
    const struct site_figures *layer;

    for (size_t i = 0; i < count; i++)
        site_list_build(&lists[i], moments[i], NULL, BY_LINE);
    while (drawn.count < CHART_SITES && (layer = next_layer(lists, count, &drawn, &from))) {
        char *label = site_label(from, layer, BRIEF_LEGEND);

        chart_series(chart, SERIES_LAYER, colour_of(drawn.count), label);
        for (size_t i = 0; i < count; i++) {
            double low = below[i];

            for (size_t j = 0; j < lists[i].count; j++)
                if (lists[i].sites[j].key == layer->key)
                    below[i] += (double)lists[i].sites[j].resident;
            chart_band_point(chart, (double)moments[i]->time_ms, low, below[i]);
        }
        xtable_put(&drawn, &layer->key, sizeof layer->key, chart);
        free(label);
    }
    chart_series(chart, SERIES_LAYER, COLOUR_GREY, "all other sites");
    for (size_t i = 0; i < count; i++) {
        chart_band_point(chart, (double)moments[i]->time_ms, below[i], (double)lists[i].total);
        site_list_release(&lists[i]);
    }
    table_release(&drawn);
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

static bool has_graph(const struct report *report, const struct stacks *stacks)
{
    const struct record *record = report->job->record;

    return report->for_page && (report->options.stacks || stacks == stacks_of_run(record) ||
                                stacks == stacks_untimed(record));
}

static void add_daemon_sites(struct report *report, const struct stacks *stacks)
{
    struct document *document = report->document;
    struct site_list list;

    site_list_build(&list, stacks, NULL,
                    report->options.by > BY_LINE ? report->options.by : BY_LINE);
    document_gap(document);
    document_heading(document, "What holds the daemons' memory %s: %s in %d",
                     stacks->moment == MOMENT_ROUND ? "then" : "at their largest",
                     format_size(list.total).text, (int)stacks->rank_count);
    document_gap(document);
    struct grid *grid = document_table(document, ">Resident", ">Share", "In", site_noun(list.by));

    for (size_t i = 0;
         i < list.count && (i < 2 * (size_t)LARGEST_SHOWN || report->options.every_site); i++) {
        const struct site_figures *row = &list.sites[i];

        grid_keyed(grid, row->resident, resident_of(row).text);
        grid_keyed(grid, row->resident, share_of(&list, row->resident).text);
        grid_text(grid, row->site->holder_count == 1 ? row->site->holders[0].step : "several");
        grid_site(grid, &list, row, BRIEF_DAEMON_SITE);
    }
    document_gap(document);
    add_site_caveats(report, &list);
    site_list_release(&list);
}

void add_sites(struct report *report, const struct stacks *stacks, const struct rank_sites *rank)
{
    struct document *document = report->document;
    bool was_detail = document->detail;
    struct site_list list, sums = {0};

    if (!stacks)
        return;
    if (stacks->site_count == 0) {
        document_gap(document);
        document_notice(document, TONE_WARNING, "No stacks", "%s",
                        stacks->problem ? stacks->problem : "no rank could be read");
        return;
    }
    site_list_build(&list, stacks, rank, BY_LINE);
    sites_add_growth(&list, report->job->record);
    if (report->options.by > BY_LINE)
        site_list_build(&sums, stacks, rank, report->options.by);
    const struct site_list *rows = sums.stacks ? &sums : &list;

    document->extra = EXTRA_SITES;
    add_site_title(report, &list);
    add_largest(report, rows, ">Resident");
    document_gap(document);
    document->extra = report->has_finding ? EXTRA_NEVER : EXTRA_GROWING_SITES;
    add_growing(report, &list);
    add_owners(report, &list);
    add_site_caveats(report, &list);
    add_site_legend(report, rows);
    document->extra = EXTRA_DEVICES;
    add_devices(report, &list);
    if (has_graph(report, stacks))
        add_graphs(report, &list);
    if (report->options.every_site && report->options.by == BY_STACK) {
        add_every_site(report, &list);
    } else if (has_graph(report, stacks)) {
        document->detail = true;
        add_page_table(report, &list);
        document_end_fold(document);
        document->detail = was_detail;
    }
    document->extra = EXTRA_DAEMON_SITES;
    if (!rank && (stacks = stacks_of_daemons(report->job->record, stacks)))
        add_daemon_sites(report, stacks);
    document->extra = EXTRA_NONE;
    site_list_release(&sums);
    site_list_release(&list);
}
