#include "view/grid.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "view/phrase.h"
#include "view/plain.h"

static struct grid_cell *add_cell(struct grid *grid, char *text)
{
    struct grid_cell *cell = XAPPEND(grid->cells, grid->cell_count);

    *cell = (struct grid_cell){.text = text,
                               .key = NAN,
                               .detail = grid->detail || grid->role == ROW_FOLDED,
                               .role = grid->role};
    return cell;
}

struct grid_cell *grid_text(struct grid *grid, const char *text)
{
    return add_cell(grid, xstrdup(text ? text : "-"));
}

struct grid_cell *grid_printf(struct grid *grid, const char *format, ...)
{
    char *text;

    FORMAT_ARGUMENTS(text, format);
    return add_cell(grid, text);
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
        cell->brief =
            xasprintf("%s...%s", text_clean(name, clean, longest + 1 - strlen("...")), suffix);
    free(clean);
    return cell;
}

void grid_left_out(struct grid *grid, const char *format, ...)
{
    free(grid->left_out);
    FORMAT_ARGUMENTS(grid->left_out, format);
}

static bool is_idle(const struct grid *grid, size_t column)
{
    for (size_t i = column; i < grid->cell_count; i += grid->column_count)
        if (isnan(grid->cells[i].key)
                ? *grid->cells[i].text && strcmp(grid->cells[i].text, "-") != 0
                : grid->cells[i].key != 0)
            return false;
    return true;
}

static void release_cell(struct grid_cell *cell)
{
    free(cell->text);
    free(cell->brief);
}

void grid_drop_idle_columns(struct grid *grid)
{
    for (size_t column = grid->column_count; column-- > 0;) {
        size_t kept = 0;

        if (!grid->columns[column].is_optional || !is_idle(grid, column))
            continue;
        for (size_t i = 0; i < grid->cell_count; i++)
            if (i % grid->column_count == column)
                release_cell(&grid->cells[i]);
            else
                grid->cells[kept++] = grid->cells[i];
        grid->cell_count = kept;
        free(grid->columns[column].heading);
        memmove(&grid->columns[column], &grid->columns[column + 1],
                (--grid->column_count - column) * sizeof *grid->columns);
    }
}

void grid_release(struct grid *grid)
{
    for (size_t i = 0; i < grid->column_count; i++)
        free(grid->columns[i].heading);
    for (size_t i = 0; i < grid->cell_count; i++)
        release_cell(&grid->cells[i]);
    free(grid->columns);
    free(grid->cells);
    free(grid->left_out);
}
