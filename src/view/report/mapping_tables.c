/* Where a snapshot's memory goes, by mapping. */
#include "analysis/breakdown.h"
#include "base/text.h"
#include "view/report/sections.h"

enum {
    BRIEF_NAME = 34,
    RANK_ROWS = 10,
    FEW_ROWS = 5, /* of the daemons, or in a summary */
    MAX_BARS = 12
};

static void add_figures(struct grid *grid, const struct breakdown_part *part, const char *kind,
                        int64_t bytes)
{
    grid_text(grid, kind);
    grid_size(grid, bytes);
    grid_size(grid, breakdown_mean(part, bytes));
    grid_keyed(grid, bytes, format_share(bytes, part->total).text);
}

/* What the first `shown` rows leave of the total. */
static int64_t rest_of(const struct breakdown_part *part, size_t shown)
{
    int64_t rest = part->total;

    for (size_t i = 0; i < shown; i++)
        rest = max64(rest - max64(part->rows[i].pss, 0), 0);
    return rest;
}

static void add_bars(struct report *report, const struct breakdown_part *part, const char *noun)
{
    struct bar bars[MAX_BARS + 1];
    struct phrase others = phrase_of("%zu more", part->row_count - MAX_BARS);
    size_t count = 0;

    for (; count < part->row_count && count < MAX_BARS; count++) {
        const struct mapping *row = &part->rows[count];

        bars[count] = (struct bar){row->name[0] == '/' ? text_basename(row->name) : row->name,
                                   plottable(row->pss), colour_of(row->kind),
                                   mapping_kind_name(row->kind), false};
    }
    if (count < part->row_count)
        bars[count++] =
            (struct bar){others.text, plottable(rest_of(part, MAX_BARS)), COLOUR_GREY, NULL, false};
    document_bars(report->document,
                  phrase_of("PSS of the %ss by mapping: %s in all", noun,
                            format_figure(part->total, false, part->partial).text)
                      .text,
                  AXIS_BYTES, bars, count);
}

static void add_part(struct report *report, const struct breakdown_part *part, const char *noun,
                     size_t rows, bool with_bars)
{
    size_t room = report->options.every_mapping ? SIZE_MAX : rows;
    size_t shown = part->row_count - 1 <= room ? part->row_count : room;
    /* The tables without bars, of which there may be many, share one table's room. */
    size_t page_room =
        !report->for_page ? 0 : PAGE_ROWS / (with_bars ? 1 : report->job->record->snapshot_count);

    if (part->row_count == 0)
        return;
    if (with_bars)
        add_bars(report, part, noun);
    struct grid *grid = document_table(report->document, phrase_of("In %ss", noun).text, "Kind",
                                       ">Total", phrase_of(">Per %s", noun).text, ">Share");

    for (size_t i = 0; i < shown || (i < page_room && i < part->row_count); i++) {
        grid->role = i < shown ? ROW_PLAIN : ROW_FOLDED;
        grid_clipped(grid, part->rows[i].name, room == SIZE_MAX ? SIZE_MAX : BRIEF_NAME, "");
        add_figures(grid, part, mapping_kind_name(part->rows[i].kind), part->rows[i].pss);
    }
    grid->role = ROW_REST;
    if (shown < part->row_count) {
        grid_printf(grid, "(%zu others; see --mappings)", part->row_count - shown);
        add_figures(grid, part, "", rest_of(part, shown));
    }
    grid->role = ROW_TOTAL;
    grid_printf(grid, "Total of %zu %s%s%s%s", part->count, noun, plural(part->count),
                part->has_script ? " and the script" : "", part->partial ? " read" : "");
    add_figures(grid, part, "", part->total);
    if (shown < page_room && page_room < part->row_count)
        document_note(report->document, "The page has the %zu largest of %zu mappings.", page_room,
                      part->row_count);
    const struct block *fact = document_fact(report->document, "By kind", "%s", "");

    for (enum mapping_kind kind = 0; kind <= MAPPING_PROFILER; kind++)
        if (part->by_kind[kind] > 0)
            document_append(report->document, "%s%s %s", fact->length ? ", " : "",
                            mapping_kind_name(kind), format_size(part->by_kind[kind]).text);
    document_gap(report->document);
}

static void describe_own(struct buffer *text, const struct breakdown_part *part, const char *noun)
{
    if (part->own != UNKNOWN)
        buffer_printf(text, "%s%s (%s) of the %ss' total", text->length ? "; " : "",
                      format_size(part->own).text, format_share(part->own, part->total).text, noun);
}

void add_mapping_tables(struct report *report, const struct figures *figures)
{
    if (!snapshot_has_mappings(figures->snapshot))
        return;
    bool with_bars =
        report->for_page && figures->snapshot == breakdown_snapshot(report->job->record);
    SCOPED(buffer) own = {0};
    SCOPED(breakdown) breakdown;

    breakdown_of(&breakdown, figures);
    add_part(report, &breakdown.ranks, "rank", report->is_summary ? FEW_ROWS : RANK_ROWS,
             with_bars);
    report->document->extra = EXTRA_NEVER;
    add_part(report, &breakdown.daemons, "daemon", FEW_ROWS, with_bars);
    describe_own(&own, &breakdown.ranks, "rank");
    describe_own(&own, &breakdown.daemons, "daemon");
    if (breakdown.agent_count > 0)
        buffer_printf(&own, "%s%s in %zu agent%s, outside the totals", own.length ? "; " : "",
                      format_size(breakdown.agent_pss).text, breakdown.agent_count,
                      plural(breakdown.agent_count));
    if (own.length > 0)
        document_fact(report->document, "Our share", "%s", buffer_text(&own));
    document_gap(report->document);
}
