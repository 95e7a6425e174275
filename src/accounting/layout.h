/* Where a table keeps its values: the delimiter or the widths, and which column is which. */
#ifndef ACCOUNTING_LAYOUT_H
#define ACCOUNTING_LAYOUT_H

#include "accounting/cells.h"
#include "accounting/job_list.h"

/* A role is what a reader uses a column for, and the index of its value in a row. */
enum {
    ROLE_ID,         /* in every form; a job's id starts with a digit */
    ROLE_LABEL = 15, /* the column that the list groups by */
    ROLE_DATE,       /* likewise read only if the list needs it */
    MAX_ROLES
};
#define ROLE(role) (1U << (role))

/* One kind of table. Lists of names have spaces between, and only lower-case letters in them. */
struct form {
    const char *names[MAX_ROLES];        /* of each role's column, the preferred one first */
    const char *labels[LABEL_MONTH + 1]; /* the names for ROLE_LABEL; a month's are ROLE_DATE's */
    const char *free_text; /* columns whose values may hold delimiters and line ends */
    const char *widths;    /* "NAME=WIDTH ": the defaults of fixed-width output, or NULL */
    const char *order;     /* the columns of a file that does not name them, or NULL */
    unsigned required;     /* a header has all of these roles, */
    unsigned telling;      /* and one of these */

    /* Whether the values look like a job's. It settles what the count of cells leaves open. */
    bool (*is_row)(const struct cell row[MAX_ROLES]);
};

enum {
    MAX_DELIMITER = 32
};

struct layout {
    char delimiter[MAX_DELIMITER + 1]; /* as for cells_split; empty for fixed width */
    char mark;                         /* the decimal mark; 0 if nothing shows it */
    size_t count;
    size_t needed; /* the columns up to the last that has a role */
    unsigned roles;
    size_t column[MAX_ROLES]; /* of each role in `roles` */
    size_t first_text;        /* the outermost columns of free text; SIZE_MAX without any */
    size_t last_text;
    size_t ends[MAX_CELLS]; /* for fixed width */
    size_t first_line;      /* of the header, or else of the first row; titles come before it */
    bool has_header;
    int doubled; /* a role whose name heads two columns, or -1 */
};

static inline bool layout_splits_at(const struct layout *layout, char c)
{
    return layout->delimiter[0] == c && !layout->delimiter[1];
}

/* Find the layout in the start of a file: from a header, or else from `columns` or the form's
 * order, if a line fits. `columns` is NULL, or has names with commas between, each perhaps with
 * %WIDTH. */
bool layout_find(struct layout *layout, const struct form *form, const char *text, size_t length,
                 const char *columns);

/* Give the columns their roles. Returns whether the names make a header of this form. */
bool layout_name_columns(struct layout *layout, const struct form *form, const struct cell *names,
                         size_t count);

/* Each changes the layout only if the line is a header, or the dashes below a fixed-width one. */
bool layout_take_header(struct layout *layout, const struct form *form, struct cell line);
bool layout_take_dashes(struct layout *layout, struct cell line);

/* The role that a header's cell names, or -1. */
int layout_role(const struct form *form, struct cell name);

size_t layout_split(const struct layout *layout, struct cell line, struct cell cells[MAX_CELLS]);

enum fit {
    FIT_WHOLE,
    FIT_SHORT,
    FIT_LONG,
    FIT_AMBIGUOUS
};

/* Put the cells of a line in their roles. A role that has no column, or no cell, is empty. */
enum fit layout_fill(const struct layout *layout, const struct form *form, const struct cell *cells,
                     size_t count, struct cell row[MAX_ROLES]);

#endif
