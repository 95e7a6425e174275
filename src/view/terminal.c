/* A document for a terminal. All text is cleaned, sentences are wrapped between words, tables are
 * not cut to the terminal's width, and the output is the same in a file. */
#include "view/writer.h"

#include <ctype.h>
#include <langinfo.h>
#include <libsmartcols.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <wchar.h>

#include "base/text.h"
#include "view/plain.h"

enum {
    SCREEN_WIDTH = 80,
    LABEL_WIDTH = 14,
    HANGING_INDENT = 2,
    MAX_CELL = 512
};

static void wrap(FILE *out, const char *text, size_t column, int indent)
{
    for (bool first = true; *text; first = false) {
        size_t length = strcspn(text, " ");

        if (!first && column + 1 + length > SCREEN_WIDTH) {
            fprintf(out, "\n%*s", indent, "");
            column = (size_t)indent;
        } else if (!first) {
            putc(' ', out);
            column++;
        }
        column += fwrite(text, 1, length, out);
        text += length + (text[length] == ' ');
    }
    putc('\n', out);
}

/* Given a character that has no width in its locale, libsmartcols 2.38 misaligns the row or never
 * returns. So it runs in a UTF-8 locale, whatever the user's, and any such character becomes "?".
 */
static char *clean_cell(const char *text, bool utf8, char clean[static MAX_CELL])
{
    char *out = text_clean(text, clean, MAX_CELL);

    for (const char *at = clean; *at;) {
        uint32_t character;
        size_t length = text_decode(at, &character);

        if (length == 1 || (utf8 && wcwidth((wchar_t)character) >= 0)) {
            memmove(out, at, length);
            out += length;
        } else {
            *out++ = '?';
        }
        at += length;
    }
    *out = '\0';
    return clean;
}

/* Returns the widest of its texts in bytes, which is enough to choose the space between columns. */
static size_t add_column(struct libscols_table *table, const struct grid *grid, size_t column,
                         bool utf8)
{
    char clean[MAX_CELL];
    size_t width = strlen(clean_cell(grid->columns[column].heading, utf8, clean));
    size_t place = scols_table_get_ncols(table);
    struct libscols_iter *rows = must(scols_new_iter(SCOLS_ITER_FORWARD));

    for (char *letter = clean; *letter; letter++)
        *letter = (char)toupper((unsigned char)*letter);
    must(scols_table_new_column(table, clean, 0,
                                grid->columns[column].is_number ? SCOLS_FL_RIGHT : 0));
    for (size_t i = column; i < grid->cell_count; i += grid->column_count) {
        const struct grid_cell *cell = &grid->cells[i];
        struct libscols_line *row;

        if (cell->detail)
            continue;
        if (place == 0 || scols_table_next_line(table, rows, &row) != 0)
            row = must(scols_table_new_line(table, NULL));
        size_t length = strlen(clean_cell(cell->brief ? cell->brief : cell->text, utf8, clean));
        if (scols_line_set_data(row, place, clean) != 0)
            out_of_memory();
        width = length > width ? length : width;
    }
    scols_free_iter(rows);
    return width;
}

/* Returns whether there was anything to show. */
static bool write_table(const struct grid *grid, FILE *out)
{
    locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", (locale_t)0); /* 0 if there is none */
    locale_t before = uselocale(utf8);
    struct libscols_table *table = must(scols_new_table());
    size_t width = 0;

    scols_table_set_termforce(table, SCOLS_TERMFORCE_NEVER);
    /* The library would escape our own escapes again. */
    scols_table_enable_noencoding(table, 1);
    scols_table_set_stream(table, out);
    for (size_t i = 0; i < grid->column_count; i++)
        if (!grid->columns[i].detail)
            width += add_column(table, grid, i, utf8) + 2;

    /* Two spaces read better, but not at the price of a line that wraps. */
    bool shown = !scols_table_is_empty(table);
    if (scols_table_set_column_separator(table, width > SCREEN_WIDTH + 2 ? " " : "  ") != 0 ||
        (shown && scols_print_table(table) != 0))
        out_of_memory();
    scols_unref_table(table);
    uselocale(before);
    if (utf8)
        freelocale(utf8);
    return shown;
}

/* Returns whether there was anything to show. */
static bool write_block(const struct block *block, FILE *out)
{
    if (block->kind == BLOCK_TABLE)
        return write_table(&block->table, out);
    if (!block->text && block->sparkline.end_ms <= 0)
        return false;
    char *label = plain_clean(block->label), *text = plain_clean(block->text);
    int column = block->label ? fprintf(out, "%-*s ", LABEL_WIDTH - 1, label) : 0;

    if (block->kind == BLOCK_TIMELINE)
        sparkline_write(&block->sparkline, strcmp(nl_langinfo(CODESET), "UTF-8") == 0, LABEL_WIDTH,
                        out);
    else if (block->kind == BLOCK_COMMAND)
        fprintf(out, "    %s\n", text);
    else
        wrap(out, text, (size_t)max64(column, 0), block->label ? LABEL_WIDTH : HANGING_INDENT);
    free(label);
    free(text);
    return true;
}

void terminal_write(const struct document *document, FILE *out)
{
    bool after_gap = false;

    for (const struct block *block = document->first; block; block = block->next) {
        if (!block->detail && block->kind == BLOCK_GAP) {
            fputs(after_gap ? "" : "\n", out);
            after_gap = true;
        } else if (!block->detail && write_block(block, out)) {
            after_gap = false;
        }
    }
}
