#include "accounting/rows.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"

enum {
    MAX_ROW_LINES = 200
};

void rows_start(struct rows *rows, const struct form *form, const struct source *source)
{
    *rows = (struct rows){.form = *form, .source = source, .layout.mark = '.'};
    if (job_list_needs_dates(source->list))
        rows->form.names[ROLE_DATE] = form->labels[LABEL_MONTH];
    if (source->list->label == LABEL_NONE || source->list->label == LABEL_MONTH)
        return;
    rows->form.names[ROLE_LABEL] = form->labels[source->list->label];
    /* The format is known by now, so the header need not have the column that this replaces. */
    if (form->telling & ROLE(ROLE_LABEL))
        rows->form.telling |= ROLE(ROLE_ID);
}

int rows_open(struct rows *rows, const struct form *form, const struct source *source)
{
    size_t length;
    const char *text = input_preview(source->input, &length);

    rows_start(rows, form, source);
    if (!layout_find(&rows->layout, &rows->form, text, length, source->options->columns))
        return fail(source->error, "%s:1: no header names the columns", input_name(source->input));
    if (rows->layout.doubled >= 0) {
        const char *name = rows->form.names[rows->layout.doubled];

        return fail(source->error, "%s:%zu: two columns are named '%.*s'; remove or rename one",
                    input_name(source->input), rows->layout.first_line, (int)strcspn(name, " "),
                    name);
    }
    return 0;
}

void rows_close(struct rows *rows)
{
    buffer_release(&rows->joined);
    arena_release(&rows->texts);
}

static bool take_line(struct rows *rows, struct cell *line)
{
    *line = rows->unread;
    rows->unread.text = NULL;
    if (!line->text)
        line->text = input_line(rows->source->input, &line->length);
    return line->text != NULL;
}

static enum fit fill(struct rows *rows, struct cell line, size_t *count)
{
    *count = layout_split(&rows->layout, line, rows->cells);
    return layout_fill(&rows->layout, &rows->form, rows->cells, *count, rows->row);
}

static bool has_id(const struct rows *rows)
{
    return rows->row[ROLE_ID].length > 0 && is_digit(*rows->row[ROLE_ID].text);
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
    const char *word = line.text + strspn(line.text, " \t\",;|");
    size_t length = 0;

    while (is_letter(word[length]))
        length++;
    return cell_among((struct cell){word, length},
                      "total totals subtotal grand sum average mean count");
}

/* Whether the line is a part of the table that holds no job. */
static bool pass_over(struct rows *rows, struct cell line)
{
    if (layout_take_dashes(&rows->layout, line))
        return true;
    if (is_empty(line)) {
        if (layout_splits_at(&rows->layout, ' ') && strstr(line.text, "-- --"))
            rows_complain(rows, "the dashes do not match the %zu names above them",
                          rows->layout.count);
        return true;
    }
    if (layout_take_header(&rows->layout, &rows->form, line)) {
        rows->text_may_go_on = false;
        return true;
    }
    return *line.text == '#' || is_total(line);
}

/* Add lines to one that ends in free text until the row is whole. A line that is a row by itself
 * is left alone: the first was just cut short. */
static bool join_lines(struct rows *rows, struct cell line)
{
    struct buffer *joined = &rows->joined;
    size_t count;

    buffer_clear(joined);
    buffer_add(joined, line.text, line.length);
    for (int lines = 1; lines < MAX_ROW_LINES && take_line(rows, &line); lines++) {
        if (joined->length + line.length > INPUT_MAX_LINE / 16 ||
            (fill(rows, line, &count) == FIT_WHOLE && rows->form.is_row(rows->row) &&
             rows->layout.column[ROLE_ID] < rows->layout.first_text)) {
            rows->unread = line;
            return false;
        }
        buffer_add_text(joined, "\n");
        buffer_add(joined, line.text, line.length);
        if (joined->failed)
            out_of_memory();
        enum fit fit = fill(rows, (struct cell){joined->data, joined->length}, &count);
        if (fit == FIT_WHOLE && rows->form.is_row(rows->row))
            return true;
    }
    return false;
}

/* Editors strip tabs from the ends of lines, and columns that we do not use may be missing. */
static bool may_be_short(const struct rows *rows, size_t count)
{
    const struct layout *layout = &rows->layout;

    return (count >= layout->needed || (layout_splits_at(layout, '\t') && count > 1)) &&
           rows->form.is_row(rows->row);
}

static void complain(struct rows *rows, enum fit fit, size_t count)
{
    size_t last = input_line_number(rows->source->input) - (rows->unread.text != NULL);

    if (fit == FIT_WHOLE && !has_id(rows))
        rows_reject(rows, ROLE_ID, "the job id", "does not start with a digit");
    else if (layout_splits_at(&rows->layout, ' '))
        rows_complain(rows, "blanks do not show which value is in which column; use a delimiter");
    else if (fit == FIT_AMBIGUOUS)
        rows_complain(rows, "more than one column of free text could hold the surplus delimiters");
    else if (!*rows->layout.delimiter)
        rows_complain(rows, "the values do not line up with the columns");
    else if (last > rows->line)
        rows_complain(rows, "the lines from here to %zu do not make a row of %zu fields", last,
                      rows->layout.count);
    else
        rows_complain(rows, "%s%zu field%s where there should be %zu",
                      count > MAX_CELLS ? "over " : "", count > MAX_CELLS ? MAX_CELLS : count,
                      count == 1 ? "" : "s", rows->layout.count);
}

/* Whether a line above the header or the first row is a title, and not a damaged row. */
static bool is_title(const struct rows *rows, size_t count)
{
    size_t filled = 0, numbers = 0;

    for (size_t i = 0; i < count && i < MAX_CELLS; i++) {
        filled += rows->cells[i].length > 0;
        numbers += rows->cells[i].length > 0 && is_digit(*rows->cells[i].text);
    }
    return filled < 2 || 2 * count <= rows->layout.count || (!has_id(rows) && numbers < 3);
}

/* Decide about a line that is not plainly a row. True if it gave one. */
static bool examine(struct rows *rows, struct cell line, enum fit fit, size_t count)
{
    const struct layout *layout = &rows->layout;
    bool is_job = has_id(rows) && count > 1;

    if (!is_job && pass_over(rows, line))
        return false;
    if (rows->line < layout->first_line && is_title(rows, count))
        return false;
    if (fit == FIT_WHOLE && is_job &&
        (!layout_splits_at(layout, ' ') || rows->form.is_row(rows->row)))
        return true;
    if (fit == FIT_SHORT && *layout->delimiter && !layout_splits_at(layout, ' ')) {
        bool ends_in_text = count > layout->first_text && count < layout->needed &&
                            (is_job || layout->column[ROLE_ID] > layout->first_text);

        if (!(ends_in_text && count <= layout->last_text + 1) && may_be_short(rows, count))
            return true;
        if (ends_in_text && join_lines(rows, line))
            return true;
    }
    if (rows->text_may_go_on && !is_job && fit == FIT_SHORT)
        job_list_note(rows->source->list,
                      "%s: lines without a job id were taken as more of the text that ends a row",
                      input_name(rows->source->input));
    else
        complain(rows, fit, count);
    return false;
}

bool rows_next(struct rows *rows)
{
    const struct layout *layout = &rows->layout;
    struct cell line;
    size_t count;

    arena_clear(&rows->texts);
    while (take_line(rows, &line)) {
        enum fit fit = fill(rows, line, &count);

        rows->line = input_line_number(rows->source->input);
        /* With blanks as the delimiter, the right count of cells proves nothing: one value may be
         * empty while another has a space in it. */
        bool is_plain = fit == FIT_WHOLE && has_id(rows) && rows->line >= layout->first_line &&
                        !layout_splits_at(layout, ' ');
        if (is_plain || examine(rows, line, fit, count)) {
            rows->text_may_go_on =
                layout->last_text != SIZE_MAX && layout->last_text >= layout->needed;
            return true;
        }
    }
    return false;
}

void rows_set(struct rows *rows, const struct cell *names, size_t count)
{
    arena_clear(&rows->texts);
    layout_name_columns(&rows->layout, &rows->form, names, count);
    layout_fill(&rows->layout, &rows->form, rows->cells, count, rows->row);
}

bool rows_reject(struct rows *rows, int role, const char *label, const char *fault)
{
    rows_complain(rows, "%s '%.*s' %s", label, CELL_ARGUMENTS(rows->row[role]), fault);
    return false;
}

const char *rows_text(struct rows *rows, int role)
{
    struct cell cell = rows->row[role];

    return cell.length > 0
               ? memcpy(must(arena_alloc(&rows->texts, cell.length + 1, 1)), cell.text, cell.length)
               : NULL;
}

const char *rows_indexed_id(struct rows *rows, int index_role)
{
    struct cell id = rows->row[ROLE_ID];
    char *out = must(arena_alloc(&rows->texts, MAX_NAME_LENGTH, 1));
    int64_t index = number_count(rows->row[index_role], rows->layout.mark);
    int64_t number = number_count(id, rows->layout.mark);

    if (!rows_check(rows, index_role, "the array index", index) ||
        (number == NUMBER_ROUNDED && !rows_check(rows, ROLE_ID, "the job id", number)))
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
