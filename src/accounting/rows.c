#include "accounting/layout.h"
#include "base/alloc.h"
#include "base/buffer.h"

enum {
    MAX_ROW_LINES = 200
};

struct rows {
    struct source *source;
    struct layout *layout; /* a later header changes it */
    struct table_row row;
    size_t line;        /* where that starts */
    struct cell unread; /* a line that was read too early; its text is NULL if there is none */
    struct buffer joined;
    bool text_may_go_on;
    bool has_nul; /* some line so far had a NUL byte */
};

#define rows_complain(rows, ...) source_complain((rows)->source, (rows)->line, __VA_ARGS__)

static bool take_line(struct rows *rows, struct cell *line)
{
    *line = rows->unread;
    rows->unread.text = NULL;
    if (!line->text)
        line->text = input_line(rows->source->input, &line->length);
    rows->has_nul |= line->text && strlen(line->text) < line->length;
    return line->text != NULL;
}

static bool has_id(const struct rows *rows)
{
    return rows->row.values[ROLE_ID].length > 0 && is_digit(*rows->row.values[ROLE_ID].text);
}

/* Those below a header of blanks show that the columns have fixed widths. */
static bool take_dashes(struct layout *layout, struct cell line)
{
    struct cell runs[MAX_CELLS];

    if (!layout_splits_at(layout, ' ') || strspn(line.text, "- \r") < line.length ||
        cells_split(line, " ", runs) != layout->count)
        return false;
    for (size_t i = 0; i < layout->count; i++)
        layout->ends[i] = (size_t)(runs[i].text - line.text) + runs[i].length;
    *layout->delimiter = '\0';
    return true;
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
    if (take_dashes(rows->layout, line))
        return true;
    if (is_empty(line)) {
        if (layout_splits_at(rows->layout, ' ') && strstr(line.text, "-- --"))
            rows_complain(rows, "the dashes do not match the %zu names above them",
                          rows->layout->count);
        return true;
    }
    if (layout_take_header(rows->layout, line)) {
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

    buffer_clear(joined);
    buffer_add(joined, line.text, line.length);
    for (int lines = 1; lines < MAX_ROW_LINES && take_line(rows, &line); lines++) {
        if (joined->length + line.length > INPUT_MAX_LINE / 16 ||
            (layout_fits_job(rows->layout, line, &rows->row) &&
             rows->layout->column[ROLE_ID] < rows->layout->first_text)) {
            rows->unread = line;
            return false;
        }
        buffer_add_text(joined, "\n");
        buffer_add(joined, line.text, line.length);
        if (joined->failed)
            out_of_memory();
        if (layout_fits_job(rows->layout, (struct cell){joined->data, joined->length}, &rows->row))
            return true;
    }
    return false;
}

/* Editors strip tabs from the ends of lines, and columns that we do not use may be missing. */
static bool may_be_short(const struct rows *rows, size_t count)
{
    const struct layout *layout = rows->layout;

    return (count >= layout->needed || (layout_splits_at(layout, '\t') && count > 1)) &&
           layout_is_job(layout, &rows->row);
}

static void complain(struct rows *rows, enum fit fit, size_t count)
{
    size_t last = input_line_number(rows->source->input) - (rows->unread.text != NULL);

    if (fit == FIT_WHOLE && !has_id(rows))
        rows_complain(rows, "the job id '%.*s' does not start with a digit",
                      CELL_ARGUMENTS(rows->row.values[ROLE_ID]));
    else if (layout_splits_at(rows->layout, ' '))
        rows_complain(rows, "blanks do not show which value is in which column; use a delimiter");
    else if (fit == FIT_AMBIGUOUS)
        rows_complain(rows, "more than one column of free text could hold the surplus delimiters");
    else if (!*rows->layout->delimiter)
        rows_complain(rows, "the values do not line up with the columns");
    else if (last > rows->line)
        rows_complain(rows, "the lines from here to %zu do not make a row of %zu fields", last,
                      rows->layout->count);
    else
        rows_complain(rows, "%s%zu field%s where there should be %zu",
                      count > MAX_CELLS ? "over " : "", count > MAX_CELLS ? MAX_CELLS : count,
                      count == 1 ? "" : "s", rows->layout->count);
}

/* Whether a line above the header or the first row is a title, and not a damaged row. */
static bool is_title(const struct rows *rows, size_t count)
{
    size_t filled = 0, numbers = 0;

    for (size_t i = 0; i < count && i < MAX_CELLS; i++) {
        filled += rows->row.cells[i].length > 0;
        numbers += rows->row.cells[i].length > 0 && is_digit(*rows->row.cells[i].text);
    }
    return filled < 2 || 2 * count <= rows->layout->count || (!has_id(rows) && numbers < 3);
}

/* Decide about a line that is not plainly a row. True if it gave one. */
static bool examine(struct rows *rows, struct cell line)
{
    const struct layout *layout = rows->layout;
    enum fit fit = rows->row.fit;
    size_t count = rows->row.count;
    bool is_job = has_id(rows) && count > 1;

    if (!is_job && pass_over(rows, line))
        return false;
    if (rows->line < layout->first_line && is_title(rows, count))
        return false;
    if (fit == FIT_WHOLE && is_job &&
        (!layout_splits_at(layout, ' ') || layout_is_job(layout, &rows->row)))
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

/* The values end where their delimiters or padding were. */
static void give_row(struct rows *rows)
{
    struct source *source = rows->source;

    source_start_row(source, rows->line);
    source->roles = rows->layout->roles;
    for (unsigned left = source->roles; left; left &= left - 1) {
        enum role role = (enum role)__builtin_ctz(left);
        struct cell value = rows->row.values[role];

        if (value.length == 0)
            continue;
        source->values[role] = (char *)value.text;
        source->values[role][value.length] = '\0';
        if (rows->has_nul && strlen(value.text) < value.length)
            source_reject(source, role, "has a NUL byte");
    }
    source->form->read_row(source);
}

int rows_read(struct source *source, struct layout *layout)
{
    struct rows rows = {.source = source, .layout = layout};

    source->is_table = true;
    source->roles = layout->roles;
    source->line = layout->first_line;
    if (layout->doubled)
        return fail(source->error, "%s:%zu: two columns are named '%.*s'; remove or rename one",
                    input_name(source->input), source->line, (int)strcspn(layout->doubled, " "),
                    layout->doubled);
    if (source_check_roles(source, source->error) < 0 ||
        (!layout->has_header && !source->options->columns &&
         source->form->check_order(source, layout) < 0))
        return -1;
    for (struct cell line; take_line(&rows, &line);) {
        rows.line = input_line_number(source->input);
        /* With blanks as the delimiter, the right count of cells proves nothing: one value may be
         * empty while another has a space in it. */
        bool is_plain = layout_fill(layout, line, &rows.row) == FIT_WHOLE && has_id(&rows) &&
                        rows.line >= layout->first_line && !layout_splits_at(layout, ' ');

        if (is_plain || examine(&rows, line)) {
            rows.text_may_go_on =
                layout->last_text != SIZE_MAX && layout->last_text >= layout->needed;
            give_row(&rows);
        }
    }
    buffer_release(&rows.joined);
    return 0;
}
