/* Aligned columns, through libsmartcols. Every cell is cleaned for a terminal, nothing is cut to
 * the terminal's width, and the output is the same in a file. Running out of memory is fatal. */
#ifndef VIEW_GRID_H
#define VIEW_GRID_H

#include <stdio.h>

#include "base/common.h"

enum grid_align {
    GRID_LEFT,
    GRID_RIGHT
};

struct grid;

struct grid *grid_create(void);

/* Add every column before the first cell. */
void grid_column(struct grid *grid, const char *heading, enum grid_align align);

/* Fill the next cell; the one after a row's last starts a new row. NULL and UNKNOWN show as "-". */
void grid_text(struct grid *grid, const char *text);
void grid_printf(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);
void grid_size(struct grid *grid, int64_t bytes);
void grid_count(struct grid *grid, int64_t count);

/* A size, with ">=" in front if it is only a lower bound. */
void grid_bound(struct grid *grid, int64_t bytes, bool partial);

/* A name, cut with "..." to at most `longest` bytes once cleaned, and then a suffix. */
void grid_clipped(struct grid *grid, const char *name, size_t longest, const char *suffix);

/* Print the grid, unless it has no rows, and free it. The caller checks the stream. */
void grid_finish(struct grid *grid, FILE *out);

#endif
