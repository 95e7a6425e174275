/* Two runs side by side: the model that the gate judges and every view draws. It points into the
 * records, which must outlive it. Running out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_COMPARISON_H
#define ANALYSIS_COMPARE_COMPARISON_H

#include "analysis/compare/pair.h"

struct comparison {
    struct job jobs[SIDES];
    const char *paths[SIDES];
    struct pair *pairs;
    size_t pair_count;
    char **warnings; /* a bounded number of sentences, which hold users' text as it came */
    size_t warning_count;
};

/* At one mark of each record, which may be the same record. Without marks, at every point that the
 * runs have. */
void comparison_build_at(struct comparison *comparison, const struct record *const records[SIDES],
                         const char *const paths[SIDES], enum site_grouping by,
                         const struct snapshot *const marks[SIDES]);
#define comparison_build(...) comparison_build_at(__VA_ARGS__, NULL)
void comparison_release(struct comparison *comparison);

#endif
