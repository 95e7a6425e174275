/* The section of a record's page on where the memory goes. */
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "view/html/chart.h"
#include "view/html/page.h"
#include "view/report/html_sections.h"

enum {
    MAX_BARS = 12
};

static void write_bars(FILE *out, const struct breakdown_part *part, const char *owners)
{
    struct bar bars[MAX_BARS + 1];
    struct label others;
    size_t count = 0;
    int64_t rest = part->total;
    char *title =
        xasprintf("%s: %s in all", owners, format_figure(part->total, false, part->partial).text);

    for (; count < part->row_count && count < MAX_BARS; count++) {
        const struct mapping *row = &part->rows[count];

        bars[count] = (struct bar){row->name[0] == '/' ? text_basename(row->name) : row->name,
                                   plottable(row->pss), colour_of(row->kind),
                                   mapping_kind_name(row->kind), false};
        rest -= max64(row->pss, 0);
    }
    if (count < part->row_count) {
        snprintf(others.text, sizeof others.text, "%zu more", part->row_count - count);
        bars[count++] = (struct bar){others.text, plottable(rest), COLOUR_GREY, NULL, false};
    }
    chart_bars(out, CHART_IN_PAGE, title, AXIS_BYTES, bars, count);
    free(title);
}

static void write_part(FILE *out, const struct breakdown_part *part, const char *owners)
{
    if (part->row_count == 0)
        return;
    write_bars(out, part, owners);
    page_note(out, "Of this, %s is memprofile's own.", format_size(part->own).text);
    if (part->row_count > SECTION_TABLE_ROWS)
        page_fold_open(out, "A table of the %d largest, of %zu", SECTION_TABLE_ROWS,
                       part->row_count);
    else
        page_fold_open(out, "As a table");
    struct page_table table =
        page_table_open(out, (const char *const[]){"Mapping", "Kind", ">PSS", ">Share", NULL});

    for (size_t i = 0; i < part->row_count && i < SECTION_TABLE_ROWS; i++) {
        const struct mapping *row = &part->rows[i];

        page_cell_printf(&table, "%.255s", row->name);
        page_cell(&table, mapping_kind_name(row->kind));
        page_cell_size(&table, row->pss);
        if (part->total > 0 && row->pss >= 0)
            page_cell_printf(&table, "%.1f%%", 100 * (double)row->pss / (double)part->total);
        else
            page_cell(&table, NULL);
    }
    page_table_close(&table);
    page_fold_close(out);
}

void section_breakdown(const struct view *view)
{
    const struct snapshot *snapshot = breakdown_snapshot(view->record);
    struct breakdown breakdown;

    if (!snapshot && !view->has_curves && !view->largest)
        return;
    page_section(view->out, "Where it goes");
    if (!snapshot) {
        page_paragraph(view->out, "%s",
                       view->record->run.sampling.mappings
                           ? "No reading of the mappings was recorded."
                           : "Run with --detail, or MEMPROFILE_DETAIL=mappings, to split PSS by "
                             "library, heap, stack and shared segment.");
        return;
    }
    breakdown_build(&breakdown, view->record, snapshot);
    page_paragraph(view->out, "PSS by mapping, summed over all hosts. Snapshot: %s.",
                   snapshot_name(snapshot).text);
    write_part(view->out, &breakdown.ranks, "Ranks");
    write_part(view->out, &breakdown.daemons, "Daemons");
    if (breakdown.agent_pss != UNKNOWN)
        page_note(view->out, "memprofile's agents, which are in neither, hold %s.",
                  format_size(breakdown.agent_pss).text);
    breakdown_release(&breakdown);
}
