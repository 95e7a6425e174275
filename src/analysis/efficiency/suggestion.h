/* What a user should ask for next time, from what their jobs used. */
#ifndef ANALYSIS_EFFICIENCY_SUGGESTION_H
#define ANALYSIS_EFFICIENCY_SUGGESTION_H

#include "accounting/job_list.h"

enum {
    SUGGESTION_PERCENTILE = 95
};

enum request_scope {
    PER_CPU,
    PER_NODE,
    PER_JOB
};

/* "CPU", "node" and "job". */
extern const char *const request_scope_names[];

struct suggestion {
    int64_t bytes; /* for each of `scope` */
    enum request_scope scope;
    char text[56]; /* "--mem-per-cpu=1200M"; "1200M per CPU" if the scheduler is unknown */
};

/* Enough for SUGGESTION_PERCENTILE percent of these jobs, plus ADVICE_MARGIN_PERCENT, in the words
 * of the scheduler that ran most of them. `jobs` has at least one position in the list, and none
 * of a skipped job. */
struct suggestion suggest_request(const struct job_list *list, const uint32_t *jobs, size_t count);

#endif
