/* One line of a table, cut into cells. */
#ifndef ACCOUNTING_CELLS_H
#define ACCOUNTING_CELLS_H

#include "base/common.h"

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

/* Both return the number of cells, or MAX_CELLS + 1 if there are too many.
 *
 * A quote is plain text unless a pair encloses a whole cell, as schedulers escape nothing. The
 * delimiter ' ' stands for any run of blanks, except one between a number and its unit. */
size_t cells_split(const char *line, size_t length, char delimiter, struct cell cells[MAX_CELLS]);

/* The same at a delimiter of any length, with no regard for quotes. */
size_t cells_split_at_string(const char *line, size_t length, const char *delimiter,
                             struct cell cells[MAX_CELLS]);

/* Column i ends before ends[i], where a blank must follow; otherwise the result is 0. */
size_t cells_cut(const char *line, size_t length, const size_t *ends, size_t count,
                 struct cell cells[MAX_CELLS]);

/* Join again the lists, such as "cpu=2,mem=1G", that a split at commas broke up, and return the new
 * count. Slurm sorts each list, so a key that is out of order starts the next. */
size_t cells_join_lists(struct cell *cells, size_t count);

struct cell cell_trim(struct cell cell);

/* Whether the cell is `name`, which is in lower case, but for case, spacing and punctuation. */
bool cell_is_named(struct cell cell, const char *name, size_t name_length);

/* Copy as much as fits, with a NUL. Returns `out`. */
char *cell_copy(struct cell cell, char *out, size_t size);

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
