#include "view/html/heatmap.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "base/buffer.h"
#include "view/html/markup.h"
#include "view/html/svg.h"
#include "view/plain.h"

enum {
    MAX_ROWS = 96,
    SHADES = 48,
    KEY_WIDTH = 3 * SHADES,
    KEY_MARGIN = 70,
    KEY_HEIGHT = 42,
    NAMED_RANKS = 24,
    LONGEST_COLUMN = 60 /* letters of its name, which each of its cells repeats */
};

struct extreme {
    int64_t pss;
    size_t rank;
    bool estimated;
};

struct cell {
    bool filled;
    struct extreme high;
    struct extreme low;
};

struct mark {
    int64_t at; /* a rank's index, or a time */
    const char *text;
};

struct heatmap {
    int64_t end_ms;
    struct mark *marked_ranks;
    size_t marked_rank_count;
    struct mark *marked_times;
    size_t marked_time_count;
    const struct chart_member *ranks;
    size_t rank_count;
    size_t ranks_per_row;
    size_t rows;
    size_t columns;
    int row_height; /* even, for its two halves */
    int64_t highest;
    int64_t lowest;
    char *names[HEATMAP_COLUMNS];
    struct cell cells[MAX_ROWS][HEATMAP_COLUMNS];
};

struct heatmap *heatmap_create(const struct chart_member *ranks, size_t rank_count, size_t columns)
{
    struct heatmap *map = xcalloc(1, sizeof *map);

    assert(rank_count > 0);
    map->ranks = ranks;
    map->rank_count = rank_count;
    map->ranks_per_row = (rank_count + MAX_ROWS - 1) / MAX_ROWS;
    map->rows = (rank_count + map->ranks_per_row - 1) / map->ranks_per_row;
    map->columns = columns;
    map->row_height = 2 * (int)clamp64(160 / (int64_t)map->rows, 3, 11);
    map->highest = UNKNOWN;
    map->lowest = INT64_MAX;
    return map;
}

void heatmap_name_column(struct heatmap *map, size_t column, const char *name)
{
    map->names[column] = plain_clip(name, LONGEST_COLUMN);
}

void heatmap_mark_rank(struct heatmap *map, size_t rank, const char *why)
{
    *XAPPEND(map->marked_ranks, map->marked_rank_count) = (struct mark){(int64_t)rank, why};
}

void heatmap_mark_time(struct heatmap *map, int64_t time_ms, const char *label)
{
    *XAPPEND(map->marked_times, map->marked_time_count) = (struct mark){time_ms, label};
}

void heatmap_add(struct heatmap *map, size_t rank, size_t column, int64_t pss, bool estimated)
{
    struct cell *cell = &map->cells[rank / map->ranks_per_row][column];

    if (pss < 0)
        return;
    if (!cell->filled || pss > cell->high.pss)
        cell->high = (struct extreme){pss, rank, estimated};
    if (!cell->filled || pss < cell->low.pss)
        cell->low = (struct extreme){pss, rank, estimated};
    cell->filled = true;
    map->highest = max64(map->highest, pss);
    map->lowest = min64(map->lowest, pss);
}

/* One huge rank would leave a linear scale no shades to tell a low rank from the usual. */
static bool is_logarithmic(const struct heatmap *map)
{
    return map->ranks_per_row > 1 && map->highest / 8 > map->lowest;
}

/* The scale spans at least a fifth of its top, so that trifles do not look like contrasts. */
static int64_t scale_floor(const struct heatmap *map)
{
    if (is_logarithmic(map))
        return max64(map->lowest, 1);
    return min64(map->lowest, map->highest - map->highest / 5);
}

static int shade_of(const struct heatmap *map, int64_t pss)
{
    double low = (double)scale_floor(map), high = (double)map->highest;
    double part = is_logarithmic(map) ? log(fmax((double)pss, low) / low) / log(high / low)
                                      : ((double)pss - low) / fmax(high - low, 1);

    return (int)lround(part * (SHADES - 1));
}

static double column_place(const struct heatmap *map, const struct svg *svg, double column)
{
    return round(svg->left + column * (svg->right - svg->left) / (double)map->columns);
}

static double row_middle(const struct heatmap *map, const struct svg *svg, size_t row)
{
    return svg->top + ((double)row + 0.5) * map->row_height;
}

/* The first in a row; NULL if it has none. */
static const struct mark *marked_rank_in(const struct heatmap *map, size_t row)
{
    for (size_t i = 0; i < map->marked_rank_count; i++)
        if ((size_t)map->marked_ranks[i].at / map->ranks_per_row == row)
            return &map->marked_ranks[i];
    return NULL;
}

static int half_shade(const struct heatmap *map, size_t half, size_t column)
{
    const struct cell *cell = &map->cells[half / 2][column];

    return cell->filled ? shade_of(map, half % 2 ? cell->low.pss : cell->high.pss) : -1;
}

/* A shade's part of the key, and one path with a thick stroke for each run of it. They go from dark
 * blue through teal to yellow, and lightness alone carries the order. */
static void write_shade(const struct heatmap *map, struct svg *svg, int shade)
{
    FILE *out = svg->out;
    int thickness = map->row_height / 2;
    double part = (double)shade / (SHADES - 1);

    fprintf(out, "<g stroke=\"oklch(%.3f .12 %.0f)\">", 0.33 + 0.58 * part, 280 - 180 * part);
    fprintf(out, "<path stroke-width=\"10\" d=\"M%d 19h3\"/><path stroke-width=\"%d\" d=\"",
            svg->right - KEY_MARGIN - KEY_WIDTH + 3 * shade, thickness);
    for (size_t half = 0; half < 2 * map->rows; half++) {
        for (size_t first = 0, end = 0; first < map->columns; first = ++end) {
            while (end < map->columns && half_shade(map, half, end) == shade)
                end++;
            if (end > first)
                fprintf(out, "M%g %gH%g", column_place(map, svg, (double)first),
                        svg->top + ((double)half + 0.5) * thickness,
                        column_place(map, svg, (double)end));
        }
    }
    fputs("\"/></g>\n", out);
}

static void label_key(const struct heatmap *map, struct svg *svg)
{
    int left = svg->right - KEY_MARGIN - KEY_WIDTH;

    svg_text(svg, left - 6, 23, "tick end", format_size(scale_floor(map)).text, 16);
    svg_text(svg, left + KEY_WIDTH + 6, 23, "tick", format_size(map->highest).text, 16);
    if (is_logarithmic(map))
        svg_text(svg, left + KEY_WIDTH / 2.0, 38, "tick middle", "logarithmic", 16);
}

static void add_cell(const struct heatmap *map, struct svg *svg, size_t row, size_t column)
{
    const struct cell *cell = &map->cells[row][column];
    struct phrase high = format_figure(cell->high.pss, cell->high.estimated, false);
    struct phrase low = format_figure(cell->low.pss, cell->low.estimated, false);
    struct phrase first = cell->filled ? high : phrase_of("no reading"), second = {""};

    if (cell->filled && map->ranks_per_row > 1) {
        first =
            phrase_of("highest %s (rank %" PRId32 ")", high.text, map->ranks[cell->high.rank].rank);
        second =
            phrase_of("lowest %s (rank %" PRId32 ")", low.text, map->ranks[cell->low.rank].rank);
    } else if (cell->high.pss != cell->low.pss) {
        first = phrase_of("%s to %s", low.text, high.text);
    }
    svg_value(svg, column_place(map, svg, (double)column + 0.5), row_middle(map, svg, row),
              (struct tip){{map->names[column], first.text, second.text}});
}

static void add_values(const struct heatmap *map, struct svg *svg, size_t row)
{
    size_t first = row * map->ranks_per_row;
    size_t last = (row + 1 == map->rows ? map->rank_count : first + map->ranks_per_row) - 1;
    const struct mark *mark = marked_rank_in(map, row);
    SCOPED(buffer) name = {0};

    buffer_printf(&name, "%s", member_name(&map->ranks[first]).text);
    if (last > first)
        buffer_printf(&name, " to %s", member_name(&map->ranks[last]).text);
    if (mark)
        buffer_printf(&name, " (%s%s%s)",
                      last > first ? member_name(&map->ranks[mark->at]).text : "",
                      last > first ? ": " : "", mark->text);
    svg_start_row(svg, "cells", buffer_text(&name));
    for (size_t column = 0; column < map->columns; column++)
        add_cell(map, svg, row, column);
}

/* Label a row, unless another's label is too near. */
static void label_row(const struct heatmap *map, struct svg *svg, size_t rank, const char *classes,
                      bool crowded[static MAX_ROWS])
{
    size_t row = rank / map->ranks_per_row, reach = (size_t)(15 / map->row_height);
    struct label label;

    if (crowded[row])
        return;
    for (size_t i = row > reach ? row - reach : 0; i <= row + reach && i < map->rows; i++)
        crowded[i] = true;
    snprintf(label.text, sizeof label.text, "%s%" PRId32,
             svg->narrow && map->rank_count > 1000 ? "" : "rank ", map->ranks[rank].rank);
    svg_text(svg, svg->left - 10, row_middle(map, svg, row) + 4, classes, label.text, 16);
}

/* Marked ranks have the first claim to a label. */
static void write_rows(const struct heatmap *map, struct svg *svg)
{
    bool crowded[MAX_ROWS] = {0};

    for (size_t row = 0; row < map->rows; row++)
        if (marked_rank_in(map, row))
            fprintf(svg->out, "<path class=\"marked\" d=\"M%d %gl-7 -4v8zm%d 0l7 -4v8z\"/>\n",
                    svg->left - 1, row_middle(map, svg, row), svg->right - svg->left + 2);
    for (size_t i = 0; i < map->marked_rank_count; i++)
        label_row(map, svg, (size_t)map->marked_ranks[i].at, "marked end", crowded);
    for (size_t row = 0; row < map->rows; row++)
        label_row(map, svg, row * map->ranks_per_row, "tick end", crowded);
}

static void write_snapshots(const struct heatmap *map, struct svg *svg)
{
    size_t labels = svg->narrow ? 3 : 6, stride = (map->columns + labels - 1) / labels;

    for (size_t column = 0; column < map->columns; column += stride)
        svg_text(svg, column_place(map, svg, (double)column + 0.5), svg->bottom + 18, "tick middle",
                 map->names[column],
                 (size_t)(svg->right - svg->left) * stride / map->columns / SVG_LETTER_WIDTH);
    svg_text(svg, (svg->left + svg->right) / 2.0, svg->bottom + 37, "tick middle", "Snapshot", 16);
}

static void paint(struct svg *svg, const void *chart)
{
    const struct heatmap *map = chart;
    struct ruler time = ruler_create((struct axis){"Time", AXIS_MILLISECONDS, .from_zero = true});

    /* The names of marked times go between the key and the cells. */
    svg->top = KEY_HEIGHT + 4 +
               SVG_LINE_HEIGHT * (int)min64((int64_t)map->marked_time_count, SVG_RULE_LINES);
    svg->bottom = svg->top + (int)map->rows * map->row_height;
    ruler_include(&time, (double)map->end_ms);
    if (map->end_ms == UNKNOWN)
        write_snapshots(map, svg);
    else
        svg_x_axis(svg, &time);
    label_key(map, svg);
    fputs("<g class=\"cells\">", svg->out);
    for (int shade = 0; shade < SHADES; shade++)
        write_shade(map, svg, shade);
    fputs("</g>\n", svg->out);
    write_rows(map, svg);
    for (size_t row = 0; svg->values && row < map->rows; row++)
        add_values(map, svg, row);
    svg_start_row(svg, "rules", NULL);
    for (size_t i = 0; i < map->marked_time_count; i++) {
        const struct mark *mark = &map->marked_times[i];
        double x = ruler_place(&svg->x, (double)mark->at);

        if (mark->at >= 0 && mark->at <= map->end_ms)
            svg_rule(svg, COLOUR_GREY, x, svg->bottom, x, KEY_HEIGHT,
                     (struct tip){{mark->text, format_duration(mark->at).text}});
    }
}

static void name_marked_ranks(const struct heatmap *map, FILE *out)
{
    fputs("<p class=\"note\">Between arrows: ", out);
    for (size_t i = 0; i < map->marked_rank_count && i < NAMED_RANKS; i++) {
        fputs(i > 0 ? ", " : "", out);
        markup_text(out, member_name(&map->ranks[map->marked_ranks[i].at]).text);
        fputs(" (", out);
        markup_text(out, map->marked_ranks[i].text);
        putc(')', out);
    }
    if (map->marked_rank_count > NAMED_RANKS)
        fprintf(out, ", and %zu more", map->marked_rank_count - NAMED_RANKS);
    fputs(".</p>\n", out);
}

void heatmap_finish(struct heatmap *map, const char *title, int64_t end_ms, FILE *out)
{
    map->end_ms = end_ms;
    if (map->highest != UNKNOWN)
        svg_write(out, false, title, paint, map);
    else
        fputs("<p>No rank&#39;s PSS is known.</p>\n", out);
    if (map->highest != UNKNOWN && map->marked_rank_count > 0)
        name_marked_ranks(map, out);
    if (map->highest != UNKNOWN && map->ranks_per_row > 1)
        fprintf(out,
                "<p class=\"note\">Each row holds up to %zu ranks: its upper half shows the "
                "highest of them, its lower half the lowest. Point at a cell for their "
                "numbers.</p>\n",
                map->ranks_per_row);
    for (size_t column = 0; column < map->columns; column++)
        free(map->names[column]);
    free(map->marked_ranks);
    free(map->marked_times);
    free(map);
}
