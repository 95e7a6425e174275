/* A comparison for a terminal. */
#include <ctype.h>
#include <stdlib.h>

#include "base/alloc.h"
#include "view/compare/document.h"
#include "view/grid.h"
#include "view/prose.h"

static void warning(FILE *out, const char *text)
{
    prose_print(out, "Warning", "%s", text);
}

static void paragraph(FILE *out, const char *text)
{
    putc('\n', out);
    prose_print(out, NULL, "%s", text);
}

static void table(FILE *out, const struct sheet *sheet)
{
    struct grid *grid = grid_create();
    size_t columns = 0;

    for (; sheet->headings[columns]; columns++) {
        bool is_number = sheet->headings[columns][0] == '>';
        char *heading = xstrdup(sheet->headings[columns] + is_number);

        for (char *letter = heading; *letter; letter++)
            *letter = (char)toupper((unsigned char)*letter);
        grid_column(grid, heading, is_number ? GRID_RIGHT : GRID_LEFT);
        free(heading);
    }
    for (size_t i = 0; i < sheet->row_count; i++)
        for (size_t column = 0; column < columns; column++)
            grid_text(grid, sheet->rows[i].cells[column]);
    putc('\n', out);
    grid_finish(grid, out);
}

void compare_table(FILE *out, const struct compare_view *view)
{
    static const struct typesetter type = {warning, paragraph, paragraph, table, NULL, NULL};

    prose_print(out, NULL, "%s", view->verdict.text);
    putc('\n', out);
    prose_print(out, "Old", "%s", view->comparison->paths[SIDE_OLD]);
    prose_print(out, "New", "%s", view->comparison->paths[SIDE_NEW]);
    document_warnings(out, &type, view);
    document_body(out, &type, view);
}
