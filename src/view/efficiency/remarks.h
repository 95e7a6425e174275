/* The notes under the efficiency report, which go to standard error for a format that has none. */
#ifndef VIEW_EFFICIENCY_REMARKS_H
#define VIEW_EFFICIENCY_REMARKS_H

#include "analysis/efficiency/user_totals.h"

enum remark_kind {
    REMARK_KEY, /* how to read a column */
    REMARK_CAVEAT,
    REMARK_FAULT /* input that could not be read */
};

typedef void remark_visitor(void *context, enum remark_kind kind, const char *label,
                            const char *text);

/* Everything that a reader of the table should know: what was hidden, skipped, replaced, assumed
 * or unreadable, and which figures are bounds. The text lasts only for the call. */
void efficiency_remarks(const struct user_totals *totals, remark_visitor *visit, void *context);

#endif
