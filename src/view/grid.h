/* A table of a document, filled cell by cell. Strings are plain text, and are copied. Running out
 * of memory is fatal. */
#ifndef VIEW_GRID_H
#define VIEW_GRID_H

#include "base/arena.h"

enum tone {
    TONE_PLAIN,
    TONE_GOOD,
    TONE_WARNING,
    TONE_BAD
};

/* A page keeps sums last, and shows folded rows in place of their rest when it is asked to. */
enum row_role {
    ROW_PLAIN,
    ROW_FOLDED,
    ROW_REST,
    ROW_TOTAL
};

struct grid_column {
    const char *heading;
    bool is_number; /* set to the right */
    bool detail;    /* only a page shows it */
    bool is_optional;
};

struct grid_cell {
    const char *text;
    const char *brief; /* for a terminal, if not NULL */
    double key;        /* what it sorts by; if NAN, by its text, after those that have a key */
    enum tone tone;
    bool detail;        /* of its whole row */
    enum row_role role; /* likewise */
    unsigned link; /* unless 0, it leads to the page's chart with this number, counted from 1 */
};

struct grid {
    struct arena *arena; /* the document's */
    struct grid_column *columns;
    size_t column_count;
    struct grid_cell *cells; /* row after row */
    size_t cell_count;
    bool detail;        /* while a caller sets this, only a page shows the rows that it adds */
    enum row_role role; /* likewise, of the rows that it adds */
};

/* Fill the next cell; the one after a row's last starts a new row. NULL and UNKNOWN show as "-".
 * The caller may set the key, tone and link of the result, which lasts until the next cell. */
struct grid_cell *grid_text(struct grid *grid, const char *text);
struct grid_cell *grid_printf(struct grid *grid, const char *format, ...) PRINTF_LIKE(2, 3);

/* These set the key. For grid_keyed, one that is UNKNOWN is none. */
struct grid_cell *grid_keyed(struct grid *grid, int64_t key, const char *text);
struct grid_cell *grid_size(struct grid *grid, int64_t bytes);
struct grid_cell *grid_count(struct grid *grid, int64_t count);

/* A size, with ">=" in front if it is only a lower bound. */
struct grid_cell *grid_bound(struct grid *grid, int64_t bytes, bool partial);

/* What a terminal shows in place of the last cell. */
void grid_brief(struct grid *grid, const char *text);

/* A name and then a suffix. A terminal cuts the name with "..." to at most `longest` bytes. */
struct grid_cell *grid_clipped(struct grid *grid, const char *name, size_t longest,
                               const char *suffix);

/* Once it is full: remove the optional columns in which no cell has anything to say. */
void grid_drop_idle_columns(struct grid *grid);

#endif
