/* Prints a page that has every kind of block, with the data that is hardest to set. */
#include <stdlib.h>

#include "base/alloc.h"
#include "view/writer.h"

#define LONG_HOST(number)                                                                          \
    "compute-partition-highmem-node" number ".cluster.physics.university.example.org"

static const char *const hosts[] = {LONG_HOST("017"), LONG_HOST("018"), LONG_HOST("119")};
static const struct axis time_axis = {"Time", AXIS_MILLISECONDS, .from_zero = true};
static const struct axis pss_axis = {"PSS", AXIS_BYTES, .from_zero = true};

static void add_sortable(struct document *document)
{
    static const char *const names[] = {"n10", "n2", "login", "n1", "gpu7", "n21"};
    static const int64_t sizes[] = {900 * MIB, 2 * GIB, UNKNOWN, 5 * KIB, 1000 * MIB, 10 * GIB};
    struct grid *grid = document_table(document, "Host", ">Ranks", ">PSS");

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        grid_text(grid, names[i]);
        grid_count(grid, 12 - (int64_t)i);
        grid_size(grid, sizes[i])->tone = i == 5 ? TONE_BAD : TONE_PLAIN;
    }
}

static void add_lines(struct document *document)
{
    struct chart *chart = chart_create("Lines", time_axis, pss_axis);

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        chart_series(chart, SERIES_STEP, colour_of(i), hosts[i]);
        for (int second = 0; second <= 10; second += 5)
            chart_point(chart, 1000 * second, (100 * (double)(i + 1) + 10 * second) * MIB);
    }
    chart_series(chart, SERIES_DOTS, COLOUR_GREEN, NULL);
    chart_labelled_point(chart, 9000, 380 * MIB, "a label among the marks", true);
    chart_rule(chart, RULE_VERTICAL, 2000, COLOUR_GREY, "setup");
    chart_rule(chart, RULE_VERTICAL, 9500, COLOUR_GREY, "the solver has converged");
    document_chart(document, chart);
}

static void add_dots(struct document *document)
{
    struct chart *chart = chart_create("Dots", pss_axis, pss_axis);

    chart_series(chart, SERIES_DOTS, COLOUR_ORANGE, "ranks");
    chart_labelled_point(chart, GIB, GIB, "first", false);
    chart_labelled_point(chart, GIB, GIB, "second", false);
    chart_labelled_point(chart, GIB + MIB, GIB, "third", false);
    chart_labelled_point(chart, 2 * GIB, 3 * GIB, "alone", true);
    chart_labelled_point(chart, 4 * GIB, 2 * GIB, "crowd", false);
    chart_stand_for(chart, 499);
    chart_diagonal(chart, 1, "no change");
    document_chart(document, chart);
}

static void add_bars(struct document *document)
{
    struct bar bars[COUNT_OF(hosts)];

    for (size_t i = 0; i < COUNT_OF(hosts); i++)
        bars[i] = (struct bar){hosts[i], (400 - 300 * (double)i) * MIB, .colour = COLOUR_BLUE};
    document_bars(document, "Bars", AXIS_BYTES, bars, COUNT_OF(bars));
}

static void add_heatmap(struct document *document)
{
    struct chart_member ranks[200];

    for (size_t i = 0; i < COUNT_OF(ranks); i++)
        ranks[i] = (struct chart_member){.host = "n1", .rank = (int32_t)i};
    struct heatmap *map = heatmap_create(ranks, COUNT_OF(ranks), 10);

    for (size_t column = 0; column < 10; column++) {
        char *name = xasprintf("second %zu", column);

        heatmap_name_column(map, column, name);
        free(name);
        for (size_t i = 0; i < COUNT_OF(ranks); i++)
            heatmap_add(map, i, column, (100 + (i == 4 ? 50 * (int64_t)column : 0)) * MIB, false);
    }
    heatmap_mark_rank(map, 4, "growing");
    heatmap_mark_time(map, 2000, "setup");
    document_heatmap(document, map, "Map", 10000);
}

static void add_wide_table(struct document *document)
{
    const char *headings[16] = {"Host"};

    for (size_t i = 1; i < COUNT_OF(headings); i++)
        headings[i] = ">Hugetlb";
    struct grid *grid = document_table_of(document, headings, COUNT_OF(headings));

    for (size_t i = 0; i < COUNT_OF(hosts); i++) {
        grid_text(grid, hosts[i]);
        for (size_t j = 0; j < 15; j++)
            grid_bound(grid, 1023 * MIB, j == 0);
    }
}

int main(void)
{
    struct document *document = document_create("Sample", "mpirun app");

    document_verdict(document, TONE_WARNING, "One rank grows");
    document_notice(document, TONE_WARNING, "Warning", "A host was silent.");
    document_headline(document_fact(document, "Peak", "10.00 GiB at 3 s"), "10.00 GiB", "at 3 s");
    document_fact(document, "Growing", "rank 4 on %s", hosts[0])->tone = TONE_BAD;
    document_fact(document, "", "and no other");
    add_sortable(document);
    document_heading(document, "Charts");
    add_lines(document);
    add_dots(document);
    add_bars(document);
    add_heatmap(document);
    document_heading(document, "Every figure")->folded = true;
    add_wide_table(document);
    document_finish(document, DOCUMENT_HTML, stdout);
    return fclose(stdout) != 0;
}
