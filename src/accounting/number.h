/* Numbers in a table's cells, as schedulers print them and as spreadsheets save them. */
#ifndef ACCOUNTING_NUMBER_H
#define ACCOUNTING_NUMBER_H

#include "accounting/cells.h"

/* Results other than a value. An empty cell, "-", "NA" and the like give UNKNOWN. */
#define NUMBER_MALFORMED INT64_C(-2)
#define NUMBER_AMBIGUOUS INT64_C(-3) /* "1.024" may be about one or about a thousand */
#define NUMBER_TOO_LARGE INT64_C(-4)
#define NUMBER_ROUNDED INT64_C(-5) /* "1.2E+09": a spreadsheet dropped digits */
#define NUMBER_CUT INT64_C(-6)

/* `mark` is the file's decimal mark, '.' or ',', or 0 if nothing shows it. */

/* A whole number that fits 32 bits: "4", "4.0", "1,024", "1 024", and sacct's "2K". */
int64_t number_count(const char *text, char mark);

/* Bytes, rounded down: "7.5G", "7,5 Gbytes". A bare number is in `unit`. */
int64_t number_size(const char *text, char mark, int64_t unit);

/* "[DAYS-][HOURS:]MINUTES:SECONDS", with any fraction dropped, or a bare number of seconds. */
int64_t number_seconds(const char *text, char mark);

/* Such a result times a count that is not negative. */
int64_t number_times(int64_t bytes, int64_t count);

/* The decimal mark that this text proves, or 0. */
char number_mark(const char *text);

bool cell_is_absent(struct cell cell);

static inline bool number_is_absent(const char *text)
{
    return !*text || (!is_digit(*text) && cell_is_absent(cell_of(text)));
}

/* Fixed-width output ends a cut value with '+', which stays if the file is converted to CSV. */
static inline bool is_cut(const char *text)
{
    return cell_ends_with(cell_of(text), '+');
}

/* For a result below UNKNOWN: words to follow the value in a message. */
const char *number_fault(int64_t result);

#endif
