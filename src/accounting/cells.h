/* One line of a table, cut into cells. */
#ifndef ACCOUNTING_CELLS_H
#define ACCOUNTING_CELLS_H

#include <string.h>

#include "base/common.h"

#define DIGITS "0123456789"

enum {
    MAX_CELLS = 1024
};

/* A part of a line, without padding or enclosing quotes. It is not NUL-terminated. */
struct cell {
    const char *text;
    size_t length;
};

/* For "%.*s" in a message. */
#define CELL_ARGUMENTS(cell) (int)min64((int64_t)(cell).length, 60), (cell).text

/* Returns the number of cells, or MAX_CELLS + 1 if there are too many.
 *
 * A quote is plain text unless a pair encloses a whole cell, as schedulers escape nothing, and
 * always is if the delimiter is several bytes. The delimiter " " stands for any run of blanks,
 * except one between a number and its unit. */
size_t cells_split(struct cell line, const char *delimiter, struct cell cells[MAX_CELLS]);

struct cell cell_trim(struct cell cell);

/* Take the first line off a text. False if it is empty. */
bool cell_take_line(struct cell *text, struct cell *line);

/* The place of the cell in a list of names, or NULL. They have spaces between, and each may have
 * "=VALUE" after it. Case, spacing and punctuation do not count. */
const char *cell_among(struct cell cell, const char *names);

/* Whether it is empty, or could be a job's state: "DONE", "OUT_OF_ME+" or "CANCELLED by 7". */
bool cell_is_state(struct cell cell);

/* Copy as much as fits, with a NUL. Returns `out`. */
char *cell_copy(struct cell cell, char *out, size_t size);

/* NULL is empty. */
static inline struct cell cell_of(const char *text)
{
    return text ? (struct cell){text, strlen(text)} : (struct cell){"", 0};
}

static inline bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static inline bool cell_ends_with(struct cell cell, char c)
{
    return cell.length > 0 && cell.text[cell.length - 1] == c;
}

#endif
