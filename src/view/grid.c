#include "view/grid.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "view/phrase.h"
#include "view/plain.h"

struct grid_cell *grid_text(struct grid *grid, const char *text)
{
    struct grid_cell *cell = XAPPEND(grid->cells, grid->cell_count);

    *cell = (struct grid_cell){.text = must((void *)arena_text(grid->arena, text ? text : "-")),
                               .key = NAN,
                               .detail = grid->detail || grid->role == ROW_FOLDED,
                               .role = grid->role};
    return cell;
}

struct grid_cell *grid_printf(struct grid *grid, const char *format, ...)
{
    char *text;

    FORMAT_ARGUMENTS(text, format);
    struct grid_cell *cell = grid_text(grid, text);
    free(text);
    return cell;
}

void grid_brief(struct grid *grid, const char *text)
{
    grid->cells[grid->cell_count - 1].brief = must((void *)arena_text(grid->arena, text));
}

struct grid_cell *grid_keyed(struct grid *grid, int64_t key, const char *text)
{
    struct grid_cell *cell = grid_text(grid, text);

    cell->key = key == UNKNOWN ? NAN : (double)key;
    return cell;
}

struct grid_cell *grid_size(struct grid *grid, int64_t bytes)
{
    return grid_keyed(grid, bytes, format_size(bytes).text);
}

struct grid_cell *grid_count(struct grid *grid, int64_t count)
{
    return grid_keyed(grid, max64(count, UNKNOWN),
                      count < 0 ? NULL : phrase_of("%" PRId64, count).text);
}

struct grid_cell *grid_bound(struct grid *grid, int64_t bytes, bool partial)
{
    return grid_keyed(
        grid, bytes,
        phrase_of("%s%s", partial && bytes != UNKNOWN ? ">=" : "", format_size(bytes).text).text);
}

struct grid_cell *grid_clipped(struct grid *grid, const char *name, size_t longest,
                               const char *suffix)
{
    struct grid_cell *cell = grid_printf(grid, "%s%s", name, suffix);
    char *clean = plain_clean(name);

    if (strlen(clean) > longest)
        grid_brief(
            grid, phrase_of("%s...%s", text_clean(name, clean, longest + 1 - strlen("...")), suffix)
                      .text);
    free(clean);
    return cell;
}

static bool says_nothing(const struct grid_cell *cell)
{
    return isnan(cell->key) ? !*cell->text || strcmp(cell->text, "-") == 0 : cell->key == 0;
}

void grid_drop_idle_columns(struct grid *grid)
{
    for (size_t column = grid->column_count; column-- > 0;) {
        bool is_idle = grid->columns[column].is_optional;
        size_t kept = 0;

        for (size_t i = column; is_idle && i < grid->cell_count; i += grid->column_count)
            is_idle = says_nothing(&grid->cells[i]);
        if (!is_idle)
            continue;
        for (size_t i = 0; i < grid->cell_count; i++)
            if (i % grid->column_count != column)
                grid->cells[kept++] = grid->cells[i];
        grid->cell_count = kept;
        memmove(&grid->columns[column], &grid->columns[column + 1],
                (--grid->column_count - column) * sizeof *grid->columns);
    }
}
