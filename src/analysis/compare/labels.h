/* How figures and changes are written. What is unknown is "-"; ">=" and "<=" start a bound, and "~"
 * an estimate. */
#ifndef ANALYSIS_COMPARE_LABELS_H
#define ANALYSIS_COMPARE_LABELS_H

#include "analysis/compare/comparison.h"
#include "base/units.h"

/* As in --gate and in JSON: "job", "mean", "rank", "daemons", "daemon". */
const char *figure_key(enum figure figure);
const char *figure_label(const struct pair *pair, enum figure figure);

/* "3", "3 of step 2" or "command"; the caller frees it. */
char *rank_name(const struct pair *pair, const struct rank_change *rank);

struct label format_amount(const struct amount *amount);

/* "+36.2 MiB" and "+12.5%". */
struct label format_change(const struct amount *amounts);
struct label format_change_percent(const struct amount amounts[SIDES]);

#endif
