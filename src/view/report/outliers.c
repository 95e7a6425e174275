/* The table of ranks or hosts that are far from the rest. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/report/sections.h"

enum {
    TABLE_ROWS = 100 /* for each side */
};

/* By number or name alone, so that even half of a large job fits. */
static void name_rest(struct document *document, struct outlier *items, size_t count, bool is_high)
{
    struct buffer text = {0};

    SORT(items, count, member_compare);
    for (size_t i = 0; i < count; i++) {
        const struct chart_member *member = &items[i].member;

        buffer_add_text(&text, i ? ", " : "");
        if (member->step && (i == 0 || !text_equal(member->step, items[i - 1].member.step)))
            buffer_printf(&text, "of %.100s: ", member->step);
        if (member->rank == UNKNOWN)
            buffer_printf(&text, "%.255s", member->host);
        else
            buffer_printf(&text, "%" PRId32, member->rank);
    }
    document_note(document, "%zu more %s outlier%s: %s", count, is_high ? "high" : "low",
                  plural(count), buffer_text(&text));
    buffer_release(&text);
}

static void add_side(struct document *document, struct grid *grid, struct outlier *items,
                     size_t count, bool is_high)
{
    for (size_t i = 0; i < count && i < TABLE_ROWS; i++) {
        const struct chart_member *member = &items[i].member;

        grid_text(grid, member_name(member).text);
        grid_text(grid, is_high ? "high" : "low")->tone = is_high ? TONE_BAD : TONE_WARNING;
        grid_text(grid, items[i].measure);
        grid_keyed(grid, member->pss, format_figure(member->pss, member->estimated, false).text);
        grid_size(grid, items[i].median);
    }
    if (count > TABLE_ROWS)
        name_rest(document, items + TABLE_ROWS, count - TABLE_ROWS, is_high);
}

void add_outliers(struct outliers *outliers, struct document *document, const char *noun)
{
    if (outliers->count == 0) {
        if (outliers->searched)
            document_note(document, "No %s is far from the others.", noun);
        return;
    }
    size_t high = outliers_sort(outliers);
    size_t low = outliers->count - high;

    document_paragraph(document, "Outliers among the %ss: %zu high, %zu low.", noun, high, low);
    struct grid *grid = document_table(document, "Outlier", "Side", "Measure", ">PSS", ">Median");
    document_note(document,
                  "An outlier differs from the median by more than %d%%, %d KiB and %d times the "
                  "median deviation.",
                  FAR_PERCENT, FAR_KIB, FAR_DEVIATIONS);
    add_side(document, grid, outliers->items, high, true);
    add_side(document, grid, outliers->items + high, low, false);
    free(outliers->items);
    *outliers = (struct outliers){0};
}
