#include "accounting/layout.h"

#include <stdlib.h>
#include <strings.h>

enum {
    MAX_TITLE_LINES = 200
};

static const char delimiters[] = "|\t;,^~!@#$%&*:=+?/\\`\x1f ";

/* Give the columns their roles. Returns whether the names make a header of this form. */
static bool name_columns(struct layout *layout, const struct cell *names, size_t count)
{
    const struct form *form = layout->form;
    const char *chosen[ROLES] = {0}, *name;

    layout->count = count;
    layout->needed = layout->roles = 0;
    layout->first_text = layout->last_text = SIZE_MAX;
    layout->doubled = NULL;
    for (size_t i = 0; i < count && count <= MAX_CELLS; i++) {
        enum role role = form_role(form, names[i], &name);

        if (cell_among(names[i], form->free_text)) {
            layout->first_text = layout->first_text < i ? layout->first_text : i;
            layout->last_text = i;
        }
        if (role == ROLES || (chosen[role] && name > chosen[role]))
            continue;
        if (!(layout->idle & ROLE(role))) {
            layout->doubled = name == chosen[role] ? name : layout->doubled;
            layout->needed = i + 1;
        }
        chosen[role] = name;
        layout->column[role] = i;
        layout->roles |= ROLE(role);
    }
    return (layout->roles & form->required) == form->required &&
           layout->roles & (ROLES_OF_USE | ROLES_OF_RESERVATION);
}

/* Whether cells_split deals with this delimiter, and with the padding and quotes around it. */
static bool is_common(const char *delimiter)
{
    struct cell core = cell_trim(cell_of(delimiter));

    return core.length == 0 || (core.length == 1 && strchr(delimiters, *core.text)) ||
           (core.length > 1 && strchr(delimiter, '"'));
}

/* The text that starts with a delimiter or, if `is_before` is set, ends with one. In a header it is
 * beside the id's name, and else it is where the first value seems to end. */
static struct cell find_delimiter(struct cell line, bool is_header, bool *is_before)
{
    const char *at = line.text, *end = at + line.length;

    while (is_header && end - at >= 5 && strncasecmp(at, "jobid", 5) != 0)
        at++;
    struct cell before = {line.text, (size_t)(at - line.text)};

    if (is_header)
        at += min64(strncasecmp(at, "jobidraw", 8) == 0 ? 8 : 5, end - at);
    while (!is_header && at < end && (is_digit(*at) || is_letter(*at) || strchr("_+.-", *at)))
        at++;
    struct cell after = {at, (size_t)(end - at)};

    *is_before = is_header && cell_trim(after).length == 0;
    return *is_before ? before : after;
}

/* Take the first of the common delimiters that the line scores with. But sacct --delimiter takes
 * any string, and the longest that scores as well or better wins. Returns whether there was one. */
static bool choose_delimiter(struct layout *layout, struct cell line, bool is_header,
                             int (*score_of)(struct layout *layout, struct cell line))
{
    bool is_before;
    struct cell near = find_delimiter(line, is_header, &is_before);
    struct layout next = *layout;
    int best = 0;

    next.delimiter[1] = '\0';
    for (const char *at = delimiters; *at && best == 0; at++) {
        *next.delimiter = *at;
        if (memchr(line.text, *at, line.length) && (best = score_of(&next, line)) > 0)
            *layout = next;
    }
    for (size_t width = 1; width <= MAX_DELIMITER && width <= near.length; width++) {
        cell_copy((struct cell){near.text + (is_before ? near.length - width : 0), width},
                  next.delimiter, sizeof next.delimiter);
        int score = is_common(next.delimiter) ? 0 : score_of(&next, line);

        if (score > 0 && score >= best) {
            best = score;
            *layout = next;
        }
    }
    return best > 0;
}

/* By how many known names the delimiter sets apart. */
static int score_as_header(struct layout *layout, struct cell line)
{
    struct cell names[MAX_CELLS];
    const char *place;

    if (!name_columns(layout, names, cells_split(line, layout->delimiter, names)))
        return 0;
    int known = __builtin_popcount(layout->roles);

    /* A title may mention a few columns' names; a header is mostly made of them. */
    if (layout_splits_at(layout, ' ') &&
        (memchr(line.text, '\t', line.length) ||
         (4 * (size_t)known < layout->count && form_role(layout->form, names[0], &place) == ROLES)))
        return 0;
    /* A string that occurs only once may have swallowed the names between two known ones. */
    return 2 * known + (layout->count > 2);
}

bool layout_take_header(struct layout *layout, struct cell line)
{
    return choose_delimiter(layout, line, true, score_as_header);
}

/* Into fixed widths. A blank must follow each column; otherwise there are no cells. */
static size_t cut_line(const struct layout *layout, struct cell line, struct cell *cells)
{
    size_t start = 0;

    for (size_t i = 0; i < layout->count; i++) {
        size_t stop = layout->ends[i] < line.length ? layout->ends[i] : line.length;

        if (stop < line.length && cell_trim((struct cell){line.text + stop, 1}).length > 0)
            return 0;
        cells[i] = cell_trim((struct cell){line.text + start, stop - start});
        start = stop;
    }
    return cell_trim((struct cell){line.text + start, line.length - start}).length ? 0
                                                                                   : layout->count;
}

/* Join again the lists, such as "cpu=2,mem=1G", that a split at commas broke up, and return the new
 * count. Slurm sorts each list, so a key that is out of order starts the next. */
static size_t join_lists(struct cell *cells, size_t count)
{
    struct cell last_key = {"", 0};
    size_t kept = 0;

    for (size_t i = 0; i < count; i++) {
        struct cell cell = cells[i], *list = &cells[kept > 0 ? kept - 1 : 0];
        const char *equals = memchr(cell.text, '=', cell.length);
        size_t length = equals ? (size_t)(equals - cell.text) + 1 : 0;
        size_t common = length < last_key.length ? length : last_key.length;

        if (memcmp(last_key.text, cell.text, common) < 0 &&
            list->text + list->length + 1 == cell.text)
            list->length += 1 + cell.length;
        else
            cells[kept++] = cell;
        last_key = (struct cell){cell.text, length};
    }
    return kept;
}

size_t layout_split(const struct layout *layout, struct cell line, struct cell cells[MAX_CELLS])
{
    if (!*layout->delimiter)
        return cut_line(layout, line, cells);
    size_t count = cells_split(line, layout->delimiter, cells);
    return layout_splits_at(layout, ',') && count > layout->count && count <= MAX_CELLS
               ? join_lists(cells, count)
               : count;
}

/* Text where a number belongs shows that this is no job, or some other table. */
static bool suits_role(const struct form *form, enum role role, struct cell cell)
{
    bool is_number = cell.length > 0 && is_digit(*cell.text);

    if (form->numbers & ROLE(role))
        return is_number || (cell_is_absent(cell) && !(form->required & ROLE(role)));
    if (form->lists & ROLE(role))
        return cell_is_absent(cell) || memchr(cell.text, '=', cell.length) ||
               cell_ends_with(cell, '+');
    if (role == ROLE_ID)
        return is_number && !memchr(cell.text, ' ', cell.length);
    if (role == ROLE_STATE)
        return cell_is_state(cell);
    return role != ROLE_USER || !memchr(cell.text, '=', cell.length);
}

bool layout_is_job(const struct layout *layout, const struct table_row *row)
{
    for (enum role role = 0; role < ROLES; role++)
        if (layout->roles & ROLE(role) && !suits_role(layout->form, role, row->values[role]))
            return false;
    return true;
}

/* Delimiters in free text give a line `surplus` cells too many. Join `early` of them to the first
 * column of free text, and the rest to the last. */
static void place(const struct layout *layout, size_t early, size_t surplus, struct table_row *row)
{
    const struct cell *cells = row->cells;

    for (unsigned left = layout->roles; left; left &= left - 1) {
        int role = __builtin_ctz(left);
        size_t column = layout->column[role], first = column, last = column;

        if (surplus > 0 && column >= layout->first_text) {
            first += column > layout->last_text ? surplus : column > layout->first_text ? early : 0;
            last += column >= layout->last_text ? surplus : early;
        }
        row->values[role] = first < row->count ? cells[first] : (struct cell){"", 0};
        if (last > first)
            row->values[role].length =
                (size_t)(cells[last].text - cells[first].text) + cells[last].length;
    }
}

static enum fit place_surplus(const struct layout *layout, struct table_row *row)
{
    size_t surplus = row->count - layout->count, fits = 0, choice = 0;
    bool matters = false;

    for (enum role role = 0; role < ROLES; role++)
        matters |=
            layout->roles & ~layout->idle & ROLE(role) && layout->first_text < layout->last_text &&
            layout->column[role] >= layout->first_text && layout->column[role] <= layout->last_text;
    for (size_t early = 0; layout->first_text != SIZE_MAX && early <= (matters ? surplus : 0);
         early++) {
        place(layout, early, surplus, row);
        if (layout_is_job(layout, row)) {
            fits++;
            choice = early;
        }
    }
    place(layout, choice, fits ? surplus : 0, row);
    if (fits > 0)
        return fits == 1 ? FIT_WHOLE : FIT_AMBIGUOUS;
    for (size_t i = layout->count; i < row->count; i++)
        if (row->cells[i].length > 0)
            return FIT_LONG;
    return layout_is_job(layout, row) ? FIT_WHOLE : FIT_LONG;
}

enum fit layout_fill(const struct layout *layout, struct cell line, struct table_row *row)
{
    size_t count = row->count = layout_split(layout, line, row->cells);

    if (count > layout->count && count <= MAX_CELLS)
        return row->fit = place_surplus(layout, row);
    place(layout, 0, 0, row);
    return row->fit = count == layout->count  ? FIT_WHOLE
                      : count < layout->count ? FIT_SHORT
                                              : FIT_LONG;
}

bool layout_fits_job(const struct layout *layout, struct cell line, struct table_row *row)
{
    row->values[ROLE_ID] = cell_of(NULL);
    if (layout_fill(layout, line, row) != FIT_WHOLE)
        return false;
    /* The wrong delimiter may give the right count by chance, but leaves the true one in the id. */
    for (const char *common = "|\t;"; *common; common++)
        if (memchr(row->values[ROLE_ID].text, *common, row->values[ROLE_ID].length))
            return false;
    return layout_is_job(layout, row);
}

/* A common delimiter that fits is better than any string. */
static int score_as_row(struct layout *layout, struct cell line)
{
    struct table_row row;

    /* sacct -p ends every line with the delimiter. */
    if (!layout->delimiter[1] && *layout->delimiter != ' ' &&
        cell_ends_with(cell_trim(line), *layout->delimiter)) {
        layout->count++;
        if (layout_fits_job(layout, line, &row))
            return 2;
        layout->count--;
    }
    return layout_fits_job(layout, line, &row) ? 1 + is_common(layout->delimiter) : 0;
}

/* `columns` has names with commas between, each perhaps with %WIDTH. `has_widths` says whether
 * `ends` could be filled. */
static bool take_names(struct layout *layout, const char *columns, bool *has_widths)
{
    struct cell names[MAX_CELLS];
    size_t count = cells_split(cell_of(columns), strchr(columns, ',') ? "," : " ", names);

    *has_widths = true;
    for (size_t i = 0; i < count && count < MAX_CELLS; i++) {
        const char *width = memchr(names[i].text, '%', names[i].length);

        if (width)
            names[i].length = (size_t)(width - names[i].text);
        else if ((width = cell_among(names[i], layout->form->widths)))
            width = strchr(width, '=');
        *has_widths &= width != NULL;
        if (width)
            layout->ends[i] = (i > 0 ? layout->ends[i - 1] + 1 : 0) +
                              strtoul(width + 1 + (width[1] == '-'), NULL, 10);
    }
    return count < MAX_CELLS && name_columns(layout, names, count);
}

/* The file's decimal mark, or 0. "1,024" does not show it, but "7,5" or "1.048.576" does. */
static char find_mark(const struct layout *layout, struct cell text)
{
    struct table_row row = {0};
    bool point = false, comma = false;
    char value[64];

    for (struct cell line; cell_take_line(&text, &line);) {
        unsigned roles = layout_fits_job(layout, line, &row) ? layout->roles & ~layout->idle : 0;

        for (enum role role = ROLE_ID + 1; role < ROLE_ACCOUNT; role++) {
            if (!(roles & ROLE(role)))
                continue;
            char mark = number_mark(cell_copy(row.values[role], value, sizeof value));

            point |= mark == '.';
            comma |= mark == ',';
        }
    }
    return (char)(point == comma ? 0 : point ? '.' : ',');
}

bool layout_find(struct layout *layout, struct source *source, struct cell text)
{
    const char *columns = source->options->columns ? source->options->columns : source->form->order;
    enum job_label label = source->list->label;
    struct cell rest = text, line;
    struct table_row row;
    bool found = false, has_widths;

    *layout = (struct layout){.form = source->form,
                              .idle = (label == LABEL_ACCOUNT ? 0 : ROLE(ROLE_ACCOUNT)) |
                                      (label == LABEL_PARTITION ? 0 : ROLE(ROLE_PARTITION)) |
                                      (label == LABEL_NAME ? 0 : ROLE(ROLE_NAME)) |
                                      (job_list_needs_dates(source->list) ? 0 : ROLE(ROLE_DATE))};
    while (!found && layout->first_line++ < MAX_TITLE_LINES && cell_take_line(&rest, &line))
        found = layout->has_header = layout_take_header(layout, line);
    if (!found && columns && take_names(layout, columns, &has_widths)) {
        rest = text;
        layout->first_line = 0;
        while (!found && layout->first_line++ < MAX_TITLE_LINES && cell_take_line(&rest, &line))
            found = (has_widths && line.length >= layout->ends[layout->count - 2] &&
                     layout_fits_job(layout, line, &row)) ||
                    choose_delimiter(layout, line, false, score_as_row);
    }
    if (found)
        source->mark = find_mark(layout, text);
    return found;
}
