/* The tables with a row for each rank, and for each process of the ranks that have several. */
#include <stdlib.h>

#include "analysis/extremes.h"
#include "analysis/placement.h"
#include "view/report/sections.h"

enum {
    RANKS_AT_SHOWN = 8,
    LONGEST_COMMAND = 44
};

#define PLACE_HEADINGS "?Host", "?Step", ">Rank"

static void add_place(struct grid *grid, const struct figures *figures,
                      const struct rank_amount *rank, bool with_host)
{
    grid_text(grid, with_host ? rank->node->host : NULL);
    grid_text(grid, figures_step_label(figures, rank->step));
    grid_count(grid, rank->rank);
}

static void add_growth(struct grid *grid, double rate, bool is_warning)
{
    struct grid_cell *cell = grid_text(grid, rate > 0 ? format_rate(rate).text : "");

    cell->key = fmax(rate, 0);
    cell->tone = is_warning ? TONE_WARNING : TONE_PLAIN;
}

static void add_usage_cells(struct grid *grid, const struct node *node, const struct usage *usage,
                            int64_t gpu)
{
    static const char *const absences[] = {[PROCESS_UNREADABLE] = "unreadable",
                                           [PROCESS_NOT_STARTED] = "not started",
                                           [PROCESS_EXITED] = "exited"};
    enum process_state state = usage_state(usage);
    struct memory memory = usage_memory(usage);
    const int64_t sizes[] = {memory.pss_anon, memory.pss_file, memory.pss_shmem,
                             memory.rss,      memory.hwm,      memory.vsize,
                             memory.swap,     memory.hugetlb,  gpu};
    SCOPED(buffer) numa = {0};

    grid_count(grid, usage->pid > 0 ? usage->pid : UNKNOWN);
    grid_count(grid, usage->processes > 0 ? usage->processes : UNKNOWN);
    grid_keyed(grid, memory.pss,
               state == PROCESS_READ
                   ? format_figure(memory.pss, false, usage_is_lower_bound(usage)).text
                   : absences[state]);
    for (size_t i = 0; i < COUNT_OF(sizes); i++)
        grid_size(grid, sizes[i]);
    grid_text(grid, usage->binding);
    placement_describe(&numa, node, usage);
    grid_text(grid, numa.data)->tone =
        placement_far_node(node, usage) == UNKNOWN ? TONE_PLAIN : TONE_WARNING;
}

static void add_row(struct report *report, struct grid *grid, const struct figures *figures,
                    const struct rank_amount *rank, bool with_host)
{
    const struct history *history = rank->history;
    struct amount gpu = gpu_of_rank(figures, rank);

    add_place(grid, figures, rank, with_host);
    if (rank->reading) {
        add_usage_cells(grid, rank->node, rank->usage, gpu.bytes);
        return;
    }
    grid_count(grid, history->pid);
    report_cell(report, grid, rank->pss);
    grid_keyed(grid, history->peak.time_ms, format_duration(history->peak.time_ms).text);
    grid_size(grid, history->statistics.pss.mean);
    grid_size(grid, history->statistics.pss.low);
    grid_size(grid, history->peak.rss);
    grid_size(grid, max64(history->statistics.vsize.high, history->statistics.vsize_peak));
    grid_count(grid, history->statistics.samples);
    grid_size(grid, history->extras->swap);
    grid_size(grid, history->extras->hugetlb);
    grid_bound(grid, gpu.bytes, gpu.partial);
    add_growth(grid, history->growth, history->growth > 0);
}

/* A table that is not `whole` is for a page, and has no daemons. */
static void add_table_of(struct report *report, const struct figures *figures,
                         const struct node_figures *nodes, size_t node_count, bool whole)
{
    size_t count;
    struct rank_amount *ranks = figures_list_ranks(figures, nodes, node_count, &count);
    bool *chosen = notable_ranks(ranks, count, PAGE_ROWS), has_numa = false;
    struct grid *grid =
        figures->snapshot
            ? document_table(report->document, PLACE_HEADINGS, ">PID", ">Procs", ">PSS", ">Anon",
                             ">File", ">Shared", ">RSS", ">HWM", ">Virtual", ">Swap", ">Hugetlb",
                             "?>GPU", "CPUs", "?Resident on NUMA node")
            : document_table(report->document, PLACE_HEADINGS, ">PID", ">Peak", ">At", ">Mean",
                             ">Low", ">Peak RSS", ">Virtual", ">Samples", "?>Swap", "?>Hugetlb",
                             "?>Peak GPU", "?+>Growing by");

    for (size_t i = 0; whole && figures->snapshot && i < node_count; i++) {
        if (!nodes[i].node->daemon_name)
            continue;
        grid_text(grid, NULL);
        grid_text(grid, NULL);
        grid_text(grid, nodes[i].node->daemon_name);
        add_usage_cells(grid, nodes[i].node, &nodes[i].reading->daemon, UNKNOWN);
    }
    for (size_t i = 0; i < count; i++) {
        has_numa |= ranks[i].reading && ranks[i].usage->numa_count > 0;
        if (offer_row(report, whole, chosen[i]))
            add_row(report, grid, figures, &ranks[i], !whole || !figures->snapshot);
    }
    note_left_out(report, "those that grow or have far memory, then the extremes", "ranks",
                  "--format csv");
    if (has_numa && !whole)
        document_note(report->document, "What is on a NUMA node is resident memory, not PSS: a "
                                        "shared page counts in full for each rank.");
    document_gap(report->document);
    free(chosen);
    free(ranks);
}

/* A snapshot has too many columns to spare one for the host, so in a terminal each host gets a
 * table. */
void add_rank_tables(struct report *report, const struct figures *figures, bool whole)
{
    if (!figures->snapshot || !whole)
        add_table_of(report, figures, figures->nodes, figures->node_count, whole);
    for (size_t i = 0; whole && figures->snapshot && i < figures->host_count; i++) {
        const struct host_figures *host = &figures->hosts[i];
        size_t numa_count = host->nodes->node->numa_count;

        document_heading(report->document, "Host %s", host->name);
        if (host->memory_bytes != UNKNOWN)
            document_append(report->document, ", %s of memory",
                            format_size(host->memory_bytes).text);
        if (numa_count > 0)
            document_append(report->document, ", %zu NUMA node%s", numa_count, plural(numa_count));
        add_table_of(report, figures, host->nodes, host->node_count, true);
    }
}

void add_ranks_at(struct report *report, int64_t time_ms)
{
    struct document *document = report->document;
    struct ranks_at at = job_ranks_at(report->job, time_ms);

    document_heading(document, "Memory (PSS) at %s: %s in %zu rank%s",
                     format_duration(time_ms).text, report_amount(report, at.total).text, at.count,
                     plural(at.count));
    document_gap(document);
    struct grid *grid = document_table(document, PLACE_HEADINGS, ">PSS", ">Its peak");

    for (size_t i = 0; i < at.count; i++) {
        const struct rank_amount *rank = &at.ranks[i];

        if (!offer_row(report, i < RANKS_AT_SHOWN || (report->in_full && !report->for_page),
                       i < PAGE_ROWS))
            continue;
        grid_text(grid, rank->node->host);
        grid_text(grid,
                  report->job->record->step_count > 1 ? report_step(report, rank->step) : NULL);
        grid_count(grid, rank->rank);
        report_cell(report, grid, rank->pss);
        report_cell(report, grid, amount_at(&rank->history->peak));
    }
    note_left_out(report, "the largest", "ranks", "--ranks");
    document_gap(document);
    if (at.total.partial)
        document_notice(document, TONE_WARNING, "Incomplete",
                        "part of the job was not seen; the report without --at says which");
    free(at.ranks);
}

struct process_table {
    struct report *report;
    const struct figures *figures;
    struct grid *grid;
};

/* A page has room for more rows of the ranks that grow. */
static void add_process(struct process_table *table, const struct rank_amount *rank,
                        const struct process_use *process)
{
    struct report *report = table->report;
    const struct history *history = rank->history;
    size_t room = history && history->growth > 0 ? 2 * PAGE_ROWS : PAGE_ROWS;
    struct phrase rest =
        history ? phrase_of("[%d more]", (int)process->count) : phrase_of("[the rest]");
    const char *command = process->pid == UNKNOWN ? rest.text : process->command;

    if (!table->grid) {
        document_heading(report->document, "Processes of the ranks that have several (PSS)");
        document_gap(report->document);
        table->grid = document_table(report->document, PLACE_HEADINGS, ">PID", "Command",
                                     history ? ">Last" : ">PSS", history ? ">Peak" : ">Of the rank",
                                     history ? ">Growing by" : "?");
    }
    if (!offer_row(report, report->options.every_process, report->rows_shown < room))
        return;
    add_place(table->grid, table->figures, rank, table->figures->host_count > 1);
    grid_count(table->grid, process->pid);
    grid_clipped(table->grid, command ? command : "-", LONGEST_COMMAND, "");
    if (process->ended)
        grid_text(table->grid, "ended");
    else
        report_cell(report, table->grid, (struct amount){process->pss, false, process->estimated});
    if (history)
        report_cell(report, table->grid,
                    (struct amount){process->peak, false, process->peak_estimated});
    else
        grid_keyed(table->grid, process->pss,
                   process->pss < 0 || rank->pss.bytes <= 0
                       ? NULL
                       : format_share(process->pss, rank->pss.bytes).text);
    add_growth(table->grid, (double)process->growth, history && process == history_grower(history));
}

void add_process_table(struct report *report, const struct figures *figures)
{
    struct process_table table = {report, figures, NULL};
    int64_t oldest_ms = INT64_MAX; /* of the figures of live processes */
    size_t count;
    struct rank_amount *ranks =
        figures_list_ranks(figures, figures->nodes, figures->node_count, &count);

    document_gap(report->document);
    for (const struct rank_amount *rank = ranks; figures->snapshot && rank < ranks + count;
         rank++) {
        size_t member_count;
        const struct member_use *members =
            reading_members(rank->reading, rank->usage, &member_count);

        for (size_t i = 0; member_count > 1 && i < member_count; i++)
            add_process(&table, rank,
                        &(struct process_use){.pid = members[i].pid,
                                              .command = members[i].command,
                                              .pss = members[i].pss});
    }
    for (const struct rank_amount *rank = ranks; !figures->snapshot && rank < ranks + count;
         rank++) {
        const struct processes *processes = &rank->history->extras->processes;

        for (size_t i = 0; i < processes->count; i++) {
            add_process(&table, rank, &processes->items[i]);
            if (!processes->items[i].ended)
                oldest_ms = min64(oldest_ms, processes->time_ms);
        }
    }
    note_left_out(report, "the first", "processes", "--processes");
    if (oldest_ms < INT64_MAX)
        document_note(report->document, "The last figures are from %s or later.",
                      format_duration(oldest_ms).text);
    if (!table.grid && report->options.every_process)
        document_paragraph(
            report->document, "The record does not list the ranks' processes: %s.",
            figures->snapshot && !report->job->record->run.sampling.mappings
                ? "a snapshot has them only with --detail"
                : "no rank had more than one, or it is from a version that did not keep them");
    document_gap(report->document);
    free(ranks);
}
