/* The table with a row for each process of the ranks that have several. */
#include <stdlib.h>

#include "view/report/sections.h"

enum {
    LONGEST_COMMAND = 44
};

struct layout {
    struct report *report;
    const struct figures *figures;
    struct grid *grid;
    size_t rows;
    int64_t oldest_ms; /* of the figures of live processes, or UNKNOWN */
};

static void open_table(struct layout *layout)
{
    struct document *document = layout->report->document;
    const struct figures *figures = layout->figures;

    document_gap(document);
    document_heading(document, "Processes of the ranks that have several (PSS)");
    document_gap(document);
    layout->grid = document_table(
        document, figures->host_count > 1 ? "Host" : NULL, figures->step_count > 1 ? "Step" : NULL,
        ">Rank", ">PID", "Command", figures->snapshot ? ">PSS" : ">Last",
        figures->snapshot ? ">Of the rank" : ">Peak", figures->snapshot ? NULL : ">Growing by");
}

static void open_row(struct layout *layout, const struct rank_amount *rank, int32_t pid,
                     const char *command)
{
    if (layout->rows++ == 0)
        open_table(layout);
    if (layout->figures->host_count > 1)
        grid_text(layout->grid, rank->node->host);
    if (layout->figures->step_count > 1)
        grid_text(layout->grid, report_step(layout->report, rank->step));
    grid_count(layout->grid, rank->rank);
    grid_count(layout->grid, pid);
    grid_clipped(layout->grid, command ? command : "-", LONGEST_COMMAND, "");
}

static void add_members(struct layout *layout, const struct rank_amount *rank)
{
    size_t count;
    struct usage usage = rank_usage(rank);
    const struct member_use *members = reading_members(rank->reading, &usage, &count);

    for (size_t i = 0; count > 1 && i < count; i++) {
        int64_t pss = members[i].pss;

        open_row(layout, rank, members[i].pid,
                 members[i].pid == UNKNOWN ? "[the rest]" : members[i].command);
        grid_size(layout->grid, pss);
        grid_keyed(layout->grid, pss,
                   pss < 0 || rank->pss.bytes <= 0 ? NULL
                                                   : format_share(pss, rank->pss.bytes).text);
    }
}

static void add_size(struct layout *layout, int64_t bytes, bool estimated)
{
    grid_keyed(layout->grid, bytes,
               report_amount(layout->report, (struct amount){bytes, false, estimated}).text);
}

static void add_watched(struct layout *layout, const struct rank_amount *rank)
{
    const struct processes *processes = &rank->history->extras->processes;
    const struct process_use *grower = history_grower(rank->history);

    for (size_t i = 0; i < processes->count; i++) {
        const struct process_use *process = &processes->items[i];
        struct phrase rest = phrase_of("[%d more]", (int)process->count);

        open_row(layout, rank, process->pid,
                 process->pid == UNKNOWN ? rest.text : process->command);
        if (process->ended)
            grid_keyed(layout->grid, UNKNOWN, "ended");
        else
            add_size(layout, process->pss, process->estimated);
        add_size(layout, process->peak, process->peak_estimated);
        grid_keyed(layout->grid, process->growth,
                   process->growth > 0 ? format_rate((double)process->growth).text : "")
            ->tone = process == grower ? TONE_WARNING : TONE_PLAIN;
        if (!process->ended && (layout->oldest_ms < 0 || processes->time_ms < layout->oldest_ms))
            layout->oldest_ms = processes->time_ms;
    }
}

static void explain_none(struct report *report, const struct figures *figures)
{
    const char *reason = "each rank had only one, or it is from a version that did not keep them";

    for (size_t i = 0; figures->snapshot && i < figures->node_count; i++)
        if (figures->nodes[i].reading->member_count > 0) {
            document_paragraph(report->document, "No rank had more than one process.");
            return;
        }
    if (figures->snapshot)
        reason = report->job->record->run.sampling.mappings
                     ? "no rank was read, or it is from a version that did not keep them"
                     : "a snapshot has them only with --detail";
    document_paragraph(report->document, "The record does not list the ranks' processes: %s.",
                       reason);
}

static bool grows(const struct rank_amount *rank)
{
    return rank->history && rank->history->growth > 0;
}

void add_process_table(struct report *report, const struct figures *figures)
{
    struct layout layout = {report, figures, .oldest_ms = UNKNOWN};
    size_t most = report->options.every_process ? SIZE_MAX : PAGE_ROWS;
    size_t count;
    struct rank_amount *ranks =
        figures_list_ranks(figures, figures->nodes, figures->node_count, &count);

    for (size_t i = 0; i < count && layout.rows < most; i++)
        if (grows(&ranks[i]))
            add_watched(&layout, &ranks[i]);
    for (size_t i = 0; i < count && layout.rows < most; i++)
        if (!grows(&ranks[i]))
            (figures->snapshot ? add_members : add_watched)(&layout, &ranks[i]);
    if (layout.rows >= most)
        document_note(report->document, "The table stops here; --processes gives all.");
    if (layout.oldest_ms != UNKNOWN)
        document_note(report->document, "The last figures are from %s or later.",
                      format_duration(layout.oldest_ms).text);
    if (layout.rows == 0 && report->options.every_process) {
        document_gap(report->document);
        explain_none(report, figures);
    }
    document_gap(report->document);
    free(ranks);
}

void add_growing_process(struct report *report, const struct history *rank)
{
    const struct process_use *grower = history_grower(rank);

    if (grower)
        document_fact(report->document, "", "in its process %d, %s, by %s", (int)grower->pid,
                      grower->command ? grower->command : "unnamed",
                      format_rate((double)grower->growth).text)
            ->tone = TONE_WARNING;
}
