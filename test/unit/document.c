/* One document, as each writer sets it. */
#include "unit.h"

#include "view/plain.h"
#include "view/writer.h"

static char *written(struct document *document, enum document_format format)
{
    char *text;
    size_t length;
    FILE *out = must(open_memstream(&text, &length));

    document_finish(document, format, out);
    assert_int_equal(fclose(out), 0);
    return text;
}

static void assert_written(struct document *document, enum document_format format,
                           const char *expected)
{
    char *text = written(document, format);

    assert_string_equal(text, expected);
    free(text);
}

static struct document *sample(void)
{
    struct document *document = document_create("Memory", "mpirun app");

    document_verdict(document, TONE_GOOD, "The job finished");
    document_notice(document, TONE_WARNING, "Warning", "n3 was silent");
    document_gap(document);
    document_table(document, "Empty");
    document_gap(document);
    document_heading(document, "Hosts");

    struct grid *grid = document_table(document, "Host", "+Kernel", ">Mean rank");
    grid_clipped(grid, "a-long-name", 8, "*");
    grid_text(grid, "6.1");
    grid_bound(grid, 2 * GIB, true);
    grid->detail = true;
    grid_text(grid, "n2");
    grid_text(grid, "6.2");
    grid_size(grid, UNKNOWN);
    document_headline(document_fact(document, "Peak", "2 GiB at 3 s"), "2 GiB", NULL);
    document_fact(document, "", "and again at 4 s");
    document_note(document, "Only a page has room.")->detail = true;
    return document;
}

static void terminal_leaves_out_detail(UNUSED void **state)
{
    assert_written(sample(), DOCUMENT_TERMINAL,
                   "The job finished\n"
                   "Warning       n3 was silent\n"
                   "\n"
                   "Hosts\n"
                   "HOST        MEAN RANK\n"
                   "a-lon...*  >=2.00 GiB\n"
                   "Peak          2 GiB at 3 s\n"
                   "              and again at 4 s\n");
}

static void idle_columns_are_left_out(UNUSED void **state)
{
    struct document *document = document_create("Memory", NULL);
    struct grid *grid = document_table(document, "?Step", "?>GPU", "?>Swap", ">+/-");

    for (int64_t i = 0; i < 2; i++) {
        grid_text(grid, i ? "" : NULL);
        grid_size(grid, i);
        grid_size(grid, -i);
        grid_size(grid, 0);
    }
    assert_written(document, DOCUMENT_TERMINAL, "GPU  +/-\n0 B  0 B\n1 B  0 B\n");
}

static void markdown_leaves_out_detail(UNUSED void **state)
{
    assert_written(sample(), DOCUMENT_MARKDOWN,
                   "## Memory\n\nmpirun app\n\n"
                   "**The job finished**\n\n"
                   "> **Warning:** n3 was silent\n\n"
                   "### Hosts\n\n"
                   "| Host | Mean rank |\n|---|--:|\n| a-long-name\\* | \\>=2.00 GiB |\n\n"
                   "- Peak: 2 GiB at 3 s\n"
                   "  - and again at 4 s\n");
}

static void page_has_everything(UNUSED void **state)
{
    char *page = written(sample(), DOCUMENT_HTML);

    assert_contains(page, "n3 was silent</p>\n<dl class=\"figure\"><dt>Peak</dt><dd>2 GiB</dd>");
    assert_contains(page, "<td>a-long-name*<td>6.1<td class=\"n\" data-key=\"2147483648\">");
    assert_contains(page, "<td>n2<td>6.2<td class=\"n\">-\n");
    assert_contains(page, "and again at 4 s");
    assert_contains(page, "Only a page has room.");
    assert_null(strstr(page, "Empty"));
    free(page);
}

static struct document *timeline(void)
{
    struct moment moments[] = {{.time_ms = 0, .pss = MIB}, {.time_ms = 30000, .pss = 8 * MIB}};
    struct curve curve = {.moments = moments, .count = 2, .known_ms = 60000, .ended_ms = UNKNOWN};
    struct document *document = document_create("Memory", NULL);

    document_timeline(document, "Timeline", &curve, 60000, NULL);
    return document;
}

static void timeline_is_in_every_format(UNUSED void **state)
{
    static const char *const parts[] = {[DOCUMENT_TERMINAL] = "Timeline      |___",
                                        [DOCUMENT_MARKDOWN] = "- Timeline:\n  ```\n  |▁▁▁",
                                        [DOCUMENT_HTML] = "Timeline\n|▁▁▁"};

    for (enum document_format format = 0; format < COUNT_OF(parts); format++) {
        char *text = written(timeline(), format);

        assert_contains(text, parts[format]);
        assert_contains(text, format == DOCUMENT_TERMINAL ? "###|\n" : "███|\n");
        free(text);
    }
}

static void users_text_makes_no_markdown(UNUSED void **state)
{
    static const char *const cases[][2] = {
        {"- item", "\\- item"},
        {"---", "\\---"},
        {"12. item", "12\\. item"},
        {"1.5 GiB, -2 MiB", "1.5 GiB, -2 MiB"},
        {"    code", "code"},
        {"# a|b", "\\# a\\|b"},
        {"<b>[a](b)`", "\\<b\\>\\[a\\](b)\\`"},
        {"@all www.a.b", "@&#8288;all www.&#8288;a.b"},
        {"a\nb", "a\\\\x0ab"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct document *document = document_create("T", NULL);
        char *expected = xasprintf("## T\n\n%s\n\n- %s\n", cases[i][1], cases[i][1]);

        document_paragraph(document, "%s", cases[i][0]);
        document_fact(document, "", "%s", cases[i][0]);
        assert_written(document, DOCUMENT_MARKDOWN, expected);
        free(expected);
    }
}

static void users_text_is_text_in_every_block(UNUSED void **state)
{
    static const char text[] = "<img>\033[2J";

    for (enum document_format format = 0; format <= DOCUMENT_HTML; format++) {
        struct document *document = document_create(text, text);
        struct heatmap *map = heatmap_create(&(struct chart_member){text, text, 0, 0, false}, 1, 1);

        document_verdict(document, TONE_BAD, text);
        document_notice(document, TONE_BAD, text, text);
        document_heading(document, text)->folded = true;
        document_headline(document_fact(document, text, text), text, text);
        document_paragraph(document, text);
        document_note(document, text);
        grid_text(document_table(document, text), text);
        document_bars(document, text, AXIS_BYTES, &(struct bar){text, 1, .group = text}, 1);
        heatmap_add(map, 0, 0, MIB, false);
        heatmap_name_column(map, 0, text);
        heatmap_mark_rank(map, 0, text);
        heatmap_mark_time(map, 1, text);
        document_heatmap(document, map, text, 2);

        char *all = written(document, format);
        assert_null(strchr(all, '\033'));
        assert_true((strstr(all, "<img>") != NULL) == (format == DOCUMENT_TERMINAL));
        free(all);
    }
}

static void long_names_stay_distinct(UNUSED void **state)
{
    static const char *const names[] = {"highmem-partition-node017.cluster.example.org",
                                        "highmem-partition-node018.cluster.example.org",
                                        "a-rack-with-a-long-name-and-node-1",
                                        "ééééééééééééééééééééé", "short"};
    static const char *const expected[] = {"…ode017.c…xample.org", "…ode018.c…xample.org",
                                           "a-rack-wi…and-node-1", "ééééééééé…éééééééééé", "short"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *clipped = plain_clip_among(names, COUNT_OF(names), i, 20);

        assert_string_equal(clipped, expected[i]);
        free(clipped);
    }
}

static void no_number_is_cut(UNUSED void **state)
{
    char *clipped = plain_clip("limit 1024.5 MiB of all 23.54 GiB here", 24);

    assert_string_equal(clipped, "limit … GiB here");
    free(clipped);
}

static void long_curve_is_thinned_but_keeps_its_extremes(UNUSED void **state)
{
    struct curve curve = {.count = 500000};
    struct chart *chart = chart_create("", (struct axis){.title = ""}, (struct axis){.title = ""});
    struct document *document = document_create("T", NULL);

    curve.moments = xcalloc(curve.count, sizeof *curve.moments);
    for (size_t i = 0; i < curve.count; i++)
        curve.moments[i] = (struct moment){(int64_t)i, .pss = i == 1234 ? 9 : i == 4321 ? 1 : 5};
    chart_series(chart, SERIES_STEP, COLOUR_RED, "");
    chart_curve(chart, &curve, 0);
    document_chart(document, chart);
    char *page = written(document, DOCUMENT_HTML);
    assert_in_range(strlen(page), 0, 200 * KIB);
    assert_contains(page, "\"9 (from 1234)\"");
    assert_contains(page, "\"1 (from 4321)\"");
    free(page);
    curve_release(&curve);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(terminal_leaves_out_detail),
        cmocka_unit_test(idle_columns_are_left_out),
        cmocka_unit_test(markdown_leaves_out_detail),
        cmocka_unit_test(page_has_everything),
        cmocka_unit_test(timeline_is_in_every_format),
        cmocka_unit_test(users_text_makes_no_markdown),
        cmocka_unit_test(users_text_is_text_in_every_block),
        cmocka_unit_test(long_names_stay_distinct),
        cmocka_unit_test(no_number_is_cut),
        cmocka_unit_test(long_curve_is_thinned_but_keeps_its_extremes),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
