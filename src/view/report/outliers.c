#include "view/report/outliers.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/spread.h"
#include "base/alloc.h"
#include "base/buffer.h"
#include "base/text.h"
#include "view/phrase.h"

enum {
    TABLE_ROWS = 100 /* for each side */
};

struct outlier {
    struct chart_member member; /* first, for member_compare */
    int64_t median;
    char measure[64];
};

void outliers_find(struct outliers *outliers, const struct chart_member *members, size_t count,
                   const char *measure)
{
    int64_t *sizes = xcalloc(count, sizeof *sizes);

    for (size_t i = 0; i < count; i++)
        sizes[i] = members[i].pss;
    struct spread spread = spread_of(sizes, count);

    for (size_t i = 0; i < count; i++) {
        if (!spread_is_outlier(&spread, members[i].pss))
            continue;
        struct outlier *outlier = XAPPEND(outliers->items, outliers->count);

        *outlier = (struct outlier){.member = members[i], .median = spread.median};
        snprintf(outlier->measure, sizeof outlier->measure, "%s", measure);
    }
    outliers->searched |= spread.far != UNKNOWN;
    free(sizes);
}

static bool is_high(const struct outlier *outlier)
{
    return outlier->member.pss > outlier->median;
}

static int compare_distances(const void *left, const void *right)
{
    const struct outlier *a = left;
    const struct outlier *b = right;
    int order =
        compare64(distance64(b->member.pss, b->median), distance64(a->member.pss, a->median));

    return order ? order : member_compare(a, b);
}

/* The high ones first, and each member's farthest figure before its others. */
static int compare_sides(const void *left, const void *right)
{
    if (is_high(left) != is_high(right))
        return is_high(left) ? -1 : 1;
    int order = member_compare(left, right);

    return order ? order : compare_distances(left, right);
}

static void drop_repeats(struct outliers *outliers)
{
    struct outlier *items = outliers->items;
    size_t kept = 0;

    SORT(items, outliers->count, compare_sides);
    for (size_t i = 0; i < outliers->count; i++)
        if (kept == 0 || is_high(&items[i]) != is_high(&items[kept - 1]) ||
            member_compare(&items[i], &items[kept - 1]) != 0)
            items[kept++] = items[i];
    outliers->count = kept;
}

/* By number or name alone, so that even half of a large job fits. */
static void name_rest(struct document *document, struct outlier *items, size_t count)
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
    document_note(document, "%zu more %s outlier%s: %s", count, is_high(items) ? "high" : "low",
                  plural(count), buffer_text(&text));
    buffer_release(&text);
}

static void add_side(struct document *document, struct grid *grid, struct outlier *items,
                     size_t count)
{
    SORT(items, count, compare_distances);
    for (size_t i = 0; i < count && i < TABLE_ROWS; i++) {
        const struct chart_member *member = &items[i].member;

        grid_text(grid, member_name(member).text);
        grid_text(grid, is_high(items) ? "high" : "low")->tone =
            is_high(items) ? TONE_BAD : TONE_WARNING;
        grid_text(grid, items[i].measure);
        grid_keyed(grid, member->pss, format_figure(member->pss, member->estimated, false).text);
        grid_size(grid, items[i].median);
    }
    if (count > TABLE_ROWS)
        name_rest(document, items + TABLE_ROWS, count - TABLE_ROWS);
}

void outliers_finish(struct outliers *outliers, struct document *document, const char *noun)
{
    size_t high = 0;

    if (outliers->count == 0) {
        if (outliers->searched)
            document_note(document, "No %s is far from the others.", noun);
        return;
    }
    drop_repeats(outliers);
    while (high < outliers->count && is_high(&outliers->items[high]))
        high++;
    size_t low = outliers->count - high;

    document_paragraph(document, "Outliers among the %ss: %zu high, %zu low.", noun, high, low);
    struct grid *grid = document_table(
        document, (const char *const[]){"Outlier", "Side", "Measure", ">PSS", ">Median", NULL});
    document_note(document,
                  "An outlier differs from the median by more than %d%%, %d KiB and %d times the "
                  "median deviation.",
                  FAR_PERCENT, FAR_KIB, FAR_DEVIATIONS);
    add_side(document, grid, outliers->items, high);
    add_side(document, grid, outliers->items + high, low);
    free(outliers->items);
    *outliers = (struct outliers){0};
}
