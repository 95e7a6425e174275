/* One run's figures at one point, in a form that is the same for snapshots and for peaks. Running
 * out of memory is fatal. */
#ifndef ANALYSIS_COMPARE_SAMPLE_H
#define ANALYSIS_COMPARE_SAMPLE_H

#include "analysis/amount.h"
#include "record/record.h"

enum figure {
    FIGURE_JOB,
    FIGURE_MEAN_RANK,
    FIGURE_LARGEST_RANK,
    FIGURE_DAEMONS,
    FIGURE_LARGEST_DAEMON, /* the most that the daemons of one host hold */
    FIGURES
};

static inline bool figure_is_of_daemons(enum figure figure)
{
    return figure == FIGURE_DAEMONS || figure == FIGURE_LARGEST_DAEMON;
}

struct rank_sample {
    int32_t step; /* from 1 in the order of their start; 0 for STEP_COMMAND */
    int32_t rank;
    const char *host;
    struct amount amount;
};

/* It points into the record. */
struct sample {
    int64_t time_ms;
    struct amount figures[FIGURES];
    bool has_daemons;
    int64_t outside_pss; /* swap and hugetlb; UNKNOWN for a peak */
    size_t host_count;
    struct rank_sample *ranks; /* in the order of rank_sample_compare */
    size_t rank_count;
    const struct snapshot *snapshot; /* for its mappings; a peak may have none */
};

void sample_of_snapshot(struct sample *sample, const struct record *record,
                        const struct snapshot *snapshot);

/* The job's peak, with each rank and each host's daemons at their own. For a run on timers, its
 * largest snapshot stands in as a lower bound. */
void sample_of_peak(struct sample *sample, const struct record *record);
void sample_release(struct sample *sample);

/* By step, then by number. For qsort. */
int rank_sample_compare(const void *left, const void *right);

/* Whether the job failed or a limit ended it, so that it did not do all of its work. */
bool run_was_cut_short(const struct record *record);

#endif
