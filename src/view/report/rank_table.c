/* The tables with a row for each rank. */
#include <stdlib.h>

#include "analysis/extremes.h"
#include "analysis/placement.h"
#include "base/buffer.h"
#include "view/report/sections.h"

enum {
    RANKS_AT_SHOWN = 8
};

struct layout {
    struct report *report;
    const struct figures *figures;
    struct grid *grid;
    bool with_host;
    bool with_step;
    bool with_numa;
    bool with_gpu;
};

static bool peak_has_outside_pss(const struct figures *figures)
{
    return !figures->snapshot &&
           (figures->ranks.swap.bytes > 0 || figures->ranks.hugetlb.bytes > 0);
}

static struct layout open_table(struct report *report, const struct figures *figures,
                                const struct rank_amount *ranks, size_t count, bool with_host)
{
    struct layout layout = {report, figures, .with_host = with_host,
                            .with_step = figures->step_count > 1};
    const char *host = with_host ? "Host" : NULL, *step = layout.with_step ? "Step" : NULL;
    bool outside = peak_has_outside_pss(figures);

    for (size_t i = 0; i < count; i++) {
        layout.with_numa |= ranks[i].reading && rank_usage(&ranks[i]).numa_count > 0;
        layout.with_gpu |= gpu_of_rank(figures, &ranks[i]).bytes > 0;
    }
    if (figures->snapshot)
        layout.grid =
            document_table(report->document, host, step, ">Rank", ">PID", ">Procs", ">PSS", ">Anon",
                           ">File", ">Shared", ">RSS", ">HWM", ">Virtual", ">Swap", ">Hugetlb",
                           layout.with_gpu ? ">GPU" : NULL, "CPUs",
                           layout.with_numa ? "Resident on NUMA node" : NULL);
    else
        layout.grid =
            document_table(report->document, host, step, ">Rank", ">PID", ">Peak", ">At", ">Mean",
                           ">Low", ">Peak RSS", ">Virtual", ">Samples", outside ? ">Swap" : NULL,
                           outside ? ">Hugetlb" : NULL, layout.with_gpu ? ">Peak GPU" : NULL,
                           figures->job->growing_count > 0 ? "+>Growing by" : NULL);
    return layout;
}

static void add_usage_cells(const struct layout *layout, const struct node *node,
                            const struct usage *usage, int64_t gpu)
{
    static const char *const absences[] = {[PROCESS_UNREADABLE] = "unreadable",
                                           [PROCESS_NOT_STARTED] = "not started",
                                           [PROCESS_EXITED] = "exited"};
    struct grid *grid = layout->grid;
    enum process_state state = usage_state(usage);
    struct memory memory = usage_memory(usage);
    const int64_t sizes[] = {memory.pss_anon, memory.pss_file, memory.pss_shmem, memory.rss,
                             memory.hwm,      memory.vsize,    memory.swap,      memory.hugetlb};

    grid_count(grid, usage->pid > 0 ? usage->pid : UNKNOWN);
    grid_count(grid, usage->processes > 0 ? usage->processes : UNKNOWN);
    grid_keyed(grid, memory.pss,
               state == PROCESS_READ
                   ? format_figure(memory.pss, false, usage_is_lower_bound(usage)).text
                   : absences[state]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        grid_size(grid, sizes[i]);
    if (layout->with_gpu)
        grid_size(grid, gpu);
    grid_text(grid, usage->binding);
    if (layout->with_numa) {
        struct buffer text = {0};

        placement_describe(&text, node, usage);
        grid_text(grid, text.data)->tone =
            placement_far_node(node, usage) == UNKNOWN ? TONE_PLAIN : TONE_WARNING;
        buffer_release(&text);
    }
}

static void add_history_cells(const struct layout *layout, const struct rank_amount *rank)
{
    const struct history *history = rank->history;
    const struct statistics *statistics = &history->statistics;
    struct amount gpu = gpu_of_rank(layout->figures, rank);
    struct grid *grid = layout->grid;

    grid_count(grid, history->pid);
    grid_keyed(grid, rank->pss.bytes, report_amount(layout->report, rank->pss).text);
    grid_keyed(grid, history->peak.time_ms, format_duration(history->peak.time_ms).text);
    grid_size(grid, statistics->pss.mean);
    grid_size(grid, statistics->pss.low);
    grid_size(grid, history->peak.rss);
    grid_size(grid, max64(statistics->vsize.high, statistics->vsize_peak));
    grid_count(grid, statistics->samples);
    if (peak_has_outside_pss(layout->figures)) {
        grid_size(grid, history->extras->swap);
        grid_size(grid, history->extras->hugetlb);
    }
    if (layout->with_gpu)
        grid_bound(grid, gpu.bytes, gpu.partial);
    if (layout->report->job->growing_count == 0)
        return;
    struct grid_cell *growth =
        grid_text(grid, history->growth > 0 ? format_rate(history->growth).text : "");
    growth->key = history->growth;
    growth->tone = history->growth > 0 ? TONE_WARNING : TONE_PLAIN;
}

static void add_row(const struct layout *layout, const struct rank_amount *rank)
{
    if (layout->with_host)
        grid_text(layout->grid, rank->node->host);
    if (layout->with_step)
        grid_text(layout->grid, report_step(layout->report, rank->step));
    grid_count(layout->grid, rank->rank);
    if (rank->reading) {
        struct usage usage = rank_usage(rank);

        add_usage_cells(layout, rank->node, &usage, gpu_of_rank(layout->figures, rank).bytes);
    } else {
        add_history_cells(layout, rank);
    }
}

static void add_host_heading(struct report *report, const struct host_figures *host)
{
    size_t numa_count = host->nodes->node->numa_count;

    document_heading(
        report->document, "Host %s%s%s", host->name,
        host->memory_bytes == UNKNOWN
            ? ""
            : phrase_of(", %s of memory", format_size(host->memory_bytes).text).text,
        numa_count ? phrase_of(", %zu NUMA node%s", numa_count, plural(numa_count)).text : "");
}

static void add_table_of(struct report *report, const struct figures *figures,
                         const struct node_figures *nodes, size_t node_count)
{
    size_t count;
    struct rank_amount *ranks = figures_list_ranks(figures, nodes, node_count, &count);
    struct layout layout = open_table(report, figures, ranks, count, !figures->snapshot);

    for (size_t i = 0; figures->snapshot && i < node_count; i++) {
        if (!nodes[i].node->daemon_name)
            continue;
        if (layout.with_step)
            grid_text(layout.grid, NULL);
        grid_text(layout.grid, nodes[i].node->daemon_name);
        add_usage_cells(&layout, nodes[i].node, &nodes[i].reading->daemon, UNKNOWN);
    }
    for (size_t i = 0; i < count; i++)
        add_row(&layout, &ranks[i]);
    document_gap(report->document);
    free(ranks);
}

/* A snapshot has too many columns to spare one for the host, so each host gets a table. */
void add_rank_tables(struct report *report, const struct figures *figures)
{
    if (!figures->snapshot)
        add_table_of(report, figures, figures->nodes, figures->node_count);
    for (size_t i = 0; figures->snapshot && i < figures->host_count; i++) {
        add_host_heading(report, &figures->hosts[i]);
        add_table_of(report, figures, figures->hosts[i].nodes, figures->hosts[i].node_count);
    }
}

void add_page_rank_table(struct report *report, const struct figures *figures)
{
    size_t count, shown = 0;
    struct rank_amount *ranks =
        figures_list_ranks(figures, figures->nodes, figures->node_count, &count);
    bool *chosen = notable_ranks(ranks, count, PAGE_ROWS);
    struct layout layout = open_table(report, figures, ranks, count, true);

    for (size_t i = 0; i < count; i++) {
        shown += chosen[i];
        if (chosen[i])
            add_row(&layout, &ranks[i]);
    }
    if (shown < count)
        document_note(report->document,
                      "These are %zu of %zu ranks: those that grow or have far memory, then the "
                      "largest and the smallest; --format csv gives all.",
                      shown, count);
    if (layout.with_numa)
        document_note(report->document, "What is on a NUMA node is resident memory, not PSS: a "
                                        "shared page counts in full for each rank.");
    free(chosen);
    free(ranks);
}

void add_ranks_at(struct report *report, int64_t time_ms)
{
    struct ranks_at at = job_ranks_at(report->job, time_ms);
    size_t most = report->for_page ? PAGE_ROWS : report->in_full ? SIZE_MAX : RANKS_AT_SHOWN;
    bool with_step = report->job->record->step_count > 1;

    document_heading(report->document, "Memory (PSS) at %s: %s in %zu rank%s",
                     format_duration(time_ms).text, report_amount(report, at.total).text, at.count,
                     plural(at.count));
    document_gap(report->document);
    struct grid *grid = at.count
                            ? document_table(report->document, "Host", with_step ? "Step" : NULL,
                                             ">Rank", ">PSS", ">Its peak")
                            : NULL;

    for (const struct rank_amount *rank = at.ranks;
         rank < at.ranks + (at.count < most ? at.count : most); rank++) {
        struct amount peak = amount_at(&rank->history->peak);

        grid_text(grid, rank->node->host);
        if (with_step)
            grid_text(grid, report_step(report, rank->step));
        grid_count(grid, rank->rank);
        grid_keyed(grid, rank->pss.bytes, report_amount(report, rank->pss).text);
        grid_keyed(grid, peak.bytes, report_amount(report, peak).text);
    }
    document_gap(report->document);
    if (at.count > most)
        document_note(report->document, "These are the largest; --ranks shows all in a terminal.");
    if (at.total.partial)
        document_notice(report->document, TONE_WARNING, "Incomplete",
                        "part of the job was not seen; the report without --at says which");
    if (report->has_estimate)
        document_note(report->document, "~ marks an estimate: PSS was not read at that very time.");
    free(at.ranks);
}
