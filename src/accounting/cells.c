#include "accounting/cells.h"

static bool is_blank(char c)
{
    return c == ' ' || c == '\t' || c == '\r';
}

/* Spreadsheets also pad with no-break spaces. */
struct cell cell_trim(struct cell cell)
{
    static const char no_break_space[] = "\xc2\xa0";
    const char *start = cell.text, *end = start + cell.length;

    while (start < end) {
        if (is_blank(*start))
            start++;
        else if (is_blank(end[-1]))
            end--;
        else if (end - start >= 2 && memcmp(start, no_break_space, 2) == 0)
            start += 2;
        else if (end - start >= 2 && memcmp(end - 2, no_break_space, 2) == 0)
            end -= 2;
        else
            break;
    }
    return (struct cell){start, (size_t)(end - start)};
}

bool cell_take_line(struct cell *text, struct cell *line)
{
    const char *end = memchr(text->text, '\n', text->length);
    size_t taken = end ? (size_t)(end + 1 - text->text) : text->length;

    *line = (struct cell){text->text, taken - (end != NULL)};
    *text = (struct cell){text->text + taken, text->length - taken};
    return taken > 0;
}

static struct cell between(const char *start, const char *end)
{
    struct cell cell = {start, (size_t)(end - start)};

    /* Most cells have no padding, and a large file has millions of them. */
    return start == end || ((signed char)*start > ' ' && (signed char)end[-1] > ' ')
               ? cell
               : cell_trim(cell);
}

/* If the cell at `at` is in quotes, store it and return its end; otherwise NULL. */
static const char *take_quoted(const char *at, const char *end, char delimiter, struct cell *cell)
{
    while (at < end && *at == ' ')
        at++;
    if (at == end || *at != '"')
        return NULL;
    const char *quote = at + 1;
    while ((quote = memchr(quote, '"', (size_t)(end - quote))) && quote + 1 < end &&
           quote[1] == '"')
        quote += 2;
    if (!quote)
        return NULL;
    const char *after = quote + 1;
    while (after < end && *after != delimiter && is_blank(*after))
        after++;
    if (after < end && *after != delimiter)
        return NULL;
    *cell = between(at + 1, quote);
    return after;
}

/* "G", "Gbytes" or "second(s)", as bjobs prints them. */
static bool is_unit(struct cell cell)
{
    if (cell_among(cell, "seconds"))
        return true;
    return cell.length > 0 && *cell.text && strchr("KMGTP", *cell.text) &&
           (cell.length == 1 || (cell.length == 6 && memcmp(cell.text + 1, "bytes", 5) == 0));
}

static size_t split_at_blanks(const char *at, const char *end, struct cell *cells)
{
    for (size_t count = 0;;) {
        while (at < end && is_blank(*at))
            at++;
        if (at == end)
            return count;
        if (count == MAX_CELLS)
            return MAX_CELLS + 1;
        const char *stop = take_quoted(at, end, ' ', &cells[count]);
        if (!stop) {
            for (stop = at; stop < end && !is_blank(*stop);)
                stop++;
            cells[count] = between(at, stop);
        }
        struct cell *last = count > 0 ? &cells[count - 1] : NULL;
        if (last && is_unit(cells[count]) && is_digit(at[-2]))
            *last = between(last->text, stop);
        else
            count++;
        at = stop;
    }
}

size_t cells_split(struct cell line, const char *delimiter, struct cell cells[MAX_CELLS])
{
    const char *at = line.text, *end = at + line.length;
    size_t width = strlen(delimiter);

    if (strcmp(delimiter, " ") == 0)
        return split_at_blanks(at, end, cells);
    for (size_t count = 0; count < MAX_CELLS; count++) {
        bool may_be_quoted = width == 1 && at < end && (*at == '"' || *at == ' ');
        const char *stop = may_be_quoted ? take_quoted(at, end, *delimiter, &cells[count]) : NULL;

        if (!stop) {
            stop = width == 1 ? memchr(at, *delimiter, (size_t)(end - at))
                              : memmem(at, (size_t)(end - at), delimiter, width);
            stop = stop ? stop : end;
            cells[count] = between(at, stop);
        }
        if (stop == end)
            return count + 1;
        at = stop + width;
    }
    return MAX_CELLS + 1;
}

static bool is_named(struct cell cell, const char *name)
{
    /* Where "|~" is the delimiter, a split at '|' gives "~User", which must not match. */
    if (cell.length == 0 || !(is_letter(*cell.text) || *cell.text == '#'))
        return false;
    for (size_t i = 0; i < cell.length; i++) {
        char c = cell.text[i];

        name += *name == '_' || *name == '.';
        if (!is_letter(c) && !is_digit(c)) {
            if (!c || !strchr(" _-#().[]/\xc2\xa0", c))
                return false;
        } else if ((c | 0x20) != (*name++ | 0x20)) {
            return false;
        }
    }
    return strchr(" =", *name) != NULL;
}

const char *cell_among(struct cell cell, const char *names)
{
    for (; names && *names; names += strcspn(names, " "), names += *names == ' ')
        if (is_named(cell, names))
            return names;
    return NULL;
}

bool cell_is_state(struct cell cell)
{
    size_t word = 0;

    while (word < cell.length && (is_letter(cell.text[word]) || cell.text[word] == '_'))
        word++;
    return word == cell.length || cell.text[word] == '+' ||
           (word + 3 <= cell.length && memcmp(cell.text + word, " by", 3) == 0);
}

char *cell_copy(struct cell cell, char *out, size_t size)
{
    size_t length = cell.length < size ? cell.length : size - 1;

    memcpy(out, cell.text, length);
    out[length] = '\0';
    return out;
}
