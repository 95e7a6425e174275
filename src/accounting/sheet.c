#include "accounting/sheet.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "accounting/figure.h"
#include "base/alloc.h"

enum {
    MAX_ROW_LINES = 200
};

bool sheet_recognize(const struct form *form, const char *text, size_t length, const char *columns)
{
    struct layout layout;

    return layout_find(&layout, form, text, length, columns);
}

static void clear_row(struct cell *row)
{
    for (int role = 0; role < MAX_ROLES; role++)
        row[role] = (struct cell){"", 0};
}

int sheet_open(struct sheet *sheet, const struct form *form, const char *columns,
               struct input *input, struct ledger *ledger, struct error *error)
{
    size_t length;
    const char *text = input_preview(input, &length);

    *sheet = (struct sheet){.form = form, .input = input, .ledger = ledger};
    clear_row(sheet->row);
    if (!layout_find(&sheet->layout, form, text, length, columns))
        return fail(error, "%s:1: no header names the columns", input_name(input));
    if (sheet->layout.doubled >= 0) {
        const char *name = form->names[sheet->layout.doubled];

        return fail(error, "%s:%zu: two columns are named '%.*s'; remove or rename one",
                    input_name(input), sheet->layout.first_line, (int)strcspn(name, " "), name);
    }
    return 0;
}

void sheet_close(struct sheet *sheet)
{
    buffer_release(&sheet->joined);
}

static bool take_line(struct sheet *sheet, struct cell *line)
{
    *line = sheet->unread;
    sheet->unread.text = NULL;
    if (!line->text)
        line->text = input_line(sheet->input, &line->length);
    return line->text != NULL;
}

static enum fit fill(struct sheet *sheet, struct cell line, size_t *count)
{
    *count = layout_split(&sheet->layout, line, sheet->cells);
    return layout_fill(&sheet->layout, sheet->form, sheet->cells, *count, sheet->row);
}

static bool has_id(const struct sheet *sheet)
{
    return sheet->row[ROLE_ID].length > 0 && is_digit(*sheet->row[ROLE_ID].text);
}

/* Blank, or only delimiters or a rule. */
static bool is_empty(struct cell line)
{
    for (size_t i = 0; i < line.length; i++)
        if (is_letter(line.text[i]) || is_digit(line.text[i]))
            return false;
    return true;
}

static bool is_total(struct cell line)
{
    static const char *const words[] = {"total", "totals",  "subtotal", "grand",
                                        "sum",   "average", "mean",     "count"};
    const char *word = line.text + strspn(line.text, " \t\",;|");
    size_t length = 0;

    while (is_letter(word[length]))
        length++;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == length && strncasecmp(word, words[i], length) == 0)
            return true;
    return false;
}

/* Whether the line is a part of the table that holds no job. */
static bool pass_over(struct sheet *sheet, struct cell line)
{
    if (layout_take_dashes(&sheet->layout, line))
        return true;
    if (is_empty(line)) {
        if (sheet->layout.delimiter == ' ' && strstr(line.text, "-- --"))
            ledger_complain(sheet->ledger, sheet->input, sheet->line,
                            "the dashes do not match the %zu names above them",
                            sheet->layout.count);
        return true;
    }
    if (layout_take_header(&sheet->layout, sheet->form, line)) {
        clear_row(sheet->row);
        sheet->text_may_go_on = false;
        return true;
    }
    return *line.text == '#' || is_total(line);
}

/* Add lines to one that ends in free text until the row is whole. A line that is a row by itself
 * is left alone: the first was just cut short. */
static bool join_lines(struct sheet *sheet, struct cell line)
{
    struct buffer *joined = &sheet->joined;
    size_t count;

    buffer_clear(joined);
    buffer_add(joined, line.text, line.length);
    for (int lines = 1; lines < MAX_ROW_LINES && take_line(sheet, &line); lines++) {
        if (joined->length + line.length > INPUT_MAX_LINE / 16 ||
            (fill(sheet, line, &count) == FIT_WHOLE && sheet->form->is_row(sheet->row) &&
             sheet->layout.column[ROLE_ID] < sheet->layout.first_text)) {
            sheet->unread = line;
            return false;
        }
        buffer_add_text(joined, "\n");
        buffer_add(joined, line.text, line.length);
        if (joined->failed)
            out_of_memory();
        enum fit fit = fill(sheet, (struct cell){joined->data, joined->length}, &count);
        if (fit == FIT_WHOLE && sheet->form->is_row(sheet->row))
            return true;
    }
    return false;
}

/* Editors strip tabs from the ends of lines, and columns that we do not use may be missing. */
static bool may_be_short(const struct sheet *sheet, size_t count)
{
    const struct layout *layout = &sheet->layout;

    return (count >= layout->needed || (layout->delimiter == '\t' && count > 1)) &&
           sheet->form->is_row(sheet->row);
}

static void complain(struct sheet *sheet, enum fit fit, size_t count)
{
    size_t last = input_line_number(sheet->input) - (sheet->unread.text != NULL);

    if (fit == FIT_WHOLE && !has_id(sheet))
        sheet_reject(sheet, ROLE_ID, "the job id", "does not start with a digit");
    else if (sheet->layout.delimiter == ' ')
        ledger_complain(sheet->ledger, sheet->input, sheet->line,
                        "blanks do not show which value is in which column; use a delimiter");
    else if (fit == FIT_AMBIGUOUS)
        ledger_complain(sheet->ledger, sheet->input, sheet->line,
                        "more than one column of free text could hold the surplus delimiters");
    else if (!sheet->layout.delimiter)
        ledger_complain(sheet->ledger, sheet->input, sheet->line,
                        "the values do not line up with the columns");
    else if (last > sheet->line)
        ledger_complain(sheet->ledger, sheet->input, sheet->line,
                        "the lines from here to %zu do not make a row of %zu fields", last,
                        sheet->layout.count);
    else
        ledger_complain(sheet->ledger, sheet->input, sheet->line,
                        "%s%zu field%s where there should be %zu", count > MAX_CELLS ? "over " : "",
                        count > MAX_CELLS ? MAX_CELLS : count, count == 1 ? "" : "s",
                        sheet->layout.count);
}

/* Of a line above the header or the first row. A damaged row there must still be reported. */
static bool is_title(const struct sheet *sheet, size_t count)
{
    size_t filled = 0, numbers = 0;

    for (size_t i = 0; i < count && i < MAX_CELLS; i++) {
        filled += sheet->cells[i].length > 0;
        numbers += sheet->cells[i].length > 0 && is_digit(*sheet->cells[i].text);
    }
    return filled < 2 || 2 * count <= sheet->layout.count || (!has_id(sheet) && numbers < 3);
}

/* Decide about a line that is not plainly a row. True if it gave one. */
static bool examine(struct sheet *sheet, struct cell line, enum fit fit, size_t count)
{
    const struct layout *layout = &sheet->layout;
    bool is_job = has_id(sheet) && count > 1;

    if (!is_job && pass_over(sheet, line))
        return false;
    if (sheet->line < layout->first_line && is_title(sheet, count))
        return false;
    if (fit == FIT_WHOLE && is_job && (layout->delimiter != ' ' || sheet->form->is_row(sheet->row)))
        return true;
    if (fit == FIT_SHORT && layout->delimiter && layout->delimiter != ' ') {
        bool ends_in_text = count > layout->first_text && count < layout->needed &&
                            (is_job || layout->column[ROLE_ID] > layout->first_text);

        if (!(ends_in_text && count <= layout->last_text + 1) && may_be_short(sheet, count))
            return true;
        if (ends_in_text && join_lines(sheet, line))
            return true;
    }
    if (sheet->text_may_go_on && !is_job && fit == FIT_SHORT)
        ledger_note(sheet->ledger,
                    "%s: lines without a job id were taken as more of the text that ends a row",
                    input_name(sheet->input));
    else
        complain(sheet, fit, count);
    return false;
}

bool sheet_next(struct sheet *sheet)
{
    const struct layout *layout = &sheet->layout;
    struct cell line;
    size_t count;

    while (take_line(sheet, &line)) {
        enum fit fit = fill(sheet, line, &count);

        sheet->line = input_line_number(sheet->input);
        /* Between blanks, an empty value and one with a space would cancel out. */
        bool is_plain = fit == FIT_WHOLE && has_id(sheet) && sheet->line >= layout->first_line &&
                        layout->delimiter != ' ';
        if (is_plain || examine(sheet, line, fit, count)) {
            sheet->text_may_go_on =
                layout->last_text != SIZE_MAX && layout->last_text >= layout->needed;
            return true;
        }
    }
    return false;
}

bool sheet_reject(struct sheet *sheet, int role, const char *label, const char *fault)
{
    ledger_complain(sheet->ledger, sheet->input, sheet->line, "%s '%.*s' %s", label,
                    CELL_ARGUMENTS(sheet->row[role]), fault);
    return false;
}

bool sheet_check(struct sheet *sheet, int role, const char *label, int64_t result)
{
    return result >= UNKNOWN || sheet_reject(sheet, role, label, figure_fault(result));
}

const char *sheet_name(const struct sheet *sheet, int role, char out[static MAX_NAME_LENGTH])
{
    return sheet->row[role].length > 0 ? cell_copy(sheet->row[role], out, MAX_NAME_LENGTH) : NULL;
}

const char *sheet_indexed_id(struct sheet *sheet, int index_role, char out[static MAX_NAME_LENGTH])
{
    struct cell id = sheet->row[ROLE_ID];
    int64_t index = figure_count(sheet->row[index_role], sheet->layout.mark);
    int64_t number = figure_count(id, sheet->layout.mark);

    if (!sheet_check(sheet, index_role, "the array index", index) ||
        (number == FIGURE_ROUNDED && !sheet_check(sheet, ROLE_ID, "the job id", number)))
        return NULL;
    /* An id that a spreadsheet wrote as a number, "5,001" or "5001.0", gets its old form back. */
    if (number >= 0 && is_digit(id.text[id.length - 1]))
        sprintf(out, "%d", (int)number);
    else
        cell_copy(id, out, MAX_NAME_LENGTH - sizeof "[2147483647]");
    if (index > 0)
        sprintf(out + strlen(out), "[%d]", (int)index);
    return out;
}
