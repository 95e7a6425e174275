#include "view/grid.h"

#include <inttypes.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "view/prose.h"

enum {
    MAX_CELL = 512
};

struct grid {
    struct libscols_table *table;
    struct libscols_line *row;
    size_t *widths; /* in bytes, which is enough to choose the space between columns */
    size_t column_count;
    size_t next_column;
    locale_t utf8; /* 0 if the system has none */
};

struct grid *grid_create(void)
{
    struct grid *grid = xcalloc(1, sizeof *grid);

    grid->utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0);
    grid->table = must(scols_new_table());
    scols_table_set_termforce(grid->table, SCOLS_TERMFORCE_NEVER);
    /* The library would escape our own escapes again. */
    scols_table_enable_noencoding(grid->table, 1);
    return grid;
}

/* Given a character that has no width in its locale, libsmartcols 2.38 misaligns the row or never
 * returns. So it runs in a UTF-8 locale, whatever the user's, and any such character becomes "?".
 */
static char *clean_cell(const struct grid *grid, const char *text, char clean[static MAX_CELL])
{
    locale_t before = uselocale(grid->utf8);
    char *out = text_clean(text, clean, MAX_CELL);

    for (const char *at = clean; *at;) {
        uint32_t character;
        size_t length = text_decode(at, &character);

        if (length == 1 || (grid->utf8 && wcwidth((wchar_t)character) >= 0)) {
            memmove(out, at, length);
            out += length;
        } else {
            *out++ = '?';
        }
        at += length;
    }
    *out = '\0';
    uselocale(before);
    return clean;
}

void grid_column(struct grid *grid, const char *heading, enum grid_align align)
{
    char clean[MAX_CELL];

    clean_cell(grid, heading, clean);
    must(scols_table_new_column(grid->table, clean, 0, align == GRID_RIGHT ? SCOLS_FL_RIGHT : 0));
    *XAPPEND(grid->widths, grid->column_count) = strlen(clean);
}

void grid_text(struct grid *grid, const char *text)
{
    char clean[MAX_CELL];
    size_t column = grid->next_column;

    if (column == 0)
        grid->row = must(scols_table_new_line(grid->table, NULL));
    size_t width = strlen(clean_cell(grid, text ? text : "-", clean));
    if (scols_line_set_data(grid->row, column, clean) != 0)
        out_of_memory();
    if (width > grid->widths[column])
        grid->widths[column] = width;
    grid->next_column = (column + 1) % grid->column_count;
}

void grid_printf(struct grid *grid, const char *format, ...)
{
    char text[MAX_CELL];
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    grid_text(grid, text);
}

void grid_size(struct grid *grid, int64_t bytes)
{
    grid_text(grid, format_size(bytes).text);
}

void grid_bound(struct grid *grid, int64_t bytes, bool partial)
{
    grid_printf(grid, "%s%s", partial && bytes != UNKNOWN ? ">=" : "", format_size(bytes).text);
}

void grid_clipped(struct grid *grid, const char *name, size_t longest, const char *suffix)
{
    size_t size = 4 * strlen(name) + 1; /* a byte can become \xNN */
    char *clean = text_clean(name, xcalloc(size, 1), size);
    bool cut = strlen(clean) > longest;

    if (cut)
        text_clean(name, clean, longest + 1 - strlen("..."));
    grid_printf(grid, "%s%s%s", clean, cut ? "..." : "", suffix);
    free(clean);
}

void grid_count(struct grid *grid, int64_t count)
{
    if (count < 0)
        grid_text(grid, NULL);
    else
        grid_printf(grid, "%" PRId64, count);
}

/* Two spaces read better, but not at the price of a line that wraps. */
static const char *separator(const struct grid *grid)
{
    size_t tight = grid->column_count - 1;

    for (size_t i = 0; i < grid->column_count; i++)
        tight += grid->widths[i];
    return tight + grid->column_count - 1 > SCREEN_WIDTH ? " " : "  ";
}

void grid_finish(struct grid *grid, FILE *out)
{
    if (grid->row) {
        locale_t before = uselocale(grid->utf8);

        scols_table_set_stream(grid->table, out);
        if (scols_table_set_column_separator(grid->table, separator(grid)) != 0 ||
            scols_print_table(grid->table) != 0)
            out_of_memory();
        uselocale(before);
    }
    if (grid->utf8)
        freelocale(grid->utf8);
    scols_unref_table(grid->table);
    free(grid->widths);
    free(grid);
}
