/* What a user should ask for next time, from what their jobs used. */
#ifndef ANALYSIS_EFFICIENCY_SUGGESTION_H
#define ANALYSIS_EFFICIENCY_SUGGESTION_H

#include "accounting/job_list.h"

enum {
    SUGGESTION_PERCENTILE = 95
};

struct suggestion {
    int64_t bytes; /* for each of `scope`; UNKNOWN if there is no request */
    enum request_scope scope;
    char *text;          /* "--mem-per-cpu=1200M"; "1200M per CPU" if the scheduler is unknown */
    const char *why_not; /* a static string if there is no request, and then `text` is NULL */
    size_t uncovered;    /* jobs that are known to need more, or whose need is not known */
    char *text_for_all;  /* NULL unless a larger request would cover some of those */
    size_t jobs;
    struct suggestion
        *shapes; /* if PBS jobs differ in their chunks: one for each, the commonest first */
    size_t shape_count;
};

void suggestion_release(struct suggestion *suggestion);

/* Enough for SUGGESTION_PERCENTILE percent of these jobs, and more than any had that was killed for
 * its memory, plus ADVICE_MARGIN_PERCENT, in the words of the scheduler that ran most of them.
 * `jobs` has at least one position in the list, and none of a skipped job. */
struct suggestion suggest_request(const struct job_list *list, const uint32_t *jobs, size_t count);

#endif
