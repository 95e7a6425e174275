/* The rows of a table, as a scheduler printed it or a spreadsheet saved it. Titles, headers, blank
 * rows and totals are passed over, and a line that fits nothing is reported to the list. */
#ifndef ACCOUNTING_ROWS_H
#define ACCOUNTING_ROWS_H

#include "accounting/format.h"
#include "accounting/layout.h"
#include "accounting/number.h"
#include "base/buffer.h"

#define SKIP_BAD_LINE "a line could not be read"

struct rows {
    struct cell row[MAX_ROLES]; /* valid until the next row */
    size_t line;                /* where it starts */
    struct layout layout;       /* a later header changes it */
    const struct source *source;

    struct form form;   /* with the list's label */
    struct arena texts; /* of this row */
    struct cell cells[MAX_CELLS];
    struct cell unread; /* a line that was read too early; its text is NULL if there is none */
    struct buffer joined;
    bool text_may_go_on;
};

/* The input must be of this form. After a failure there is nothing to close. */
int rows_open(struct rows *rows, const struct form *form, const struct source *source);
void rows_close(struct rows *rows);

/* Move to the next row whose id starts with a digit. False at the end. */
bool rows_next(struct rows *rows);

/* In place of those, for a source that is not lines of text. The second makes a row of the first
 * `count` of `cells`, which have these names. */
void rows_start(struct rows *rows, const struct form *form, const struct source *source);
void rows_set(struct rows *rows, const struct cell *names, size_t count);

#define rows_complain(rows, ...) source_complain((rows)->source, (rows)->line, __VA_ARGS__)

static inline bool rows_has(const struct rows *rows, int role)
{
    return rows->layout.roles & ROLE(role);
}

/* Report a value of this row, as "LABEL 'VALUE' FAULT". Returns false. */
bool rows_reject(struct rows *rows, int role, const char *label, const char *fault);

/* Whether a result of number.h for this role is a value or UNKNOWN. If not, it is reported. */
static inline bool rows_check(struct rows *rows, int role, const char *label, int64_t result)
{
    return result >= UNKNOWN || rows_reject(rows, role, label, number_fault(result));
}

/* A value as a string, valid until the next row; NULL if the cell is empty. */
const char *rows_text(struct rows *rows, int role);

/* "ID", or "ID[INDEX]" if the index is above 0; NULL if either was reported as bad. */
const char *rows_indexed_id(struct rows *rows, int index_role);

#endif
