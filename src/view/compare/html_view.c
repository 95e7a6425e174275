/* A comparison as a page with plots. */
#include <math.h>
#include <stdlib.h>

#include "analysis/timeline.h"
#include "base/alloc.h"
#include "view/compare/document.h"
#include "view/compare/wording.h"
#include "view/html/chart.h"
#include "view/html/page.h"

enum {
    MAX_BARS = 24,
    MAX_DOTS = 1000
};

static const enum tone tones[] = {[RULING_NONE] = TONE_PLAIN,
                                  [RULING_PASSED] = TONE_GOOD,
                                  [RULING_NOISE] = TONE_GOOD,
                                  [RULING_UNDECIDED] = TONE_WARNING,
                                  [RULING_FAILED] = TONE_BAD};

static void warning(FILE *out, const char *text)
{
    page_notice(out, TONE_WARNING, "%s", text);
}

static void heading(FILE *out, const char *text)
{
    page_section(out, "%s", text);
}

static void note(FILE *out, const char *text)
{
    page_note(out, "%s", text);
}

static void table(FILE *out, const struct sheet *sheet)
{
    struct page_table cells = page_table_open(out, sheet->headings);

    for (size_t i = 0; i < sheet->row_count; i++) {
        const struct sheet_row *row = &sheet->rows[i];

        for (size_t column = 0; sheet->headings[column]; column++)
            page_cell_toned(&cells, sheet->headings[column + 1] ? TONE_PLAIN : tones[row->ruling],
                            row->cells[column]);
    }
    page_table_close(&cells);
}

static void plot_changes(FILE *out, const char *title, const struct sheet *sheet)
{
    struct bar bars[MAX_BARS];

    if (sheet->row_count > MAX_BARS)
        return;
    for (size_t i = 0; i < sheet->row_count; i++) {
        const struct sheet_row *row = &sheet->rows[i];

        bars[i] = (struct bar){row->cells[0], row->change,
                               row->change > 0 ? COLOUR_ORANGE : COLOUR_BLUE, NULL, false};
    }
    chart_bars(out, CHART_IN_PAGE, title, AXIS_BYTES, bars, sheet->row_count);
}

static void plot_ranks(FILE *out, const struct pair *pair)
{
    struct chart *chart =
        chart_create(pair->rank_count > MAX_DOTS ? "The most changed ranks, new against old"
                                                 : "Each rank, new against old",
                     (struct axis){"Old PSS", AXIS_BYTES, false, true},
                     (struct axis){"New PSS", AXIS_BYTES, false, true});

    chart_series(chart, SERIES_DOTS, COLOUR_ORANGE, NULL);
    for (size_t i = 0; i < pair->rank_count && i < MAX_DOTS; i++) {
        const struct amount *old = &pair->ranks[i].amounts[SIDE_OLD];
        const struct amount *new = &pair->ranks[i].amounts[SIDE_NEW];

        if (old->bytes < 0 || new->bytes < 0)
            continue;
        char *name = rank_name(pair, &pair->ranks[i]);
        char *label = xasprintf("rank %s: %s", name, format_change(pair->ranks[i].amounts).text);
        chart_labelled_point(chart, (double)old->bytes, (double)new->bytes, label, i == 0);
        free(label);
        free(name);
    }
    chart_diagonal(chart, 1, "no change");
    chart_finish(chart, out, CHART_IN_PAGE);
}

static void add_timeline(struct chart *chart, const struct record *record, enum side side)
{
    struct timeline timeline;

    timeline_build(&timeline, record);
    chart_series(chart, SERIES_STEP, side == SIDE_OLD ? COLOUR_BLUE : COLOUR_ORANGE,
                 side_name(side));
    chart_curve(chart, &timeline.curve,
                timeline.curve.ended_ms >= 0 ? timeline.curve.ended_ms : timeline.curve.known_ms);
    timeline_release(&timeline);
}

static void plot_timelines(FILE *out, const struct record *const records[SIDES])
{
    if (!timeline_is_watched(records[SIDE_OLD]) || !timeline_is_watched(records[SIDE_NEW]))
        return;
    page_section(out, "Over time");
    struct chart *chart = chart_create(
        "Job total", (struct axis){"Time since launch", AXIS_MILLISECONDS, false, true},
        (struct axis){"PSS", AXIS_BYTES, false, true});
    add_timeline(chart, records[SIDE_OLD], SIDE_OLD);
    add_timeline(chart, records[SIDE_NEW], SIDE_NEW);
    chart_finish(chart, out, CHART_IN_PAGE);
}

void compare_html(FILE *out, const struct compare_view *view)
{
    static const struct typesetter type = {warning, heading, note, table, plot_changes, plot_ranks};
    char *files = xasprintf("Old: %s; new: %s", view->comparison->paths[SIDE_OLD],
                            view->comparison->paths[SIDE_NEW]);

    page_open(out, "Memory comparison", files);
    free(files);
    page_verdict_open(out, tones[view->verdict.ruling], "%s", view->verdict.text);
    document_warnings(out, &type, view);
    page_verdict_close(out);
    plot_timelines(out, view->comparison->records);
    document_body(out, &type, view);
    page_close(out);
}
