/* Where a table keeps its values: the delimiter or the widths, and which column is which. */
#ifndef ACCOUNTING_LAYOUT_H
#define ACCOUNTING_LAYOUT_H

#include "accounting/source.h"

enum {
    MAX_DELIMITER = 32
};

struct layout {
    const struct form *form;
    unsigned idle;                     /* the ROLEs that the list can do without */
    char delimiter[MAX_DELIMITER + 1]; /* as for cells_split; empty for fixed width */
    size_t count;
    size_t needed; /* the columns up to the last that has a role that is not idle */
    unsigned roles;
    size_t column[ROLES]; /* of each role in `roles` */
    size_t first_text;    /* the outermost columns of free text; SIZE_MAX without any */
    size_t last_text;
    size_t ends[MAX_CELLS]; /* for fixed width */
    size_t first_line;      /* of the header, or else of the first row; titles come before it */
    bool has_header;
    const char *doubled; /* a name that heads two columns, in its list; or NULL */
};

static inline bool layout_splits_at(const struct layout *layout, char c)
{
    return layout->delimiter[0] == c && !layout->delimiter[1];
}

/* Find the layout in the start of a file: from a header, or else from --columns or the form's
 * order, if a line fits. This also sets the source's decimal mark. */
bool layout_find(struct layout *layout, struct source *source, struct cell text);

/* It changes the layout only if the line is a header. */
bool layout_take_header(struct layout *layout, struct cell line);

size_t layout_split(const struct layout *layout, struct cell line, struct cell cells[MAX_CELLS]);

enum fit {
    FIT_WHOLE,
    FIT_SHORT,
    FIT_LONG,
    FIT_AMBIGUOUS
};

/* A line's cells, and those of the layout's roles, which are empty where it has too few. */
struct table_row {
    struct cell cells[MAX_CELLS];
    size_t count;
    struct cell values[ROLES];
    enum fit fit;
};

/* Returns the row's fit. */
enum fit layout_fill(const struct layout *layout, struct cell line, struct table_row *row);

/* Whether the values look like a job's. It settles what the count of cells leaves open. */
bool layout_is_job(const struct layout *layout, const struct table_row *row);

/* Both: fill the row, and say whether it is a whole job's. */
bool layout_fits_job(const struct layout *layout, struct cell line, struct table_row *row);

/* Read the table's rows, as a scheduler printed them or a spreadsheet saved them. Titles, headers,
 * blank rows and totals are passed over, and a line that fits nothing is reported to the list.
 * Returns -1 if the table as a whole is unusable or ambiguous. */
int rows_read(struct source *source, struct layout *layout);

#endif
