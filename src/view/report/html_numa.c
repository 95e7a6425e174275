/* The section of a record's page that sets each rank's NUMA placement beside its binding. */
#include <stdlib.h>

#include "analysis/breakdown.h"
#include "analysis/placement.h"
#include "base/alloc.h"
#include "view/html/page.h"
#include "view/prose.h"
#include "view/report/html_sections.h"

struct row {
    struct member rank;
    const struct node *node;
    const struct usage *usage;
    bool far;
};

/* The far ones come first, so that a table that is cut keeps them. */
static int compare_rows(const void *left, const void *right)
{
    const struct row *a = left;
    const struct row *b = right;

    return a->far != b->far ? compare64(b->far, a->far) : member_compare(&a->rank, &b->rank);
}

/* The caller frees them. */
static struct row *gather(const struct summary *summary, size_t *count)
{
    struct row *rows = NULL;

    for (size_t i = 0; i < summary->answer_count; i++) {
        const struct node *node = summary->answers[i].node;
        const struct reading *reading = summary->answers[i].reading;

        for (size_t j = 0; j < reading->rank_count; j++) {
            const struct usage *usage = &reading->ranks[j];
            struct member rank = {.host = node->host,
                                  .step = summary->step_count > 1 ? usage->step : NULL,
                                  .rank = usage->rank};

            if (usage->numa_count > 0)
                *XAPPEND(rows, *count) =
                    (struct row){rank, node, usage, placement_far_node(node, usage) != UNKNOWN};
        }
    }
    SORT(rows, *count, compare_rows);
    return rows;
}

static void write_table(FILE *out, const struct row *rows, size_t count)
{
    struct page_table table = page_table_open(
        out, (const char *const[]){"Rank", "CPUs", "Resident on each NUMA node", NULL});
    struct buffer text = {0};

    for (size_t i = 0; i < count && i < SECTION_TABLE_ROWS; i++) {
        buffer_clear(&text);
        placement_describe(&text, rows[i].node, rows[i].usage);
        page_cell(&table, member_name(&rows[i].rank).text);
        page_cell(&table, rows[i].usage->binding);
        page_cell_toned(&table, rows[i].far ? TONE_WARNING : TONE_PLAIN, buffer_text(&text));
    }
    page_table_close(&table);
    buffer_release(&text);
    if (count > SECTION_TABLE_ROWS)
        page_note(out, "These are %d of %zu, the far ones first; --format csv gives all.",
                  SECTION_TABLE_ROWS, count);
}

static void write_section(FILE *out, const struct summary *summary)
{
    size_t count = 0, far = 0;
    struct row *rows = gather(summary, &count);

    if (count == 0)
        return;
    while (far < count && rows[far].far)
        far++;
    page_section(out, "NUMA placement (%s)", snapshot_name(summary->snapshot).text);
    if (far > 0)
        page_notice(out, TONE_WARNING, "Far memory in %zu rank%s: %s.", far, plural(far),
                    PLACEMENT_FAR_CAUSE);
    page_fold_open(out, "Each rank's memory beside its binding");
    write_table(out, rows, count);
    page_note(out, "This is resident memory, not PSS: a shared page counts in full for each rank.");
    page_fold_close(out);
    free(rows);
}

void section_placement(const struct view *view)
{
    const struct snapshot *snapshot = breakdown_snapshot(view->record);
    struct summary summary;

    if (!snapshot && view->largest)
        snapshot = view->largest->snapshot;
    if (!snapshot)
        return;
    summary_build(&summary, view->record, snapshot);
    write_section(view->out, &summary);
    summary_release(&summary);
}
