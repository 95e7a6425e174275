#include "accounting/layout.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "accounting/number.h"

enum {
    MAX_TITLE_LINES = 200
};

static const char delimiters[] = "|\t;,^~!@#$%&*:=+?/\\`\x1f ";

int layout_role(const struct form *form, struct cell name)
{
    for (int role = 0; role < MAX_ROLES; role++)
        if (cell_among(name, form->names[role]))
            return role;
    return -1;
}

bool layout_name_columns(struct layout *layout, const struct form *form, const struct cell *names,
                         size_t count)
{
    const char *chosen[MAX_ROLES] = {0};

    if (count > MAX_CELLS)
        return false;
    layout->count = count;
    layout->needed = layout->roles = 0;
    layout->first_text = layout->last_text = SIZE_MAX;
    layout->doubled = -1;
    for (size_t i = 0; i < count; i++) {
        int role = layout_role(form, names[i]);

        if (cell_among(names[i], form->free_text)) {
            layout->first_text = layout->first_text < i ? layout->first_text : i;
            layout->last_text = i;
        }
        if (role < 0)
            continue;
        const char *name = cell_among(names[i], form->names[role]);
        if (name == chosen[role])
            layout->doubled = role;
        if (!chosen[role] || name < chosen[role]) {
            chosen[role] = name;
            layout->column[role] = i;
            layout->roles |= ROLE(role);
            layout->needed = i + 1;
        }
    }
    return count > 1 && (layout->roles & form->required) == form->required &&
           layout->roles & form->telling;
}

/* Whether cells_split deals with this delimiter, and with the padding and quotes around it. */
static bool is_common(const char *delimiter)
{
    struct cell core = cell_trim((struct cell){delimiter, strlen(delimiter)});

    return core.length == 0 || (core.length == 1 && strchr(delimiters, *core.text)) ||
           (core.length > 1 && strchr(delimiter, '"'));
}

/* The name of the id's column in a header; empty if it has none. */
static struct cell find_id_name(struct cell line)
{
    for (const char *at = line.text; line.text + line.length - at >= 5; at++)
        if (strncasecmp(at, "jobid", 5) == 0)
            return (struct cell){at, strncasecmp(at, "jobidraw", 8) == 0 ? 8 : 5};
    return cell_of(NULL);
}

/* sacct --delimiter takes any string. Of those beside the id's name, it is the longest that sets
 * the most known names apart. */
static bool name_columns_at_string(struct layout *layout, const struct form *form, struct cell line)
{
    struct cell id = find_id_name(line), names[MAX_CELLS];
    struct layout next = {0};
    int most = 0;

    if (id.length == 0)
        return false;
    size_t before = (size_t)(id.text - line.text), after = line.length - before - id.length;
    bool is_last = cell_trim((struct cell){id.text + id.length, after}).length == 0;
    for (size_t width = 1; width <= MAX_DELIMITER && width <= (is_last ? before : after); width++) {
        cell_copy((struct cell){is_last ? id.text - width : id.text + id.length, width},
                  next.delimiter, sizeof next.delimiter);
        if (!*next.delimiter)
            continue;
        size_t count = cells_split(line, next.delimiter, names);
        if (!layout_name_columns(&next, form, names, count))
            continue;
        /* A string that occurs only once may have swallowed the names between two known ones. */
        int score = 2 * __builtin_popcount(next.roles) + (count > 2);
        if (score >= most) {
            most = score;
            *layout = next;
        }
    }
    return most > 0 && !is_common(layout->delimiter);
}

static bool name_columns_at_character(struct layout *layout, const struct form *form,
                                      struct cell line)
{
    struct cell names[MAX_CELLS];

    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        cell_copy((struct cell){delimiter, 1}, layout->delimiter, sizeof layout->delimiter);
        if (*delimiter == ' ' && memchr(line.text, '\t', line.length))
            continue;
        if (!memchr(line.text, *delimiter, line.length) ||
            !layout_name_columns(layout, form, names, cells_split(line, layout->delimiter, names)))
            continue;
        /* A title may mention a few columns' names; a header is mostly made of them. */
        if (*delimiter == ' ' && 4 * (size_t)__builtin_popcount(layout->roles) < layout->count &&
            layout_role(form, names[0]) < 0)
            continue;
        return true;
    }
    return false;
}

bool layout_take_header(struct layout *layout, const struct form *form, struct cell line)
{
    struct layout next;

    if (!name_columns_at_string(&next, form, line) && !name_columns_at_character(&next, form, line))
        return false;
    next.mark = layout->mark;
    next.first_line = layout->first_line;
    next.has_header = true;
    *layout = next;
    return true;
}

bool layout_take_dashes(struct layout *layout, struct cell line)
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

size_t layout_split(const struct layout *layout, struct cell line, struct cell cells[MAX_CELLS])
{
    if (!*layout->delimiter)
        return cells_cut(line, layout->ends, layout->count, cells);
    size_t count = cells_split(line, layout->delimiter, cells);
    return layout_splits_at(layout, ',') && count > layout->count && count <= MAX_CELLS
               ? cells_join_lists(cells, count)
               : count;
}

/* Delimiters in free text give a line `surplus` cells too many. Join `early` of them to the first
 * column of free text, and the rest to the last. */
static void place(const struct layout *layout, const struct cell *cells, size_t count, size_t early,
                  size_t surplus, struct cell *row)
{
    for (int role = 0; role < MAX_ROLES; role++) {
        if (!(layout->roles & ROLE(role))) {
            row[role] = (struct cell){"", 0};
            continue;
        }
        size_t column = layout->column[role], first = column, last = column;

        if (surplus > 0 && column >= layout->first_text) {
            first += column > layout->last_text ? surplus : column > layout->first_text ? early : 0;
            last += column >= layout->last_text ? surplus : early;
        }
        row[role] = first < count ? cells[first] : (struct cell){"", 0};
        if (last > first)
            row[role].length = (size_t)(cells[last].text - cells[first].text) + cells[last].length;
    }
}

static enum fit place_surplus(const struct layout *layout, const struct form *form,
                              const struct cell *cells, size_t count, struct cell *row)
{
    size_t surplus = count - layout->count, fits = 0, choice = 0;
    bool matters = false;

    for (int role = 0; role < MAX_ROLES; role++)
        matters |= layout->roles & ROLE(role) && layout->first_text < layout->last_text &&
                   layout->column[role] >= layout->first_text &&
                   layout->column[role] <= layout->last_text;
    for (size_t early = 0; layout->first_text != SIZE_MAX && early <= (matters ? surplus : 0);
         early++) {
        place(layout, cells, count, early, surplus, row);
        if (form->is_row(row)) {
            fits++;
            choice = early;
        }
    }
    place(layout, cells, count, choice, fits ? surplus : 0, row);
    if (fits > 0)
        return fits == 1 ? FIT_WHOLE : FIT_AMBIGUOUS;
    for (size_t i = layout->count; i < count; i++)
        if (cells[i].length > 0)
            return FIT_LONG;
    return form->is_row(row) ? FIT_WHOLE : FIT_LONG;
}

enum fit layout_fill(const struct layout *layout, const struct form *form, const struct cell *cells,
                     size_t count, struct cell row[MAX_ROLES])
{
    if (count > layout->count && count <= MAX_CELLS)
        return place_surplus(layout, form, cells, count, row);
    place(layout, cells, count, 0, 0, row);
    return count == layout->count ? FIT_WHOLE : count < layout->count ? FIT_SHORT : FIT_LONG;
}

static bool next_line(const char **at, const char *end, struct cell *line)
{
    if (*at >= end)
        return false;
    const char *stop = memchr(*at, '\n', (size_t)(end - *at));
    *line = (struct cell){*at, (size_t)((stop ? stop : end) - *at)};
    *at = stop ? stop + 1 : end;
    return true;
}

static bool read_row(const struct layout *layout, const struct form *form, struct cell line,
                     struct cell *row)
{
    struct cell cells[MAX_CELLS];

    if (layout_fill(layout, form, cells, layout_split(layout, line, cells), row) != FIT_WHOLE)
        return false;
    /* The wrong delimiter may give the right count by chance, but leaves the true one in the id. */
    for (const char *common = "|\t;"; *common; common++)
        if (memchr(row[ROLE_ID].text, *common, row[ROLE_ID].length))
            return false;
    return form->is_row(row);
}

/* `has_widths` says whether `ends` could be filled. */
static bool take_names(struct layout *layout, const struct form *form, const char *columns,
                       bool *has_widths)
{
    struct cell names[MAX_CELLS];
    size_t count = cells_split(cell_of(columns), strchr(columns, ',') ? "," : " ", names);

    *has_widths = true;
    for (size_t i = 0; i < count && count < MAX_CELLS; i++) {
        const char *width = memchr(names[i].text, '%', names[i].length);

        if (width)
            names[i].length = (size_t)(width - names[i].text);
        else if ((width = cell_among(names[i], form->widths)))
            width = strchr(width, '=');
        *has_widths &= width != NULL;
        if (width)
            layout->ends[i] = (i > 0 ? layout->ends[i - 1] + 1 : 0) +
                              strtoul(width + 1 + (width[1] == '-'), NULL, 10);
    }
    return count < MAX_CELLS && layout_name_columns(layout, form, names, count);
}

/* Without a header, a string is looked for where the first value seems to end. */
static bool fit_string(struct layout *layout, const struct form *form, struct cell line)
{
    struct cell row[MAX_ROLES];
    size_t at = 0;

    while (at < line.length &&
           (is_digit(line.text[at]) || is_letter(line.text[at]) || strchr("_+.-", line.text[at])))
        at++;
    for (size_t width = (size_t)min64((int64_t)(line.length - at), MAX_DELIMITER); width > 0;
         width--) {
        cell_copy((struct cell){line.text + at, width}, layout->delimiter,
                  sizeof layout->delimiter);
        if (!is_common(layout->delimiter) && read_row(layout, form, line, row))
            return true;
    }
    return false;
}

static bool fit_line(struct layout *layout, const struct form *form, struct cell line,
                     bool has_widths)
{
    struct cell row[MAX_ROLES];

    *layout->delimiter = '\0';
    if (has_widths && line.length >= layout->ends[layout->count - 2] &&
        read_row(layout, form, line, row))
        return true;
    for (const char *delimiter = delimiters; *delimiter; delimiter++) {
        cell_copy((struct cell){delimiter, 1}, layout->delimiter, sizeof layout->delimiter);
        /* sacct -p ends every line with the delimiter. */
        layout->count++;
        if (*delimiter != ' ' && cell_ends_with(cell_trim(line), *delimiter) &&
            read_row(layout, form, line, row))
            return true;
        layout->count--;
        if (read_row(layout, form, line, row))
            return true;
    }
    return fit_string(layout, form, line);
}

/* The file's decimal mark, or 0. "1,024" does not show it, but "7,5" or "1.048.576" does. */
static char find_mark(const struct layout *layout, const struct form *form, const char *at,
                      const char *end)
{
    struct cell line, row[MAX_ROLES];
    bool point = false, comma = false;

    while (next_line(&at, end, &line)) {
        if (!read_row(layout, form, line, row))
            continue;
        for (int role = ROLE_ID + 1; role < MAX_ROLES; role++) {
            point |= number_mark(row[role]) == '.';
            comma |= number_mark(row[role]) == ',';
        }
    }
    return (char)(point == comma ? 0 : point ? '.' : ',');
}

bool layout_find(struct layout *layout, const struct form *form, const char *text, size_t length,
                 const char *columns)
{
    const char *at = text, *end = text + length;
    bool found = false, has_widths;
    struct cell line;

    *layout = (struct layout){0};
    columns = columns ? columns : form->order;
    while (!found && layout->first_line++ < MAX_TITLE_LINES && next_line(&at, end, &line))
        found = layout_take_header(layout, form, line);
    while (found && next_line(&at, end, &line) && !layout_take_dashes(layout, line) &&
           cell_trim(line).length == 0)
        continue;
    if (!found && columns && take_names(layout, form, columns, &has_widths)) {
        at = text;
        layout->first_line = 0;
        while (!found && layout->first_line++ < MAX_TITLE_LINES && next_line(&at, end, &line))
            found = fit_line(layout, form, line, has_widths);
    }
    if (found)
        layout->mark = find_mark(layout, form, text, end);
    return found;
}
