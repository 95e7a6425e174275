/* The marks that an application set, one to a row. */
#include <stdlib.h>

#include "base/alloc.h"
#include "view/report/sections.h"

enum {
    BRIEF_MARKS = 10,
    MARKS_AT_EACH_END = 4,
    BRIEF_NAME = 24
};

struct row {
    const struct round *round;
    struct rank_totals ranks;
    struct amount daemons;
    struct amount gpu;
};

static void add_row(struct grid *grid, const struct row *row, const struct row *before,
                    bool in_full, bool with_gpu)
{
    const struct rank_totals *ranks = &row->ranks;
    struct amount total = ranks->total;

    grid_clipped(grid, *row->round->mark ? row->round->mark : "\"\"",
                 in_full ? SIZE_MAX : BRIEF_NAME, mark_suffix(row->round).text);
    grid_keyed(grid, row->round->time_ms, format_duration(row->round->time_ms).text);
    grid_count(grid, (int64_t)ranks->compared);
    grid_bound(grid, total.bytes, total.partial);
    if (before && amount_is_whole(total) && amount_is_whole(before->ranks.total)) {
        int64_t change = total.bytes - before->ranks.total.bytes;

        grid_printf(grid, "%c%s", change < 0 ? '-' : '+', format_size(llabs(change)).text)->key =
            (double)change;
    } else {
        grid_text(grid, NULL);
    }
    grid_bound(grid, ranks->max.bytes, total.partial);
    if (with_gpu)
        grid_bound(grid, row->gpu.bytes, row->gpu.partial);
    grid_size(grid, ranks->mean.bytes);
    grid_size(grid, ranks->min.bytes);
    grid_bound(grid, row->daemons.bytes, row->daemons.partial);
}

static void add_rows(struct report *report, const struct row *rows, size_t count, size_t largest)
{
    bool in_full = report->in_full || report->options.every_mark;
    size_t brief_rows = 0, page_rows = 0;
    bool with_gpu = false;

    for (size_t i = 0; i < count; i++)
        with_gpu |= rows[i].gpu.bytes > 0;
    document_gap(report->document);
    document_heading(report->document, "Marks")->detail = true;
    struct grid *grid =
        document_table(report->document, "Mark", ">At", ">Ranks", ">Total", ">Change", ">Max rank",
                       with_gpu ? ">GPU total" : NULL, "+>Mean rank", "+>Min rank", "+>Daemons");
    for (size_t i = 0; i < count; i++) {
        grid->detail = !in_full && count > BRIEF_MARKS && i != largest && i >= MARKS_AT_EACH_END &&
                       count - i > MARKS_AT_EACH_END;
        if (grid->detail && (!report->for_page || i >= PAGE_ROWS))
            continue;
        add_row(grid, &rows[i], i ? &rows[i - 1] : NULL, in_full, with_gpu);
        brief_rows += !grid->detail;
        page_rows++;
    }
    grid_left_out(grid, "('memprofile report --mark NAME' shows one in full)");
    if (brief_rows < count)
        grid_left_out(
            grid,
            "(first, largest and last: %zu of %zu; 'memprofile report --marks' shows all, "
            "and --mark NAME one in full)",
            brief_rows, count);
    if (page_rows < count)
        document_note(report->document, "These are %zu of %zu marks; --marks gives all.", page_rows,
                      count)
            ->detail = true;
    document_gap(report->document);
}

void add_mark_table(struct report *report)
{
    const struct record *record = report->job->record;
    struct row *rows = NULL;
    size_t count = 0, largest = 0;

    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];

        if (!snapshot_is_mark(snapshot))
            continue;
        struct figures figures = figures_at(report->job, snapshot);
        struct gpu_figures gpu = gpu_figures_of(&figures);

        *XAPPEND(rows, count) =
            (struct row){&snapshot->round, figures.ranks, figures.daemons.total, gpu.total};
        gpu_figures_release(&gpu);
        if (figures.ranks.total.bytes > rows[largest].ranks.total.bytes)
            largest = count - 1;
        figures_release(&figures);
    }
    if (count > 0)
        add_rows(report, rows, count, largest);
    free(rows);
}
