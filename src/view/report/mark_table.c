#include "view/report/mark_table.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/summary.h"
#include "base/alloc.h"
#include "base/text.h"
#include "view/grid.h"
#include "view/prose.h"

enum {
    BRIEF_MARKS = 10,
    MARKS_AT_EACH_END = 4,
    BRIEF_NAME = 24
};

struct line {
    const struct round *round;
    struct rank_figures ranks;
};

struct label mark_suffix(const struct round *round)
{
    struct label label = {""};

    if (round->occurrence > 1)
        snprintf(label.text, sizeof label.text, " #%" PRId32, round->occurrence);
    return label;
}

bool mark_matches(const struct snapshot *snapshot, const char *name)
{
    char number[16];

    if (!snapshot_is_mark(snapshot) || !text_starts_with(name, snapshot->round.mark))
        return false;
    const char *rest = name + strlen(snapshot->round.mark);
    snprintf(number, sizeof number, "#%" PRId32, snapshot->round.occurrence);
    return !*rest || text_equal(rest + (*rest == ' '), number);
}

static bool is_whole(const struct line *line)
{
    return line && !line->ranks.partial && line->ranks.total != UNKNOWN;
}

static void add_line(struct grid *grid, const struct line *line, const struct line *before,
                     bool in_full)
{
    const struct rank_figures *ranks = &line->ranks;

    grid_clipped(grid, *line->round->mark ? line->round->mark : "\"\"",
                 in_full ? SIZE_MAX : BRIEF_NAME, mark_suffix(line->round).text);
    grid_text(grid, format_duration(line->round->time_ms).text);
    grid_count(grid, (int64_t)ranks->compared);
    grid_bound(grid, ranks->total, ranks->partial);
    if (is_whole(line) && is_whole(before))
        grid_printf(grid, "%c%s", ranks->total < before->ranks.total ? '-' : '+',
                    format_size(distance64(ranks->total, before->ranks.total)).text);
    else
        grid_text(grid, NULL);
    grid_bound(grid, ranks->max, ranks->partial);
}

static void print_lines(FILE *out, const struct line *lines, size_t count, bool in_full)
{
    static const char *const figures[] = {"AT", "RANKS", "TOTAL", "CHANGE", "MAX RANK"};
    struct grid *grid = grid_create();
    size_t largest = 0;
    size_t shown = 0;

    grid_column(grid, "MARK", GRID_LEFT);
    for (size_t i = 0; i < COUNT_OF(figures); i++)
        grid_column(grid, figures[i], GRID_RIGHT);
    for (size_t i = 0; i < count; i++)
        if (lines[i].ranks.total > lines[largest].ranks.total)
            largest = i;
    for (size_t i = 0; i < count; i++) {
        if (in_full || count <= BRIEF_MARKS || i == largest || i < MARKS_AT_EACH_END ||
            count - i <= MARKS_AT_EACH_END) {
            add_line(grid, &lines[i], i ? &lines[i - 1] : NULL, in_full);
            shown++;
        }
    }
    grid_finish(grid, out);
    if (shown < count)
        prose_print(out, NULL,
                    "(first, largest and last: %zu of %zu; 'memprofile report --marks' shows all)",
                    shown, count);
    prose_print(out, NULL, "('memprofile report --mark NAME' shows one in full)");
    putc('\n', out);
}

void mark_table_print(FILE *out, const struct record *record, bool in_full)
{
    struct line *lines = NULL;
    size_t count = 0;

    for (size_t i = 0; i < record->snapshot_count; i++) {
        const struct snapshot *snapshot = &record->snapshots[i];
        struct summary summary;

        if (!snapshot_is_mark(snapshot))
            continue;
        summary_build(&summary, record, snapshot);
        *XAPPEND(lines, count) = (struct line){&snapshot->round, summary.ranks};
        summary_release(&summary);
    }
    if (count > 0)
        print_lines(out, lines, count, in_full);
    free(lines);
}
