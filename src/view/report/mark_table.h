/* The marks that an application set, one to a line. */
#ifndef VIEW_REPORT_MARK_TABLE_H
#define VIEW_REPORT_MARK_TABLE_H

#include <stdio.h>

#include "base/units.h"
#include "record/record.h"

/* Followed by an empty line; nothing without marks. Unless `in_full`, a long list gives only its
 * ends and its largest. */
void mark_table_print(FILE *out, const struct record *record, bool in_full);

/* What follows a mark's name wherever it is shown: " #2", or nothing for its first occurrence. */
struct label mark_suffix(const struct round *round);

/* Whether the user means this snapshot by `name`: "step" is each mark of that name, and "step #2"
 * or "step#2" is one. */
bool mark_matches(const struct snapshot *snapshot, const char *name);

#endif
