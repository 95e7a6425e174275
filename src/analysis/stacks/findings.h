/* The causes of a job's use of memory for which its stacks hold evidence. They point into the
 * record. Running out of memory is fatal. */
#ifndef ANALYSIS_STACKS_FINDINGS_H
#define ANALYSIS_STACKS_FINDINGS_H

#include "record/rank_ranges.h"
#include "record/record.h"

enum finding_kind {
    FINDING_LEAK,
    FINDING_UNRECEIVED_MESSAGES,
    FINDING_COPIED_AFTER_FORK,
    FINDING_ALLOCATOR_KEEPS,
    FINDING_FAILED_ALLOCATION,
};

struct finding {
    enum finding_kind kind;
    uint64_t key;                /* tells those of one kind apart */
    int64_t bytes;               /* in all its ranks; of a failed allocation, the largest size */
    double rate;                 /* of a leak, in bytes a second */
    const struct stacks *stacks; /* the reading that shows it best */
    struct site site;            /* its largest there, but with the holders of all */
    struct rank_ranges ranks;    /* while it is gathered */
    int64_t in_one_rank;         /* the most that one can have of it */
};

struct findings {
    struct finding *all; /* the largest first */
    size_t count;
    struct arena arena;
};

void findings_build(struct findings *findings, const struct record *record);
void findings_release(struct findings *findings);

#endif
