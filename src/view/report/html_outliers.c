#include "view/report/html_outliers.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/text.h"
#include "view/html/markup.h"
#include "view/html/page.h"
#include "view/prose.h"

/* An outlier is farther from the median than all three of these. The median deviation is used
 * because outliers do not inflate it, as they do the standard deviation. */
enum {
    FAR_DEVIATIONS = 7,
    FAR_PERCENT = 10,
    FAR_KIB = 256,
};

enum {
    FEWEST_PEERS = 3,
    TABLE_ROWS = 100, /* for each side */
    NAME_LETTERS = 64
};

struct outlier {
    struct member member; /* first, for member_compare */
    int64_t median;
    char measure[64];
};

static int compare_values(const void *left, const void *right)
{
    return compare64(*(const int64_t *)left, *(const int64_t *)right);
}

static int64_t median_of(int64_t *values, size_t count)
{
    SORT(values, count, compare_values);
    int64_t lower = values[(count - 1) / 2];

    return lower + (values[count / 2] - lower) / 2;
}

void outliers_find(struct outliers *outliers, const struct member *members, size_t count,
                   const char *measure)
{
    if (count < FEWEST_PEERS)
        return;
    int64_t *values = xcalloc(count, sizeof *values);

    for (size_t i = 0; i < count; i++)
        values[i] = members[i].pss;
    int64_t median = median_of(values, count);
    for (size_t i = 0; i < count; i++)
        values[i] = distance64(values[i], median);
    double far = fmax(FAR_DEVIATIONS * (double)median_of(values, count),
                      fmax((double)median * FAR_PERCENT / 100, FAR_KIB * KIB));

    for (size_t i = 0; i < count; i++) {
        if ((double)distance64(members[i].pss, median) <= far)
            continue;
        struct outlier *outlier = XAPPEND(outliers->items, outliers->count);

        *outlier = (struct outlier){.member = members[i], .median = median};
        snprintf(outlier->measure, sizeof outlier->measure, "%s", measure);
    }
    outliers->searched = true;
    free(values);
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

static void put_rows(struct page_table *table, struct outlier *items, size_t count)
{
    SORT(items, count, compare_distances);
    for (size_t i = 0; i < count && i < TABLE_ROWS; i++) {
        const struct member *member = &items[i].member;

        page_cell(table, member_name(member).text);
        page_cell_toned(table, is_high(&items[i]) ? TONE_BAD : TONE_WARNING,
                        is_high(&items[i]) ? "high" : "low");
        page_cell(table, items[i].measure);
        page_cell(table, format_figure(member->pss, member->estimated, false).text);
        page_cell_size(table, items[i].median);
    }
}

/* By number or name alone, so that even half of a large job fits. */
static void put_rest(FILE *out, struct outlier *items, size_t count, const char *side)
{
    if (count <= TABLE_ROWS)
        return;
    items += TABLE_ROWS;
    count -= TABLE_ROWS;
    SORT(items, count, member_compare);
    page_fold_open(out, "%zu more %s outlier%s", count, side, plural(count));
    fputs("<p class=\"note\">", out);
    for (size_t i = 0; i < count; i++) {
        const struct member *member = &items[i].member;

        fputs(i ? ", " : "", out);
        if (member->step && (i == 0 || !text_equal(member->step, items[i - 1].member.step))) {
            fputs("step ", out);
            markup_short_text(out, member->step, NAME_LETTERS);
            fputs(": ", out);
        }
        if (member->rank == UNKNOWN)
            markup_short_text(out, member->host, NAME_LETTERS);
        else
            fprintf(out, "%" PRId32, member->rank);
    }
    fputs("</p>\n", out);
    page_fold_close(out);
}

void outliers_finish(struct outliers *outliers, FILE *out, const char *noun)
{
    size_t high = 0;

    if (outliers->count == 0) {
        if (outliers->searched)
            page_note(out, "No %s is far from the others.", noun);
        return;
    }
    drop_repeats(outliers);
    while (high < outliers->count && is_high(&outliers->items[high]))
        high++;
    size_t low = outliers->count - high;

    page_paragraph(out, "Outliers among the %ss: %zu high, %zu low.", noun, high, low);
    struct page_table table = page_table_open(
        out, (const char *const[]){"Outlier", "Side", "Measure", ">PSS", ">Median", NULL});
    put_rows(&table, outliers->items, high);
    put_rows(&table, outliers->items + high, low);
    page_table_close(&table);
    put_rest(out, outliers->items, high, "high");
    put_rest(out, outliers->items + high, low, "low");
    page_note(out,
              "An outlier differs from the median by more than %d%%, %d KiB and %d times the "
              "median deviation.",
              FAR_PERCENT, FAR_KIB, FAR_DEVIATIONS);
    free(outliers->items);
    *outliers = (struct outliers){0};
}
