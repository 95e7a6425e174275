/* What the views of an audit say in words, so that they all say the same. */
#ifndef VIEW_EFFICIENCY_WORDING_H
#define VIEW_EFFICIENCY_WORDING_H

#include "analysis/efficiency/audit.h"
#include "base/units.h"

enum remark_kind {
    REMARK_KEY, /* how to read a column */
    REMARK_CAVEAT,
    REMARK_FAULT /* input that could not be read */
};

typedef void remark_visitor(void *context, enum remark_kind kind, const char *label,
                            const char *text);

/* Everything that a reader of the table should know: what was hidden, skipped, replaced, assumed
 * or unreadable, and which figures are bounds. The text lasts only for the call. */
void audit_remarks(const struct audit *audit, remark_visitor *visit, void *context);

/* "12 jobs used 31% of the memory that they reserved." The caller frees it. */
char *audit_headline(const struct audit *audit);

/* "exact", "upper bound" or "lower bound". */
const char *job_bound(const struct account *job);

/* A job's use, after "<=" or ">=" if it is a bound. */
struct label job_use(const struct account *job);

/* Rounded down, so that it agrees with the job's bin. */
struct label job_share(const struct account *job);

/* A row's waste. Its GiB-hours are "-" if no job has a run time, and follow ">=" if only some do.
 */
struct label row_wasted(const struct usage_row *row);
struct label row_gib_hours(const struct usage_row *row);

/* What follows a row's suggestion: " *" if it rests on lower bounds, and else "". */
const char *row_suggestion_mark(const struct usage_row *row);

#endif
