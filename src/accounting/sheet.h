/* The rows of a table, as a scheduler printed it or a spreadsheet saved it. Titles, headers, blank
 * rows and totals are passed over, and a line that fits nothing is reported to the ledger. */
#ifndef ACCOUNTING_SHEET_H
#define ACCOUNTING_SHEET_H

#include "accounting/layout.h"
#include "accounting/ledger.h"
#include "base/buffer.h"

#define SKIP_BAD_LINE "a line could not be read"

struct sheet {
    struct cell row[MAX_ROLES]; /* valid until the next row */
    size_t line;                /* where it starts */
    struct layout layout;       /* a later header changes it */
    struct input *input;
    struct ledger *ledger;

    const struct form *form;
    struct cell cells[MAX_CELLS];
    struct cell unread; /* a line that was read too early; its text is NULL if there is none */
    struct buffer joined;
    bool text_may_go_on;
};

/* `columns` is as for layout_find. */
bool sheet_recognize(const struct form *form, const char *text, size_t length, const char *columns);

/* The input must have been recognized. After a failure there is nothing to close. */
int sheet_open(struct sheet *sheet, const struct form *form, const char *columns,
               struct input *input, struct ledger *ledger, struct error *error);
void sheet_close(struct sheet *sheet);

/* Move to the next row whose id starts with a digit. False at the end. */
bool sheet_next(struct sheet *sheet);

static inline bool sheet_has(const struct sheet *sheet, int role)
{
    return sheet->layout.roles & ROLE(role);
}

/* Report a value of this row, as "LABEL 'VALUE' FAULT". Returns false. */
bool sheet_reject(struct sheet *sheet, int role, const char *label, const char *fault);

/* Whether a result of figure.h for this role is a value or UNKNOWN. If not, it is reported. */
bool sheet_check(struct sheet *sheet, int role, const char *label, int64_t result);

/* A copy of a name, or NULL if the cell is empty. */
const char *sheet_name(const struct sheet *sheet, int role, char out[static MAX_NAME_LENGTH]);

/* "ID", or "ID[INDEX]" if the index is above 0; NULL if either was reported as bad. */
const char *sheet_indexed_id(struct sheet *sheet, int index_role, char out[static MAX_NAME_LENGTH]);

#endif
